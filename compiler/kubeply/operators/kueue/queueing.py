"""Which queue a workload names, and the trait by which placement asks what that queue would do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kubeply.checks.placement.queueing import Queued, Queueing
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.inventory import ApiOutline, Inventoried
from kubeply.kube.manifest import Manifest
from kubeply.operators.kueue.integrations import QUEUE_LABEL, queue_of

if TYPE_CHECKING:
    from kubeply.checks.cluster import World
    from kubeply.checks.placement.admission.requests import AdmissionRequest

GROUP = "kueue.x-k8s.io"
LOCAL_QUEUE = f"{GROUP}/LocalQueue"
CLUSTER_QUEUE = f"{GROUP}/ClusterQueue"
COHORT = f"{GROUP}/Cohort"
TOPOLOGY = f"{GROUP}/Topology"
FLAVOR = f"{GROUP}/ResourceFlavor"
ADMISSION_CHECK = f"{GROUP}/AdmissionCheck"


def queued_metadata(manifest: Manifest) -> Node:
    """That of the object that Kueue sees."""
    is_cron = (manifest.kind.group, manifest.kind.name) == ("batch", "CronJob")
    return manifest.spec["jobTemplate"]["metadata"] if is_cron else manifest.metadata


def queue_label(manifest: Manifest) -> Node:
    """A service's pods may also be queued one by one, by a label of their own."""
    if not manifest.pods and not manifest.kind.is_batch:
        return ABSENT
    label = queue_of(manifest)
    if not label.is_set and manifest.kind.group == "apps" and manifest.pods:
        return manifest.pods[0].template["metadata"]["labels"][QUEUE_LABEL]
    return label


def admission_checks(cluster_queue: Node) -> list[Node]:
    """Their names."""
    spec = cluster_queue["spec"]
    return [*spec["admissionChecks"], *(each["name"] for each in spec["admissionChecksStrategy"]["admissionChecks"])]


def _admit(manifest: Manifest, requests_to_admit: Sequence[AdmissionRequest], world: World) -> Queued | None:
    label, namespace = queue_label(manifest), manifest.metadata["namespace"].text
    has_default = manifest.target.version("kueue") >= (0, 12)
    if not label.text and not (has_default and world.get(LOCAL_QUEUE, "default", namespace)):
        return None
    from kubeply.operators.kueue.admitting import admit  # only a queued workload pays for it

    return admit(manifest, requests_to_admit, world, label)


_SAVED = "localqueues clusterqueues cohorts resourceflavors admissionchecks workloadpriorityclasses topologies"
INVENTORIED = Inventoried([f"{plural}.{GROUP}" for plural in _SAVED.split()])
_KEYS = (
    "spec borrowingLimit clusterQueue cohort cohortName coveredResources flavors lendingLimit matchExpressions "
    "matchLabels namespaceSelector nodeLabels nodeTaints nominalQuota parentName resourceGroups resources stopPolicy "
    "tolerations topologyName admissionChecks effect"
)
_KINDS = ("AdmissionCheck", "ClusterQueue", "LocalQueue", "ResourceFlavor", "Workload", "WorkloadPriorityClass")
OUTLINE = ApiOutline(
    _KEYS.split(), ["LocalQueue"], [(f"{GROUP}/v1beta1", (0, 3), _KINDS), (f"{GROUP}/v1beta2", (0, 15), _KINDS)]
)
QUEUEING = Queueing(LOCAL_QUEUE, _admit)
