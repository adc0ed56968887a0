"""What a kind tells a tool that syncs it, such as Argo CD: its health, and the fields that controllers write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.manifest import Manifest


class Syncer(NamedTuple):
    """The trait of the operator that syncs a Cluster which has an `argocd` key."""

    hook_of: Callable[[Node], str]  # when it makes the object afresh in each sync, or nothing for an ordinary one
    # The options in force on an object, such as `Replace=true`: its own, and those of the Cluster, which are given.
    options_of: Callable[[Node, Sequence[Node]], frozenset[str]]
    kept: Mapping[str, str]  # annotations by which an object outlives its manifest
    folder_faults: Callable[[Node, str, int], Iterable[Finding]]  # of a folder of this name and size


def syncer_of(catalogue: Catalogue) -> Syncer:
    acting = (catalogue.operator(entry) for entry in catalogue.active if entry.marks)
    return next(syncer for operator in acting if (syncer := operator.trait(Syncer)))


class Health(NamedTuple):
    """A kind's trait: Lua that reads `status` and returns `health(STATE, message, otherwise)`. It has no `string`."""

    script: str


class Drift(NamedTuple):
    """The trait of a kind, or of an operator that writes to others' kinds: entries for `ignoreDifferences`."""

    entries: Callable[[Manifest], Iterable[dict[str, Any]]]


class Rewriting(NamedTuple):
    """The trait of a kind whose operator writes the whole object back, and so respells it."""

    applies: Callable[[Manifest], bool]
    dropped: Callable[[Manifest], Iterable[tuple[tuple[str, ...], Node]]]  # zero values, each with its keys from `spec`


# Gives a script `conditions`, `last` and `is(NAME)`.
CONDITIONS = """\
local conditions, last = {}, {}
for index = 1, #(status.conditions or {}) do
  last = status.conditions[index]
  conditions[last.type] = last
end
local function is(name, value)
  return conditions[name] ~= nil and conditions[name].status == (value or "True")
end
"""

_JOB = """\
if is("Failed") then return health("Degraded", conditions.Failed.message, "Failed") end
if is("DONE") then return health("Healthy", conditions.DONE.message, "DONE") end
if is("Suspended") then return health("Suspended", conditions.Suspended.message, "Suspended") end
return health("Progressing", last.message, "Not finished")
"""


def job_health(done: str) -> Health:
    """For a job that has the conditions `Failed` and `Suspended`, and this one once it has succeeded."""
    return Health(CONDITIONS + _JOB.replace("DONE", done))
