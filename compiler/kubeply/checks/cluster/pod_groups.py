"""PodGroups that pods name by themselves, for a scheduler that starts a gang all at once."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of, pod_sets
from kubeply.kube.kinds import Kind, Pod
from kubeply.kube.manifest import Manifest

POD_GROUP_SIZE = Code(
    "pod-group-size",
    trigger="A PodGroup's `minMember` is above the number of pods that name it and run at once.",
    effect="The scheduler waits for pods that never come, and those that are there stay Pending.",
    fix="Lower `minMember`, or raise the workload's `replicas` or `parallelism`.",
    versions="Volcano and the coscheduling plugin, all",
)

_VOLCANO, _COSCHEDULING = "scheduling.volcano.sh/PodGroup", "scheduling.x-k8s.io/PodGroup"
# Other operators make a group for each workload, and write its name over the pod's own.
_LEAVE_IT = ("", "apps", "batch", "jobset.x-k8s.io", "leaderworkerset.x-k8s.io")


def _named_by(pod: Pod) -> tuple[str, Node]:
    metadata = pod.template["metadata"]
    if pod.spec["schedulerName"].text == "volcano":
        return _VOLCANO, metadata["annotations"]["scheduling.k8s.io/group-name"]
    return _COSCHEDULING, metadata["labels"]["scheduling.x-k8s.io/pod-group"]


def _names_its_own_group(kind: Kind) -> bool:
    return bool(kind.roles) and kind.group in _LEAVE_IT


@references(_names_its_own_group)
def groups_are_named(manifest: Manifest) -> Iterator[Reference]:
    for pod in manifest.pods:
        kind, name = _named_by(pod)
        if name.text:
            yield Reference(kind, name, manifest.namespace, "the pod stays Pending", is_fatal=False, role=pod.role)


@cluster_check([_VOLCANO, _COSCHEDULING])
def group_can_be_filled(group: Manifest, world: World) -> Iterator[Finding]:
    kind, least = f"{group.kind.group}/PodGroup", group.spec["minMember"]
    members = map(world.manifest, dict.fromkeys(world.referrers(kind, group.name.text, group.namespace)))
    counts = [
        each.most
        for member in members
        if member.kind.name not in ("DaemonSet", "CronJob")  # their pods cannot be counted
        for each in pod_sets(member, world.neighbours(member))
        if _named_by(each.pod)[1].text == group.name.text
    ]
    if 0 < sum(counts) < count_of(least, 0) and world.is_whole():
        message = f"`minMember` is {least.integer}, but the pods that name this group number {sum(counts):.0f}"
        yield POD_GROUP_SIZE.warning(least, message, help="lower it, or run more pods at once")
