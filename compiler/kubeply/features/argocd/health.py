"""Health checks for the kinds that Argo CD has none for.

The scripts run with no `string` library. A job is Progressing until it ends, as Argo CD has it for a Job. None reads
`observedGeneration`, which KubeRay does not keep up to date.
"""

from kubeply.kube.kinds import KINDS

_PRELUDE = """\
local status = obj.status or {}
local function health(state, message, otherwise)
  if message == nil or message == "" then message = otherwise end
  return {status = state, message = message}
end
"""

_CONDITIONS = """\
local conditions, last = {}, {}
for index = 1, #(status.conditions or {}) do
  last = status.conditions[index]
  conditions[last.type] = last
end
local function is(name, value)
  return conditions[name] ~= nil and conditions[name].status == (value or "True")
end
"""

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
if status.state == "suspended" or is("RayClusterSuspended") or is("RayClusterSuspending") then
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

_TRAINING_JOB = """\
if is("Failed") then return health("Degraded", conditions.Failed.message, "Failed") end
if is("DONE") then return health("Healthy", conditions.DONE.message, "DONE") end
if is("Suspended") then return health("Suspended", conditions.Suspended.message, "Suspended") end
return health("Progressing", last.message, "Not finished")
"""


def health_checks() -> dict[str, str]:
    """Lua scripts, each under its key in the `data` of `argocd-cm`."""
    kubeflow = _CONDITIONS + _TRAINING_JOB.replace("DONE", "Succeeded")
    scripts = {
        "ray.io_RayJob": _RAY_JOB,
        "ray.io_RayCluster": _CONDITIONS + _RAY_CLUSTER,
        "ray.io_RayService": _CONDITIONS + _RAY_SERVICE,
        "trainer.kubeflow.org_TrainJob": _CONDITIONS + _TRAINING_JOB.replace("DONE", "Complete"),
        **{f"{group}_{kind}": kubeflow for group, kind in KINDS if group == "kubeflow.org"},
    }
    return {f"resource.customizations.health.{name}": _PRELUDE + scripts[name] for name in sorted(scripts)}
