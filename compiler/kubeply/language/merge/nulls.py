"""A null in plain manifests. It is data where no schema types its field, as in a HelmRelease's values."""

from __future__ import annotations

from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.schema import ANY, Type, manifest_type
from kubeply.kube.target import Target


def is_untyped(mapping: Type, key: str) -> bool:
    others = mapping.values
    return mapping.form == "any" or (key not in mapping.fields and others is not None and others.form == "any")


@memoize
def without_typed_nulls(manifest: Node, target: Target) -> Node:
    """Where a schema types the field, a null says no more than its absence does."""
    return _cleared(manifest, manifest_type(manifest["apiVersion"].text, manifest["kind"].text, target))


def _cleared(node: Node, type: Type) -> Node:
    if node.items:
        items = [_cleared(item, type.values or ANY) for item in node.items]
        return node if items == node.items else Seq(items, node.origin)
    kept = ((key, child) for key, child in node.fields.items() if child.is_set or is_untyped(type, key))
    fields = {key: _cleared(child, type.child(key)) for key, child in kept}
    return node if fields == node.fields else Map(fields, node.origin)
