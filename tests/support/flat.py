"""Small projects and manifests for the operators that flatten their pods."""

import json
import re

from kubeply.core.nodes import node_of
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import pod_requests
from kubeply.kube.target import Target
from kubeply.operators import shipped_catalogue
from support.workloads import changed

OPERATORS = "operators: {spark-operator: 2.5.2, kserve: 0.20.0}"
SPARK = {
    "apiVersion": "sparkoperator.k8s.io/v1beta2",
    "kind": "SparkApplication",
    "metadata": {"name": "etl", "namespace": "data"},
    "spec": {
        "type": "Python",
        "sparkVersion": "4.0.0",
        "image": "spark:4",
        "mainApplicationFile": "local:///a.py",
        "driver": {"serviceAccount": "driver"},
        "executor": {"instances": 2},
    },
}
SCHEDULED = SPARK | {"kind": "ScheduledSparkApplication", "spec": {"schedule": "@daily", "template": SPARK["spec"]}}
SERVICE = {
    "apiVersion": "serving.kserve.io/v1beta1",
    "kind": "InferenceService",
    "metadata": {"name": "churn", "namespace": "data"},
    "spec": {"predictor": {"model": {"modelFormat": {"name": "sklearn"}, "storageUri": "s3://models/a"}}},
}


def project(workspace, task, below="", source=None):
    """A Cluster with the lines `below`, and the Task `t`, which is `from` the manifest `source` if there is one."""
    if source:
        workspace.write("profiles/_m.yaml", json.dumps(source, indent=1))
        task = f"from: _m.yaml\n{task}"
    return workspace.layers(f"@Cluster c\n{OPERATORS}\n{below}\n---\n@Task t\n{task}\n")


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


def rendered(workspace, *pairs):
    """The workload's `spec`."""
    return workspace.run("render", "--strict", *settings(*pairs)).manifests[-1]["spec"]


def refusals(workspace, *pairs):
    run = workspace.run("render", *settings(*pairs))
    assert run.status == 1, run.stdout
    return [code for code, _ in run.faults]


def counted(base, changes, *neighbours):
    """Each set of pods as its role, its least and most, its gang, and its requests in cores, MiB and devices."""
    manifest = Manifest(node_of(changed(base, changes)), Target(catalogue=shipped_catalogue()))
    found = []
    for each in pod_sets(manifest, [node_of(other) for other in neighbours]):
        asked = pod_requests(each.pod.spec)
        sizes = asked["cpu"] / 1000, asked["memory"] / 1000 / 2**20, asked.get("nvidia.com/gpu", 0) // 1000
        found.append((each.pod.role, each.least, each.most, each.gang, *sizes))
    return found


def linted(workspace, base, changes, *others, inventory=()):
    """Each diagnostic on a manifest among others, as `SEVERITY CODE KEY`, where KEY is on its line."""
    for name, documents in (("m.yaml", (changed(base, changes), *others)), ("inventory.yaml", inventory)):
        (workspace.root / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in documents))
    run = workspace.run("lint", "m.yaml", *(("--inventory", "inventory.yaml") if inventory else ()))
    found = re.findall(r'(?m)^m\.yaml:.+?: (error|warning)\[([a-z-]+)\].*\n.*?\| +"?([\w./-]*)', run.stderr)
    return ", ".join(map(" ".join, found))
