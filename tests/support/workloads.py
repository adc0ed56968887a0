"""Small, sound workloads, and a way to see what `lint` says once one is changed."""

import copy
import json

import kubeply

DELETE = object()
GPU = {"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": "1"}


def container(name, **fields):
    return {"name": name, "image": "app:1", "resources": {"limits": {"cpu": "2", "memory": "8Gi"}}, **fields}


def ports(**numbers):
    return [{"name": name, "containerPort": number} for name, number in numbers.items()]


def template(name, **fields):
    return {"spec": {"containers": [container(name)], **fields}}


def manifest(api_version, kind, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "train"}, "spec": spec}


def ray_group(name, **fields):
    counts = {"replicas": 2, "minReplicas": 2, "maxReplicas": 2}
    return {"groupName": name, **counts, "rayStartParams": {}, "template": template("ray-worker"), **fields}


def role(name, replicas):
    return {"replicas": replicas, "template": template(name)}


_CLUSTER = {
    "headGroupSpec": {"rayStartParams": {}, "template": template("ray-head")},
    "workerGroupSpecs": [ray_group("cpu")],
}
RAY_CLUSTER = manifest("ray.io/v1", "RayCluster", _CLUSTER)
RAY_JOB = manifest(
    "ray.io/v1", "RayJob", {"entrypoint": "python a.py", "shutdownAfterJobFinishes": True, "rayClusterSpec": _CLUSTER}
)
RAY_SERVICE = manifest(
    "ray.io/v1",
    "RayService",
    {"serveConfigV2": "applications: [{name: a, import_path: a.app}]", "rayClusterConfig": _CLUSTER},
)
JOB = manifest("batch/v1", "Job", {"template": template("main", restartPolicy="Never")})
PYTORCH_JOB = manifest(
    "kubeflow.org/v1",
    "PyTorchJob",
    {"pytorchReplicaSpecs": {"Master": role("pytorch", 1), "Worker": role("pytorch", 3)}},
)
TF_JOB = manifest("kubeflow.org/v1", "TFJob", {"tfReplicaSpecs": {"Worker": role("tensorflow", 2)}})
MPI_JOB = manifest(
    "kubeflow.org/v2beta1",
    "MPIJob",
    {
        "runPolicy": {"cleanPodPolicy": "Running"},
        "mpiReplicaSpecs": {"Launcher": role("mpi", 1), "Worker": role("mpi", 2)},
    },
)
TRAIN_JOB = manifest(
    "trainer.kubeflow.org/v1alpha1", "TrainJob", {"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": 2}}
)


def changed(base, changes):
    """A copy with each value put at its path. A path's keys are parted by spaces, since keys hold dots."""
    document = copy.deepcopy(base)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split())
        holder = document
        for key in parents:
            holder = holder[key] if isinstance(holder, list) else holder.setdefault(key, {})
        if value is DELETE:
            del holder[last]
        elif isinstance(holder, list):
            holder[last : last + 1] = [copy.deepcopy(value)]
        else:
            holder[last] = copy.deepcopy(value)
    return document


def diagnostics(document, operators):
    return kubeply.lint(json.dumps(document, indent=1), operators=operators)


def said(base, changes, operators):
    """Each diagnostic as `SEVERITY CODE KEY`, where KEY is on its line, or is `-` for an item of a list."""
    return ", ".join(
        f"{found.severity} {found.code} {_key(found.source_line)}"
        for found in diagnostics(changed(base, changes), operators)
    )


def _key(line):
    return line.split('"')[1] if '":' in line else "-"


def compiled_codes(folder, cluster, task):
    """The codes of the warnings on a project of one Cluster and one Task, each given by its own keys."""
    (folder / "profiles").mkdir()
    for kind, body in (("Cluster", cluster), ("Task", task)):
        document = {"apiVersion": "kubeply/v1", "kind": kind, "metadata": {"name": "a"}, **body}
        (folder / "profiles" / f"{kind}.yaml").write_text(json.dumps(document))
    return [found.code for found in kubeply.Project(folder).compile().diagnostics]
