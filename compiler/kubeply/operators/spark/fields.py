"""Where a Spark application keeps the fields of its two pods."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.kube.kinds import Role
from kubeply.kube.pod_fields import PodFields, Table, same_names

GROUP = "sparkoperator.k8s.io"


_SAME_IN_POD = (
    "affinity dnsConfig hostAliases hostNetwork initContainers nodeSelector priorityClassName schedulerName "
    "shareProcessNamespace terminationGracePeriodSeconds tolerations"
)
IN_POD: Table = {
    **same_names(_SAME_IN_POD.split(), inside=("spec",)),
    **same_names(("labels", "annotations"), inside=("metadata",)),
    ("podSecurityContext",): ("spec", "securityContext"),
    ("serviceAccount",): ("spec", "serviceAccountName"),
}
IN_MAIN: Table = {
    **same_names(("env", "envFrom", "image", "lifecycle", "ports", "securityContext", "volumeMounts")),
    ("coreRequest",): ("resources", "requests", "cpu"),
    ("coreLimit",): ("resources", "limits", "cpu"),
}
# The application's own fields, which count for both roles.
IN_BOTH = PodFields(
    same_names(("imagePullSecrets", "nodeSelector", "volumes"), inside=("spec",)),
    same_names(("image", "imagePullPolicy")),
)
_FIELDS = PodFields(IN_POD, IN_MAIN)


def _roles(*application: str) -> tuple[Role, ...]:
    names = "driver", "executor"
    return tuple(Role(name, (*application, name), (), f"spark-kubernetes-{name}", fields=_FIELDS) for name in names)


ROLES = {"SparkApplication": _roles("spec"), "ScheduledSparkApplication": _roles("spec", "template")}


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
