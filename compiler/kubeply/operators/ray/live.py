"""KubeRay's live pods."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.fields import Match, Path
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods
from kubeply.kube.manifest import Manifest

_MADE = {
    "RayCluster": [],
    "RayService": ["ray.io/RayCluster"],
    "RayJob": ["ray.io/RayCluster", "batch/Job"],
    "RayCronJob": ["ray.io/RayJob", "ray.io/RayCluster", "batch/Job"],
}
_OVERWRITES = "ray.io/overwrite-container-cmd"


def _candidates(live: Node, pods: Sequence[Pod]) -> list[Pod]:
    labels = live["metadata"]["labels"]
    is_of_job = any(owner["kind"].text == "Job" for owner in live["metadata"]["ownerReferences"])
    role, group = labels["ray.io/node-type"].text or "submitter" * is_of_job, labels["ray.io/group"].text
    return [pod for pod in pods if role in ("", pod.role) and (role != "worker" or group in ("", pod.group))]


def _rewrites(ray: Manifest, pod: Pod, path: Path) -> bool:
    if path[:2] == ("metadata", "labels"):
        return str(path[-1]).startswith("ray.io/")
    if path[:3] != ("spec", "containers", Match("name", pod.spec["containers"].first["name"].text)):
        # Under the second autoscaler a pod that ends is replaced, and a gang scheduler takes its pods for itself.
        return path in (("spec", "restartPolicy"), ("spec", "schedulerName")) and pod.role != "submitter"
    if pod.role == "submitter":
        return path[3:] == ("args",) and not pod.main["command"]
    marks = (metadata["annotations"][_OVERWRITES] for metadata in (ray.metadata, pod.template["metadata"]))
    return path[3:] in (("command",), ("args",)) and not any(mark.text.lower() == "true" for mark in marks)


def _complaint(status: Node) -> str:
    state = (status["jobDeploymentStatus"] or status["state"] or status["serviceStatus"]).text
    # A failed job's message is the end of its log.
    words = status["reason"].text, "" if status["reason"].text == "AppFailed" else status["message"].text
    if "failed" in state.lower() or status["jobStatus"].text == "FAILED":
        return ": ".join(filter(None, (state, *words)))
    applications = status["activeServiceStatus"]["applicationStatuses"].fields.items()
    failed = (f"{name}: {each['status'].text}" for name, each in applications if each["status"].text in _UNWELL)
    return next(failed, "") or (status["reason"].text if state.lower() != "ready" else "")


_UNWELL = ("DEPLOY_FAILED", "UNHEALTHY")

LIVE_PODS = LivePods(
    _candidates,
    makes=lambda ray: _MADE.get(ray.kind.name, []) if ray.kind.group == "ray.io" else [],
    rewrites=_rewrites,
    complaint=_complaint,
    has_succeeded=lambda status: status["jobStatus"].text == "SUCCEEDED",
)
