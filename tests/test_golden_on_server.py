"""Every golden file passes a strict server-side dry run, with the CRDs of its own cluster's operator versions."""

import re
from pathlib import Path

import pytest

from support.workspace import load_yaml

ROOT = Path(__file__).parent.parent
CLUSTERS = {
    document["metadata"]["name"]: document["operators"]
    for path in sorted((ROOT / "profiles/clusters").glob("*.yaml"))
    for document in load_yaml(path.read_text())
    if document["kind"] == "Cluster"
}


def files_of(cluster):
    return [path for top in ("golden", "golden/_manual") for path in sorted((ROOT / top / cluster).rglob("*.yaml"))]


def crds_of(operators, shared):
    # Both MPIJob CRDs have one name, so the later operator's replaces the other. Kueue only reads a label.
    by_name = {}
    for name in sorted(operators.keys() - {"kueue", "argo-workflows"}, key=lambda name: name == "mpi-operator"):
        folders = (shared / top / f"{name}-{operators[name]}" for top in ("data/crds", "data/kinds/crds"))
        folder = next(folder for folder in folders if folder.is_dir())
        by_name |= {path.name: path for path in folder.iterdir()}
    return sorted([*by_name.values(), *(ROOT / "profiles/platform/_crds").iterdir()])


def test_every_golden_file_belongs_to_a_cluster():
    assert len(CLUSTERS) == 3
    assert sorted(path for name in CLUSTERS for path in files_of(name)) == sorted((ROOT / "golden").rglob("*.yaml"))


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_real_server_accepts_every_file(cluster, shared, apiserver):
    apiserver.use_crds(*crds_of(CLUSTERS[cluster], shared))
    # The shared CRDs lack these. The real `argo lint` judges the workflows.
    files = [
        path for path in files_of(cluster) if not re.search(r"(?m)^kind: (\w*Workflow\w*|LLM\w+)$", path.read_text())
    ]
    flags = ["--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name"]
    done = apiserver.kubectl("apply", *flags, *(f"--filename={path}" for path in files))
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == sum(len(load_yaml(path.read_text())) for path in files) > 0
