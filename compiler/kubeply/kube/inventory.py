"""Which of an operator's objects describe a cluster, and so belong in its inventory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Inventoried(NamedTuple):
    """An operator's trait: the objects that its workloads rely on, such as queues and runtimes."""

    resources: Sequence[str]  # the names of their CRDs, as `kubectl get` takes them
