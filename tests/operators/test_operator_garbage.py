"""Whatever stands in a field, the operators' checks give findings and no exception."""

import random

import test_argocd_checks as argocd
import test_kubeflow_checks as kubeflow
import test_kueue_checks as kueue
import test_ray_checks as ray
import test_ray_job_checks as ray_job
import test_trainer_checks as trainer

from support import workloads
from support.workloads import DELETE, changed, diagnostics

GARBAGE = [DELETE, None, True, 0, -1, 10**30, 1.5, "", " ", "'", "$(", "9" * 5000, "²", "a\nb", [], [None], [[]], {}]
VERSIONS = [
    {"kuberay": "1.0", "training-operator": "1.5", "trainer": "2.0", "kueue": "0.4"},
    {"kuberay": "1.4", "training-operator": "1.9", "argo-cd": "2.13"},
    {"argo-cd": "3.1"},
]
ROWS = [
    *((workloads.RAY_CLUSTER, row[0]) for row in ray.CLUSTER_ROWS),
    *((workloads.RAY_JOB, row[0]) for row in ray_job.JOB_ROWS),
    *((workloads.RAY_SERVICE, row[0]) for row in ray.SERVICE_ROWS),
    *((workloads.PYTORCH_JOB, row[0]) for row in kubeflow.PYTORCH_ROWS),
    *((workloads.TF_JOB, row[0]) for row in kubeflow.TF_ROWS),
    *((workloads.MPI_JOB, row[0]) for row in kubeflow.MPI_ROWS),
    *((workloads.TRAIN_JOB, row[0]) for row in trainer.ROWS),
    *(row[:2] for row in kueue.ROWS + argocd.ROWS),
]


def paths(value, path=""):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield f"{path} {key}"
        yield from paths(child, f"{path} {key}")


def test_garbage_in_any_field(rounds=2):
    chance = random.Random(7)
    codes = set()
    for base, changes in ROWS * rounds:
        document = changed(base, changes)
        for _ in range(chance.randint(1, 2)):
            document = changed(document, {chance.choice(list(paths(document))): chance.choice(GARBAGE)})
        for found in diagnostics(document, chance.choice(VERSIONS)):
            assert found.line > 0
            assert found.message
            codes.add(found.code)
    # The damage leaves most faults standing, so the checks behind them did run.
    assert len(codes) > 40
