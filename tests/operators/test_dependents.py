"""The pods, Services and Jobs that operators make are judged as Kubernetes' own, at the user's line."""

import pytest

from support.workloads import (
    DELETE,
    MPI_JOB,
    PYTORCH_JOB,
    TF_JOB,
    changed,
    container,
    diagnostics,
    manifest,
    ports,
    said,
    template,
)

MASTER = "spec pytorchReplicaSpecs Master template spec"
TF_WORKER = "spec tfReplicaSpecs Worker template spec"

KUBEFLOW_ROWS = [
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(comm=23456)}, "error duplicate-item -"),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(**{"pytorchjob-port": 23456})}, ""),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(**{"pytorchjob-port": 29500, "comm": 23456})}, ""),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(metrics=2222)}, ""),
    (TF_JOB, {f"{TF_WORKER} containers 0 ports": ports(ssh=2222)}, "error duplicate-item -"),
    # A Service has only TCP ports, whatever the container says.
    (
        TF_JOB,
        {f"{TF_WORKER} containers 0 ports": [*ports(a=53), {"name": "b", "containerPort": 53, "protocol": "UDP"}]},
        "error duplicate-item containerPort",
    ),
    # What is wrong as it was written is said once.
    (TF_JOB, {f"{TF_WORKER} containers 0 ports": ports(a=70000)}, "error invalid-value containerPort"),
]


@pytest.mark.parametrize(("base", "changes", "expected"), KUBEFLOW_ROWS)
def test_kubeflow(base, changes, expected):
    assert said(base, changes, {"training-operator": "1.9"}) == expected


def test_the_diagnostic_names_the_users_field_and_the_object_that_is_refused():
    job = changed(PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(comm=23456)})
    (found,) = diagnostics(job, {"training-operator": "1.9"})
    assert "Master.template.spec.containers[0].ports[0]" in found.field
    assert "`pytorchjob-port`, in the Service" in found.notes[0]


LAUNCHER, MPI_WORKER = (f"spec mpiReplicaSpecs {role} template spec" for role in ("Launcher", "Worker"))
WORKER = "spec pytorchReplicaSpecs Worker template spec"
V1 = {"apiVersion": "kubeflow.org/v1"}


def mounting(pod, path, name="own"):
    mounts = [{"name": name, "mountPath": path}]
    return {f"{pod} volumes": [{"name": name, "emptyDir": {}}], f"{pod} containers 0 volumeMounts": mounts}


ADDED_ROWS = [
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh"), "error duplicate-item mountPath"),
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh") | {"spec sshAuthMountPath": "/home/a/.ssh"}, ""),
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh") | V1, ""),
    (MPI_JOB, mounting(LAUNCHER, "/etc/mpi"), "error duplicate-item mountPath"),
    (MPI_JOB, mounting(MPI_WORKER, "/etc/mpi"), ""),
    (MPI_JOB, mounting(MPI_WORKER, "/etc/mpi") | V1, "error duplicate-item mountPath"),
    (MPI_JOB, mounting(LAUNCHER, "/keys", "ssh-auth"), "error duplicate-item name"),
    (MPI_JOB, mounting(MPI_WORKER, "/keys", "ssh-auth") | {f"{MPI_WORKER} volumes": []}, ""),
    (
        MPI_JOB,
        mounting(MPI_WORKER, "/a", "mpi-job-config") | {f"{MPI_WORKER} volumes": []},
        "error missing-volume name",
    ),
    (PYTORCH_JOB, mounting(WORKER, "/a", "ssh-auth") | {f"{WORKER} volumes": []}, "error missing-volume name"),
    (PYTORCH_JOB, {f"{WORKER} initContainers": [container("init-pytorch")]}, "error duplicate-item name"),
    (PYTORCH_JOB, {f"{MASTER} initContainers": [container("init-pytorch")]}, ""),
]

