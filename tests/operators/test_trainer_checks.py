"""Each row changes a sound TrainJob, and gives all that `lint` then says under one version of Trainer."""

import pytest

from support.workloads import DELETE, TRAIN_JOB, said

POD = {"containers": [{"name": "node", "env": [{"name": "A", "value": "b"}]}]}
TARGET = {"targetJobs": [{"name": "node"}]}
JOBS = [{"name": "node", "template": {"spec": {"template": {"spec": POD}}}}]
PATCH = {"manager": "example.com/me", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": JOBS}}}}
MPI_VARIABLE = {"spec trainer env": [{"name": "OMPI_MCA_plm_rsh_args", "value": "-v"}]}

ROWS = [
    ({}, "2.0", ""),
    ({"spec trainer": DELETE}, "2.1", "warning trainjob-no-trainer runtimeRef"),
    (
        {"spec trainer": DELETE, "spec runtimeRef name": "torch-distributed"},
        "2.1",
        "error trainjob-no-trainer runtimeRef",
    ),
    ({"metadata name": "a" * 48}, "2.1", ""),
    ({"metadata name": "a" * 45, "spec runtimeRef name": "mlx-distributed"}, "2.1", "error workload-name name"),
    ({"metadata name": "a" * 34, "spec initializer dataset": {}}, "2.1", "error workload-name name"),
    ({"spec trainer": {}}, "2.1", ""),
    ({"spec trainer": DELETE, "spec runtimeRef name": "mlx"}, "2.1", ""),
    ({"spec trainer numNodes": 0}, "2.1", "error replicas-zero numNodes"),
    ({"spec trainer numProcPerNode": "gpu"}, "2.1", ""),
    ({"spec trainer numProcPerNode": "gpus"}, "2.1", "error invalid-value numProcPerNode"),
    ({"spec trainer env": [{"name": "PET_NNODES", "value": "2"}]}, "2.0", "error trainjob-env -"),
    (MPI_VARIABLE, "2.2", ""),
    (MPI_VARIABLE, "2.3", "error trainjob-env -"),
    ({"spec podSpecOverrides": [TARGET | POD]}, "2.0", "error trainjob-env env"),
    ({"spec podTemplateOverrides": [TARGET | {"spec": POD}]}, "2.1", "error trainjob-env env"),
    ({"spec runtimePatches": [PATCH]}, "2.2", "error trainjob-env env"),
    ({"spec runtimePatches": [{"manager": "me"}]}, "2.2", "error invalid-value manager"),
    ({"metadata name": "a" * 48}, "2.1", ""),
    ({"metadata name": "a" * 49}, "2.1", "error workload-name name"),
    ({"metadata name": "7b"}, "2.1", "error workload-name name"),
]


@pytest.mark.parametrize(("changes", "version", "expected"), ROWS)
def test_train_job(changes, version, expected):
    assert said(TRAIN_JOB, changes, {"trainer": version}) == expected
