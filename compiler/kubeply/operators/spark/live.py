"""A Spark application's live pods. The driver's owns the executors'."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.kube.live_pods import LivePods, by_label
from kubeply.operators.spark.fields import GROUP


def _complaint(status: Node) -> str:
    if status["scheduleState"].text == "FailedValidation":
        return f"FailedValidation: {status['reason'].text}"
    state = status["applicationState"]
    words = filter(None, (state["state"].text, state["errorMessage"].text))
    return ": ".join(words) if "FAIL" in state["state"].text else ""


LIVE_PODS = LivePods(
    by_label("spark-role"),
    makes=lambda each: [f"{GROUP}/SparkApplication"] if each.kind.name == "ScheduledSparkApplication" else [],
    rewrites=lambda application, pod, path: path == ("spec", "restartPolicy"),
    complaint=_complaint,
    has_succeeded=lambda status: status["applicationState"]["state"].text == "COMPLETED",
)
