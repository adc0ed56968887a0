"""Kubeflow's Spark operator."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.injection import PodInjection
from kubeply.checks.registry import Checks
from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.live_pods import Observed
from kubeply.kube.rollouts import NEXT_RUN, Rollout
from kubeply.kube.syncing import Health
from kubeply.language.finish.wrappers import Wrapping
from kubeply.language.importing import Importing
from kubeply.language.workloads import Workload
from kubeply.operators.spark.dependents import dependents, made_pods
from kubeply.operators.spark.fields import GROUP, ROLES
from kubeply.operators.spark.layout import SparkLayout
from kubeply.operators.spark.lowering import refuse_wrapper
from kubeply.operators.spark.pods import NAME_LABELS, amended, pod_sets

# Argo CD ships a check for SparkApplication, and none for this.
_SCHEDULE_HEALTH = Health("""\
if status.scheduleState == "FailedValidation" then return health("Degraded", status.reason, "FailedValidation") end
if obj.spec ~= nil and obj.spec.suspend then return health("Suspended", nil, "Suspended") end
if status.scheduleState == "Scheduled" then return health("Healthy", nil, "Scheduled") end
return health("Progressing", nil, "Not scheduled yet")
""")


def _reruns(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    edited = {path[1:2] for path in paths if path[0] == "spec"} - {("suspend",), ("timeToLiveSeconds",)}
    return bool(edited) and not old["spec"]["suspend"]


_RERUN = Rollout(_reruns, "the operator will kill any run of these and submit it again, even one that has completed")
_TRAITS = (
    Wrapping(refuse_wrapper),
    PodInjection(
        is_partial=True,
        decides_success=lambda manifest, pod: False,  # the operator goes by the driver's own container
        resolves_peers=lambda manifest, pod: pod.role == "executor",
        amend=amended,
        made_pods=made_pods,
        dependents=dependents,
    ),
)


def _kind(name: str, health: Health | None, rollout: Rollout) -> Workload:
    return Workload(
        GROUP,
        name,
        SparkLayout(*ROLES[name]),
        ("spark-operator",),
        is_batch=True,
        counting=Counting(pod_sets),
        health=health,
        immutable=None,
        rollout=rollout,
        traits=(*_TRAITS, NameLabels((NAME_LABELS[name],))),
    )


OPERATOR = Operator(
    [_kind("SparkApplication", None, _RERUN), _kind("ScheduledSparkApplication", _SCHEDULE_HEALTH, NEXT_RUN)],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live"), Importing(f"{__name__}.importing")],
)
