"""Volcano's Job, whose kind is `Job` and whose type is `VolcanoJob`."""

from __future__ import annotations

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.kinds import ANY_NAME, PodLayout, Presence, Role
from kubeply.kube.live_pods import Observed
from kubeply.language.finish.conveniences import Conveniences
from kubeply.language.importing import Importing
from kubeply.language.workloads import Workload
from kubeply.operators.volcano.checks.queues import INVENTORIED, QUEUEING
from kubeply.operators.volcano.conveniences import add_conveniences
from kubeply.operators.volcano.pods import HABITS, pod_sets
from kubeply.operators.volcano.syncing import DRIFT, HEALTH, IMMUTABLE

_TASK = Role(
    ANY_NAME,
    ("spec", "tasks"),
    ("template",),
    "main",
    ("replicas",),
    presence=Presence.HELD,
    name_key="name",
    unnamed="default",
    waits_for=lambda task: [name.text for name in task["dependsOn"]["name"]],
)
_LABELS = NameLabels(("volcano.sh/job-name",))
_JOB = Workload(
    "batch.volcano.sh",
    "Job",
    PodLayout(_TASK),
    ("volcano",),
    is_batch=True,
    counting=Counting(pod_sets),
    health=HEALTH,
    immutable=IMMUTABLE,
    rollout=None,
    type_name="VolcanoJob",
    traits=[_LABELS, HABITS, Conveniences(add_conveniences), DRIFT],
)

OPERATOR = Operator(
    [_JOB],
    traits=[
        Checks(f"{__name__}.checks"),
        Observed(f"{__name__}.live"),
        Importing(f"{__name__}.importing"),
        QUEUEING,
        INVENTORIED,
    ],
)
