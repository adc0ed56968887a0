"""Builds nodes from ruamel.yaml's parser events."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from sys import intern
from typing import Any

from ruamel.yaml import events

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, did_you_mean
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Origin, Scalar, Seq, Source
from kubeply.core.scalars import NULLS, read_bare
from kubeply.syntax.events import PARSE_ERRORS, Piece, pieces_of, with_events
from kubeply.syntax.hints import collection_as_key, explain_syntax_error, repeated_key, suspicious
from kubeply.syntax.size_limits import SizeAllowance, too_deep

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = frozenset(["!", f"{_TAG}str", f"{_TAG}binary", f"{_TAG}timestamp"])
_READ_TAGS = frozenset(f"{_TAG}{name}" for name in ("int", "float", "bool", "null", "map", "seq", "merge"))

Locate = Callable[[int, int], Origin]


def parse_documents(source: Source, findings: list[Finding], locate: Locate | None = None) -> list[Node]:
    """The documents that are not empty. Faults that leave them readable join `findings`; others raise `CompileError`.

    For text that is not a file as written, `locate` says where a line and column, counted from 1, came from.
    """
    builder = _Builder(source, locate)
    documents: list[Node] = []
    faults: list[Finding] = []
    try:
        for piece in pieces_of(source.text):
            documents += with_events(piece, partial(builder.documents, piece, builder.nodes, builder.characters))
            faults += builder.findings
    except PARSE_ERRORS as error:
        raise CompileError(explain_syntax_error(error, source, builder.locate)) from None
    findings += faults
    if locate is None:
        findings += suspicious(source)
    return documents


@memoize
def parse_embedded(text: Node) -> Node:
    """The YAML or JSON document inside a string. Raises `CompileError` if there is none."""
    origin = text.origin
    is_block = origin.source.line(origin.line).partition(" #")[0].rstrip().rstrip("+-").endswith("|")

    def locate(line: int, column: int) -> Origin:
        if not is_block:
            return origin
        written = origin.source.line(origin.line + line)
        indent = len(written) - len(inner.line(line))
        return Origin(origin.source, origin.line + line, column + max(indent, 0), origin.via)

    inner = Source(origin.source.name, text.text)
    findings: list[Finding] = []
    documents = parse_documents(inner, findings, locate)
    if len(documents) > 1:
        findings.append(
            codes.YAML_SYNTAX.error(
                documents[1], "this string holds more than one document", help="remove the `---`, and keep one document"
            )
        )
    if findings:
        raise CompileError(*findings)
    return documents[0] if documents else ABSENT


def _is_plain_list(event: Any) -> bool:
    return type(event) is events.SequenceStartEvent and event.anchor is None and not event.ctag


class _Builder(SizeAllowance):
    def __init__(self, source: Source, locate: Locate | None) -> None:
        super().__init__(source)
        self.locate: Locate = locate or partial(Origin, source)
        self.anchors: dict[str, tuple[Node, int, int, int]] = {}
        self.deepest = 0

    def documents(self, piece: Piece, nodes: int, characters: int, stream: Iterator[Any]) -> list[Node]:
        """`nodes` and `characters` are the sizes of all above the piece, since a piece may be begun twice."""
        self.nodes, self.characters = nodes, characters
        self.next_event = stream.__next__
        self.first_line = piece.lines_above + 1
        self.findings: list[Finding] = []
        documents = []
        while type(event := self.next_event()) is not events.StreamEndEvent:
            if type(event) is events.DocumentStartEvent:
                self.anchors = {}
                self.begin_document(event.start_mark.index)
                event = self.next_event()
                document = self.node(event, self.origin(event), 0)
                self.end_document(document.origin, self.next_event().start_mark.index)
                if document.is_set:
                    documents.append(document)
        return documents

    def origin(self, event: Any) -> Origin:
        mark = event.start_mark
        return self.locate(mark.line + self.first_line, mark.column + 1)

    def node(self, event: Any, origin: Origin, depth: int) -> Node:
        if event.anchor is None:
            return self.unanchored(event, origin, depth)
        if type(event) is events.AliasEvent:
            return self.alias(event.anchor, origin, depth)
        nodes, characters, deepest = self.nodes, self.characters, self.deepest
        self.deepest = depth
        node = self.unanchored(event, origin, depth)
        self.anchors[event.anchor] = node, self.nodes - nodes, self.characters - characters, self.deepest - depth
        self.deepest = max(deepest, self.deepest)
        return node

    def alias(self, name: str, origin: Origin, depth: int) -> Node:
        if name not in self.anchors:
            help = did_you_mean(name, self.anchors) or "if this is text, put it in quotes"
            raise CompileError(
                codes.YAML_SYNTAX.error(origin, f"no anchor `&{name}` is complete above this", help=help)
            )
        node, nodes, characters, height = self.anchors[name]
        self.nodes += nodes
        self.characters += characters
        self.keep_within_limits(origin, depth + height)
        return node.moved(origin)

    def keep_within_limits(self, origin: Origin, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
            if depth > MAX_DEPTH:
                raise too_deep(origin)
        self.check_size(origin)

    def unanchored(self, event: Any, origin: Origin, depth: int) -> Node:
        self.nodes += 1
        tag = event.ctag and str(event.ctag)
        if tag and tag not in _TEXT_TAGS and tag not in _READ_TAGS:
            message = f"YAML reads `{tag}` as a tag, and drops it from the value"
            self.findings.append(codes.YAML_SYNTAX.error(origin, message, help="put the value in quotes"))
        if type(event) is events.ScalarEvent:
            text = event.value
            self.characters += len(text)
            if tag in _TEXT_TAGS or (event.style and not tag):
                return Scalar(text, text, origin)
            return Null(origin, not text) if text in NULLS else Scalar(text, read_bare(text), origin)
        if depth >= self.deepest or self.nodes > self.most_nodes or self.characters > self.most_characters:
            self.keep_within_limits(origin, depth + 1)
        if type(event) is events.MappingStartEvent:
            return self.mapping(origin, depth + 1)
        items = []
        while type(event := self.next_event()) is not events.SequenceEndEvent:
            items.append(self.node(event, self.origin(event), depth + 1))
            if self.nodes > self.most_nodes:
                self.keep_within_limits(origin, depth)
        return Seq(items, origin)

    def mapping(self, origin: Origin, depth: int) -> Map:
        fields: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        next_event, locate, first_line = self.next_event, self.locate, self.first_line
        while type(event := next_event()) is not events.MappingEndEvent:
            mark = event.start_mark
            where = locate(mark.line + first_line, mark.column + 1)
            is_simple = type(event) is events.ScalarEvent and event.anchor is None
            key = intern(event.value) if is_simple else self.unusual_key(event, where, depth)
            self.characters += len(key)
            inner = next_event()
            if depth == 1 and key == "items" and _is_plain_list(inner):
                value: Node = self.listed_documents(where)
            elif inner.anchor is None:
                value = self.unanchored(inner, where, depth)
            else:
                value = self.node(inner, where, depth)
            if key == "<<" and is_simple and not event.style:
                inherited = self.merge_key(value) | inherited
            else:
                if key in fields:
                    self.findings += repeated_key(key, fields[key], value)
                fields[key] = value
        return Map(inherited | fields if inherited else fields, origin)

    def listed_documents(self, origin: Origin) -> Seq:
        items: list[Node] = []
        while type(event := self.next_event()) is not events.SequenceEndEvent:
            self.end_document(items[-1].origin if items else origin, event.start_mark.index)
            items.append(self.node(event, self.origin(event), 2))
        return Seq(items, origin)

    def unusual_key(self, event: Any, where: Origin, depth: int) -> str:
        key = self.node(event, where, depth)
        if type(key) is not Scalar:
            raise CompileError(collection_as_key(where))
        return key.text

    def merge_key(self, value: Node) -> dict[str, Node]:
        parents = value.items if type(value) is Seq else [value]
        if any(type(parent) is not Map for parent in parents):
            self.findings.append(codes.WRONG_TYPE.error(value.origin, "`<<` takes a mapping, or a list of mappings"))
        return {key: child for parent in reversed(parents) for key, child in parent.fields.items()}
