"""A VolcanoJob's live pods, and the PodGroup by which Volcano queues any workload."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.kube.live_pods import LivePods, by_label
from kubeply.kube.manifest import Manifest


def _makes(workload: Manifest) -> list[str]:
    schedulers = [workload.spec["batchScheduler"], *(pod.spec["schedulerName"] for pod in workload.pods)]
    is_queued = (
        any(each.text == "volcano" for each in schedulers) or "volcano.sh/queue-name" in workload.metadata["labels"]
    )
    return ["scheduling.volcano.sh/PodGroup"] if is_queued or workload.kind.group == "batch.volcano.sh" else []


def _complaint(status: Node) -> str:
    state = status["state"]
    words = [each.text for each in (state["phase"], state["reason"], state["message"]) if each]
    is_over = state["phase"].text in ("Failed", "Aborted", "Terminated")
    return ": ".join(words) if is_over or (state["phase"].text == "Pending" and words[1:]) else ""


LIVE_PODS = LivePods(
    by_label("volcano.sh/task-spec"),
    _makes,
    complaint=_complaint,
    has_succeeded=lambda status: status["state"]["phase"].text == "Completed",
)
