"""Fields whose value Kubernetes may take from another, so that a rule on the one must look at the other too."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from kubeply.core.diagnostics import Code
from kubeply.core.fields import Path, follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.language.merge.sites import DEFAULT_CONTAINER_NAMES
from kubeply.language.rules.subjects import expand

SIDESTEPPED = Code(
    "rule-sidestepped",
    trigger="A field obeys its rule, but another field overrides it, "
    "as a container's `securityContext` overrides its pod's.",
    effect="The pod may run with what the rule was meant to prevent.",
    fix="Remove the other field. The rule's owner can add a rule on that one too.",
)

ACCOUNT, ACCOUNT_ALIAS = "serviceAccountName", "serviceAccount"
# What both a pod's `securityContext` and a container's have. The container's wins.
_IN_BOTH_CONTEXTS = frozenset(
    {"runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "seccompProfile", "appArmorProfile", "windowsOptions"}
)
_OTHER_DATA = {
    "Secret": {"data": "stringData", "stringData": "data"},
    "ConfigMap": {"data": "binaryData", "binaryData": "data"},
}


class Part(Enum):
    """What the other field is to the ruled one."""

    DEFAULT = auto()  # it gives the value where the ruled field has none
    OVERRIDE = auto()  # it beats the ruled field, for one container
    SOURCE = auto()  # it names where the value will be read from
    SPELLING = auto()  # it is the same key, in another encoding


class StandIn(NamedTuple):
    part: Part
    path: Path
    node: Node


@memoize
def may_have_stand_ins(field: Path) -> bool:
    marks = {"requests", "securityContext", "value", "data", "stringData", "binaryData", ACCOUNT_ALIAS}
    return not marks.isdisjoint(field)


def stand_ins(manifest: Node, path: Path) -> Iterator[StandIn]:
    """Those that are set, and count. `path` may hold `[*]`."""
    if path[-2:-1] == ("requests",):
        for found in expand(manifest, (*path[:-2], "limits", path[-1])):
            if found.node.is_set and not follow(manifest, (*found.path[:-2], "requests", found.path[-1])).is_set:
                yield StandIn(Part.DEFAULT, found.path, found.node)
    elif path[-1:] == (ACCOUNT_ALIAS,):
        yield from _at(Part.DEFAULT, manifest, (*path[:-1], ACCOUNT))
    elif path[-1:] == ("value",) and path[-3:-2] == ("env",):
        yield from _at(Part.SOURCE, manifest, (*path[:-1], "valueFrom"))
    elif "securityContext" in path:
        yield from _of_contexts(manifest, path, path.index("securityContext"))
    elif path and (other := _OTHER_DATA.get(manifest["kind"].text, {}).get(str(path[0]))):
        yield from _at(Part.SPELLING, manifest, (other, *(path[1:] or (None,))))


def _of_contexts(manifest: Node, path: Path, index: int) -> Iterator[StandIn]:
    rest = path[index + 1 :]
    if index > 1 and path[index - 2] in DEFAULT_CONTAINER_NAMES:
        if (
            rest[:1]
            and rest[0] in _IN_BOTH_CONTEXTS
            and any(not each.node.is_set for each in expand(manifest, path[: index + 2]))
        ):
            yield from _at(Part.DEFAULT, manifest, (*path[: index - 2], "securityContext", *rest))
    elif path[index - 1 : index] == ("spec",):
        for key in sorted(_IN_BOTH_CONTEXTS.intersection(rest[:1] or _IN_BOTH_CONTEXTS)):
            for containers in DEFAULT_CONTAINER_NAMES:
                yield from _at(Part.OVERRIDE, manifest, (*path[:index], containers, None, path[index], key, *rest[1:]))


def overridden(path: Path) -> Path:
    """The field of the pod that a container's own, at this path, beats."""
    index = path.index("securityContext")
    return (*path[: index - 2], *path[index:])


def _at(part: Part, manifest: Node, path: Path) -> Iterator[StandIn]:
    return (StandIn(part, found.path, found.node) for found in expand(manifest, path) if found.node.is_set)
