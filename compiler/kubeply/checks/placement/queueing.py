"""What placement needs to know of an operator that holds workloads in queues."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from kubeply.checks import marks_of
from kubeply.checks.cluster.index import Index, ObjectStore
from kubeply.core.memory import memoize

if TYPE_CHECKING:
    from kubeply.checks.cluster import World
    from kubeply.checks.placement.admission.requests import AdmissionRequest
    from kubeply.core.diagnostics import Finding
    from kubeply.core.nodes import Node
    from kubeply.kube.manifest import Manifest
    from kubeply.kube.target import Target


class Steering(NamedTuple):
    """What a queue may add to a pod as it lets it through."""

    selectors: tuple[Node, ...] = ()  # mappings of node labels
    tolerations: tuple[Node, ...] = ()  # lists


class Allowance(NamedTuple):
    """What a workload needs of one resource, beside the most that a quota or a queue allows. Both are thousandths."""

    resource: str
    needed: float
    most: float
    part: str = ""  # which part of the quota it is, such as a flavor


class Queued(NamedTuple):
    """A queue's verdict on one workload. Its lists have an item for each of the workload's applicants."""

    name: str
    findings: Sequence[Finding] = ()
    allowances: Sequence[Allowance] = ()
    together: Sequence[int] | None = None  # how many it admits at once, where that is not the kind's own gang
    steerings: Mapping[int, Sequence[Steering]] | None = None  # by applicant: any one may be chosen
    remarks: Sequence[Finding] = ()  # faults that do not keep the workload waiting
    is_in_sight: bool = True
    is_known: bool = True  # False if what it adds to pods is not known, and so may be any toleration
    is_elsewhere: bool = False  # it sends the workload to another cluster


class Queueing(Struct, frozen=True):
    """An operator's trait. Its `OperatorEntry` must have `marks`, since it acts on other groups' workloads."""

    kind: str  # of the objects that workloads name as their queue
    admit: Callable[
        [Manifest, Sequence[AdmissionRequest], World], Queued | None
    ]  # None for a workload that it does not hold


def queueings(manifest: Manifest, world: World) -> tuple[Queueing, ...]:
    """An operator is loaded only if the cluster runs it, the object names it, or an inventory may hold its queues."""
    return _queueings(manifest.target, marks_of(manifest), world.inventory)


@memoize
def _queueings(target: Target, marks: frozenset[str], inventory: ObjectStore) -> tuple[Queueing, ...]:
    is_stocked = isinstance(inventory, Index) and bool(inventory.nodes)
    traits = (
        target.catalogue.operator(entry).trait(Queueing)
        for entry in target.catalogue.entries
        if entry.marks and (is_stocked or any(map(target.runs, entry.names)) or not marks.isdisjoint(entry.marks))
    )
    return tuple(trait for trait in traits if trait)
