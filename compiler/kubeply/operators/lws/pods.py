"""The pods of a LeaderWorkerSet: how many, and what its controller adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import Node
from kubeply.kube.counting import Counting, PodSet, count_of, scaled, share_of
from kubeply.kube.manifest import Manifest

VARIABLES = ("LWS_LEADER_ADDRESS", "LWS_GROUP_SIZE", "LWS_WORKER_INDEX")


def group_size(lws: Manifest) -> int:
    return count_of(lws.spec["leaderWorkerTemplate"]["size"], 1)


def rollout_limits(lws: Manifest, groups: int) -> tuple[int, int]:
    """How many groups an update may stop, and how many it may add."""
    limits = lws.spec["rolloutStrategy"]["rollingUpdateConfiguration"]
    may_stop = share_of(limits["maxUnavailable"], groups, "1", rounds_up=False)
    return may_stop, share_of(limits["maxSurge"], groups, "0", rounds_up=True)


def _pod_sets(lws: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    least, most = scaled(lws, count_of(lws.spec["replicas"], 1), neighbours)
    may_stop, may_add = rollout_limits(lws, least)
    leaders = sum(pod.role == "leader" for pod in lws.pods)
    for pod in lws.pods:
        each = 1 if pod.role == "leader" else max(group_size(lws) - leaders, 0)
        yield PodSet(
            pod,
            least * each,
            most * each,
            gang=each if most else 0,
            surge=each if least and may_add and not may_stop else 0,
            gang_at=lws.spec["leaderWorkerTemplate"]["size"],
            counted_at=lws.spec["replicas"] if least > 1 else lws.spec["leaderWorkerTemplate"]["size"],
        )


COUNTING = Counting(_pod_sets, "set `rolloutStrategy.rollingUpdateConfiguration.maxUnavailable` to 1")
HABITS = PodInjection(
    added_variables=VARIABLES,
    claim_templates=lambda lws: lws.spec["leaderWorkerTemplate"]["volumeClaimTemplates"],
    is_distributed=lambda lws: group_size(lws) > 1,
)
