"""The kinds that Kueue can queue, and those that it does as it is installed."""

from __future__ import annotations

from typing import NamedTuple

from kubeply.core.nodes import Node
from kubeply.core.versions import Version
from kubeply.kube.manifest import Manifest

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
ELASTIC = "kueue.x-k8s.io/elastic-job"
# A pod template's annotations for topology-aware scheduling, and the release from which that is on by default.
TOPOLOGY_MODES = tuple(f"kueue.x-k8s.io/podset-{mode}-topology" for mode in ("required", "preferred", "unconstrained"))
SLICE_LEVEL, SLICE_SIZE = "kueue.x-k8s.io/podset-slice-required-topology", "kueue.x-k8s.io/podset-slice-size"
TOPOLOGY_SINCE: Version = (0, 14)
OLDEST_KNOWN, NEWEST_KNOWN = (0, 4), (0, 19)
_NEVER: Version = (10**7,)


class Integration(NamedTuple):
    since: Version
    on_from: Version = ()  # the first release whose own configuration lists it in `integrations.frameworks`
    off_from: Version = _NEVER
    holds_pods: bool = False  # it holds back each pod, and writes nothing into the workload

    def is_default(self, version: Version) -> bool:
        return max(self.since, self.on_from) <= version < self.off_from


_TRAINING = Integration((0, 5), off_from=(0, 19))
POD = Integration((0, 5), (0, 16))
_INTEGRATIONS = {
    ("", "Pod"): POD,
    ("batch", "Job"): Integration(()),
    ("batch", "CronJob"): Integration(()),
    ("apps", "Deployment"): Integration((0, 9), (0, 16), holds_pods=True),
    ("apps", "StatefulSet"): Integration((0, 9), (0, 16), holds_pods=True),
    ("ray.io", "RayJob"): Integration(()),
    ("ray.io", "RayCluster"): Integration((0, 6)),
    ("ray.io", "RayService"): Integration((0, 17)),
    ("kubeflow.org", "MPIJob"): Integration(()),
    **{("kubeflow.org", name): _TRAINING for name in ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob")},
    ("kubeflow.org", "JAXJob"): _TRAINING._replace(since=(0, 12)),
    ("trainer.kubeflow.org", "TrainJob"): Integration((0, 14)),
    ("jobset.x-k8s.io", "JobSet"): Integration(()),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): Integration((0, 11), (0, 16), holds_pods=True),
    ("sparkoperator.k8s.io", "SparkApplication"): Integration((0, 17), _NEVER),
}


def integration_of(manifest: Manifest) -> Integration | None:
    if manifest.kind.name == "MPIJob" and manifest.api_version == "kubeflow.org/v1":
        return None  # Kueue knows only mpi-operator's
    return _INTEGRATIONS.get((manifest.kind.group, manifest.kind.name))


def is_queued_by_default(manifest: Manifest) -> bool:
    """Whether this cluster's Kueue heeds the label on this kind, unless its configuration was changed."""
    integration = integration_of(manifest)
    return integration is not None and integration.is_default(manifest.target.version("kueue"))


def is_newer_than_known(manifest: Manifest) -> bool:
    """Such a release may have raised a limit, or lengthened a list."""
    return manifest.target.runs("kueue") and manifest.target.version("kueue")[:2] > NEWEST_KNOWN


def queue_of(manifest: Manifest) -> Node:
    """The label, where Kueue reads it."""
    holder = manifest.spec["jobTemplate"] if manifest.kind.name == "CronJob" else manifest.node
    return holder["metadata"]["labels"][QUEUE_LABEL]
