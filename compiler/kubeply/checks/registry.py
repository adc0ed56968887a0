"""How a check is declared, and what it is given.

A check is a pure generator of findings. It may be handed any input at all, wrong types included, and passes over
what it cannot judge: the schema check reports that. Results are shared between tasks, so a check takes the narrowest
subject that will do: a value before a pod, and a pod before a manifest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.kinds import KINDS, kind_of, pods_of
from kubeply.kube.target import Target


class Manifest:
    """One object, with its scalars typed, as it will be sent to a cluster."""

    __slots__ = ("is_manual", "kind", "metadata", "name", "node", "pods", "spec", "target")

    def __init__(self, node: Node, target: Target, *, is_manual: bool = False) -> None:
        self.node = node
        self.target = target
        self.is_manual = is_manual  # launched by hand, never synced
        self.kind = kind_of(node)
        self.metadata = node["metadata"]
        self.name = self.metadata["name"]
        self.spec = node["spec"]
        self.pods = pods_of(node)


ManifestCheck = Callable[[Manifest], Iterable[Finding]]
ValueCheck = Callable[[Node, Target], Iterable[Finding]]
_OnManifest = TypeVar("_OnManifest", bound=ManifestCheck)
_OnValue = TypeVar("_OnValue", bound=ValueCheck)

# By API group and kind; None holds those for every kind.
MANIFEST_CHECKS: defaultdict[tuple[str, str] | None, list[ManifestCheck]] = defaultdict(list)
# By the name of a schema type.
VALUE_CHECKS: defaultdict[str, list[ValueCheck]] = defaultdict(list)

_GROUPS = {name: group for group, name in KINDS}


def check(kinds: Sequence[str] = ()) -> Callable[[_OnManifest], _OnManifest]:
    """Runs on each manifest of these kinds (`RayJob`, `Service`, `policy/PodDisruptionBudget`), or on all."""

    def register(function: _OnManifest) -> _OnManifest:
        for kind in kinds:
            group, _, name = kind.rpartition("/")
            MANIFEST_CHECKS[group or _GROUPS.get(name, ""), name].append(function)
        if not kinds:
            MANIFEST_CHECKS[None].append(function)
        return function

    return register


def check_value(*type_names: str) -> Callable[[_OnValue], _OnValue]:
    """Runs on each mapping of these schema types (`Toleration`, `Container`, `PodSpec`), in any kind."""

    def register(function: _OnValue) -> _OnValue:
        for name in type_names:
            VALUE_CHECKS[name].append(function)
        return function

    return register
