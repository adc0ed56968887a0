"""Each row changes a sound job, and gives all that `lint` then says under one version of its operator."""

import pytest

from support.workloads import DELETE, GPU, JOB, MPI_JOB, PYTORCH_JOB, TF_JOB, changed, container, role, said

MASTER = "spec pytorchReplicaSpecs Master"
WORKER = "spec pytorchReplicaSpecs Worker"
MAIN = f"{WORKER} template spec containers 0"
TF = "spec tfReplicaSpecs"
LAUNCHER_MAIN = "spec mpiReplicaSpecs Launcher template spec containers 0"
MPI_WORKER = "spec mpiReplicaSpecs Worker"
MPI_MAIN = f"{MPI_WORKER} template spec containers 0"
ELASTIC = {MASTER: DELETE, "spec elasticPolicy": {}}
LIMITED = {"spec runPolicy backoffLimit": 3}
ON_GPUS = {
    f"{MAIN} resources limits": GPU,
    f"{MAIN} volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
    f"{WORKER} template spec volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
}
TAINT = [{"key": "nvidia.com/gpu", "operator": "Exists"}]

PYTORCH_ROWS = [
    ({}, "1.5", ""),
    (LIMITED, "1.9", ""),
    ({f"{WORKER} replicas": 0}, "1.8", "error replicas-zero replicas"),
    ({"spec pytorchReplicaSpecs": {}}, "1.9", "error replicas-zero pytorchReplicaSpecs"),
    ({f"{MASTER} replicas": 2}, "1.9", "error kubeflow-role replicas"),
    ({f"{MASTER} replicas": DELETE}, "1.7", ""),
    ({f"{MASTER} replicas": DELETE}, "1.9", "error kubeflow-role Master"),
    ({WORKER: DELETE, f"{WORKER}s": role("pytorch", 2)}, "1.9", "error kubeflow-role Workers"),
    ({WORKER: DELETE, "spec pytorchReplicaSpecs worker": role("pytorch", 2)}, "1.7", ""),
    ({WORKER: DELETE, "spec pytorchReplicaSpecs worker": role("pytorch", 2)}, "1.8", "error kubeflow-role worker"),
    ({f"{MAIN} name": "trainer"}, "1.9", "error kubeflow-container name"),
    ({f"{MAIN} ports": [{"containerPort": 80}]}, "1.9", "warning kubeflow-port -"),
    ({"metadata name": "7b"}, "1.9", "error workload-name name"),
    ({"metadata name": "a" * 54}, "1.9", ""),
    ({"metadata name": "a" * 54, f"{WORKER} replicas": 11}, "1.9", "error workload-name name"),
    ({MASTER: DELETE}, "1.9", "warning pytorch-rendezvous replicas"),
    ({MASTER: DELETE, f"{WORKER} replicas": 1}, "1.9", ""),
    ({MASTER: DELETE, f"{MAIN} command": ["torchrun", "--rdzv-endpoint=etcd:2379"]}, "1.9", ""),
    (ELASTIC | {"spec elasticPolicy": {"minReplicas": 2, "maxReplicas": 8}}, "1.9", ""),
    (
        ELASTIC | {"spec elasticPolicy": {"minReplicas": 4, "maxReplicas": 8}},
        "1.9",
        "error pytorch-elastic minReplicas",
    ),
    (
        ELASTIC | {"spec elasticPolicy": {"minReplicas": 1, "maxReplicas": 2}},
        "1.9",
        "error pytorch-elastic maxReplicas",
    ),
    (ELASTIC | {"spec elasticPolicy": {"maxReplicas": 8}}, "1.9", "error pytorch-elastic maxReplicas"),
    ({"spec elasticPolicy rdzvBackend": "c10d"}, "1.9", "warning pytorch-elastic elasticPolicy"),
    ({"spec elasticPolicy": {"minReplicas": 4, "maxReplicas": 4}}, "1.9", ""),
    ({"spec elasticPolicy": {}, WORKER: DELETE}, "1.9", "error pytorch-elastic elasticPolicy"),
    (
        ELASTIC | {"spec elasticPolicy nProcPerNode": 2, "spec nprocPerNode": "2"},
        "1.9",
        "error pytorch-processes nProcPerNode",
    ),
    (
        {"spec nprocPerNode": "2", f"{MAIN} command": ["python", "a.py"]},
        "1.9",
        "warning pytorch-processes nprocPerNode",
    ),
    ({"spec nprocPerNode": "2", f"{MAIN} command": ["torchrun", "a.py"]}, "1.9", ""),
    ({"spec nprocPerNode": "2"} | ON_GPUS | LIMITED, "1.9", "warning pytorch-processes nprocPerNode"),
    ({"spec nprocPerNode": "all"}, "1.9", "error invalid-value nprocPerNode"),
    ({f"{MASTER} restartPolicy": "Always"}, "1.9", "error kubeflow-restart restartPolicy"),
    ({f"{WORKER} restartPolicy": "Always"}, "1.9", ""),
    ({f"{WORKER} restartPolicy": "onFailure"}, "1.9", "error invalid-value restartPolicy"),
    ({f"{WORKER} template spec restartPolicy": "Never"}, "1.9", "error kubeflow-restart restartPolicy"),
    ({f"{WORKER} template spec restartPolicy": "Never", f"{WORKER} restartPolicy": "ExitCode"}, "1.9", ""),
    (ON_GPUS, "1.9", "warning kubeflow-retries spec"),
    (ON_GPUS | LIMITED, "1.9", ""),
    (
        LIMITED | {f"{MASTER} restartPolicy": "Never", f"{WORKER} restartPolicy": "Never"},
        "1.9",
        "warning kubeflow-retries backoffLimit",
    ),
    ({f"{MAIN} env": [{"name": "RANK", "value": "0"}]}, "1.9", "warning kubeflow-env -"),
    (ELASTIC | {f"{MAIN} env": [{"name": "MASTER_PORT", "value": "1"}]}, "1.9", ""),
    ({"spec runPolicy cleanPodPolicy": "all"}, "1.9", "error invalid-value cleanPodPolicy"),
    ({"spec runPolicy schedulingPolicy minAvailable": 4}, "1.9", ""),
    ({"spec runPolicy schedulingPolicy minAvailable": 5}, "1.9", "error kubeflow-gang-scheduling minAvailable"),
    (
        {"spec runPolicy schedulingPolicy queue": "q", f"{WORKER} template spec schedulerName": "default-scheduler"},
        "1.9",
        "warning kubeflow-gang-scheduling schedulerName",
    ),
    (LIMITED | {f"{MAIN} resources limits": GPU}, "1.9", "warning shared-memory nvidia.com/gpu"),
    (LIMITED | {f"{MAIN} resources limits": GPU, f"{WORKER} template spec hostIPC": True}, "1.9", ""),
    (LIMITED | ON_GPUS | {f"{WORKER} template spec volumes 0 emptyDir": {}}, "1.9", "warning shared-memory emptyDir"),
    (
        LIMITED | ON_GPUS | {f"{MASTER} template spec tolerations": TAINT},
        "1.9",
        "warning accelerator-taint nvidia.com/gpu",
    ),
    (LIMITED | ON_GPUS | {f"{WORKER} template spec tolerations": TAINT}, "1.9", ""),
]

