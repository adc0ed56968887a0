"""How a check is declared, and what it is given.

A check is a pure generator of findings. It may be handed any input at all, wrong types included, and passes over
what it cannot judge: the schema check reports that. Results are shared between tasks, so a check takes the narrowest
subject that will do: a value before a pod, and a pod before a manifest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple, TypeVar

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.kinds import BUILT_IN_KINDS, Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

ManifestCheck = Callable[[Manifest], Iterable[Finding]]
ValueCheck = Callable[[Node, Target], Iterable[Finding]]
_OnManifest = TypeVar("_OnManifest", bound=ManifestCheck)
_OnValue = TypeVar("_OnValue", bound=ValueCheck)


class RegisteredCheck(NamedTuple):
    """A check, and the kinds that it is for."""

    run: Callable[..., Iterable[Finding]]
    kinds: Sequence[str] | Callable[[Kind], bool]
    scope: str  # `object` for `check`; a decorator that hands its checks more than the object has a scope of its own

    def is_for(self, kind: Kind, is_own_group: bool) -> bool:
        if callable(self.kinds):
            return self.kinds(kind)
        may_be_bare = kind.is_described if is_own_group else _GROUPS.get(kind.name, "") == kind.group
        return not self.kinds or f"{kind.group}/{kind.name}" in self.kinds or (may_be_bare and kind.name in self.kinds)


_GROUPS = {kind.name: kind.group for kind in BUILT_IN_KINDS}
# By the module that declares them.
DECLARED: defaultdict[str, list[RegisteredCheck]] = defaultdict(list)
# By the name of a schema type.
VALUE_CHECKS: defaultdict[str, list[ValueCheck]] = defaultdict(list)


class Checks:
    """An operator's trait: the module that declares its checks, or a package all of whose modules do."""

    def __init__(self, module: str) -> None:
        self.module = module

    @cached_property
    def declared(self) -> list[RegisteredCheck]:
        folders = getattr(import_module(self.module), "__path__", [])
        names = [self.module, *(f"{self.module}.{found.name}" for found in iter_modules(folders))]
        return [each for name in names for each in DECLARED[import_module(name).__name__]]


def check(kinds: Sequence[str] | Callable[[Kind], bool] = ()) -> Callable[[_OnManifest], _OnManifest]:
    """Runs on each manifest of these kinds (`Service`, `policy/PodDisruptionBudget`, or a test), or on all.

    A name without its group is of the core group, a built-in workload, or a kind that the operator describes.
    """

    def register(function: _OnManifest) -> _OnManifest:
        DECLARED[function.__module__].append(RegisteredCheck(function, kinds, "object"))
        return function

    return register


def check_value(*type_names: str) -> Callable[[_OnValue], _OnValue]:
    """Runs on each mapping of these schema types (`Toleration`, `Container`, `PodSpec`), in any kind."""

    def register(function: _OnValue) -> _OnValue:
        for name in type_names:
            VALUE_CHECKS[name].append(function)
        return function

    return register
