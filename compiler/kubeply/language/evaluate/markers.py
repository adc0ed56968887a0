"""Keeps results from being read as YAML: text is parsed with a marker for each, and the values go in afterwards."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Map, Node, Origin, Scalar, Seq, Value, node_of
from kubeply.language.evaluate.operands import RUNNING, Fault, text_of, value_of

# Private-use characters of the last plane, which YAML allows and no text needs.
VALUE, LINE, END = "\U0010fff0", "\U0010fff1", "\U0010fff2"
# A marker that was put in quotes gets a second end, which makes its value text.
_MARKER = re.compile(f"{VALUE}([0-9]+){END}+")
_QUOTED_MARKER = re.compile(f"""(["'])({VALUE}[0-9]+{END})\\1""")

# A piece of a string: text as it was written, or a result with its value.
Piece = str | tuple[str, Value]


class Interpolation(Origin):
    """The origin of a string that had expressions inside it."""

    pieces: Sequence[Piece] = ()


def marker(number: int) -> str:
    return f"{VALUE}{number}{END}"


def noting_quotes(marked: str) -> str:
    return _QUOTED_MARKER.sub(rf"\1\2{END}\1", marked)


def document_in(text: Node, read: Callable[[Node], Node]) -> Node:
    """The document inside a string, in which each expression's result is one value, or part of one."""
    origin = text.origin
    if not isinstance(origin, Interpolation) or VALUE in text.text:
        return read(text)
    values: list[Node] = []
    marked = ""
    for piece in origin.pieces:
        if isinstance(piece, str):
            marked += piece
        else:
            marked += marker(len(values))
            values.append(Scalar(*piece, origin))
    return filled(read(node_of(noting_quotes(marked), origin)), values)


def filled(node: Node, values: Sequence[Node]) -> Node:
    if type(node) is Seq:
        return Seq([filled(item, values) for item in node.items], node.origin)
    if type(node) is Map:
        fields: dict[str, Node] = {}
        for marked, child in node.fields.items():
            if (key := _filled_text(marked, values, child.origin)) in fields:
                raise CompileError(codes.DUPLICATE_KEY.error(child.origin, f"`{key}` is set twice in this mapping"))
            fields[key] = filled(child, values)
        return Map(fields, node.origin)
    if type(node) is not Scalar or VALUE not in node.text:
        return node
    used = [values[int(number)] for number in _MARKER.findall(node.text)]
    via = tuple(use for value in used for use in value.origin.via)
    origin = Origin(node.origin.source, node.origin.line, node.origin.column, via)
    if _MARKER.fullmatch(node.text) and not (node.text.endswith(2 * END) and type(used[0]) is Scalar):
        return used[0].moved(origin)
    return node_of(_filled_text(node.text, values, origin), origin)


def _filled_text(marked: str, values: Sequence[Node], origin: Origin) -> str:
    try:
        parts = _MARKER.split(marked)
        parts[1::2] = [text_of(value_of(values[int(number)])) for number in parts[1::2]]
        if evaluation := RUNNING.get(None):
            evaluation.spend(sum(map(len, parts)))
    except Fault as fault:
        raise CompileError(fault.code.error(origin, str(fault), help=fault.help)) from None
    return "".join(parts)
