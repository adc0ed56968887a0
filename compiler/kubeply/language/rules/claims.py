"""The accelerators that a pod claims through Dynamic Resource Allocation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.checks.cluster import World
from kubeply.core.nodes import Node, walk
from kubeply.kube.counting import count_of

_ACCELERATOR = re.compile(r"gpu|(?<![a-z])(?:tpu|mig)(?![a-z])", re.IGNORECASE)
_GROUP = "resource.k8s.io"


class Claim(NamedTuple):
    name: str
    is_shared: bool  # a ResourceClaim, and not a template from which each pod gets its own
    devices: int
    causes: Sequence[Node]
    unknown: str = ""


def claims_of(pod_spec: Node, namespace: str, world: World) -> Iterator[Claim]:
    for entry in pod_spec["resourceClaims"].items:
        source = entry["source"] or entry  # as it was before Kubernetes 1.31
        is_shared = "resourceClaimName" in source
        name = source["resourceClaimName" if is_shared else "resourceClaimTemplateName"]
        kind = "ResourceClaim" if is_shared else "ResourceClaimTemplate"
        found = world.get(f"{_GROUP}/{kind}", name.text, namespace)
        if not found.is_set:
            why = f"the {kind} `{name.text}` is not in this task, in a task with no workload, or in the inventory"
            yield Claim(name.text, is_shared, 0, [name], why)
            continue
        requests = (found["spec"] if is_shared else found["spec"]["spec"])["devices"]["requests"].items
        # Of alternatives, the largest may be the one that is available.
        options = [request["firstAvailable"].items or [request["exactly"] or request] for request in requests]
        wanted = [[each for each in some if _is_accelerator(each["deviceClassName"].text, world)] for some in options]
        devices = sum(max((count_of(each["count"], 1) for each in some), default=0) for some in wanted)
        takes_all = any(each["allocationMode"].text == "All" for some in wanted for each in some)
        why = f"the {kind} `{name.text}` takes all the devices that a node has" if takes_all else ""
        yield Claim(name.text, is_shared, devices, [name, *(each["count"] for some in wanted for each in some)], why)


def _is_accelerator(class_name: str, world: World) -> bool:
    """By the class's name or, where the class can be seen, by the driver that it selects."""
    if _ACCELERATOR.search(class_name):
        return True
    spec = world.get(f"{_GROUP}/DeviceClass", class_name)["spec"]
    parts = (*walk(spec["selectors"]), spec["extendedResourceName"])
    return any(_ACCELERATOR.search(part.text) for part in parts)
