"""The accelerators, CPUs and memory that a task's objects ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kubeply.core.nodes import Node
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_accelerator, pod_requests
from kubeply.kube.target import Target
from kubeply.language.audit.reach import has_stray_containers

# Thousandths of a unit, as integers so that sums are exact: the least and the most. Infinity is no cap.
Span = tuple[float, float]
Demand = dict[str, Span]


def add(total: Demand, more: Mapping[str, Span]) -> None:
    for name, (least, most) in more.items():
        so_far = total.get(name, (0, 0))
        total[name] = so_far[0] + least, so_far[1] + most


def tally(total: Demand, manifests: Sequence[Node], target: Target) -> list[tuple[Node, str]]:
    """Adds what the objects ask for, and returns each whose pods cannot be counted, with the reason."""
    uncounted = []
    for node in manifests:
        manifest = Manifest(node, target)
        for pods in pod_sets(manifest, manifests):
            if pods.is_suspended:
                continue
            if pods.unknown:
                uncounted.append((node, pods.unknown))
                continue
            for name, amount in pod_requests(pods.pod.spec).items():
                if amount and (name in ("cpu", "memory") or is_accelerator(name)):
                    add(total, {name: (amount * pods.least, amount * pods.most)})
        if has_stray_containers(manifest):
            uncounted.append((node, "kubeply does not know what pods these make"))
    return uncounted
