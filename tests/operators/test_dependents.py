"""The pods, Services and Jobs that operators make are judged as Kubernetes' own, at the user's line."""

import pytest

from support.workloads import PYTORCH_JOB, TF_JOB, changed, diagnostics, ports, said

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
    assert "makes a Service" in found.notes[0]
