"""Config files in `configMaps` that layers write as mappings: how they are read, and written with their spelling."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, Source, node_of
from kubeply.kube.embedded import VERBATIM, Embedding
from kubeply.language.evaluate.operands import Fault, within_limits
from kubeply.syntax import parse_embedded
from kubeply.syntax.emit import InOrder, RawYaml, emit
from kubeply.syntax.manifests import documents_in

_JSON_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|NaN|-?Infinity")
_EXPONENT = re.compile(r"([-+]?[0-9]+)(\.[0-9]*)?[eE]([-+]?)([0-9]+)")
_AFTER_A_KEY = re.compile(r"""["']?\s*:\s*(?:&\S+\s+)?""")
_AFTER_A_BARE_VALUE = re.compile(r"\s*(?:[,\]}]|$)|\s+#")


class FileText(Origin):
    """The origin of a whole file's text, whose lines are its source's own."""

    __slots__ = ()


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
        message = f"this file holds {describe(document)}, and no mapping whose keys can be reached"
        raise CompileError(codes.WRONG_TYPE.error(text, message, help="replace it whole, with text"))
    return document


def _only_document(source: Source) -> Node:
    findings: list[Finding] = []
    documents = documents_in(source, findings)
    if documents[1:]:
        findings.append(codes.YAML_SYNTAX.error(documents[1], "this file holds several documents, and not one mapping"))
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


def emit_spelt(node: Node) -> str:
    """Block YAML with sorted keys, in which scalars are spelt as they were written."""
    return emit(_for_yaml(node))


@memoize
def _for_yaml(node: Node, key: str = "") -> Node:
    if type(node) is Map:
        fields = {key: _for_yaml(child, key) for key, child in sorted(node.fields.items())}
        return InOrder(fields, node.origin, frozenset(key for key in fields if _is_bare_key(key, node[key])))
    if type(node) is Seq:
        return Seq([_for_yaml(item) for item in node.items], node.origin)
    if type(node) is not Scalar:
        return node
    if type(node.value) is str:
        return RawYaml(written) if (written := _as_written(node, key)) else node
    if node.origin.via and (number := _EXPONENT.fullmatch(node.text)):
        # A result is written by its type, and YAML 1.1 takes `1e-4`, which has no point, for text.
        return RawYaml(f"{number[1]}{number[2] or '.0'}e{number[3] or '+'}{number[4]}")
    return RawYaml(node.text)


def _json(node: Node, indent: str = "", key: str = "") -> str:
    inner = indent + "  "
    if node.fields:
        pairs = sorted(node.fields.items())
        lines = [f"{inner}{json.dumps(key, ensure_ascii=False)}: {_json(child, inner, key)}" for key, child in pairs]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if node.items:
        return "[\n" + ",\n".join(inner + _json(item, inner) for item in node.items) + f"\n{indent}]"
    if _JSON_LITERAL.fullmatch(node.text) and (type(node.value) is not str or _is_bare_json(node, key)):
        return node.text
    if isinstance(node.value, float) and not math.isfinite(node.value):
        message = f"YAML reads `{node.text}` as a number that JSON cannot carry"
        raise CompileError(codes.WRONG_TYPE.error(node, message, help="put it in quotes"))
    return json.dumps(node.plain(), ensure_ascii=False)


def _is_bare_json(node: Node, key: str) -> bool:
    """Python writes `Infinity` and `NaN` into JSON files, and reads them back."""
    return node.origin.source.name.endswith(".json") and _as_written(node, key) == node.text


def _limited(write: Callable[[Node], str]) -> Callable[[Node], str]:
    def limited(document: Node) -> str:
        try:
            return write(within_limits(document))
        except Fault as fault:
            raise CompileError(codes.LIMIT.error(document, str(fault))) from None

    return limited


_YAML = Embedding(VERBATIM, _read, _limited(emit_spelt), merges_text=False)
_JSON = Embedding(VERBATIM, _read, _limited(lambda document: _json(document) + "\n"), merges_text=False)
_FORMATS = {".yaml": _YAML, ".yml": _YAML, ".json": _JSON}
