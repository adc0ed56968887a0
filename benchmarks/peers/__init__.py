"""The fleet as each peer would have it. Each reads JSON, prints to one stream and checks no schema or rule.

Helm and Kustomize run once for each cluster, since a release or an overlay is for one cluster.
"""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import fleet
from files import write_json, write_text

SOURCES = Path(__file__).parent
SHARED = {
    "apiVersions": fleet.API_VERSIONS,
    "container": fleet.DEFAULT_CONTAINER,
    "gpu": fleet.GPU,
    "gpuPod": fleet.GPU_POD,
    "helperResources": fleet.HELPER_RESOURCES,
    "pod": fleet.DEFAULT_POD,
    "runFolder": fleet.RUN_FOLDER,
}
CLUSTER_LAYERS = [fleet.cluster_layer(cluster) for cluster in fleet.CLUSTERS]
# Where each kind's pods are: first those that may have a GPU, then the helpers.
POD_POINTERS = {
    "Job": (["template"], []),
    "PyTorchJob": (["pytorchReplicaSpecs/Master/template", "pytorchReplicaSpecs/Worker/template"], []),
    "RayJob": (
        ["rayClusterSpec/workerGroupSpecs/0/template"],
        ["rayClusterSpec/headGroupSpec/template", "submitterPodTemplate"],
    ),
}


def helm(root, tasks):
    write_json(root / "chart/Chart.yaml", {"apiVersion": "v2", "name": "studies", "version": "0.1.0"})
    write_json(root / "chart/values.yaml", SHARED)
    write_text(root / "chart/templates/fleet.yaml", (SOURCES / "fleet.tpl").read_text())
    for task in tasks:
        write_json(root / f"chart/tasks/{task.name}.json", task._asdict())
    for cluster in fleet.CLUSTERS:
        write_json(root / f"{cluster}.json", {"cluster": fleet.cluster_layer(cluster)})
    return [["helm", "template", "./chart", f"--values={cluster}.json"] for cluster in fleet.CLUSTERS]


def jsonnet(module, root, tasks):
    write_text(root / "fleet.jsonnet", (SOURCES / "fleet.jsonnet").read_text())
    write_json(root / "shared.json", SHARED)
    write_json(root / "clusters.json", CLUSTER_LAYERS)
    for task in tasks:
        write_json(root / f"tasks/{task.name}.json", task._asdict())
    imports = "".join(f"  import 'tasks/{task.name}.json',\n" for task in tasks)
    write_text(root / "tasks.jsonnet", f"[\n{imports}]\n")
    return [[sys.executable, "-c", f"from {module} import evaluate_file; print(evaluate_file('fleet.jsonnet'))"]]


def cue(root, tasks):
    def write(name, fields):
        write_text(root / f"{name}.cue", f"package benchmark\n\n{json.dumps(fields)[1:-1]}\n")

    write_text(root / "fleet.cue", (SOURCES / "fleet.cue").read_text())
    write("layers", {"shared": SHARED, "clusters": CLUSTER_LAYERS})
    for task in tasks:
        write(task.name, {"tasks": {task.name: task._asdict()}})
    return [["cue", "export", "--expression=manifests", "--out=json"]]


def kustomize(root, tasks):
    """It has no expressions and no merge keys in custom resources, so it is handed each task's `env` worked out."""
    for task in tasks:
        env = task.env + fleet.variables(RUN_FOLDER=fleet.RUN_FOLDER + task.name)
        manifest = fleet.workload(task, lambda container, env=env: {"containers": [{**container, "env": env}]})
        write_json(root / f"tasks/{'gpu' if task.has_gpu else 'cpu'}/{task.name}.json", manifest)
    groups = sorted((root / "tasks").iterdir())
    for group in groups:
        patches = [_patch(kind, pods, fleet.GPU_POD.items()) for kind, (pods, _) in POD_POINTERS.items()]
        resources = sorted(path.name for path in group.iterdir())
        write_json(group / "kustomization.yaml", {"resources": resources, "patches": patches * (group.name == "gpu")})
    overridden = {item["name"] for task in tasks for item in task.env}
    for cluster, layer in zip(fleet.CLUSTERS, CLUSTER_LAYERS, strict=True):
        env = [item for item in layer["env"] + fleet.DEFAULT_CONTAINER["env"] if item["name"] not in overridden]
        additions = [
            *(layer["pod"] | fleet.DEFAULT_POD).items(),
            ("containers/0/volumeMounts", fleet.DEFAULT_CONTAINER["volumeMounts"]),
            *(("containers/0/env/-", item) for item in env),
        ]
        overlay = {
            "namespace": layer["namespace"],
            "resources": [f"../tasks/{group.name}" for group in groups],
            "patches": [_patch(kind, pods + helpers, additions) for kind, (pods, helpers) in POD_POINTERS.items()],
        }
        write_json(root / cluster / "kustomization.yaml", overlay)
    return [["kustomize", "build", cluster] for cluster in fleet.CLUSTERS]


def _patch(kind, pods, additions):
    steps = [{"op": "add", "path": f"/spec/{pod}/spec/{at}", "value": new} for pod in pods for at, new in additions]
    return {"target": {"kind": kind}, "patch": json.dumps(steps)}


class Peer(NamedTuple):
    name: str
    write: Callable  # writes the fleet into a folder, and returns the commands that build it
    is_installed: bool
    installation: str


def _program(name, write, package):
    return Peer(name, write, bool(shutil.which(name.lower())), f"micromamba install -c conda-forge {package}")


def _jsonnet(name, module, package):
    return Peer(name, partial(jsonnet, module), bool(find_spec(module)), f".venv/bin/pip install {package}")


PEERS = [
    _program("Helm", helm, "kubernetes-helm"),
    _jsonnet("go-jsonnet", "_gojsonnet", "gojsonnet"),
    _jsonnet("jrsonnet", "rjsonnet", "rjsonnet"),
    _program("CUE", cue, "cue"),
    _program("Kustomize", kustomize, "kustomize"),
]
