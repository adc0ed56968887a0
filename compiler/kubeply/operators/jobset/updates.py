"""The updates that a JobSet's CRD and webhook refuse."""

from __future__ import annotations

from typing import Any

from kubeply.language.merge.updates import Frozen, Immutable, Update, set_in_both

# What the CRD or the webhook fills in, so that writing it out changes nothing.
_DEFAULTS: dict[object, Any] = {
    "completionMode": "Indexed",
    "enableDNSHostnames": True,
    "groupName": "default",
    "operator": "All",
    "publishNotReadyAddresses": True,
    "replicas": 1,
    "restartPolicy": "OnFailure",
    "restartStrategy": "Recreate",
    "startupPolicyOrder": "AnyOrder",
    "whenDeleted": "Delete",
}
_PLACEMENT = ("nodeSelector", "tolerations", "schedulingGates")


def _is_default(key: object, value: Any) -> bool:
    if isinstance(value, dict):
        return all(_is_default(*field) for field in value.items())
    return key in _DEFAULTS and value == _DEFAULTS[key]


def _differs(update: Update) -> bool:
    _, path, old, new, _ = update.difference
    return not all(_is_default(path[-1], side.plain()) for side in (old, new) if side.is_set)


def _differs_in_both(update: Update) -> bool:
    return set_in_both(update) and _differs(update)


def _jobs_differ(update: Update) -> bool:
    """While a JobSet is suspended, where its pods will go may change."""
    path = update.difference.path[3:]
    inner = path[3:] if path[:3] == ("template", "spec", "template") else ()
    is_placement = inner[:1] == ("metadata",) or (len(inner) > 1 and inner[1] in _PLACEMENT)
    is_suspended = any(side["spec"]["suspend"] for side in (update.old, update.new))
    return not (is_placement and is_suspended) and _differs(update)


IMMUTABLE = Immutable(
    [
        Frozen("spec.replicatedJobs", _jobs_differ, is_by_webhook=True),
        Frozen("spec.managedBy", is_by_webhook=True),
        *(Frozen(f"spec.{key}", _differs) for key in ("network", "successPolicy", "startupPolicy")),
        *(Frozen(f"spec.{key}", _differs_in_both) for key in ("failurePolicy", "volumeClaimPolicies")),
    ]
)
