"""Builds nodes from JSON, of which YAML's parsers refuse some: tabs, surrogate pairs, and objects one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import Map, Node, Null, Origin, Scalar, Seq, Source
from kubeply.core.scalars import read_bare
from kubeply.syntax.hints import repeated_key
from kubeply.syntax.size_limits import SizeAllowance, too_deep

_Token = tuple[str, Origin]
# The text is known to be JSON, so commas and colons say nothing.
_TOKEN = r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+'


def parse_json(source: Source, findings: list[Finding]) -> list[Node] | None:
    """The values of a JSON stream, or None if the text is not one."""
    if not _is_json(source.text):
        return None
    return _JsonBuilder(source, findings).documents()


def _is_json(text: str) -> bool:
    decoder, blank = json.JSONDecoder(parse_int=str), re.compile(r"[ \t\r\n]*")
    end = len(text) - len(text.lstrip(" \t\r\n"))
    try:
        while text.startswith(("{", "["), end):
            end = decoder.raw_decode(text, end)[1]
            end = match.end() if (match := blank.match(text, end)) else end
    except (ValueError, RecursionError):
        return False
    return end == len(text)


class _JsonBuilder(SizeAllowance):
    def __init__(self, source: Source, findings: list[Finding]) -> None:
        super().__init__(source)
        self.findings = findings
        self.position = 0
        self.tokens = self.scan()

    def scan(self) -> Iterator[_Token]:
        line, line_break = 1, -1
        for match in re.finditer(_TOKEN, self.source.text):
            if match[0] == "\n":
                line, line_break = line + 1, match.start()
            else:
                self.position = match.end()
                yield match[0], Origin(self.source, line, match.start() - line_break)

    def documents(self) -> list[Node]:
        return [self.document(token, 1) for token in self.tokens]

    def document(self, token: _Token, depth: int) -> Node:
        document = self.value(*token, depth)
        self.end_document(document.origin, self.position)
        return document

    def value(self, text: str, origin: Origin, depth: int, holds_documents: bool = False) -> Node:
        self.nodes += 1
        if self.nodes > self.most_nodes:
            self.check_size(origin)
        if text[0] == '"':
            text = _string(text, origin)
            return Scalar(text, text, origin)
        if text not in ("{", "["):
            return Null(origin) if text == "null" else Scalar(text, read_bare(text), origin)
        if depth > MAX_DEPTH:
            raise too_deep(origin)
        if text == "{":
            return self.mapping(origin, depth)
        items = []
        while (token := next(self.tokens))[0] != "]":
            items.append(self.document(token, depth + 1) if holds_documents else self.value(*token, depth + 1))
        return Seq(items, origin)

    def mapping(self, origin: Origin, depth: int) -> Map:
        fields: dict[str, Node] = {}
        while (token := next(self.tokens))[0] != "}":
            key, where = _string(*token), token[1]
            value = self.value(next(self.tokens)[0], where, depth + 1, depth == 1 and key == "items")
            if key in fields:
                self.findings += repeated_key(key, fields[key], value)
            fields[key] = value
        return Map(fields, origin)


def _string(token: str, origin: Origin) -> str:
    if "\\" not in token:
        return token[1:-1]
    text: str = json.loads(token)
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise CompileError(
            codes.YAML_SYNTAX.error(origin, "this is not valid JSON: an escape is half of a surrogate pair")
        )
    return text
