"""Health checks for the kinds that Argo CD has none for.

The scripts run with no `string` library. A job is Progressing until it ends, as Argo CD has it for a Job. None reads
`observedGeneration`, which KubeRay does not keep up to date.
"""

from kubeply.kube.syncing import Health
from kubeply.operators import shipped_catalogue

_PRELUDE = """\
local status = obj.status or {}
local function health(state, message, otherwise)
  if message == nil or message == "" then message = otherwise end
  return {status = state, message = message}
end
"""


def health_checks() -> dict[str, str]:
    """Lua scripts, each under its key in the `data` of `argocd-cm`."""
    scripts = {
        f"{kind.group}_{kind.name}": health.script
        for kind in shipped_catalogue().kinds()
        if (health := kind.trait(Health))
    }
    return {f"resource.customizations.health.{name}": _PRELUDE + scripts[name] for name in sorted(scripts)}
