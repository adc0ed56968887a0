"""Parsed documents on their way to another process. To pickle their nodes would cost more than to parse them."""

from __future__ import annotations

import marshal
from typing import Any

from kubeply.core.nodes import Map, Node, Null, Origin, Scalar, Seq, Source


def pack(documents: list[Node]) -> bytes:
    """They must be of one source, with no alias among them: a node that stands twice would come back as two."""
    return marshal.dumps([_packed(document) for document in documents])


def unpack(packed: bytes, source: Source) -> list[Node]:
    return [_unpacked(document, source) for document in marshal.loads(packed)]


def _packed(node: Node) -> tuple[int, int, Any, Any]:
    line, column = node.origin.line, node.origin.column
    if type(node) is Scalar:
        return line, column, node.text, node.value
    if type(node) is Map:
        return line, column, {key: _packed(child) for key, child in node.fields.items()}, None
    return line, column, node.is_blank if type(node) is Null else [_packed(item) for item in node.items], None


def _unpacked(packed: tuple[int, int, Any, Any], source: Source) -> Node:
    line, column, content, value = packed
    origin = Origin(source, line, column)
    if value is not None:
        return Scalar(content, value, origin)
    if type(content) is dict:
        return Map({key: _unpacked(child, source) for key, child in content.items()}, origin)
    if type(content) is list:
        return Seq([_unpacked(item, source) for item in content], origin)
    return Null(origin, content)
