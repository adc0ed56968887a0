"""A RayCronJob, which makes a RayJob at each time of its schedule."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks import check_behaviour
from kubeply.checks.common import name_faults
from kubeply.checks.kubernetes.schedules import schedule_can_be_read
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import node_of, with_field
from kubeply.kube.manifest import Manifest
from kubeply.operators.ray.checks.model import gated, refused
from kubeply.operators.ray.pods import scheduled_job


@check(["ray.io/RayCronJob"])
def cron_job(manifest: Manifest) -> Iterator[Finding]:
    version, spec = manifest.target.version("kuberay"), manifest.spec
    if version < (1, 6):
        return
    yield gated(manifest.node["kind"], "a RayCronJob", "RayCronJob")
    if version >= (1, 7):
        yield from name_faults(manifest, 36, "KubeRay names each RayJob after it")
    if (schedule := spec["schedule"]).text.startswith(("TZ=", "CRON_TZ=")):
        if version >= (1, 7):
            yield refused(schedule, "a time zone in `schedule`", "set `timeZone` instead")
        spec = with_field(spec, ["schedule"], node_of(schedule.text.partition(" ")[2].strip(), schedule.origin))
    yield from schedule_can_be_read(spec, manifest.target)
    if spec["jobTemplate"].fields:
        yield from check_behaviour(scheduled_job(manifest))
