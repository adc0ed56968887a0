"""Namespaces and Leases."""

from __future__ import annotations

from collections.abc import Iterable

from kubeply.checks.kubernetes.apis.rules import mapping
from kubeply.checks.kubernetes.metadata import BUILT_IN_FINALIZER
from kubeply.checks.registry import check
from kubeply.checks.requirements import LABEL_KEY, NOT_NEGATIVE, POSITIVE, Form, each, filled
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_TIME = Form(INVALID_VALUE, r"[-0-9]+T[0-9:]+[.,][0-9]{6}(?:Z|[-+][0-9:]+)", 40, "write `2030-01-31T09:00:00.000000Z`")
_LEASE = mapping(leaseDurationSeconds=POSITIVE, leaseTransitions=NOT_NEGATIVE, acquireTime=_TIME, renewTime=_TIME)


def _finalizer(node: Node, key: str) -> Iterable[Finding]:
    return LABEL_KEY(node, key) or BUILT_IN_FINALIZER(node, key)


@check(kinds=["Namespace"])
def finalizers_have_owners(namespace: Manifest) -> Iterable[Finding]:
    return each(filled(_finalizer))(namespace.spec["finalizers"], "finalizers")


@check(kinds=["coordination.k8s.io/Lease"])
def lease_lasts(lease: Manifest) -> Iterable[Finding]:
    return _LEASE(lease.spec, "spec")
