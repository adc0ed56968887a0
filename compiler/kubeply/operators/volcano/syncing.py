"""A VolcanoJob's health, what its controller writes into it, and the updates that its webhook refuses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import Drift, Health
from kubeply.language.merge.updates import Frozen, Immutable, Update

_HEALTH = """\
local state = status.state or {}
local phase = state.phase or ""
if phase == "Completed" then return health("Healthy", state.message, phase) end
if phase == "Failed" or phase == "Terminating" or phase == "Terminated" then
  return health("Degraded", state.message, phase)
end
-- `vcctl job suspend` aborts a job, and it can be resumed.
if phase == "Aborting" or phase == "Aborted" then return health("Suspended", state.message, phase) end
return health("Progressing", phase, "Waiting for Volcano")
"""
_DEFAULTS: dict[object, object] = {"queue": "default", "schedulerName": "volcano", "maxRetry": 3}


def _named_claims(job: Manifest) -> Iterator[dict[str, Any]]:
    """The controller writes the name of each claim that it makes."""
    if any("volumeClaim" in volume for volume in job.spec["volumes"]):
        expression = ".spec.volumes[]? | select(.volumeClaim) | .volumeClaimName"
        yield {"group": job.kind.group, "kind": job.kind.name, "jqPathExpressions": [expression]}


def _is_more_than_scaling(update: Update) -> bool:
    _, path, old, new, _ = update.difference
    if path[1:] in (("minAvailable",), ("priorityClassName",)):
        return False
    if path[1:2] == ("tasks",) and path[3:] in (("replicas",), ("minAvailable",)):
        return False
    return "template" in path or [side.value for side in (old, new) if side.is_set] != [_DEFAULTS.get(path[-1], "")]


HEALTH = Health(_HEALTH)
DRIFT = Drift(_named_claims)
IMMUTABLE = Immutable([Frozen("spec", _is_more_than_scaling, is_by_webhook=True)])
