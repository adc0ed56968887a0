"""The health of Ray objects, and what KubeRay and the autoscaler write into them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import CONDITIONS, Drift, Health
from kubeply.operators.ray.rewriting import ignored_zeros

_RAY_JOB = """\
local stage, job = status.jobDeploymentStatus or "", status.jobStatus or ""
if stage == "Suspended" or stage == "Suspending" then return health("Suspended", stage) end
if stage == "Retrying" then return health("Progressing", stage) end
if stage == "Failed" or stage == "ValidationFailed" then
  return health("Degraded", status.message, status.reason or stage)
end
if job == "FAILED" or job == "STOPPED" then return health("Degraded", status.message, job) end
if job == "SUCCEEDED" or stage == "Complete" then return health("Healthy", status.message, "Complete") end
if stage == "FailedJobDeploy" or stage == "FailedToGetOrCreateRayCluster" then
  return health("Degraded", status.message, stage)
end
return health("Progressing", stage, "Waiting for KubeRay")
"""

_RAY_CLUSTER = """\
-- `state` stays `suspended` after it is resumed, until every pod is ready.
local is_resumed = is("RayClusterSuspended", "False") or (obj.spec or {}).suspend == false
if (status.state == "suspended" and not is_resumed) or is("RayClusterSuspended") or is("RayClusterSuspending") then
  return health("Suspended", "Suspended")
end
if is("ReplicaFailure") then return health("Degraded", conditions.ReplicaFailure.message, "A pod cannot be made") end
if status.state == "failed" or status.state == "unhealthy" then
  return health("Degraded", status.reason, status.state)
end
-- `state` stays `ready` after the head is lost.
if is("HeadPodReady", "False") then
  local state = is("RayClusterProvisioned") and "Degraded" or "Progressing"
  return health(state, conditions.HeadPodReady.message, "The head is not ready")
end
if status.state == "ready" or is("RayClusterProvisioned") then return health("Healthy", "Ready") end
return health("Progressing", status.reason, "Waiting for the pods")
"""

_RAY_SERVICE = """\
if is("Suspended") or is("Suspending") then return health("Suspended", "Suspended") end
-- Only `pairs` can list a mapping. Argo CD provides it even with its libraries off.
local function fault(cluster)
  if pairs == nil or cluster == nil then return nil end
  local first
  for name, app in pairs(cluster.applicationStatuses or {}) do
    if (app.status == "DEPLOY_FAILED" or app.status == "UNHEALTHY") and (first == nil or name < first) then
      first = name
    end
  end
  return first and first .. " is " .. cluster.applicationStatuses[first].status
end
local failing = fault(status.pendingServiceStatus) or fault(status.activeServiceStatus)
if failing then return health("Degraded", failing) end
local ready, stage = conditions.Ready or {}, status.serviceStatus or ""
local failures = {
  ValidationFailed = true, InitializingTimeout = true, ZeroServeEndpoints = true,
  FailedToGetOrCreateRayCluster = true, FailedToGetServeDeploymentStatus = true,
  FailedToUpdateIngress = true, FailedToUpdateServingPodLabel = true, FailedToUpdateService = true,
}
if is("Ready", "False") and failures[ready.reason] then return health("Degraded", ready.message, ready.reason) end
if failures[stage] then return health("Degraded", stage) end
if is("UpgradeInProgress") or is("RollbackInProgress") then return health("Progressing", "Changing clusters") end
if is("Ready") or (ready.status == nil and stage == "Running") then return health("Healthy", "Serving") end
return health("Progressing", ready.message or stage, "Waiting for KubeRay")
"""

# It selects by itself, so that a fixed count beside an autoscaled one is still compared.
_GROUPS = "select(.spec.enableInTreeAutoscaling and .spec.workerGroupSpecs) | .spec.workerGroupSpecs[]"


def _written(ray: Manifest) -> Iterator[dict[str, Any]]:
    # Under a RayJob or a RayService the autoscaler edits a RayCluster that Argo CD does not track.
    if ray.kind.name == "RayCluster" and ray.spec["enableInTreeAutoscaling"]:
        expressions = [f"{_GROUPS}.replicas", f"{_GROUPS}.scaleStrategy"]
        yield {"group": "ray.io", "kind": "RayCluster", "jqPathExpressions": expressions}
    yield from ignored_zeros(ray)


JOB_HEALTH = Health(_RAY_JOB)
CLUSTER_HEALTH = Health(CONDITIONS + _RAY_CLUSTER)
SERVICE_HEALTH = Health(CONDITIONS + _RAY_SERVICE)
DRIFT = Drift(_written)
