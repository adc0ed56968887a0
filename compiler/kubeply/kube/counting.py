"""How many pods of each sort an object makes. `diff`, rules on totals and `fit` all count by this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

LARGEST_COUNT = 2**31 - 1


class PodSet(NamedTuple):
    """Pods that are alike."""

    pod: Pod  # as the operator will make it: with its defaults, and the containers that it adds
    least: int
    most: float  # at its autoscaler's maximum; infinity is no cap
    is_suspended: bool = False  # the counts are then those that it has once it is resumed
    gang: int = 0  # how many of them must run at once, with the gangs of the object's other sets, for any to work
    unknown: str = ""  # why the count or the size cannot be known, where it cannot


class Counting(NamedTuple):
    """A kind's trait. It is also given the objects that it may refer to, or that may scale it."""

    pod_sets: Callable[[Manifest, Sequence[Node]], Iterable[PodSet]]


def pod_sets(manifest: Manifest, neighbours: Sequence[Node] = ()) -> list[PodSet]:
    counting = manifest.kind.trait(Counting)
    return list((counting.pod_sets if counting else _built_in)(manifest, neighbours))


def count_of(node: Node, default: int) -> int:
    return default if node.integer is None else max(node.integer, 0)


def job_size(job_spec: Node) -> int:
    """How many of a Job's pods run at once."""
    return min(count_of(job_spec["parallelism"], 1), count_of(job_spec["completions"], LARGEST_COUNT))


def scaled(manifest: Manifest, count: int, neighbours: Sequence[Node]) -> tuple[int, int]:
    """The least and the most, under any autoscaler that names the object."""
    scaler = _scaler(manifest, neighbours)
    if "maxReplicas" in scaler or "minReplicas" in scaler:
        return count_of(scaler["minReplicas"], 1), count_of(scaler["maxReplicas"], count)
    return count, count


def _scaler(manifest: Manifest, neighbours: Sequence[Node]) -> Node:
    wanted = manifest.kind.name, manifest.name.text
    for other in neighbours:
        target = other["spec"]["scaleTargetRef"]
        if other["kind"].text == "HorizontalPodAutoscaler" and (target["kind"].text, target["name"].text) == wanted:
            return other["spec"]
    return ABSENT


def _built_in(manifest: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    """Kubernetes' own kinds; and a guess, from `spec.replicas`, for those that are not described."""
    kind, spec = manifest.kind, manifest.spec
    if kind.name == "PodTemplate":
        return
    if kind.group == "batch":
        most = job_size(spec if kind.name == "Job" else spec["jobTemplate"]["spec"])
        least = most if kind.name == "Job" else 0
    else:
        least, most = scaled(manifest, count_of(spec["replicas"], 1), neighbours)
    unknown = "" if kind.is_described else f"kubeply does not know how many pods a {kind.name} makes"
    for pod in manifest.pods:
        yield PodSet(pod, least, most, bool(spec["suspend"]), unknown=unknown)
