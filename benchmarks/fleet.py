"""The fleet that every tool builds: its tasks, its shared layers, and the manifests that must come out."""

from typing import NamedTuple

KINDS = ("RayJob", "PyTorchJob", "Job")
API_VERSIONS = {"RayJob": "ray.io/v1", "PyTorchJob": "kubeflow.org/v1", "Job": "batch/v1"}
CLUSTERS = ("lab", "east", "west")
GPU = "nvidia.com/gpu"
RUN_FOLDER = "/models/runs/"  # the cluster layer appends each task's name
HELPER_RESOURCES = {"limits": {"cpu": "2", "memory": "4Gi"}}

DEFAULT_POD = {
    "serviceAccountName": "batch",
    "volumes": [
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        {"name": "models", "persistentVolumeClaim": {"claimName": "model-store"}},
    ],
}
DEFAULT_CONTAINER = {
    "env": [{"name": "TRACKER_KEY", "valueFrom": {"secretKeyRef": {"name": "tracker", "key": "api-key"}}}],
    "volumeMounts": [{"name": "memory", "mountPath": "/dev/shm"}, {"name": "models", "mountPath": "/models"}],
}
GPU_POD = {"tolerations": [{"key": "accelerator", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}]}


class Task(NamedTuple):
    name: str
    kind: str
    image: str
    script: str
    workers: int
    env: list
    resources: dict

    @property
    def has_gpu(self):
        return GPU in self.resources["limits"]


class WrongOutput(Exception):
    """A tool did not do the work, so its time means nothing."""


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def make_tasks(count):
    return [_task(number) for number in range(count)]


def _task(number):
    limits = {"cpu": str(3 + number % 13), "memory": f"{12 + number % 47}Gi"}
    return Task(
        name=f"study-{number}",
        kind=KINDS[number % len(KINDS)],
        image=f"images.example.org/group-{number % 25}/model:1.{number}",
        script=f"studies/fit_{number}.py",
        workers=2 + number % 7,
        env=variables(STUDY=f"s{number}", PRECISION="bf16"),
        resources={"limits": limits if number % 2 else {**limits, GPU: "2"}},
    )


def cluster_layer(cluster):
    return {
        "namespace": f"research-{cluster}",
        "pod": {"nodeSelector": {"example.org/site": cluster}, "imagePullSecrets": [{"name": "pull-key"}]},
        "env": variables(SITE=cluster, PRECISION="fp32"),
    }


def workload(task, pod_of):
    """A task's manifest, around the pods that `pod_of(container)` gives."""

    def template(name, resources=task.resources, **pod):
        container = {"name": name, "image": task.image, "resources": resources}
        if task.kind != "RayJob":
            container["command"] = ["python", task.script]
        return {"spec": pod_of(container) | pod}

    if task.kind == "Job":
        spec = {"template": template("main", restartPolicy="Never")}
    elif task.kind == "PyTorchJob":
        spec = {
            "runPolicy": {"backoffLimit": 2},
            "pytorchReplicaSpecs": {
                "Master": {"replicas": 1, "template": template("pytorch")},
                "Worker": {"replicas": task.workers, "template": template("pytorch")},
            },
        }
    else:
        group = {"groupName": "worker", "replicas": task.workers, "rayStartParams": {}}
        spec = {
            "entrypoint": f"python {task.script}",
            "shutdownAfterJobFinishes": True,
            "submitterPodTemplate": template("ray-job-submitter", HELPER_RESOURCES, restartPolicy="Never"),
            "rayClusterSpec": {
                "headGroupSpec": {"rayStartParams": {}, "template": template("ray-head", HELPER_RESOURCES)},
                "workerGroupSpecs": [{**group, "template": template("ray-worker")}],
            },
        }
    return {"apiVersion": API_VERSIONS[task.kind], "kind": task.kind, "metadata": {"name": task.name}, "spec": spec}


def expected(task, cluster):
    layer = cluster_layer(cluster)
    stacked = [*layer["env"], *variables(RUN_FOLDER=RUN_FOLDER + task.name), *DEFAULT_CONTAINER["env"], *task.env]
    env = list({item["name"]: item for item in stacked}.values())

    def pod_of(container):
        placement = GPU_POD if GPU in container["resources"]["limits"] else {}
        return layer["pod"] | DEFAULT_POD | placement | {"containers": [DEFAULT_CONTAINER | container | {"env": env}]}

    manifest = workload(task, pod_of)
    manifest["metadata"]["namespace"] = layer["namespace"]
    return manifest


def verify(manifests, tasks):
    """Every field of every manifest must be as expected. Only the order of manifests, keys and `env` is free."""
    found = {(each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in manifests}
    if len(manifests) != len(tasks) * len(CLUSTERS):
        raise WrongOutput(f"{len(manifests)} manifests, not {len(tasks) * len(CLUSTERS)}")
    for cluster in CLUSTERS:
        for task in tasks:
            verify_one(found.get((cluster_layer(cluster)["namespace"], task.name), {}), task, cluster)


def verify_one(manifest, task, cluster):
    actual, wanted = dict(_leaves(manifest)), dict(_leaves(expected(task, cluster)))
    if actual != wanted:
        path = next(path for path in wanted | actual if actual.get(path) != wanted.get(path))
        raise WrongOutput(
            f"{cluster}/{task.name}: {path} is {actual.get(path, 'absent')}, not {wanted.get(path, 'absent')}"
        )


def _leaves(value, path=""):
    if value and isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}")
    elif value and isinstance(value, list):
        items = sorted(value, key=lambda item: item["name"]) if path.endswith(".env") else value
        for index, item in enumerate(items):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, repr(value)
