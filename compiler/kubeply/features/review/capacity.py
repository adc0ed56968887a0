"""The accelerators, CPUs and memory that a task's objects ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kubeply.core.nodes import Node
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_accelerator, pod_requests
from kubeply.kube.target import Target

# Thousandths of a unit, as integers so that sums are exact: the least and the most. Infinity is no cap.
Span = tuple[float, float]
Demand = dict[str, Span]


def add(total: Demand, more: Mapping[str, Span]) -> None:
    for name, (least, most) in more.items():
        so_far = total.get(name, (0, 0))
        total[name] = so_far[0] + least, so_far[1] + most


def demand_of(manifests: Sequence[Node], target: Target) -> Demand:
    total: Demand = {}
    for manifest in manifests:
        for pods in pod_sets(Manifest(manifest, target), manifests):
            for name, amount in () if pods.is_suspended else pod_requests(pods.pod.spec).items():
                if amount and (name in ("cpu", "memory") or is_accelerator(name)):
                    add(total, {name: (amount * pods.least, amount * pods.most)})
    return total