TF_ROWS = [
    ({}, "1.9", ""),
    ({f"{TF} Chief": role("tensorflow", 0)}, "1.5", "error replicas-zero replicas"),
    ({f"{TF} Chief": role("tensorflow", 2)}, "1.9", "error kubeflow-role replicas"),
    ({f"{TF} Cheif": role("tensorflow", 1)}, "1.9", "error kubeflow-role Cheif"),
    ({f"{TF} chief": role("tensorflow", 1)}, "1.9", ""),
    (
        {f"{TF} Chief": role("tensorflow", 1), f"{TF} Master": role("tensorflow", 1)},
        "1.9",
        "error kubeflow-role Master",
    ),
    ({TF: {"Evaluator": role("tensorflow", 1)}}, "1.9", "error kubeflow-role tfReplicaSpecs"),
    ({f"{TF} Worker restartPolicy": "Always"}, "1.9", "error kubeflow-restart restartPolicy"),
    ({f"{TF} PS": role("tensorflow", 1)}, "1.5", ""),
    ({f"{TF} PS": role("tensorflow", 1)}, "1.6", "warning kubeflow-cleanup replicas"),
    ({f"{TF} PS": role("tensorflow", 1), "spec runPolicy cleanPodPolicy": "Running"}, "1.6", ""),
    ({"spec successPolicy": "AllWorker"}, "1.9", "error invalid-value successPolicy"),
    (
        {"spec successPolicy": "AllWorkers", f"{TF} Chief": role("tensorflow", 1)},
        "1.9",
        "warning kubeflow-role successPolicy",
    ),
    ({f"{TF} Worker template spec containers 0 env": [{"name": "TF_CONFIG"}]}, "1.9", "warning kubeflow-env -"),
    ({f"{TF} Worker template spec containers 0 env": [{"name": "TF_CONFIG"}], f"{TF} Worker replicas": 1}, "1.9", ""),
]

