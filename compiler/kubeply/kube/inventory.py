"""Which of an operator's objects describe a cluster, and so belong in its inventory."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from kubeply.core.versions import Version


class Inventoried(Struct, frozen=True):
    """An operator's trait: the objects that its workloads rely on, such as queues and runtimes."""

    resources: Sequence[str]  # the names of their CRDs, as `kubectl get` takes them


class ApiOutline(Struct, frozen=True):
    """An operator's trait: what is known of its API where there is no table of its schemas."""

    keys: Sequence[str]  # those that placement reads, so that a misspelt one would change an answer
    namespaced: Sequence[str] = ()  # of the kinds that an inventory may hold
    # Each `apiVersion`, with the release that brought it and its kinds.
    served: Sequence[tuple[str, Version, Sequence[str]]] = ()
