"""KServe's live pods."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.fields import GROUP, mode_of

# An LLMInferenceService's roles, by the end of the label `app.kubernetes.io/component`.
_LLM_ROLES = {
    "workload": "main",
    "workload-leader": "main",
    "workload-worker": "worker",
    "workload-prefill": "prefill",
    "workload-leader-prefill": "prefill",
    "workload-worker-prefill": "prefill-worker",
    "router-scheduler": "scheduler",
}


def _candidates(live: Node, pods: Sequence[Pod]) -> Sequence[Pod]:
    labels = live["metadata"]["labels"]
    if role := _LLM_ROLES.get(labels["app.kubernetes.io/component"].text.removeprefix("llminferenceservice-")):
        return [pod for pod in pods if pod.role == role]
    is_worker = bool(live["spec"]["containers"].named("worker-container"))
    return [pod for pod in pods if labels["component"].text in ("", pod.role) and (pod.group == "workers") == is_worker]


def _makes(service: Manifest) -> list[str]:
    if service.kind.group != GROUP:
        return []
    groups = ["leaderworkerset.x-k8s.io/LeaderWorkerSet", "apps/StatefulSet"]
    return ["apps/Deployment", "apps/ReplicaSet", *(groups if service.kind.name == "LLMInferenceService" else ())]


def _rewrites(service: Manifest, pod: Pod, path: Path) -> bool:
    """Knative takes over the port, and the probes that use it."""
    is_of_knative = service.kind.name == "InferenceService" and mode_of(service.node) in ("", "Knative")
    return is_of_knative and (path[3:4] in (("ports",), ("readinessProbe",)) or path[-2:] == ("httpGet", "port"))


LIVE_PODS = LivePods(_candidates, _makes, _rewrites)
