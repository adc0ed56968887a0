"""The pods of a LeaderWorkerSet: how many, and what its controller adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import ABSENT, Node, Seq, node_of, with_field, without
from kubeply.kube.counting import Counting, Exclusive, PodSet, count_of, scaled, share_of
from kubeply.kube.dependents import HEADLESS_SERVICE, Dependent, in_one_domain, with_claims
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

VARIABLES = ("LWS_LEADER_ADDRESS", "LWS_GROUP_SIZE", "LWS_WORKER_INDEX")
OF_CLAIMS = (
    "accessModes",
    "resources",
    "storageClassName",
    "volumeMode",
)  # all that is copied from a template's `spec`
_RETENTION = "persistentVolumeClaimRetentionPolicy"
_TOPOLOGIES = (
    "leaderworkerset.sigs.k8s.io/exclusive-topology",
    "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
)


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
    key = lws.metadata["annotations"][_TOPOLOGIES[0]]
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
            exclusive=Exclusive(key, each, spans_roles=True) if key.text else None,
        )


def claim_templates(lws: Manifest) -> Node:
    return lws.spec["leaderWorkerTemplate"]["volumeClaimTemplates"]


def _made_pods(lws: Manifest) -> Iterator[Pod]:
    for pod in lws.pods:
        made = with_claims(pod, claim_templates(lws))
        for key in _TOPOLOGIES:
            made = in_one_domain(made, lws.metadata["annotations"][key])
        if made is not pod:
            yield made


def _dependents(lws: Manifest) -> Iterator[Dependent]:
    """One StatefulSet holds the leaders, and each leader has one for its workers."""
    group, replicas = lws.spec["leaderWorkerTemplate"], lws.spec["replicas"]
    groups, shared = count_of(replicas, 1), ABSENT
    if claims := claim_templates(lws):
        shared = with_field(shared, ["volumeClaimTemplates"], Seq([*map(_as_copied, claims)], claims.origin))
    shared = with_field(shared, [_RETENTION], group[_RETENTION])

    def stateful_set(pod: Pod, size: Node, count: int) -> Dependent:
        written = node_of({"template": pod.template})
        spec = with_field(node_of({**shared.fields, **written.fields}), ["replicas"], size)
        return Dependent("StatefulSet", ABSENT, spec, written, count=count, counted_at=replicas, role=pod.role)

    if lws.pods:
        yield stateful_set(lws.pods[0], replicas, 1)
    if lws.pods and group_size(lws) > 1:
        yield stateful_set(lws.pods[-1], node_of(group_size(lws) - 1), groups)
    is_shared = lws.spec["networkConfig"]["subdomainPolicy"].text != "UniquePerReplica"
    yield HEADLESS_SERVICE if is_shared else replace(HEADLESS_SERVICE, count=groups, counted_at=replicas)


def _as_copied(claim: Node) -> Node:
    spec = without(claim["spec"], frozenset(claim["spec"].fields.keys() - OF_CLAIMS))
    return node_of({"spec": spec if spec.is_set else {}}, claim.origin)


COUNTING = Counting(_pod_sets, "set `rolloutStrategy.rollingUpdateConfiguration.maxUnavailable` to 1")
HABITS = PodInjection(
    added_variables=VARIABLES,
    claim_templates=claim_templates,
    made_pods=_made_pods,
    dependents=_dependents,
    is_distributed=lambda lws: group_size(lws) > 1,
)
