"""What Kubernetes and the operators accept: each kind's fields, their types, and the versions that have them."""

from __future__ import annotations

from kubeply.core.memory import interned, memoize
from kubeply.kube.schema.catalog import NEWEST_KUBERNETES, api_for, is_cluster_scoped, known_kinds, newest_release
from kubeply.kube.schema.crds import crd_type, crds_of, widened
from kubeply.kube.schema.model import ANY, STRING, Type
from kubeply.kube.schema.tables import named_type, type_by_id
from kubeply.kube.target import Target

__all__ = [
    "ANY",
    "NEWEST_KUBERNETES",
    "Type",
    "is_namespaced",
    "known_kinds",
    "manifest_type",
    "named_type",
    "newest_release",
]


@memoize
def manifest_type(api_version: str, kind: str, target: Target) -> Type:
    """A kind's type over all versions, with what only the cluster's own CRD has. An unknown kind takes any field."""
    api = api_for(api_version, kind, target)
    written = crd_type(api_version, kind, target)
    if api and api.type_id:
        return widened(type_by_id(api.type_id), written) if written else type_by_id(api.type_id)
    return widened(_any_object(written.values), written) if written else _any_object(ANY)


@interned
def _any_object(values: Type | None) -> Type:
    fields = {"apiVersion": STRING, "kind": STRING, "metadata": named_type("ObjectMeta")}
    return Type("mapping", fields=fields, values=values)


@memoize
def is_namespaced(api_version: str, kind: str, target: Target) -> bool:
    group = api_version.rpartition("/")[0]
    described = crds_of(target).get((group, kind)) or api_for(api_version, kind, target)
    return described.is_namespaced if described else not is_cluster_scoped(group, kind)
