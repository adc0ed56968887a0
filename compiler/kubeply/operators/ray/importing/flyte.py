"""Flyte's `plugins.ray` settings, as overrides of a Profile."""

from __future__ import annotations

from kubeply.kube.schema import named_type
from kubeply.language.importing import Data
from kubeply.language.importing.losses import NOT_IMPORTED
from kubeply.language.importing.settings import Settings, as_type, put

_INSTEAD = {
    "logssidecar": "add it under `roles.head.pod.containers`, with a volume that it shares with `/tmp/ray`",
    "ipaddress": "Ray finds the pod's address by itself",
    "nodeipaddress": "Ray finds the pod's address by itself",
}
_DIFFERENCES = {
    "serviceaccount": ("overrides an execution's, and here a task's wins", "to make it win, move it to an overlay"),
    "startparameters": (
        "are used only where a task has none, and here the two are merged",
        "a task can discard them with `$patch: replace`",
    ),
}
_ALWAYS_SHUTS_DOWN = {
    "shutdownafterjobfinishes": ("cannot be turned off by a task, and here it can", "add a lock to keep it")
}


def ray_overrides(ray: Settings) -> list[Data]:
    ray.warn_of(_DIFFERENCES)
    body: Data = {}
    if ray.peek("shutdownAfterJobFinishes"):
        ray.warn_of(_ALWAYS_SHUTS_DOWN)
    shutdown, ttl = ray.scalar("shutdownAfterJobFinishes"), ray.scalar("ttlSecondsAfterFinished")
    spec_type = named_type("RayJobSpec")
    shuts_down = as_type(shutdown, spec_type.child("shutdownAfterJobFinishes"))
    put(body, ("spec", "shutdownAfterJobFinishes"), shuts_down)
    if ttl and shuts_down is False:
        ray.findings.append(
            NOT_IMPORTED.warning(
                ttl,
                "this TTL never starts while `shutdownAfterJobFinishes` is false",
                help="set `shutdownAfterJobFinishes: true`, or remove the TTL",
            )
        )
    else:
        put(body, ("spec", "ttlSecondsAfterFinished"), as_type(ttl, spec_type.child("ttlSecondsAfterFinished")))
    put(body, ("pod", "serviceAccountName"), ray.scalar("serviceAccount").text)
    put(body, ("roles", "head", "serviceType"), ray.scalar("serviceType").text)
    put(body, ("roles", "head", "enableIngress"), ray.scalar("enableIngress").value)
    head = {
        "include-dashboard": ray.scalar("includeDashboard").text.lower(),
        "dashboard-host": ray.scalar("dashboardHost").text,
    }
    statistics = ray.scalar("enableUsageStats")
    defaults = ray.inner("defaults")
    for role in ("head", "worker"):
        node = defaults.inner(f"{role}Node")
        node.warn_of(_DIFFERENCES)
        parameters = {key: value for key, value in head.items() if value and role == "head"}
        if statistics.is_set and not statistics:
            parameters["disable-usage-stats"] = "true"
        put(body, ("roles", role, "rayStartParams"), parameters | node.texts("startParameters"))
        node.report_the_rest(_INSTEAD)
    defaults.report_the_rest(_INSTEAD)
    ray.report_the_rest(_INSTEAD)
    return [{"when": {"type": "RayJob"}, **body}] if body else []
