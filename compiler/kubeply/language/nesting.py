"""Kinds whose steps create other objects, or launch other Tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.embedded import Written
from kubeply.kube.manifest import Manifest
from kubeply.language.merge.drafts import Draft


class Created(NamedTuple):
    path: Path  # of the text that holds it
    document: Node


class StepLaunch(Struct, frozen=True):
    step: str
    path: Path  # of the fields that will create the Task's workload
    task: Node  # its name
    vars: Node


class Launched(Written):
    """The origin of the text of a workload that was compiled, and judged, as a Task of its own."""


class Nesting(Struct, frozen=True):
    """A kind's trait. Each function is given the finished manifest."""

    created: Callable[[Node], Iterable[Created]]
    unread: Callable[[Node], Iterable[tuple[Node, str]]]  # what layers cannot reach, each with what it is and why
    as_text: Callable[[Node], Node]
    launches: Callable[[Draft, Node], Iterable[StepLaunch]]
    # The fields at a launch's path, once they create this workload. Raises `CompileError`.
    launching: Callable[[Node, StepLaunch, Manifest], Node]
