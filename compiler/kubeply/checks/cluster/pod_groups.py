"""PodGroups that pods name by themselves, for a scheduler that starts a gang all at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of, pod_sets
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

POD_GROUP_SIZE = Code(
    "pod-group-size",
    trigger="A PodGroup's `minMember` is above the number of pods that name it and run at once.",
    effect="The scheduler waits for pods that never come, and those that are there stay Pending.",
    fix="Lower `minMember`, or raise the workload's `replicas` or `parallelism`.",
    versions="Volcano and the coscheduling plugin, all",
)

_COSCHEDULING = "scheduling.x-k8s.io/PodGroup"
# Where a pod names its group, for one scheduler.
NamedBy = Callable[[Pod], Node]


def group_references(manifest: Manifest, kind: str, named_by: NamedBy) -> Iterator[Reference]:
    for pod in manifest.pods:
        if "metadata" in pod.template.fields and (name := named_by(pod)).text:
            yield Reference(kind, name, manifest.namespace, "the pod stays Pending", is_fatal=False, role=pod.role)


def unfilled_group(group: Manifest, world: World, named_by: NamedBy) -> Iterator[Finding]:
    kind, least = f"{group.kind.group}/{group.kind.name}", group.spec["minMember"]
    members = [*map(world.manifest, dict.fromkeys(world.referrers(kind, group.name.text, group.namespace)))]
    if any(member.kind.name in ("DaemonSet", "CronJob") or not member.kind.is_described for member in members):
        return  # their pods cannot be counted
    sets = (each for member in members for each in pod_sets(member, world.neighbours(member)))
    count = sum(each.most for each in sets if named_by(each.pod).text == group.name.text)
    if 0 < count < count_of(least, 0) and world.is_whole():
        message = f"`minMember` is {least.integer}, but the number of pods in this group is {count:.0f}"
        yield POD_GROUP_SIZE.warning(least, message, help="lower it, or run more pods at once")


def _by_label(pod: Pod) -> Node:
    return pod.template.at("metadata", "labels", "scheduling.x-k8s.io/pod-group")


@references(lambda kind: bool(kind.roles))
def group_is_named(manifest: Manifest) -> Iterator[Reference]:
    return group_references(manifest, _COSCHEDULING, _by_label)


@cluster_check([_COSCHEDULING])
def group_can_be_filled(group: Manifest, world: World) -> Iterator[Finding]:
    return unfilled_group(group, world, _by_label)
