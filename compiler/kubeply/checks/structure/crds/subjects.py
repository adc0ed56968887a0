"""A value as a CEL rule sees it."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import suppress

from kubeply.checks.structure.crds.schemas import Schema
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.cel.process import CelLiteral
from kubeply.kube.cel.source import spellings
from kubeply.kube.formats import nanoseconds


def subject_of(node: Node, schema: Schema | None, *, sorts: bool = False) -> object:
    """`node` must be as it is stored. With `sorts`, lists whose order does not count are put in one order."""
    if schema is None:
        return node.plain()
    if type(node) is Seq:
        items = [subject_of(item, schema.values, sorts=sorts) for item in node.items]
        return sorted(items, key=repr) if sorts and schema.is_unordered else items
    if type(node) is not Map:
        return _scalar(node, schema.node)
    if schema.values:
        return {key: subject_of(child, schema.values, sorts=sorts) for key, child in node.fields.items()}
    fields: dict[str, object] = {}
    for key in sorted(node.fields):
        if key in node:
            inner = None if schema.is_resource and key == "metadata" else schema.properties.get(key)
            fields |= dict.fromkeys(sorted(spellings(key)), subject_of(node[key], inner, sorts=sorts))
    return fields


def _scalar(node: Node, schema: Node) -> object:
    value = node.value
    if isinstance(value, str):
        return _of_format(value, schema["format"].text)
    if type(value) is int and schema["type"].text == "number" and abs(value) < 2**63:
        return float(value)
    # kubectl sends `2.0` as `2`.
    return int(value) if type(value) is float and schema["type"].text != "number" and value.is_integer() else value


def _of_format(text: str, format: str) -> object:
    if format == "duration" and (length := nanoseconds(text)) is not None:
        return CelLiteral(f'duration("{length}ns")')
    if format in ("date", "date-time"):
        return CelLiteral(f"timestamp({json.dumps(text.upper() + 'T00:00:00Z' * (format == 'date'))})")
    if format == "byte":
        with suppress(ValueError):
            return CelLiteral('b"' + "".join(f"\\x{byte:02x}" for byte in base64.b64decode(text)) + '"')
    return text


def unordered_lists(node: Node, schema: Schema | None, name: str = "self") -> Iterator[str]:
    """The names of the lists in a value that Kubernetes compares and joins as sets."""
    if schema is None:
        return
    if schema.is_unordered and node.items:
        yield from spellings(name)
    for key, child in node.fields.items():
        yield from unordered_lists(child, schema.child(key), key)
    for item in node.items:
        yield from unordered_lists(item, schema.values, name)
