"""A LeaderWorkerSet's live pods."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.fields import Match, Path
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods
from kubeply.kube.manifest import Manifest
from kubeply.operators.lws.pods import VARIABLES


def _candidates(live: Node, pods: Sequence[Pod]) -> Sequence[Pod]:
    """With no template of its own, a leader is made from the workers'."""
    index = live.at("metadata", "labels", "leaderworkerset.sigs.k8s.io/worker-index").text
    return [pod for pod in pods if not index or (pod.role == "leader") == (index == "0")] or pods


def _rewrites(lws: Manifest, pod: Pod, path: Path) -> bool:
    is_variable = any(isinstance(step, Match) and step.text in VARIABLES for step in path)
    return is_variable or path[1:] in (("hostname",), ("subdomain",))


LIVE_PODS = LivePods(
    _candidates,
    makes=lambda lws: ["apps/StatefulSet"] if lws.kind.group == "leaderworkerset.x-k8s.io" else [],
    rewrites=_rewrites,
)
