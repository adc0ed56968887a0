"""Health checks for the kinds that Argo CD has none for, or misjudges.

The scripts run with no `string` library. A job is Progressing until it ends. None reads `observedGeneration`, which
KubeRay does not keep up to date.
"""

from kubeply.kube.syncing import CONDITIONS, Health, job_health
from kubeply.operators import shipped_catalogue
from kubeply.operators.argocd.application import GROUP, KIND

_PRELUDE = """\
local status = obj.status or {}
local function health(state, message, otherwise)
  if message == nil or message == "" then message = otherwise end
  return {status = state, message = message}
end
"""

# How a root sees the Applications below it. Whatever this waits for holds the root's sync open.
_APPLICATION = """\
local jobs = {
JOBS}
local resources, overall = status.resources or {}, status.health or {}
local operation = (status.operationState or {}).phase
local has_job, has_detail, is_excused, unsynced, worst = false, false, false, nil, nil
for index = 1, #resources do
  local each = resources[index]
  local name = (each.kind or "") .. "/" .. (each.name or "")
  local is_job = jobs[(each.group or "") .. "/" .. (each.kind or "")]
  local state = (each.health or {}).status
  has_job, has_detail = has_job or is_job, has_detail or state ~= nil
  if each.status == "OutOfSync" then
    -- Without `prune` and `selfHeal`, no sync will come for an object that left git or a job that was cleared away.
    if each.requiresPruning or (is_job and operation == "Succeeded") then is_excused = true else unsynced = name end
  end
  if state and state ~= "Healthy" and not (is_job or each.requiresPruning or each.hook) then
    if worst == nil or state == "Degraded" then worst = {state = state, name = name} end
  end
end
local sync = (status.sync or {}).status
if sync ~= "Synced" and not (sync == "OutOfSync" and is_excused and not unsynced) then
  return health("Progressing", unsynced and unsynced .. " is not synced", "Not synced")
end
if worst then
  return health(worst.state == "Degraded" and "Degraded" or "Progressing", worst.name .. " is " .. worst.state)
end
-- Since 3.0 each object's health is listed only on request, and the overall health cannot tell a job from the rest.
if has_detail or has_job or overall.status == "Healthy" then return health("Healthy", "Synced") end
return health(overall.status == "Degraded" and "Degraded" or "Progressing", overall.message, overall.status or "New")
"""
# Argo CD's own check calls a CRD Degraded for the moment before it is established, and that verdict then stands until
# the next refresh, minutes later. A root's sync would fail on it. A sync waits for its CRDs in any case.
_CRD = """\
if (obj.metadata or {}).deletionTimestamp then return health("Progressing", "Terminating") end
if is("NamesAccepted", "False") then return health("Degraded", conditions.NamesAccepted.message, "A name is taken") end
if is("NonStructuralSchema") then return health("Degraded", conditions.NonStructuralSchema.message, "Bad schema") end
return health("Healthy", "Accepted")
"""


def health_checks() -> dict[str, str]:
    """Lua scripts, each under its key in the `data` of `argocd-cm`."""
    kinds = list(shipped_catalogue().kinds())
    scripts = {f"{kind.group}_{kind.name}": health.script for kind in kinds if (health := kind.trait(Health))}
    # Argo CD's own check calls a Job Healthy as soon as a queue has resumed it.
    scripts["batch_Job"] = job_health("Complete").script
    scripts["apiextensions.k8s.io_CustomResourceDefinition"] = CONDITIONS + _CRD
    # Argo CD's own check waits for a bare Pod to end too. A template never runs.
    running = (kind for kind in kinds if kind.is_batch and not kind.name.endswith("Template"))
    jobs = sorted({"/Pod", *(f"{kind.group}/{kind.name}" for kind in running)})
    scripts[f"{GROUP}_{KIND}"] = _APPLICATION.replace("JOBS", "".join(f'  ["{job}"] = true,\n' for job in jobs))
    return {f"resource.customizations.health.{name}": _PRELUDE + scripts[name] for name in sorted(scripts)}
