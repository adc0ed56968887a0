"""The checks, which do nothing until the cluster shows something to judge against."""

from __future__ import annotations

from collections.abc import Iterable

from kubeply.checks.cluster import World, cluster_check, namespace_of
from kubeply.checks.placement.queueing import queueings
from kubeply.checks.placement.setting import setting_of
from kubeply.core.diagnostics import Finding
from kubeply.kube.counting import Counting
from kubeply.kube.manifest import Manifest


@cluster_check()
def pods_will_run(manifest: Manifest, world: World) -> Iterable[Finding]:
    counting = manifest.kind.trait(Counting)
    if not (manifest.pods or counting):
        return ()
    setting = setting_of(namespace_of(manifest), world)
    if not any(world.all(each.kind) for each in queueings(manifest, world)):
        if setting.is_bare:
            return ()
        from kubeply.checks.placement.screening import has_ample_room

        if has_ample_room(manifest, setting, world):
            return ()
    from kubeply.checks.placement.judging.assessment import assess

    return assess(manifest, world).findings


@cluster_check()
def object_is_within_limits(manifest: Manifest, world: World) -> Iterable[Finding]:
    setting = setting_of(namespace_of(manifest), world)
    if not (setting.quotas or setting.ranges):
        return ()
    from kubeply.checks.placement.admission.objects import object_faults

    return object_faults(manifest, setting)
