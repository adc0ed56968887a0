"""The checks, which do nothing until the cluster shows something to judge against."""

from __future__ import annotations

from collections.abc import Iterable

from kubeply.checks.cluster import World, cluster_check, namespace_of
from kubeply.checks.placement.queueing import queueings
from kubeply.core.diagnostics import Finding
from kubeply.kube.counting import Counting
from kubeply.kube.manifest import Manifest

NODE_POOL = "karpenter.sh/NodePool"
RUNTIME_CLASS = "node.k8s.io/RuntimeClass"


@cluster_check()
def pods_will_run(manifest: Manifest, world: World) -> Iterable[Finding]:
    counting = manifest.kind.trait(Counting)
    if not (manifest.pods or counting) or not _has_something_to_go_by(manifest, world):
        return ()
    from kubeply.checks.placement.judging.assessment import assess

    return assess(manifest, world).findings


@cluster_check()
def object_is_within_limits(manifest: Manifest, world: World) -> Iterable[Finding]:
    if not _has_limits(namespace_of(manifest), world):
        return ()
    from kubeply.checks.placement.admission.objects import object_faults

    return object_faults(manifest, world)


def _has_limits(namespace: str, world: World) -> bool:
    return bool(world.all("ResourceQuota", namespace) or world.all("LimitRange", namespace))


def _has_something_to_go_by(manifest: Manifest, world: World) -> bool:
    namespace = namespace_of(manifest)
    metadata = world.get("Namespace", namespace)["metadata"]
    return bool(
        world.all("Node")
        or world.all(NODE_POOL)
        or world.all(RUNTIME_CLASS)
        or metadata["labels"]
        or metadata["annotations"]
        or _has_limits(namespace, world)
        or any(world.all(each.kind) for each in queueings(manifest, world))
    )
