"""LeaderWorkerSet: replicas that are each a group of pods, such as a model served over several hosts."""

from __future__ import annotations

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.kinds import PodLayout, Presence, Role
from kubeply.kube.live_pods import Observed
from kubeply.language.workloads import Workload
from kubeply.operators.lws.pods import COUNTING, HABITS
from kubeply.operators.lws.syncing import DRIFT, HEALTH, IMMUTABLE, ROLLOUT

_GROUP = ("spec", "leaderWorkerTemplate")
_ROLES = (
    Role("leader", (*_GROUP, "leaderTemplate"), (), "main", presence=Presence.ON_REQUEST, starts_as="worker"),
    Role("worker", (*_GROUP, "workerTemplate"), (), "main", presence=Presence.HELD),
)
_LABELS = NameLabels(("leaderworkerset.sigs.k8s.io/name",))
_LEADER_WORKER_SET = Workload(
    "leaderworkerset.x-k8s.io",
    "LeaderWorkerSet",
    PodLayout(*_ROLES),
    ("lws",),
    is_batch=False,
    counting=COUNTING,
    health=HEALTH,
    immutable=IMMUTABLE,
    rollout=ROLLOUT,
    traits=[_LABELS, HABITS, DRIFT],
)

OPERATOR = Operator(
    [_LEADER_WORKER_SET],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live")],
)
