"""A LeaderWorkerSet's health, what its webhook rewrites, and the updates that it refuses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.rollouts import Rollout, any_under
from kubeply.kube.syncing import CONDITIONS, Drift, Health
from kubeply.language.merge.updates import Frozen, Immutable, Update

_HEALTH = """\
local wanted = (obj.spec or {}).replicas or 1
local ready = status.readyReplicas or 0
if is("UpdateInProgress") then return health("Progressing", conditions.UpdateInProgress.message, "Updating") end
if wanted == 0 or (is("Available") and ready >= wanted) then return health("Healthy", "Available") end
return health("Progressing", ready .. " of " .. wanted .. " groups are ready")
"""


def _rewritten(lws: Manifest) -> Iterator[dict[str, Any]]:
    if lws.spec["leaderWorkerTemplate"]["restartPolicy"].text == "Default":
        expression = '.spec.leaderWorkerTemplate.restartPolicy | select(. == "Default" or . == "None")'
        yield {"group": lws.kind.group, "kind": lws.kind.name, "jqPathExpressions": [expression]}


def _regroups(update: Update) -> bool:
    return update.difference.path[len(update.field) :] in ((), ("subGroupSize",))


def _replaces_pods(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    return any(any_under(paths, "spec", key) for key in ("leaderWorkerTemplate", "networkConfig"))


ROLLOUT = Rollout(_replaces_pods)
HEALTH = Health(CONDITIONS + _HEALTH)
DRIFT = Drift(_rewritten)
IMMUTABLE = Immutable([Frozen("spec.leaderWorkerTemplate.subGroupPolicy", _regroups, is_by_webhook=True)])
