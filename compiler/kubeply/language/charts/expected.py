"""What a chart's defaults, schemas and subcharts say of each place in its values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kubeply.core.nodes import ABSENT, Map, Node, node_of
from kubeply.language.charts.package import Package

_ALTERNATIVES = ("allOf", "anyOf", "oneOf")


class _Schema(NamedTuple):
    node: dict[str, Any]
    root: Any


class Expected(NamedTuple):
    defaults: tuple[Node, ...] = ()  # a chart's before its subcharts'
    schemas: tuple[_Schema, ...] = ()
    package: Package | None = None  # the chart or subchart whose values start here

    @classmethod
    def of(cls, package: Package) -> Expected:
        return cls((package.defaults, _switches(package)), _spelt_out([package.schema], package.schema), package)

    def __bool__(self) -> bool:
        """Whether anything has this place."""
        return bool(self.defaults or self.schemas or self.package)

    def child(self, key: str) -> Expected:
        defaults = [node[key] for node in self.defaults if key in node.fields]
        schemas = [each for node, root in self.schemas for each in _spelt_out(_under(node, key), root)]
        subcharts = self.package.subcharts if self.package else {}
        inner = [Expected.of(subcharts[key])] if key in subcharts else []
        if key == "global" and self.package:
            inner = [Expected((node_of({}),)), *(Expected.of(each).child(key) for each in subcharts.values())]
        for each in inner:
            defaults += each.defaults
            schemas += each.schemas
        return Expected(tuple(defaults), tuple(schemas), subcharts.get(key))

    def item(self) -> Expected:
        schemas = (each for node, root in self.schemas for each in _spelt_out([node.get("items")], root))
        return Expected(tuple(item for node in self.defaults for item in node.items), tuple(schemas))

    def keys(self) -> set[str]:
        keys = {key for node in self.defaults for key in node.fields}
        keys.update(key for node, _ in self.schemas for key in _mapping(node, "properties"))
        return keys | {"global", *self.package.subcharts} if self.package else keys

    def wants_text(self, scalar: Node) -> bool:
        """Where a schema takes a number or a boolean as well, only a spelling that would be lost makes it text."""
        stated = (node.get("type") for node, _ in self.schemas)
        types = {str(name) for each in stated for name in (each if isinstance(each, list) else [each])}
        default = next((node for node in self.defaults if node.is_set), ABSENT)
        own = {bool: {"boolean"}, int: {"integer", "number"}}.get(type(scalar.value), {"number"})
        if own & types:
            return "string" in types and type(default.value) is str and str(scalar.value).lower() != scalar.text
        return "string" in types or type(default.value) is str

    def default(self) -> Node:
        """The value that Helm takes where none is given."""
        found = [node for node in self.defaults if node.is_set]
        if not found or type(found[0]) is not Map:
            return found[0] if found else ABSENT
        keys = dict.fromkeys((*(key for node in found for key in node.fields), *sorted(self.keys())))
        children = ((key, self.child(key).default()) for key in keys)
        return Map({key: child for key, child in children if child.is_set}, found[0].origin)


def _switches(package: Package) -> Node:
    """The keys that turn subcharts on and off, which Helm reads itself. They have no value."""
    switches: dict[str, Any] = {}
    for dependency in package.dependencies:
        paths = [text.strip().split(".") for text in dependency["condition"].text.split(",") if text.strip()]
        for *parents, key in (*paths, *(["tags", tag.text] for tag in dependency["tags"])):
            place = switches
            for parent in parents:
                place[parent] = place.get(parent) or {}
                place = place[parent]
            place.setdefault(key, None)
    return node_of(switches)


def _mapping(schema: dict[str, Any], keyword: str) -> dict[str, Any]:
    return found if isinstance(found := schema.get(keyword), dict) else {}


def _under(schema: dict[str, Any], key: str) -> list[Any]:
    if key in (properties := _mapping(schema, "properties")):
        return [properties[key] if isinstance(properties[key], dict) else {}]
    # Which of several patterns a key matches is left to Helm, so they say only that the key may be there.
    return [{}] if _mapping(schema, "patternProperties") else [_mapping(schema, "additionalProperties") or None]


def _spelt_out(schemas: Iterable[Any], root: Any) -> tuple[_Schema, ...]:
    """With all that they refer to or choose between."""
    found: dict[int, _Schema] = {}
    pending = list(schemas)
    while pending:
        if isinstance(schema := pending.pop(), dict) and id(schema) not in found:
            found[id(schema)] = _Schema(schema, root)
            pending += _parts(schema, root)
    return tuple(found.values())


def _parts(schema: dict[str, Any], root: Any) -> Iterator[Any]:
    for keyword in _ALTERNATIVES:
        yield from schema[keyword] if isinstance(schema.get(keyword), list) else ()
    yield from (schema.get("then"), schema.get("else"))
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        for step in reference.split("/")[1:]:
            root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
        yield root
