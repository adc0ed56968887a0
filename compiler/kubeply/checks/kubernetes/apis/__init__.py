"""The API server's validation of its kinds other than workloads. A module is loaded when one of its kinds turns up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kubeply.checks.registry import Checks, check
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import find_api

# By API group, or by group and kind.
_MODULES = {
    "/ConfigMap": "data",
    "/Endpoints": "endpoints",
    "/LimitRange": "limits",
    "/Namespace": "namespaces",
    "/PersistentVolume": "storage",
    "/ReplicationController": "scaling",
    "/ResourceQuota": "limits",
    "/Secret": "data",
    "/Service": "services",
    "admissionregistration.k8s.io": "admission",
    "apiextensions.k8s.io": "extensions",
    "apiregistration.k8s.io": "extensions",
    "autoscaling": "scaling",
    "coordination.k8s.io": "namespaces",
    "discovery.k8s.io": "endpoints",
    "flowcontrol.apiserver.k8s.io": "flow_control",
    "networking.k8s.io": "networking",
    "node.k8s.io": "pod_classes",
    "policy": "scaling",
    "rbac.authorization.k8s.io": "rbac",
    "resource.k8s.io": "devices",
    "scheduling.k8s.io": "pod_classes",
    "storage.k8s.io": "storage",
}


@memoize
def _checks_of(kind: Kind) -> list[Callable[[Manifest], Iterable[Finding]]]:
    module = _MODULES.get(kind.group or f"/{kind.name}")
    declared = Checks(f"{__name__}.{module}").declared if module else []
    return [each.run for each in declared if each.is_for(kind, is_own_group=False)]


@check(kinds=lambda kind: bool(_checks_of(kind)))
def object_follows_its_api(manifest: Manifest) -> Iterator[Finding]:
    api = find_api(manifest.api_version, manifest.kind.name)
    # A version that the cluster lacks has been reported, and may have other fields altogether.
    if api and api.type_id and api.is_in(manifest.target.kubernetes):
        for run in _checks_of(manifest.kind):
            yield from run(manifest)
