"""Where a Spark application keeps the fields of its two pods."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.kube.kinds import Role
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.spread_fields import Table

GROUP = "sparkoperator.k8s.io"


def _roles(*application: str) -> tuple[Role, ...]:
    return tuple(
        Role(name, (*application, name), (IMPLIED_POD,), f"spark-kubernetes-{name}") for name in ("driver", "executor")
    )


ROLES = {"SparkApplication": _roles("spec"), "ScheduledSparkApplication": _roles("spec", "template")}

_SAME_IN_POD = (
    "affinity dnsConfig hostAliases hostNetwork initContainers nodeSelector priorityClassName schedulerName "
    "shareProcessNamespace terminationGracePeriodSeconds tolerations"
)
IN_POD: Table = {
    **{key: ("spec", key) for key in _SAME_IN_POD.split()},
    "labels": ("metadata", "labels"),
    "annotations": ("metadata", "annotations"),
    "podSecurityContext": ("spec", "securityContext"),
    "serviceAccount": ("spec", "serviceAccountName"),
}
IN_MAIN: Table = {
    **{key: (key,) for key in ("env", "envFrom", "image", "lifecycle", "ports", "securityContext", "volumeMounts")},
    "coreRequest": ("resources", "requests", "cpu"),
    "coreLimit": ("resources", "limits", "cpu"),
}
# The application's own fields, which count for both roles.
IN_BOTH_PODS: Table = {key: ("spec", key) for key in ("imagePullSecrets", "nodeSelector", "volumes")}
IN_BOTH_MAINS: Table = {key: (key,) for key in ("image", "imagePullPolicy")}


def application_of(manifest: Node) -> Node:
    """A SparkApplication's `spec`, or the one that a schedule makes each time."""
    return manifest.at(*roles_of(manifest)[0].holder[:-1])


def roles_of(manifest: Node) -> tuple[Role, ...]:
    return ROLES[manifest["kind"].text]


def is_device(resource: str) -> bool:
    return "/" in resource


def is_heeded(gpu: Node) -> bool:
    """The operator passes over a `gpu` that has no name or no positive quantity."""
    quantity = gpu["quantity"].text
    return bool(gpu["name"].text) and quantity.isdecimal() and quantity.strip("0") != ""
