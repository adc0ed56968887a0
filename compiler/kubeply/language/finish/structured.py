"""Config files in `configMaps` that layers write as mappings: how they are read, and written with their spelling."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, Source, node_of
from kubeply.core.scalars import read_bare
from kubeply.kube.embedded import VERBATIM, Embedding
from kubeply.language.evaluate.markers import document_in
from kubeply.language.evaluate.operands import Fault, within_limits
from kubeply.language.evaluate.patches import discards
from kubeply.language.finish.config_spelling import head_of, spellings_in
from kubeply.syntax import parse_embedded
from kubeply.syntax.emit import InOrder, RawYaml, emit
from kubeply.syntax.manifests import documents_in

_JSON_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|NaN|-?Infinity")
_EXPONENT = re.compile(r"([-+]?[0-9]+)(\.[0-9]*)?[eE]([-+]?)([0-9]+)")
_AFTER_A_KEY = re.compile(r"""["']?\s*:\s*(?:&\S+\s+)?""")
_AFTER_A_BARE_VALUE = re.compile(r"\s*(?:[,\]}]|$)|\s+#")


class FileText(Origin):
    """The origin of a whole file's text, whose lines are its source's own."""


def format_of(key: object) -> Embedding | None:
    """By the ending of a file's name."""
    return _FORMATS.get(key[key.rfind(".") :]) if isinstance(key, str) else None


@memoize
def _read(text: Node) -> Node:
    if isinstance(text.origin, FileText):
        document = _only_document(text.origin.source)
    else:
        document = _as_json(text) or parse_embedded(text)
    if document.is_set and type(document) is not Map:
        message = f"this file holds {describe(document)}, and not a mapping, so its keys cannot be set"
        raise CompileError(codes.WRONG_TYPE.error(text, message, help="replace it whole, with text"))
    return document


def _only_document(source: Source) -> Node:
    findings: list[Finding] = []
    documents = documents_in(source, findings)
    if documents[1:]:
        findings.append(
            codes.YAML_SYNTAX.error(
                documents[1],
                "this file holds several documents, and not one mapping",
                help="replace it whole, with text",
            )
        )
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise CompileError(*errors)
    return documents[0] if documents else ABSENT


def _as_json(text: Node) -> Node | None:
    """Only for the JSON that YAML refuses, since its values then lose their own lines."""
    try:
        return node_of(json.loads(text.text), text.origin) if "\n\t" in text.text else None
    except (ValueError, RecursionError):
        return None


@memoize
def _lines(source: Source) -> list[str]:
    return source.text.split("\n")


def _written_from(origin: Origin, length: int) -> str:
    """Nodes do not keep their quotes, but their origins lead back to them."""
    line = "".join(_lines(origin.source)[origin.line - 1 : origin.line])
    return line[origin.column - 1 : origin.column + length + 100]


def _as_written(node: Node, key: str) -> str:
    """Text with the quotes that it had, or nothing if it was not written out on one line."""
    rest = _written_from(node.origin, len(key) + len(node.text))
    if key:
        start = int(rest.startswith(("'", '"')))
        colon = _AFTER_A_KEY.match(rest, start + len(key)) if rest.startswith(key, start) else None
        rest = rest[colon.end() :] if colon else ""
    text = node.text
    for quoted in ("'" + text.replace("'", "''") + "'", json.dumps(text, ensure_ascii=False)):
        if rest.startswith(quoted):
            return quoted
    is_bare = rest.startswith(text) and _AFTER_A_BARE_VALUE.match(rest, len(text))
    return text if is_bare and not text.startswith(("'", '"', "|", ">", "*", "&", "!")) else ""


def _is_bare_key(key: str, value: Node) -> bool:
    """A bare `0` or `on` is no text to the program that reads the file, so it must stay bare."""
    rest = _written_from(value.origin, len(key))
    return bool(key) and rest.startswith(key) and rest[len(key) :].lstrip().startswith(":")


class _Below(NamedTuple):
    """What lay at one position of a file before the highest mapping was merged there."""

    text: Node = ABSENT  # the lowest text's value, which decides the order
    spelling: Node = ABSENT  # the same, as `spellings_in` has it
    mappings: tuple[Node, ...] = ()  # what layers wrote, lowest first

    def at(self, key: str) -> _Below:
        inner = tuple(each[key] for each in self.mappings if each[key].fields)
        return _Below(self.text[key], self.spelling[key], inner)

    def keys(self, node: Node) -> list[str]:
        """Those of the text in its order, and then the new ones, sorted."""
        old = self.text.fields
        return [*(key for key in old if key in node.fields), *sorted(node.fields.keys() - old.keys())]

    def items(self, node: Node) -> Iterator[tuple[Node, _Below]]:
        """Each item, with the text's item that it is or, failing that, whose place it has taken."""
        old = [_Below(*pair) for pair in zip_longest(self.text.items, self.spelling.items, fillvalue=ABSENT)]
        same = {_place(each.text): each for each in old}
        if len(same) < len(old):  # inside a quoted string, all have one origin
            same = {}
        kept = {*map(_place, node.items)} & same.keys()
        others = (each for each in old if _place(each.text) not in kept)
        return ((item, same.get(_place(item)) or next(others, _NOTHING)) for item in node.items)

    def bare_keys(self, node: Node) -> frozenset[str]:
        """A key keeps the type that it was first written with. A new number takes that of the numbers beside it."""
        old = self.spelling
        bare = {*old.bare} if isinstance(old, InOrder) else set()
        new = {key: child for each in (node, *self.mappings[::-1]) for key, child in each.fields.items()}
        new = {key: child for key, child in new.items() if key not in self.text.fields}
        bare |= {key for key, child in new.items() if _is_bare_key(key, child)}
        if any(map(_is_whole_number, bare)):
            bare |= {key for key, child in new.items() if _is_whole_number(key) and child.origin.source.name == "--set"}
        return frozenset(bare)


