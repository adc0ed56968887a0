"""Lists that a CRD declares to be sets, or to be keyed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from kubeply.checks.requirements import DUPLICATE_ITEM
from kubeply.checks.structure.crds.schemas import Schema, or_default, stored
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Map, Node, Seq

_HELP = "change or remove one"


def repeated_items(node: Node, schema: Schema) -> Iterator[Finding]:
    if len(node.items) < 2 or schema.values is None:
        return iter(())
    if schema.list_type == "set":
        return _repeats_in_set(node, schema.values)
    return _repeated_keys(node, [key.text for key in schema.node["x-kubernetes-list-map-keys"]], schema.values)


def identity(node: Node) -> Hashable:
    """Equal for values that are equal as JSON."""
    if type(node) is Map:
        return frozenset((key, identity(child)) for key, child in node.fields.items())
    return tuple(map(identity, node.items)) if type(node) is Seq else (type(node.value) is bool, node.value, None)


def _repeats_in_set(node: Node, schema: Schema) -> Iterator[Finding]:
    first: dict[Hashable, Node] = {}
    for item in node.items:
        value = identity(stored(or_default(item, schema), schema))
        if value in first:
            message = f"{'this item' if item.value is None else describe(item)} is in the list twice"
            also = [("the first is", first[value])]
            yield DUPLICATE_ITEM.error(item, message, help=_HELP, note="the CRD makes this list a set", also=also)
        first.setdefault(value, item)


def _repeated_keys(node: Node, keys: list[str], schema: Schema) -> Iterator[Finding]:
    first: dict[Hashable, Node] = {}
    for item in node.items:
        values = [item[key] if key in item else schema.defaults.get(key, item[key]) for key in keys]
        # An item that lacks a key is refused for that, unless a webhook makes one up.
        if not keys or not all(value.is_set for value in values):
            continue
        at = next((item[key] for key in keys if key in item), item)
        whole = tuple(map(identity, values))
        if whole in first:
            shown = " and ".join(f"the `{key}` {describe(value)}" for key, value in zip(keys, values, strict=True))
            note = f"the CRD tells this list's items apart by {'that' if len(keys) == 1 else 'those'}"
            also = [("the first is", first[whole])]
            yield DUPLICATE_ITEM.error(at, f"two items have {shown}", help=_HELP, note=note, also=also)
        first.setdefault(whole, at)
