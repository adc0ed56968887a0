"""`charts.py FOLDER` builds each chart in a folder on three clusters, in turns with `helm template` for the same.

Bring the charts yourself, each in a folder of its own with its dependencies in place. The bars are meant for eight
operators, whose CRDs come to about 15 MB.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import contest
import fleet
from files import read_manifests, write_yaml
from report import Bar, print_tables

KUBERNETES = "1.34"
NAMESPACE = "operators"


def _write_project(root, charts):
    head = {"apiVersion": "kubeply/v1"}
    for name in fleet.CLUSTERS:
        cluster = {"kind": "Cluster", "metadata": {"name": name, "namespace": NAMESPACE}, "kubernetes": KUBERNETES}
        write_yaml(root / f"profiles/clusters/{name}.yaml", head | cluster | {"allow": ["secret-in-git", "helm-hook"]})
    for chart in charts:
        shutil.copytree(chart, root / "charts" / chart.name)
        task = {"kind": "Task", "metadata": {"name": chart.name}, "chart": {"path": f"../../charts/{chart.name}"}}
        write_yaml(root / f"profiles/tasks/{chart.name}.yaml", head | task)


def _essence(path):
    """Each object, with its images or, for a CRD, with all of its `spec`."""
    return {
        (each["kind"], each["metadata"]["name"]): each["spec"]
        if each["kind"] == "CustomResourceDefinition"
        else sorted(re.findall(r"'image': '(.*?)'", repr(each)))
        for each in read_manifests([path])
    }


def measure(scratch, folder, runs):
    """The costs by label, and the bars."""
    charts = sorted(path.parent for path in Path(folder).resolve().glob("*/Chart.yaml"))
    if not charts:
        raise fleet.WrongOutput(f"{folder} holds no folder with a Chart.yaml")
    ours, theirs = scratch / "kubeply", scratch / "helm"
    _write_project(ours, charts)
    theirs.mkdir()
    options = ["--namespace", NAMESPACE, "--kube-version", KUBERNETES, "--include-crds", "--skip-tests"]
    templates = [["helm", "template", chart.name, ours / "charts" / chart.name, *options] for chart in charts]

    def verify(outputs):
        for chart, printed in zip(charts, outputs, strict=False):
            first, *others = (ours / f"golden/{cluster}/{chart.name}.yaml" for cluster in fleet.CLUSTERS)
            bodies = {each.read_bytes().partition(b"\n")[2] for each in (first, *others)}  # less the header
            if len(bodies) > 1 or _essence(first) != _essence(printed):
                raise fleet.WrongOutput(f"kubeply's objects for {chart.name} are not Helm's")

    what = f"{len(charts)} charts on {len(fleet.CLUSTERS)} clusters"
    build = contest.Entrant(f"kubeply, {what}", ours, [[*contest.KUBEPLY, "build"]], lambda _: None)
    helm = contest.Entrant(f"helm template, {what}", theirs, templates * len(fleet.CLUSTERS), verify)
    costs = contest.race([build, helm], runs)
    own, base = costs[build.label], costs[helm.label]
    return costs, [
        Bar(f"{what}, against `helm template`", contest.ratios(own, base), 2),
        Bar(f"{what}, the largest process", [cost.mebibytes for cost in own], 300, "MiB"),
    ]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as scratch:
        try:
            print_tables(*measure(Path(scratch), sys.argv[1], 5))
        except fleet.WrongOutput as error:
            sys.exit(f"error: {error}")
