"""What a pod asks for, and which of that is an accelerator."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity

_ACCELERATOR = r"gpu|/mig-|/tpu$|/neuron|/gaudi$|/Ascend|/npu$"
_PART_OF_A_GPU = r"mem|core(?<!neuroncore)"  # shares of a device, which some schedulers count beside it


@memoize
def accelerators(resources: Node) -> dict[str, Node]:
    """The GPUs, TPUs and the like that a container asks for, by resource name."""
    return {
        name: amount
        for side in ("requests", "limits")
        for name, amount in resources[side].fields.items()
        if is_accelerator(name) and parse_quantity(amount.text)
    }


@memoize
def is_accelerator(name: str) -> bool:
    return "/" in name and bool(re.search(_ACCELERATOR, name)) and not re.search(_PART_OF_A_GPU, name)


def is_extended(name: str) -> bool:
    """Whether it is a resource that a device plugin or an administrator adds to nodes."""
    return "/" in name and "kubernetes.io/" not in name


def is_part_of_a_gpu(name: str) -> bool:
    return "/" in name and bool(re.search(_ACCELERATOR, name) and re.search(_PART_OF_A_GPU, name))


@memoize
def gpu_count(resources: Node) -> int:
    amounts = (amount for name, amount in accelerators(resources).items() if "gpu" in name or "/mig-" in name)
    return sum(int(parse_quantity(amount.text) or 0) for amount in amounts)


@memoize
def requests_of(resources: Node) -> Mapping[str, int]:
    """Requests in thousandths of a unit, so that sums are exact. Limits stand in for them, as they do in Kubernetes."""
    stated = {**resources["limits"].fields, **resources["requests"].fields}
    return {name: thousandths(node.text) for name, node in stated.items()}


@memoize
def thousandths(text: str) -> int:
    return min(math.ceil((parse_quantity(text) or 0) * 1000), 2**80)


def pod_requests(spec: Node) -> Mapping[str, int]:
    """As the scheduler counts. A pod's own limit stands in for its request only where no container asks."""
    containers, inits = spec["containers"].items, spec["initContainers"].items
    if len(containers) == 1 and not inits and "resources" not in spec.fields:
        return requests_of(containers[0]["resources"])
    amounts = [requests_of(container["resources"]) for container in (*inits, *containers)]
    own = spec["resources"]
    return {**amounts_in(own["limits"]), **peak_of(amounts, stays_running(spec)), **amounts_in(own["requests"])}


@memoize
def amounts_in(stated: Node) -> Mapping[str, int]:
    """A mapping of quantities, in thousandths."""
    return {name: thousandths(node.text) for name, node in stated.fields.items() if node.is_set}


def stays_running(spec: Node) -> list[bool]:
    """For each init container and then each container, whether it runs for the pod's whole life."""
    sidecars = [container["restartPolicy"].text == "Always" for container in spec["initContainers"].items]
    return sidecars + [True] * len(spec["containers"].items)


def peak_of(amounts: Iterable[Mapping[str, int]], stays: Iterable[bool]) -> dict[str, int]:
    """The containers and sidecars together or, if that is more, an init container with the sidecars before it."""
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for its_amounts, it_stays in zip(amounts, stays, strict=True):
        for name, amount in its_amounts.items():
            peak[name] = max(peak.get(name, 0), running.get(name, 0) + amount)
            running[name] = running.get(name, 0) + amount * it_stays
    return peak
