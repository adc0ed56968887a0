"""The checks, which do nothing until the cluster shows something to judge against."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.placement import codes as codes  # `allow` must know them before any is reported
from kubeply.checks.placement.namespaces import NamespaceState, namespace_state
from kubeply.checks.placement.queueing import Queueing, queueings
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.kube.counting import Counting
from kubeply.kube.manifest import Manifest


@cluster_check()
def pods_will_run(manifest: Manifest, world: World) -> Iterable[Finding]:
    counting = manifest.kind.trait(Counting)
    if not (manifest.pods or counting):
        return ()
    setting = namespace_state(manifest.namespace, world)
    has_queues = world.recall(_has_queues, queueings(manifest, world))
    if not has_queues and (setting.is_bare or _screening()(manifest, setting, world)):
        return ()
    from kubeply.checks.placement.judging.assessment import assess

    found = assess(manifest, world)
    return [*found.findings, *(remark for each in found.queued for remark in each.remarks)]


def _has_queues(sorts: tuple[Queueing, ...], world: World) -> bool:
    return any(world.all(each.kind) for each in sorts)


@memoize
def _screening() -> Callable[[Manifest, NamespaceState, World], bool]:
    from kubeply.checks.placement.screening import has_ample_room

    return has_ample_room


@cluster_check()
def object_is_within_limits(manifest: Manifest, world: World) -> Iterable[Finding]:
    setting = namespace_state(manifest.namespace, world)
    if not (setting.quotas or setting.ranges):
        return ()
    from kubeply.checks.placement.admission.objects import object_faults

    return object_faults(manifest, setting)
