"""A pod's requests and limits, once a LimitRange has filled its gaps and a RuntimeClass has added its overhead."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.resources import amounts_in, peak_of, stays_running, thousandths

Side = Literal["requests", "limits"]
SIDES: tuple[Side, Side] = "requests", "limits"
Stated = Mapping[str, Node]


class Defaults:
    """What LimitRanges give a container that states nothing. They hash by identity."""

    def __init__(self, requests: Stated, limits: Stated) -> None:
        self.requests = requests
        self.limits = limits


NO_DEFAULTS = Defaults({}, {})


class Sizes:
    """They hash by identity. Lists have an item for each init container, and then for each container."""

    def __init__(
        self, resources: Sequence[Node], stays: Sequence[bool], own: Node, defaults: Defaults, overhead: Node
    ) -> None:
        self.resources = resources
        self.own = own  # the pod's own `resources`
        self.defaults = defaults
        self.overhead = overhead
        limits = [_stated(each["limits"]) for each in resources]
        requests = [{**its, **_stated(each["requests"])} for its, each in zip(limits, resources, strict=True)]
        self.stated: dict[Side, list[Stated]] = {
            "requests": [{**defaults.requests, **each} for each in requests],
            "limits": [{**defaults.limits, **each} for each in limits],
        }
        self.of_containers = {side: peak_of(map(_amounts, self.stated[side]), stays) for side in SIDES}
        own_limits = amounts_in(own["limits"])
        # The server fills the pod's own requests before any LimitRange has its turn.
        asked = peak_of(map(_amounts, requests), stays) if own_limits else {}
        implied = {name: asked.get(name, limit) for name, limit in own_limits.items()}
        self.own_requests = {**implied, **amounts_in(own["requests"])}
        self.without_overhead: dict[Side, Mapping[str, int]] = {
            "requests": {**self.of_containers["requests"], **self.own_requests},
            "limits": {**self.of_containers["limits"], **own_limits},
        }
        self.requests = {name: amount for name, amount in self.without_overhead["requests"].items() if amount > 0}
        self.limits = dict(self.without_overhead["limits"])
        for name, amount in amounts_in(overhead).items():
            if amount > 0:
                self.requests[name] = self.requests.get(name, 0) + amount
                self.limits[name] = self.limits[name] + amount if self.limits.get(name) else 0

    def is_own(self, index: int, node: Node) -> bool:
        """Whether that container states this value itself."""
        return any(node in self.resources[index][side].fields.values() for side in SIDES)

    def largest(self, side: Side, name: str) -> Node:
        """The user's value that adds most to the pod's amount of a resource, or `ABSENT` if none does."""
        if name in self.own[side]:
            return self.own[side][name]
        nodes = ((index, each.get(name, ABSENT)) for index, each in enumerate(self.stated[side]))
        written = (node for index, node in nodes if self.is_own(index, node))
        return max(written, key=lambda node: thousandths(node.text), default=self.own["limits"][name])

    def makeup(self, side: Side, name: str) -> str:
        """What else goes into the pod's amount, where it is not just the largest value."""
        total = (self.requests if side == "requests" else self.limits).get(name, 0)
        if total == thousandths(self.largest(side, name).text):
            return ""
        nodes = [(index, each[name]) for index, each in enumerate(self.stated[side]) if name in each]
        parts = ["all the containers that run at once"] * (len(nodes) > 1)
        parts += ["a LimitRange's defaults"] * any(not self.is_own(*each) for each in nodes)
        parts += ["the RuntimeClass's overhead"] * (name in self.overhead)
        return f"this includes {' and '.join(parts)}" if parts else ""


def sizes_of(spec: Node, defaults: Defaults = NO_DEFAULTS, overhead: Node = ABSENT) -> Sizes:
    resources = tuple(container["resources"] for container in in_order(spec))
    return _sizes(resources, tuple(stays_running(spec)), spec["resources"], defaults, overhead)


def in_order(spec: Node) -> list[Node]:
    """A pod's containers, in the order of `Sizes`."""
    return [*spec["initContainers"].items, *spec["containers"].items]


_sizes = memoize(Sizes)


def _stated(amounts: Node) -> dict[str, Node]:
    return {name: node for name, node in amounts.fields.items() if node.is_set}


def _amounts(stated: Stated) -> dict[str, int]:
    return {name: thousandths(node.text) for name, node in stated.items()}


def added_up(each: Iterable[tuple[Mapping[str, int], int]]) -> dict[str, int]:
    """Amounts, each times its count."""
    total: dict[str, int] = {}
    for amounts, count in each:
        for name, amount in amounts.items():
            total[name] = total.get(name, 0) + amount * count
    return total
