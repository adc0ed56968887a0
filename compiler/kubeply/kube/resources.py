"""What a pod asks for, and which of that is an accelerator."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity

# These are searched for in lower case. A device plugin lets an administrator name a GPU freely, most often after its
# model, so all of NVIDIA's and AMD's devices are GPUs but for their network cards.
_GPU_MODEL = (
    r"[ahb][1-8]00[a-z]?|g[bh][1-3]00|[pv]100s?|a(?:10g?|16|30|40)|l40s?|h20|mi[1-4][0-9]{2}[ax]?"
    r"|rtx[a-z0-9]*|tesla|geforce|quadro|radeon|instinct|mig"
)
_GPU = rf"gpu|^(?:nvidia|amd)\.com/|(?<![a-z0-9])(?:{_GPU_MODEL})(?![a-z0-9])|/(?:[lt]4|k80)$"
_OTHER_ACCELERATOR = (
    r"(?<![a-z])(?:v?(?:tpus?|npu|xpu|hpu|ipu|ppu|mlu|gcu|dcu(?:num)?)|fpga|gaudi|qaic|spyre)(?![a-z])|/neuron|/ascend"
    r"|^(?:(?:habana|furiosa|rebellions)\.ai|tenstorrent\.com|cambricon\.com|hygon\.com)/"
)
_NO_ACCELERATOR = (
    r"rdma|roce(?!ss)|sriov|infiniband|mlnx|mlx|mellanox|connectx|bluefield|hostdev|network|gpudirect|nvswitch|imex"
    r"|(?<![a-z])(?:v?nics?|net(?:dev)?|ib|ibs|eth|en[ops]|rail|cx|bf|dpu|efa|sev)(?![a-z])|ibp[0-9]|monitoring$"
)
# What some schedulers count beside a device, to share it out.
_PART_OF_A_DEVICE = r"/.*(?:mem|(?<!neuron)(?<!tensor)core|priority$|tiles$)"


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
    return "/" in name and names_an_accelerator(name) and not re.search(_PART_OF_A_DEVICE, name.lower())


def names_an_accelerator(text: str) -> bool:
    """Whether the name of a resource, a device class or a driver speaks of a GPU, a TPU or the like."""
    text = text.lower()
    return bool(re.search(f"{_GPU}|{_OTHER_ACCELERATOR}", text)) and not re.search(_NO_ACCELERATOR, text)


@memoize
def is_gpu(name: str) -> bool:
    return is_accelerator(name) and bool(re.search(_GPU, name.lower()))


def is_extended(name: str) -> bool:
    """Whether it is a resource that a device plugin or an administrator adds to nodes."""
    return "/" in name and "kubernetes.io/" not in name


def is_part_of_a_gpu(name: str) -> bool:
    return "/" in name and names_an_accelerator(name) and not is_accelerator(name)


@memoize
def gpu_count(resources: Node) -> int:
    amounts = (amount for name, amount in accelerators(resources).items() if is_gpu(name))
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
