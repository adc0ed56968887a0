"""LeaderWorkerSet: replicas that are each a group of pods, such as a model served over several hosts."""

from __future__ import annotations

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.kinds import Kind, Role
from kubeply.kube.live_pods import Observed
from kubeply.operators.lws.pods import COUNTING, HABITS
from kubeply.operators.lws.syncing import DRIFT, HEALTH, IMMUTABLE, ROLLOUT

_GROUP = ("spec", "leaderWorkerTemplate")
_ROLES = (
    Role("leader", (*_GROUP, "leaderTemplate"), (), "main", is_held=True, is_on_request=True, starts_as="worker"),
    Role("worker", (*_GROUP, "workerTemplate"), (), "main", is_held=True),
)
_LABELS = NameLabels(("leaderworkerset.sigs.k8s.io/name",))
_TRAITS = _LABELS, COUNTING, HABITS, IMMUTABLE, ROLLOUT, HEALTH, DRIFT

OPERATOR = Operator(
    [Kind("leaderworkerset.x-k8s.io", "LeaderWorkerSet", _ROLES, ("lws",), traits=_TRAITS)],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live")],
)
