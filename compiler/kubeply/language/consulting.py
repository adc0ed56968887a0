"""Kinds whose manifest depends on another object of the cluster, as a job's may on the runtime that it names."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kubeply.core.nodes import Node


class Consulted(NamedTuple):
    group: str
    kind: str
    name: str
    namespace: str | None  # None for a kind that has none


class Consulting(NamedTuple):
    """A kind's trait. It acts on the merged object, before any `Flattening`."""

    wanted: Callable[[Node], Consulted | None]
    heed: Callable[[Node, Node], Node]  # it is given the manifest and that object, if the cluster is known to hold it