JOB_SET = manifest(
    "jobset.x-k8s.io/v1alpha2",
    "JobSet",
    {"replicatedJobs": [{"name": "a", "template": {"spec": {"template": template("a")}}}]},
)
LWS = manifest(
    "leaderworkerset.x-k8s.io/v1",
    "LeaderWorkerSet",
    {"leaderWorkerTemplate": {"size": 2, "workerTemplate": template("a")}},
)
VOLCANO = manifest(
    "batch.volcano.sh/v1alpha1",
    "Job",
    {
        "tasks": [
            {"name": name, "replicas": 1, "template": template("a", restartPolicy="Never")}
            for name in ("master", "worker")
        ]
    },
)
GROUP, TASK = "spec leaderWorkerTemplate", "spec tasks 1 template spec"
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
EXCLUSIVE = "metadata annotations alpha.jobset.sigs.k8s.io/exclusive-topology"
ON_HOST = {f"{TASK} hostNetwork": True, f"{TASK} containers 1": container("logs"), "spec minSuccess": 1}


def claims(name="data", **spec):
    return {f"{GROUP} volumeClaimTemplates": [{"metadata": {"name": name}, "spec": STORAGE | spec}]}


ADDED_ROWS += [
    (JOB_SET, {"spec replicatedJobs 0 template": {}}, "error missing-field template"),
    (JOB_SET, {"spec replicatedJobs 0 template spec template": {}}, "error missing-field template"),
    (JOB_SET, {EXCLUSIVE: "example.com/rack"}, ""),
    (JOB_SET, {EXCLUSIVE: "rack: a"}, "error invalid-label alpha.jobset.sigs.k8s.io/exclusive-topology"),
    (LWS, {f"{GROUP} persistentVolumeClaimRetentionPolicy whenScaled": "Keep"}, "error invalid-value whenScaled"),
    (LWS, {f"{GROUP} persistentVolumeClaimRetentionPolicy whenScaled": "Delete"}, ""),
    (LWS, claims(), ""),
    (LWS, claims("a.b"), "error invalid-name name"),
    (LWS, claims() | {f"{GROUP} volumeClaimTemplates 0 spec accessModes": DELETE}, "error missing-field spec"),
    (LWS, claims(dataSource={"kind": "PersistentVolumeClaim", "name": "a"}), "warning lws-ignored dataSource"),
    (VOLCANO, {"spec plugins mpi": []} | mounting(TASK, "/root/.ssh"), "error duplicate-item mountPath"),
    (VOLCANO, {"spec plugins ssh": ["--ssh-key-file-path=/home/a/.ssh"]} | mounting(TASK, "/root/.ssh"), ""),
    (VOLCANO, {"spec plugins tensorflow": []} | mounting(TASK, "/etc/volcano"), "error duplicate-item mountPath"),
    (VOLCANO, {"spec plugins env": []} | mounting(TASK, "/etc/volcano"), ""),
    (VOLCANO, {"spec plugins pytorch": []} | ON_HOST, "error duplicate-item pytorch"),
    (VOLCANO, {"spec plugins svc": []} | ON_HOST, ""),
    (VOLCANO, {"spec volumes": [{"mountPath": "/a", "volumeClaim": STORAGE}], "metadata name": "a" * 50}, ""),
    (
        VOLCANO,
        {"spec volumes": [{"mountPath": "/a", "volumeClaim": STORAGE}], "metadata name": "a" * 51},
        "error invalid-name name",
    ),
    *((base, {"spec": DELETE}, "error missing-field kind") for base in (PYTORCH_JOB, MPI_JOB, JOB_SET, LWS, VOLCANO)),
    (PYTORCH_JOB, {"spec pytorchReplicaSpecs Worker template": DELETE}, "error missing-field Worker"),
    (VOLCANO, {"spec tasks 0 template": {}}, "error missing-field template"),
    (LWS, {f"{GROUP} volumeClaimTemplates": [{"spec": STORAGE}]}, "error missing-field -"),
    (VOLCANO, {"spec plugins ray": []}, "error volcano-plugin ray"),
    (VOLCANO, {"spec plugins ray": ["--head=master", "--headContainer=a"]}, "warning volcano-plugin name"),
    (VOLCANO, {"spec plugins ray": ["--head=master", "--headContainer=a", "--workerContainer=a"]}, ""),
    (VOLCANO, {"spec plugins pytorch": [], "spec tasks 1 name": "node"}, "warning volcano-plugin name"),
    (VOLCANO, {"spec plugins pytorch": ["--worker=node"], "spec tasks 1 name": "node"}, ""),
]


@pytest.mark.parametrize(("base", "changes", "expected"), ADDED_ROWS)
def test_what_is_added_must_agree_with_what_was_written(base, changes, expected):
    assert said(base, changes, {}) == expected
