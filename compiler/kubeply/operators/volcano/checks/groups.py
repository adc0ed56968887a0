"""PodGroups that another workload's pods name by themselves."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, references
from kubeply.checks.cluster.pod_groups import group_references, unfilled_group
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

_GROUP = "scheduling.volcano.sh/PodGroup"


def _by_annotation(pod: Pod) -> Node:
    is_volcanos = pod.spec["schedulerName"].text == "volcano"
    return pod.template.at("metadata", "annotations", "scheduling.k8s.io/group-name") if is_volcanos else ABSENT


@references(lambda kind: bool(kind.roles) and kind.group != "batch.volcano.sh")  # whose controller overwrites it
def group_is_named(manifest: Manifest) -> Iterator[Reference]:
    return group_references(manifest, _GROUP, _by_annotation)


@cluster_check([_GROUP])
def group_can_be_filled(group: Manifest, world: World) -> Iterator[Finding]:
    return unfilled_group(group, world, _by_annotation)