# What is said under mpi-operator, and then under training-operator.
MPI_ROWS = [
    ({}, "", ""),
    (
        {f"{MPI_MAIN} command": ["python", "a.py"]},
        "error mpi-worker-command command",
        "error mpi-worker-command command",
    ),
    ({f"{MPI_MAIN} command": ["sleep", "infinity"]}, "error mpi-worker-command command", ""),
    ({f"{MPI_MAIN} args": ["--fast"]}, "error mpi-worker-command args", "warning mpi-worker-command args"),
    ({f"{MPI_MAIN} command": ["op", "run", "--", "/usr/sbin/sshd", "-De"]}, "", ""),
    ({f"{MPI_WORKER} replicas": DELETE}, "error replicas-zero Worker", "warning replicas-zero Worker"),
    ({"spec mpiReplicaSpecs Launcher": DELETE}, *["error kubeflow-role mpiReplicaSpecs"] * 2),
    ({f"{MPI_WORKER} restartPolicy": "ExitCode"}, "error invalid-value restartPolicy", ""),
    ({"spec runPolicy": DELETE}, *["warning kubeflow-cleanup replicas"] * 2),
    ({"metadata name": "7b"}, "error workload-name name", ""),
    ({f"{MPI_MAIN} securityContext runAsUser": 1000}, "warning mpi-ssh runAsUser", ""),
    ({f"{LAUNCHER_MAIN} resources limits": GPU}, "warning mpi-slots nvidia.com/gpu", ""),
    ({f"{LAUNCHER_MAIN} command": ["mpirun", "-np", "4", "a"]}, *["warning mpi-slots command"] * 2),
    ({f"{LAUNCHER_MAIN} command": ["mpirun", "-np", "4", "a"], "spec slotsPerWorker": 2}, "", ""),
    ({MPI_MAIN: container("logs"), f"{MPI_MAIN[:-1]}1": container("mpi")}, *["error container-order -"] * 2),
]


@pytest.mark.parametrize(("changes", "version", "expected"), PYTORCH_ROWS)
def test_pytorch_job(changes, version, expected):
    assert said(PYTORCH_JOB, changes, {"training-operator": version}) == expected


@pytest.mark.parametrize(("changes", "version", "expected"), TF_ROWS)
def test_tf_job(changes, version, expected):
    assert said(TF_JOB, changes, {"training-operator": version}) == expected


@pytest.mark.parametrize(("changes", "in_v2", "in_v1"), MPI_ROWS)
def test_mpi_job(changes, in_v2, in_v1):
    assert said(MPI_JOB, changes, {"mpi-operator": "0.6.0"}) == in_v2
    assert said(changed(MPI_JOB, {"apiVersion": "kubeflow.org/v1"}), changes, {"training-operator": "1.9"}) == in_v1


def test_an_xgboost_job_needs_a_master():
    job = {"kind": "XGBoostJob", "spec": {"xgbReplicaSpecs": {"Worker": role("xgboost", 2)}}}
    assert said(TF_JOB, job, {}) == "error kubeflow-role xgbReplicaSpecs"
    assert said(TF_JOB, job | {"spec xgbReplicaSpecs Master": role("xgboost", 1)}, {}) == ""


@pytest.mark.parametrize(("gpus", "expected"), [("1", ""), ("2", "warning shared-memory nvidia.com/gpu")])
def test_a_lone_pod_needs_shared_memory_only_between_gpus(gpus, expected):
    assert said(JOB, {"spec template spec containers 0 resources limits nvidia.com/gpu": gpus}, {}) == expected