_NOTHING = _Below()


def _place(node: Node) -> tuple[Source, int, int]:
    return node.origin.source, node.origin.line, node.origin.column


def _is_whole_number(key: str) -> bool:
    return type(read_bare(key)) is int


def file_text(document: Node, embedding: Embedding, writes: Sequence[Node]) -> str:
    """A merged file. `writes` are the texts and mappings that went into it, lowest first. Raises `CompileError`."""
    start = max((index for index, each in enumerate(writes) if type(each) is not Map or discards(each)), default=0)
    lowest, below = writes[start], _Below(mappings=tuple(each for each in writes[start:] if type(each) is Map))
    if type(lowest) is Scalar:
        with suppress(CompileError):  # the merge has reported it
            below = below._replace(text=document_in(lowest, _read))
    if embedding is _JSON:
        return _json(_within_limits(document), below) + "\n"
    below = below._replace(spelling=spellings_in(lowest.text) if below.text else ABSENT)
    return head_of(lowest.text) + emit(_for_yaml(_within_limits(document), below))


def emit_spelt(node: Node) -> str:
    """Block YAML with sorted keys, in which scalars are spelt as they were written."""
    return emit(_for_yaml(node, _NOTHING))


@memoize
def _for_yaml(node: Node, below: _Below, key: str = "") -> Node:
    if type(node) is Map:
        fields = {key: _for_yaml(node[key], below.at(key), key) for key in below.keys(node)}
        return InOrder(fields, node.origin, below.bare_keys(node).intersection(fields))
    if type(node) is Seq:
        return Seq([_for_yaml(*pair) for pair in below.items(node)], node.origin)
    if type(below.spelling) is RawYaml and _place(node) == _place(below.text):
        return below.spelling
    if type(node) is not Scalar:
        return node
    if type(node.value) is str:
        return RawYaml(written) if (written := _as_written(node, key)) else node
    if node.origin.via and (number := _EXPONENT.fullmatch(node.text)):
        # A result is written by its type, and YAML 1.1 takes `1e-4`, which has no point, for text.
        return RawYaml(f"{number[1]}{number[2] or '.0'}e{number[3] or '+'}{number[4]}")
    if isinstance(node.value, float) and not math.isfinite(node.value) and "." not in node.text:
        return node  # from Python, whose `inf` would be text here
    return RawYaml(node.text)


def _json(node: Node, below: _Below, indent: str = "", key: str = "") -> str:
    inner = indent + "  "
    if node.fields:
        lines = [
            f"{inner}{json.dumps(key, ensure_ascii=False)}: {_json(node[key], below.at(key), inner, key)}"
            for key in below.keys(node)
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if node.items:
        return "[\n" + ",\n".join(inner + _json(*pair, inner) for pair in below.items(node)) + f"\n{indent}]"
    if _JSON_LITERAL.fullmatch(node.text) and (type(node.value) is not str or _is_bare_json(node, key)):
        return node.text
    if isinstance(node.value, float) and not math.isfinite(node.value):
        message = f"YAML reads `{node.text}` as a number that JSON cannot represent"
        raise CompileError(codes.WRONG_TYPE.error(node, message, help="put it in quotes"))
    return json.dumps(node.plain(), ensure_ascii=False)


def json_line(node: Node) -> str:
    """JSON on one line, in which a number is spelt as it was written."""
    if node.fields:
        pairs = (f"{json.dumps(key, ensure_ascii=False)}: {json_line(child)}" for key, child in node.fields.items())
        return "{" + ", ".join(pairs) + "}"
    if node.items:
        return "[" + ", ".join(map(json_line, node.items)) + "]"
    if isinstance(node.value, float) and not math.isfinite(node.value):
        return json.dumps(node.text)
    is_spelt = type(node.value) is not str and _JSON_LITERAL.fullmatch(node.text)
    return node.text if is_spelt else json.dumps(node.plain(), ensure_ascii=False)


def _is_bare_json(node: Node, key: str) -> bool:
    """Python writes `Infinity` and `NaN` into JSON files, and reads them back."""
    return node.origin.source.name.endswith(".json") and _as_written(node, key) == node.text


def _within_limits(document: Node) -> Node:
    try:
        return within_limits(document)
    except Fault as fault:
        raise CompileError(codes.LIMIT.error(document, str(fault))) from None


_YAML: Embedding = Embedding(VERBATIM, _read, lambda node: file_text(node, _YAML, [node]), merges_text=False)
_JSON: Embedding = Embedding(VERBATIM, _read, lambda node: file_text(node, _JSON, [node]), merges_text=False)
_FORMATS = {".yaml": _YAML, ".yml": _YAML, ".json": _JSON}
