"""What Karpenter and its clouds make of labels: which it can give a node, and how large they let that node be."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kubeply.kube.labels import Requirement, label_number

_ZONE = "topology.kubernetes.io/zone"
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_ALIASES = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": _INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "topology.ebs.csi.aws.com/zone": _ZONE,
    "topology.ebs.csi.eks.amazonaws.com/zone": _ZONE,
    "topology.disk.csi.azure.com/zone": _ZONE,
    "topology.gke.io/zone": _ZONE,
}
_WELL_KNOWN = frozenset([*_ALIASES.values(), "kubernetes.io/hostname", "node.kubernetes.io/windows-build"])
_OF_A_CLOUD = r"(?:^|\.)(?:karpenter\.[a-z0-9.]+|k8s\.aws|azure\.com|eks\.amazonaws\.com)/"
_DESCRIBES_MACHINE = r"(?:karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-(.+)|karpenter\.azure\.com/sku-(.+)"
_GPUS = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu"}
_MEBIBYTE = 2**20 * 1000
# The least that a kubelet keeps back by default, in thousandths.
_KEPT_CPU, _KEPT_MEMORY = 60, 100 * _MEBIBYTE
_ANY_OTHER = "\0"  # stands for a value that no requirement names


def canonical(key: str) -> str:
    return _ALIASES.get(key, key)


def is_well_known(key: str) -> bool:
    """Whether a pod may ask for the label though the pool does not name it. Karpenter denies any other."""
    return key in _WELL_KNOWN or bool(re.search(_OF_A_CLOUD, key))


def values_allowed(requirements: Sequence[Requirement]) -> list[str | None]:
    """Of one label. If any value meets all the requirements one of these does, and so does the highest number."""
    return [value for value in _candidates(requirements) if all(each.allows(value) for each in requirements)]


def _candidates(requirements: Iterable[Requirement]) -> Iterator[str | None]:
    yield from (None, _ANY_OTHER)
    for each in requirements:
        for value in each.values:
            yield value
            if (number := label_number(value)) is not None:
                yield from (str(number - 1), str(number + 1))


def largest_node(requirements: Iterable[Requirement]) -> dict[str, float]:
    """The most that one node can offer of each resource that these bound, in thousandths."""
    by_key: defaultdict[str, list[Requirement]] = defaultdict(list)
    for each in requirements:
        by_key[canonical(each.key)].append(each)
    largest: dict[str, float] = {}
    for key, its in by_key.items():
        is_bounded = any(each.operator in ("In", "Lt", "Lte", "DoesNotExist") for each in its)
        if is_bounded and (allowed := values_allowed(its)):
            for resource, most in _bounds(key, [value for value in allowed if value is not None]):
                largest[resource] = min(max(most, 0), largest.get(resource, math.inf))
    return largest


def _bounds(key: str, values: Sequence[str]) -> Iterator[tuple[str, float]]:
    """`values` is empty where the label must be absent."""
    match = re.fullmatch(_DESCRIBES_MACHINE, key)
    aspect = match[1] or match[2] if match else ""
    highest = max((label_number(value) or 0 for value in values), default=0)
    if key == _INSTANCE_TYPE and values and all(re.fullmatch(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", each) for each in values):
        yield from _bounds("karpenter.k8s.aws/instance-family", [value.partition(".")[0] for value in values])
        yield from _bounds("karpenter.k8s.aws/instance-size", [value.partition(".")[2] for value in values])
    elif aspect == "cpu" and values:
        yield "cpu", highest * 1000 - _KEPT_CPU
    elif aspect == "size" and values and "azure" not in key:
        yield "cpu", max(map(_most_cores, values)) * 1000 - _KEPT_CPU
    elif aspect == "memory" and values:
        yield "memory", highest * _MEBIBYTE - _KEPT_MEMORY
    elif aspect == "accelerator-count":
        yield "aws.amazon.com/neuron", highest * 1000
    elif aspect == "gpu-count" or (aspect.startswith("gpu-") and not values):
        yield from ((name, highest * 1000) for name in _GPUS.values())
    elif aspect == "gpu-manufacturer":
        yield from ((name, 0) for maker, name in _GPUS.items() if maker not in values)
    elif aspect in ("category", "family") and values:
        with_gpus = ("N",) if "azure" in key else ("g", "p")
        yield from ((name, 0) for name in _GPUS.values() if not any(each.startswith(with_gpus) for each in values))


def _most_cores(size: str) -> float:
    """Of an EC2 size, in any family."""
    if match := re.fullmatch(r"([0-9]{0,4})xlarge", size):
        return 4 * int(match[1] or 1)
    return 2 if size in ("nano", "micro", "small", "medium", "large") else math.inf
