"""Values as `explain` prints them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.nodes import Map, Node, Seq, vars_behind
from kubeply.core.scalars import read_bare
from kubeply.syntax.emit import emit, ordered_keys, quote

_SIMPLE = re.compile(r"(?!null$)\w[\w./-]*")


def one_line(node: Node) -> str:
    """A value in YAML's flow style, as it was spelt."""
    if type(node) is Map:
        return "{" + ", ".join(f"{quote(key)}: {one_line(child)}" for key, child in node.fields.items()) + "}"
    if type(node) is Seq:
        return "[" + ", ".join(map(one_line, node.items)) + "]"
    if isinstance(node.value, str) and (read_bare(node.text) != node.text or not _SIMPLE.fullmatch(node.text)):
        return quote(node.text)
    return node.text or "null"


def annotated(node: Node, indent: str = "") -> Iterator[tuple[str, str]]:
    """The lines that `emit` writes, each with the origin of the value that starts on it."""
    parts = [Seq([item], node.origin) for item in node.items]
    parts += [Map({key: node[key]}, node.origin) for key in ordered_keys(tuple(node.fields))]  # type: ignore[misc]
    for part in parts:
        (value,) = part.items or part.fields.values()
        if not value.fields and not value.items:
            first, *rest = emit(part).removesuffix("\n").split("\n")
            variables = "".join(f", {name} at {var.origin}" for name, var in vars_behind(value.origin))
            yield indent + first, f"{value.origin}{variables}"
            yield from ((line and indent + line, "") for line in rest)
        elif type(node) is Map:
            yield f"{indent}{quote(next(iter(part.fields)))}:", ""
            yield from annotated(value, indent + "  ")
        else:
            (first, origin), *others = annotated(value, indent + "  ")
            yield f"{indent}- {first[len(indent) + 2 :]}", origin
            yield from others
