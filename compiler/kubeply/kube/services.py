"""The Services that an operator makes for an object, which Ingresses and routes then name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest


class MadeServices(Struct, frozen=True):
    """A kind's trait: all those whose names can be known, each with its `metadata.name` and `spec.ports`."""

    of: Callable[[Manifest], Sequence[Node]]
    suffixes: tuple[str, ...]  # what the operator puts after an object's name, whether or not this object gets each
