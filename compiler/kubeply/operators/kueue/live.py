"""The Workload by which Kueue queues a live object."""

from __future__ import annotations

from kubeply.kube.live_pods import LivePods
from kubeply.kube.manifest import Manifest


def _makes(live: Manifest) -> list[str]:
    """Kueue may be set to queue jobs that name no queue, and then suspends them."""
    marks = (metadata["labels"] for metadata in (live.metadata, *(pod.template["metadata"] for pod in live.pods)))
    is_labelled = any("kueue.x-k8s.io/queue-name" in labels for labels in marks)
    is_suspended = live.target.runs("kueue") and (live.spec["suspend"] or live.spec["runPolicy"]["suspend"])
    return ["kueue.x-k8s.io/Workload"] if is_labelled or is_suspended else []


LIVE_PODS = LivePods(makes=_makes)
