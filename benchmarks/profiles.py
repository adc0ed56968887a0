"""The fleet as a kubeply project."""

import fleet
from files import write_yaml

RULES = [
    {"field": "pod.imagePullSecrets", "locked": True},
    {"field": 'pod.nodeSelector["example.org/site"]', "locked": True},
    {"field": "pod.containers[*].image", "pattern": r"images\.example\.org/.+:.+"},
]


def document(kind, name, **body):
    return {"apiVersion": "kubeply/v1", "kind": kind, "metadata": {"name": name}, **body}


def write_project(root, tasks):
    for cluster in fleet.CLUSTERS:
        write_yaml(root / f"profiles/clusters/{cluster}.yaml", _cluster(cluster))
    template = {"spec": {**fleet.DEFAULT_POD, "containers": [{"name": "default", **fleet.DEFAULT_CONTAINER}]}}
    write_yaml(
        root / "profiles/default.yaml", document("PodTemplate", "default", template=template) | {"apiVersion": "v1"}
    )
    placement = {"when": {"resource": fleet.GPU}, "pod": fleet.GPU_POD}
    write_yaml(root / "profiles/gpu.yaml", document("Profile", "gpu", overrides=[placement]))
    for task in tasks:
        write_yaml(root / f"profiles/tasks/{task.name}.yaml", _task(task))


def _cluster(name):
    layer = fleet.cluster_layer(name)
    return document(
        "Cluster",
        name,
        metadata={"name": name, "namespace": layer["namespace"]},
        kubernetes="1.34",
        operators={"kuberay": "1.4.2", "training-operator": "1.9.4"},
        pod=layer["pod"],
        container={"env": layer["env"] + fleet.variables(RUN_FOLDER=fleet.RUN_FOLDER + "${{ task.name }}")},
        rules=RULES,
    )


def _task(task):
    body = {"type": task.kind, "uses": ["gpu"]} if task.has_gpu else {"type": task.kind}
    body["container"] = {"image": task.image, "env": task.env}
    if task.kind == "RayJob":
        body["spec"] = {"entrypoint": f"python {task.script}"}
        body["roles"] = {
            "submitter": {"container": {"resources": fleet.HELPER_RESOURCES}},
            "head": {"container": {"resources": fleet.HELPER_RESOURCES}},
            "worker": {"replicas": task.workers, "container": {"resources": task.resources}},
        }
    else:
        body["container"] |= {"command": ["python", task.script], "resources": task.resources}
    if task.kind == "PyTorchJob":
        body["spec"] = {"runPolicy": {"backoffLimit": 2}}
        body["roles"] = {"worker": {"replicas": task.workers}}
    return document("Task", task.name, **body)
