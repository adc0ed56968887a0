"""What a kind tells a tool that syncs it, such as Argo CD: its health, and the fields that controllers write."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kubeply.kube.manifest import Manifest


class Health(NamedTuple):
    """A kind's trait: Lua that reads `status` and returns `health(STATE, message, otherwise)`. It has no `string`."""

    script: str


class Drift(NamedTuple):
    """The trait of a kind, or of an operator that writes to others' kinds: entries for `ignoreDifferences`."""

    entries: Callable[[Manifest], Iterable[dict[str, Any]]]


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
