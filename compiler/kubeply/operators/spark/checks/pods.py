"""The driver's and the executors' pods, and what the operator leaves out of them."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.templates import MISSING_VOLUME
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.spark.checks.application import KINDS, SPARK_IGNORED, SPARK_REFUSED
from kubeply.operators.spark.fields import application_of, is_heeded

# Volumes that are named so are Spark's scratch space, and go through `spark-submit` in place of the webhook.
_SCRATCH = "spark-local-dir-"
_SCRATCH_SOURCES = ("emptyDir", "hostPath", "nfs", "persistentVolumeClaim")


@check(KINDS)
def pods_are_sound(manifest: Manifest) -> Iterator[Finding]:
    application = application_of(manifest.node)
    for pod in manifest.pods:
        yield from _mounts(pod, application["volumes"])
        yield from _passed_over(pod, application)
    yield from _idle_volumes(application["volumes"], manifest)


def _mounts(pod: Pod, volumes: Node) -> Iterator[Finding]:
    for mount in pod.holder["volumeMounts"]:
        name = mount["name"]
        volume = volumes.named(name.text)
        if name.text and not volume.is_set:
            message = f"`spec.volumes` has no volume called {describe(name)}"
            help = did_you_mean(name.text, (each["name"].text for each in volumes)) or "add it there, or remove this"
            if name.text.startswith(_SCRATCH):
                yield MISSING_VOLUME.error(name, message, help=help)
            else:
                yield MISSING_VOLUME.warning(name, message, help=help, note="the operator drops the mount silently")
        elif name.text.startswith(_SCRATCH) and not any(source in volume for source in _SCRATCH_SOURCES):
            message = "Spark's scratch space must be an `emptyDir`, `hostPath`, `nfs` or `persistentVolumeClaim`"
            yield SPARK_REFUSED.error(
                volume, message, help=f"use one of those, or a name without `{_SCRATCH}`"
            ).unlisted()


def _idle_volumes(volumes: Node, manifest: Manifest) -> Iterator[Finding]:
    containers = [each for pod in manifest.pods for each in containers_of(pod.spec)]
    mounted = {mount["name"].text for container in containers for mount in container["volumeMounts"]}
    for volume in volumes:
        if volume["name"].text and volume["name"].text not in mounted:
            message = f"neither role mounts the volume {describe(volume['name'])}, so the operator leaves it out"
            yield SPARK_IGNORED.warning(volume["name"], message, help="add it to a role's `volumeMounts`, or remove it")


def _passed_over(pod: Pod, application: Node) -> Iterator[Finding]:
    gpu, scheduler = pod.holder["gpu"], pod.holder["schedulerName"]
    if "name" in gpu and gpu["quantity"].integer is not None and not is_heeded(gpu):
        at = gpu["quantity"] if gpu["name"] else gpu["name"]
        message = "the operator ignores a `gpu` that has no `name` or no positive `quantity`"
        yield SPARK_IGNORED.warning(at, message, help="complete it, or remove `gpu`")
    if scheduler and (batch := application["batchScheduler"]) and batch.text != scheduler.text:
        message = f"`batchScheduler` overrides this, so the pods go to {describe(batch)}"
        yield SPARK_IGNORED.warning(scheduler, message, help="remove one", also=[("`batchScheduler` is", batch)])
