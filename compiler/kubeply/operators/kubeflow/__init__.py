"""Kubeflow's training-operator and mpi-operator, which share one API group."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.kinds import SIZE_KEYS, PodLayout, Presence, Role, always
from kubeply.kube.live_pods import Observed
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import Drift, job_health
from kubeply.language.importing import Importing
from kubeply.language.merge.updates import Frozen, Immutable, set_in_both
from kubeply.language.workloads import Workload
from kubeply.operators.kubeflow.pods import HABITS, pod_sets

# mpi-operator's own MPIJob has another `apiVersion`, and its CRD freezes nothing.
_QUEUE = Frozen(
    "spec.runPolicy.schedulingPolicy.queue", set_in_both, ("training-operator", (1, 8)), api_version="kubeflow.org/v1"
)
_MANAGER = Frozen("spec.runPolicy.managedBy", since=("training-operator", (1, 9)), is_by_webhook=True)
_ELASTIC = "select(.spec.elasticPolicy.metrics) | .spec.pytorchReplicaSpecs.Worker.replicas"


def _is_not_elastic(manifest: Node) -> bool:
    return "elasticPolicy" not in manifest["spec"]


def _elastic_workers(job: Manifest) -> Iterator[dict[str, Any]]:
    if job.spec["elasticPolicy"]["metrics"]:
        yield {"group": "kubeflow.org", "kind": "PyTorchJob", "jqPathExpressions": [_ELASTIC]}


def _job(
    name: str, specs: str, main: str, keys: dict[str, dict[str, Any]], immutable: Immutable | None, *traits: object
) -> Workload:
    """`keys` are the roles as the operator spells them, each with how it differs from a plain one."""
    roles = [
        Role(key.lower(), ("spec", specs, key), ("template",), main, ("replicas",), "", Presence.COUNTED, **keys[key])
        for key in keys
    ]
    operators = ("mpi-operator", "training-operator") if name == "MPIJob" else ("training-operator",)
    return Workload(
        "kubeflow.org",
        name,
        PodLayout(*roles),
        operators,
        is_batch=True,
        counting=Counting(pod_sets),
        health=job_health("Succeeded"),
        immutable=immutable,
        rollout=None,
        traits=(NameLabels(("training.kubeflow.org/job-name",)), HABITS, *traits),
    )


_MANAGED = Immutable([_QUEUE, _MANAGER])
_MPI_ROLES: dict[str, dict[str, Any]] = {
    "Launcher": {"has_one_by_default": always, "reserved": SIZE_KEYS},
    "Worker": {"reserved": frozenset(["command", "args", "wrapper"])},
}

OPERATOR = Operator(
    [
        _job(
            "PyTorchJob",
            "pytorchReplicaSpecs",
            "pytorch",
            {"Master": {"has_one_by_default": _is_not_elastic}, "Worker": {}},
            _MANAGED,
            Drift(_elastic_workers),
        ),
        _job(
            "TFJob",
            "tfReplicaSpecs",
            "tensorflow",
            {"Chief": {}, "Master": {"is_legacy": True}, "PS": {}, "Worker": {}, "Evaluator": {}},
            _MANAGED,
        ),
        _job(
            "XGBoostJob",
            "xgbReplicaSpecs",
            "xgboost",
            {"Master": {"has_one_by_default": always}, "Worker": {}},
            _MANAGED,
        ),
        _job("PaddleJob", "paddleReplicaSpecs", "paddle", {"Master": {}, "Worker": {}}, None),
        _job("JAXJob", "jaxReplicaSpecs", "jax", {"Worker": {}}, Immutable([_QUEUE])),
        _job("MPIJob", "mpiReplicaSpecs", "mpi", _MPI_ROLES, Immutable([_QUEUE])),
    ],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live"), Importing(f"{__name__}.importing")],
)
