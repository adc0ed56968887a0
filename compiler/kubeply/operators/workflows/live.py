"""A workflow's live pods."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods
from kubeply.operators.workflows.templates import GROUP


def _candidates(live: Node, pods: Sequence[Pod]) -> Sequence[Pod]:
    """A pod is called `WORKFLOW-TEMPLATE-HASH`, unless that is too long or its template is inline."""
    workflow = live["metadata"]["labels"]["workflows.argoproj.io/workflow"].text
    middle = re.sub("-[0-9]+$", "", live["metadata"]["name"].text).removeprefix(f"{workflow}-")
    return [pod for pod in pods if pod.role.lower() == middle] or pods


def _complaint(status: Node) -> str:
    phase = status["phase"].text
    return ": ".join(filter(None, (phase, status["message"].text))) if phase in ("Failed", "Error") else ""


LIVE_PODS = LivePods(
    _candidates,
    makes=lambda each: [f"{GROUP}/Workflow"] if each.kind.name == "CronWorkflow" else [],
    # The executor runs each container's command.
    rewrites=lambda workflow, pod, path: path[-1:] == ("command",) or path == ("spec", "activeDeadlineSeconds"),
    complaint=_complaint,
    has_succeeded=lambda status: status["phase"].text == "Succeeded",
)
