"""How a kind states what an update changes, and the updates that a cluster refuses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.fields import Path, follow
from kubeply.core.nodes import Node
from kubeply.core.versions import Version
from kubeply.language.merge.differences import Difference


class Update(NamedTuple):
    old: Node
    new: Node
    difference: Difference
    field: Path  # the part of the difference's path that a rule names


def _always(update: Update) -> bool:
    return True


class Frozen(Struct, frozen=True):
    field: str
    holds: Callable[[Update], bool] = _always
    since: tuple[str, Version] | None = None  # an operator and its version
    is_by_webhook: bool = False
    api_version: str = ""  # the only one that it holds for, where the kind has several operators
    shown: str = ""  # how a message names the field, where its path is too long to read


class Immutable(Struct, frozen=True):
    """A kind's trait."""

    fields: Sequence[Frozen]


def set_in_both(update: Update) -> bool:
    """A CRD's rule on a change runs only where the field is there before and after."""
    return follow(update.old, update.field).is_set and follow(update.new, update.field).is_set


def by_crd(operator: str, version: Version, *fields: str) -> list[Frozen]:
    return [Frozen(field, set_in_both, (operator, version)) for field in fields]
