"""The accelerators, CPUs and memory that a task's objects ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet, at_once, neighbours_among, pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_accelerator, pod_requests
from kubeply.kube.target import Target
from kubeply.language.audit.reach import has_stray_containers

# Thousandths of a unit, as integers so that sums are exact: the least and the most. Infinity is no cap.
Span = tuple[int | float, int | float]
Demand = dict[str, Span]


def add(total: Demand, more: Mapping[str, Span]) -> None:
    for name, (least, most) in more.items():
        so_far = total.get(name, (0, 0))
        total[name] = so_far[0] + least, so_far[1] + most


def tally(total: Demand, manifests: Sequence[Node], target: Target) -> list[tuple[Node, str]]:
    """Adds what the objects ask for, and returns each whose pods cannot be counted, with the reason."""
    uncounted: list[tuple[Node, str]] = []
    neighbours = neighbours_among(manifests)
    for node in manifests:
        near = neighbours(manifest := Manifest(node, target))
        every = [pods for pods in at_once(manifest, near, lambda pods: 1) if not pods.is_suspended]
        uncounted += ((node, pods.unknown) for pods in every if pods.unknown)
        known = (pods.pod for pods in (*every, *pod_sets(manifest, near)))
        for name in dict.fromkeys(name for pod in known for name in pod_requests(pod.spec)):
            if name in ("cpu", "memory") or is_accelerator(name):
                for pods in at_once(manifest, near, partial(_request, name)):
                    if (amount := _request(name, pods)) and not (pods.is_suspended or pods.unknown):
                        add(total, {name: (amount * pods.least, amount * pods.most)})
        if has_stray_containers(manifest):
            uncounted.append((node, "kubeply does not know what pods these make"))
    return uncounted


def _request(name: str, pods: PodSet) -> int:
    return pod_requests(pods.pod.spec).get(name, 0)
