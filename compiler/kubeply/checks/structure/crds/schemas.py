"""A CRD's schema, and a value as the API server has it by the time that it validates."""

from __future__ import annotations

from functools import cached_property

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of

BRANCHES = "allOf", "anyOf", "oneOf", "not"
IDENTITY = "apiVersion", "kind", "metadata"


class Schema:
    """Schemas hash by identity, and are read no deeper than they are asked about."""

    def __init__(self, node: Node, *, is_root: bool = False) -> None:
        self.node = node
        self.is_root = is_root
        self.is_resource = is_root or node["x-kubernetes-embedded-resource"].value is True
        self.list_type = node["x-kubernetes-list-type"].text
        self.has_rules = bool(node["x-kubernetes-validations"])
        self.is_unordered = self.list_type in ("set", "map")

    @cached_property
    def properties(self) -> dict[str, Schema]:
        return {key: Schema(child) for key, child in self.node["properties"].fields.items()}

    @cached_property
    def values(self) -> Schema | None:
        """A list's items, or a mapping's values under any key."""
        node = self.node["items"] or self.node["additionalProperties"]
        return Schema(node) if node.fields else None

    def child(self, key: str) -> Schema | None:
        return self.properties.get(key) or self.values

    @cached_property
    def branches(self) -> dict[str, list[Schema]]:
        node = self.node
        found = {key: [node[key]] if key == "not" else node[key].items for key in BRANCHES if key in node}
        # These say only that it is a number or text.
        if node["x-kubernetes-int-or-string"] and all(each.fields.keys() == {"type"} for each in node["anyOf"]):
            found.pop("anyOf", None)
        return {key: [Schema(each) for each in nodes] for key, nodes in found.items() if nodes}

    @cached_property
    def defaults(self) -> dict[str, Node]:
        return {key: child.node["default"] for key, child in self.properties.items() if "default" in child.node}


schema_of = memoize(Schema)


@memoize
def stored(node: Node, schema: Schema) -> Node:
    """With defaults filled in, and without the nulls and unknown fields that the server drops."""
    if type(node) is Seq and (inner := schema.values):
        return Seq([stored(or_default(item, inner), inner) for item in node.items], node.origin)
    if type(node) is not Map:
        return node
    keeps_others = schema.node["x-kubernetes-preserve-unknown-fields"] or schema.node["additionalProperties"]
    fields = {}
    for key in {**node.fields, **schema.defaults}:
        inner = None if schema.is_resource and key in IDENTITY else schema.child(key)
        if inner is None:
            if keeps_others or (schema.is_resource and key in IDENTITY):
                fields[key] = node[key]
            continue
        child = or_default(node[key], inner, node)
        if child.is_set or (child is not ABSENT and inner.node["nullable"]):
            fields[key] = stored(child, inner)
    return Map(fields, node.origin)


def or_default(node: Node, schema: Schema, holder: Node = ABSENT) -> Node:
    if node.is_set or "default" not in schema.node or (node is not ABSENT and schema.node["nullable"]):
        return node
    return node_of(schema.node["default"].plain(), (holder if node is ABSENT else node).origin)
