"""How a check that sees the whole cluster is declared, and how an object says which others it names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from kubeply.checks import ACROSS_OBJECTS, checks_for, marks_of
from kubeply.checks.registry import DECLARED, RegisteredCheck
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize, memoize_briefly
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

if TYPE_CHECKING:
    from kubeply.checks.cluster.world import World

Kinds = Sequence[str] | Callable[[Kind], bool]
_Check = TypeVar("_Check", bound="Callable[[Manifest, World], Iterable[Finding]]")
_Reader = TypeVar("_Reader", bound="Callable[[Manifest], Iterable[Reference]]")


class Reference(Struct, frozen=True, cache_hash=True):
    """One object's mention of another."""

    kind: str  # such as `Secret` or `kueue.x-k8s.io/LocalQueue`
    at: Node  # the name, as it was written
    namespace: str | None  # None for a kind that has none
    effect: str = ""  # what happens without the object, as in "the pod is refused"
    is_fatal: bool = True  # False where that depends on a controller's settings, so that absence is only a warning
    is_optional: bool = False  # it only counts as a use of the object, and is never reported
    keys: tuple[Node, ...] = ()  # of a ConfigMap or Secret, those that it must hold
    sub_paths: tuple[Node, ...] = ()  # and those that mounts pick out, where a pod starts all the same
    role: str = ""
    holder: Node = ABSENT  # the mapping that the name stands in, where another check needs its other fields


def cluster_check(kinds: Kinds = ()) -> Callable[[_Check], _Check]:
    """As `check`, for a function of a manifest and its `World`. It must learn of other objects from that alone."""

    def register(function: _Check) -> _Check:
        DECLARED[function.__module__].append(RegisteredCheck(function, kinds, "cluster"))
        return function

    return register


def references(kinds: Kinds = ()) -> Callable[[_Reader], _Reader]:
    """Declares a function that yields the objects that a manifest names. Each is then looked for in the cluster."""

    def register(function: _Reader) -> _Reader:
        reader: Callable[..., Any] = function
        DECLARED[function.__module__].append(RegisteredCheck(reader, kinds, "references"))
        return function

    return register


def declared_for(manifest: Manifest, scope: str) -> list[Callable[..., Iterable[Any]]]:
    return _declared(manifest.kind, manifest.target, marks_of(manifest), scope)


@memoize
def _declared(kind: Kind, target: Target, marks: frozenset[str], scope: str) -> list[Callable[..., Iterable[Any]]]:
    declared = (each for package in ACROSS_OBJECTS for each in package.declared)
    general = [each.run for each in declared if each.scope == scope and each.is_for(kind, is_own_group=False)]
    return general + checks_for(kind, target, marks, scope)


@memoize_briefly
def references_of(manifest: Manifest) -> list[Reference]:
    return [each for read in declared_for(manifest, "references") for each in read(manifest) if each.at.text]
