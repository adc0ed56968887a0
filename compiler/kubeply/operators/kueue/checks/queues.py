"""The queues, flavors and classes that workloads and Kueue's own objects name."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, references
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, node_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.kueue.integrations import integration_of
from kubeply.operators.kueue.queueing import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    COHORT,
    FLAVOR,
    GROUP,
    LOCAL_QUEUE,
    TOPOLOGY,
    admission_checks,
    queue_label,
    queued_metadata,
)

_WAITS = "the workload waits for ever"
_INACTIVE = "the ClusterQueue is inactive, and admits nothing"
_OWN_NAMESPACES = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]}
_MANAGED = node_of({"matchExpressions": [_OWN_NAMESPACES]})


@references(lambda kind: kind.group != GROUP)
def queue_and_class(manifest: Manifest) -> Iterator[Reference]:
    if (label := queue_label(manifest)).text:
        yield Reference(LOCAL_QUEUE, label, manifest.namespace, _WAITS, is_fatal=manifest.kind.is_described)
    priority = queued_metadata(manifest)["labels"][f"{GROUP}/priority-class"]
    yield Reference(f"{GROUP}/WorkloadPriorityClass", priority, None, _WAITS, is_fatal=bool(label.text))


@cluster_check(lambda kind: kind.group != GROUP)
def namespace_is_managed(manifest: Manifest, world: World) -> Iterator[Finding]:
    if queue_label(manifest).text and integration_of(manifest):
        plural = "jobs" if manifest.kind.group == "batch" else manifest.kind.plural
        stock = _MANAGED if manifest.target.version("kueue") >= (0, 15) else ABSENT
        yield from skipped_namespace(manifest, world, ("kueue",), plural, "Kueue does not queue this", stock)


@references([LOCAL_QUEUE])
def cluster_queue(queue: Manifest) -> Iterator[Reference]:
    yield Reference(CLUSTER_QUEUE, queue.spec["clusterQueue"], None, "this queue admits nothing")


@references([CLUSTER_QUEUE, COHORT])
def flavors_and_checks(queue: Manifest) -> Iterator[Reference]:
    is_cohort = queue.kind.name == "Cohort"
    effect = "no queue can borrow this quota" if is_cohort else _INACTIVE
    for group in queue.spec["resourceGroups"]:
        for flavor in group["flavors"]:
            yield Reference(FLAVOR, flavor["name"], None, effect, is_fatal=not is_cohort)
    for name in admission_checks(queue.node):
        yield Reference(ADMISSION_CHECK, name, None, _INACTIVE)


@references([FLAVOR])
def topology(flavor: Manifest) -> Iterator[Reference]:
    effect = "each ClusterQueue with this flavor is inactive"
    yield Reference(TOPOLOGY, flavor.spec["topologyName"], None, effect)
