"""What a kind tells a tool that syncs it, such as Argo CD: its health, and the fields that controllers write."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.manifest import Manifest

Keys = tuple[str, ...]  # `[]` stands for each item of a list


class Syncer(Struct, frozen=True):
    """The trait of the operator that syncs a Cluster which has an `argocd` key."""

    hook_of: Callable[[Node], str]  # when it makes the object afresh in each sync, or nothing for an ordinary one
    # The options in force on an object, such as `Replace=true`: its own, and those of the Cluster, which are given.
    options_of: Callable[[Node, Sequence[Node]], frozenset[str]]
    kept: Mapping[str, str]  # annotations by which an object outlives its manifest
    folder_faults: Callable[[Node, str, int], Iterable[Finding]]  # of a folder of this name and size


def syncer_of(catalogue: Catalogue) -> Syncer:
    acting = (catalogue.operator(entry) for entry in catalogue.entries if entry.marks)
    return next(syncer for operator in acting if (syncer := operator.trait(Syncer)))


class Health(Struct, frozen=True):
    """A kind's trait: Lua that reads `status` and returns `health(STATE, message, otherwise)`. It has no `string`."""

    script: str


class Drift(Struct, frozen=True):
    """The trait of a kind, or of an operator that writes to others' kinds: entries for `ignoreDifferences`."""

    entries: Callable[[Manifest], Iterable[dict[str, Any]]]


class Rewriting(Struct, frozen=True):
    """The trait of a kind whose operator writes the whole object back, and so respells it."""

    applies: Callable[[Manifest], bool]
    dropped: Callable[[Manifest], Iterable[tuple[Keys, Node]]]  # zero values, each with its keys from `spec`


# Fields that are `omitempty` and no pointer in a pod's Go types. Every list is one too.
OMITTED_IN_PODS = frozenset(
    "hostNetwork hostPID hostIPC serviceAccountName serviceAccount priorityClassName schedulerName nodeName hostname "  # noqa: SIM905
    "subdomain stdin stdinOnce tty workingDir value readOnly subPath subPathExpr medium effect key operator prefix "
    "hostPort hostIP host initialDelaySeconds labels annotations nodeSelector matchLabels limits requests".split()
)
_OF_STRINGS = frozenset(
    "labels annotations nodeSelector matchLabels limits requests clusterSelector headServiceAnnotations "  # noqa: SIM905
    "rayStartParams volumeAttributes".split()
)


@memoize
def zero_values(node: Node, omitted: frozenset[str]) -> tuple[tuple[Keys, Node], ...]:
    """What a controller drops when it writes an object back through Go types that omit these fields when empty."""
    found: list[tuple[Keys, Node]] = []
    for key, child in node.fields.items():
        if not child:
            is_omitted = type(child) is Seq or (key in omitted and (type(child) is Map) == (key in _OF_STRINGS))
            found += [((key,), child)] if is_omitted and child.is_set else []
        elif child.items:
            for item in child.items:
                found += (
                    (((key, "[]", *keys), zero) for keys, zero in zero_values(item, omitted)) if item.fields else ()
                )
        elif child.fields and key not in _OF_STRINGS:
            found += (((key, *keys), zero) for keys, zero in zero_values(child, omitted))
    return tuple(found)


def zero_expressions(zeros: Iterable[tuple[Keys, Node]]) -> list[str]:
    """jq for keys from `spec`. Each hides only the zero, so that a real change to the field still shows."""
    paths = sorted({"".join(map(_jq_step, keys)) for keys, _ in zeros})
    return [f'.spec{path} | select(. == false or . == 0 or . == "" or . == [] or . == {{}})' for path in paths]


def _jq_step(key: str) -> str:
    return "[]?" if key == "[]" else f".{key}" if key.isascii() and key.isidentifier() else f"[{json.dumps(key)}]"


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
