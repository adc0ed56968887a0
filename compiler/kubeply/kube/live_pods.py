"""What an operator says of the pods that it has made, so that a live one can be traced to what was written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest


class Observed(NamedTuple):
    """An operator's trait: the module that has its `LIVE_PODS`. Only `status` loads it."""

    module: str


class LivePods(Struct, frozen=True):
    """The defaults suit a kind of which nothing is known: a pod's role is then the one that it is most like."""

    # Of an object's pods, those that a live pod's labels say it may be. None of them means that it is not written.
    candidates: Callable[[Node, Sequence[Pod]], Sequence[Pod]] = lambda live, pods: pods
    # The `GROUP/Kind` of what it makes for a live workload of any kind: on the way to its pods, or to queue them.
    makes: Callable[[Manifest], Sequence[str]] = lambda manifest: ()
    # Whether the operator writes over the field at this path from the pod's template.
    rewrites: Callable[[Manifest, Pod, Path], bool] = lambda manifest, pod, path: False
    # From a live object's `status`: why it has failed or is held, where no condition says so.
    complaint: Callable[[Node], str] = lambda status: ""
    has_succeeded: Callable[[Node], bool] = lambda status: False


def by_label(*keys: str) -> Callable[[Node, Sequence[Pod]], Sequence[Pod]]:
    """For an operator that puts the role's name in one of these labels or annotations."""

    def candidates(live: Node, pods: Sequence[Pod]) -> Sequence[Pod]:
        marks = (live.at("metadata", part, key).text for key in keys for part in ("labels", "annotations"))
        role = next(filter(None, marks), "").lower()
        return [pod for pod in pods if pod.role.lower() == role] if role else pods

    return candidates
