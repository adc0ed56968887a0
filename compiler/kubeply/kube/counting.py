"""How many pods of each sort an object makes. `diff`, rules on totals and `fit` all count by this."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

LARGEST_COUNT = 2**31 - 1
# Each autoscaler's fields for the least and the most, with their defaults. The second is KEDA's.
_SCALERS = {
    "HorizontalPodAutoscaler": (("minReplicas", 1), ("maxReplicas", 0)),
    "ScaledObject": (("minReplicaCount", 0), ("maxReplicaCount", 100)),
}


class Exclusive(Struct, frozen=True):
    """Pods that go in groups, each of which takes a whole domain of a topology for itself."""

    key: Node  # the nodes' label
    size: int  # how many of these pods are in one group
    spans_roles: bool = False  # the object's other roles have pods in the same groups


class PodSet(NamedTuple):
    """Pods that are alike."""

    pod: Pod  # as the operator will make it: with its defaults, and the containers that it adds
    least: int
    most: float  # at its autoscaler's maximum; infinity is no cap
    is_suspended: bool = False  # the counts are then those that it has once it is resumed
    gang: int = 0  # how many of them must run at once, with the gangs of the object's other sets, for any to work
    unknown: str = ""  # why the count or the size cannot be known, where it cannot
    is_partial: bool = False  # something unseen, such as a runtime, may add to the pod, so what it lacks proves nothing
    # The containers that the operator adds, each with the field that shapes it: none where only its own settings do.
    added: Mapping[str, str] = MappingProxyType({})
    surge: int = 0  # how many more than `least` an update must have running before it stops any
    counted_at: Node = ABSENT  # the value to change for fewer, where that is not the role's `replicas`
    gang_at: Node = ABSENT  # the value to change for a smaller gang, where that is not `counted_at`
    exclusive: Exclusive | None = None
    left_to_operator: Node = ABSENT  # a placeholder that decides its size or its count


Size = Callable[[PodSet], float]


class Counting(Struct, frozen=True):
    """A kind's trait. It is also given the objects that it may refer to, or that may scale it."""

    pod_sets: Callable[[Manifest, Sequence[Node]], Iterable[PodSet]]
    without_surge: str = ""  # how to make an update stop old pods first, for a kind whose sets have a `surge`
    # For a kind whose pods do not all run together: those of the moment at which their sizes add up to the most.
    peak: Callable[[Manifest, Sequence[Node], Size], list[PodSet]] | None = None
    count_field: str = ""  # for a kind with no roles, where its count is not `spec.replicas` or the like


def at_once(manifest: Manifest, neighbours: Sequence[Node], size: Size) -> list[PodSet]:
    """The sets to add up for the most that an object asks for. `size` is what one pod of a set asks for."""
    counting = manifest.kind.trait(Counting)
    return counting.peak(manifest, neighbours, size) if counting and counting.peak else pod_sets(manifest, neighbours)


def pod_sets(manifest: Manifest, neighbours: Sequence[Node] = ()) -> list[PodSet]:
    counting = manifest.kind.trait(Counting)
    return list((counting.pod_sets if counting else _built_in)(manifest, neighbours))


def count_of(node: Node, default: int) -> int:
    return default if node.integer is None else max(node.integer, 0)


def job_size(job_spec: Node) -> int:
    """How many of a Job's pods run at once."""
    return min(count_of(job_spec["parallelism"], 1), count_of(job_spec["completions"], LARGEST_COUNT))


def share_of(amount: Node, whole: int, default: str, *, rounds_up: bool) -> int:
    """A number or a percentage, as `maxSurge` and `maxUnavailable` are."""
    text = amount.text or default
    if amount.integer is not None or not re.fullmatch(r"[0-9]{1,9}%", text):
        return count_of(amount, int(default) if default.isdigit() else 0)
    return (int(text[:-1]) * whole + 99 * rounds_up) // 100


def scaled(manifest: Manifest, count: int, neighbours: Sequence[Node]) -> tuple[int, int]:
    """The least and the most, under the autoscalers that name the object. Of several, any may have its way."""
    ranges = []
    for other in neighbours:
        if (bounds := _SCALERS.get(other["kind"].text)) and _scales(other, manifest):
            (fewest, by_default), (most, at_most) = bounds
            ranges.append(
                (count_of(other["spec"][fewest], by_default), count_of(other["spec"][most], at_most or count))
            )
    return max((low for low, _ in ranges), default=count), max((high for _, high in ranges), default=count)


def neighbours_among(objects: Sequence[Node]) -> Callable[[Manifest], Sequence[Node]]:
    """For counting each of many objects. One of Kubernetes' own needs only the autoscalers that name it."""
    scalers: dict[str, list[Node]] = {}
    for each in (each for each in objects if each["kind"].text in _SCALERS):
        scalers.setdefault(each["spec"]["scaleTargetRef"]["name"].text, []).append(each)
    return lambda manifest: objects if manifest.kind.trait(Counting) else scalers.get(manifest.name.text, ())


def _scales(scaler: Node, manifest: Manifest) -> bool:
    target = scaler["spec"]["scaleTargetRef"]
    named = target["kind"].text or "Deployment", target["name"].text, scaler["metadata"]["namespace"].text
    return named == (manifest.kind.name, manifest.name.text, manifest.metadata["namespace"].text)


def _built_in(manifest: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    """Kubernetes' own kinds; and a guess, from `spec.replicas`, for those that are not described."""
    kind, spec = manifest.kind, manifest.spec
    if kind.name == "PodTemplate" or not manifest.pods:
        return
    if kind.group == "batch":
        job = spec if kind.name == "Job" else spec["jobTemplate"]["spec"]
        most, counted_at = job_size(job), job["parallelism"]
        least = most if kind.name == "Job" else 0
    else:
        counted_at = spec["replicas"]
        least, most = scaled(manifest, count_of(counted_at, 1), neighbours)
    surge = _deployment_surge(spec["strategy"], least) if (kind.group, kind.name) == ("apps", "Deployment") else 0
    unknown = "" if kind.is_described else f"kubeply does not know how many pods a {kind.name} makes"
    for pod in manifest.pods:
        yield PodSet(pod, least, most, bool(spec["suspend"]), unknown=unknown, surge=surge, counted_at=counted_at)


def _deployment_surge(strategy: Node, replicas: int) -> int:
    """One new pod at a time is enough to finish. Where both limits come to 0, Kubernetes lets one be unavailable."""
    if strategy["type"].text == "Recreate":
        return 0
    limits = strategy["rollingUpdate"]
    may_stop = share_of(limits["maxUnavailable"], replicas, "25%", rounds_up=False)
    return int(replicas > 0 and not may_stop and share_of(limits["maxSurge"], replicas, "25%", rounds_up=True) > 0)
