"""Builds nodes from JSON, of which YAML's parsers refuse some: tabs, surrogate pairs, and objects one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal
from kubeply.core.limits import MAX_DEPTH, MAX_NODES
from kubeply.core.nodes import Map, Node, Null, Origin, Scalar, Seq, Source
from kubeply.core.scalars import read_bare

_Token = tuple[str, Origin]


def parse_json(source: Source, findings: list[Finding]) -> list[Node] | None:
    """The values of a JSON stream, or None if the text is not one."""
    if not _is_json(source.text):
        return None
    tokens = _tokens(source)
    return [_value(text, origin, tokens, findings, 1) for text, origin in tokens]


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


def _tokens(source: Source) -> Iterator[_Token]:
    """The text is known to be JSON, so commas and colons say nothing."""
    token, count = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+'), 0
    for number, line in enumerate(source.text.split("\n"), 1):
        for match in token.finditer(line):
            origin = Origin(source, number, match.start() + 1)
            if (count := count + 1) > 2 * MAX_NODES:
                raise Refusal(codes.LIMIT.error(origin, "this file holds more than a million values"))
            yield match[0], origin


def _value(text: str, origin: Origin, tokens: Iterator[_Token], findings: list[Finding], depth: int) -> Node:
    if text[0] == '"':
        text = json.loads(text)
        return Scalar(text, text, origin)
    if text not in ("{", "["):
        return Null(origin) if text == "null" else Scalar(text, read_bare(text), origin)
    if depth > MAX_DEPTH:
        raise Refusal(codes.LIMIT.error(origin, f"this is nested more than {MAX_DEPTH} deep"))
    if text == "[":
        items = []
        while (token := next(tokens))[0] != "]":
            items.append(_value(*token, tokens, findings, depth + 1))
        return Seq(items, origin)
    fields: dict[str, Node] = {}
    while (token := next(tokens))[0] != "}":
        key, where = json.loads(token[0]), token[1]
        value = _value(next(tokens)[0], where, tokens, findings, depth + 1)
        if (first := fields.setdefault(key, value)) is not value:
            message, also = f"`{key}` is set twice in this mapping", [("the first is", first.origin)]
            findings.append(codes.DUPLICATE_KEY.error(where, message, help="join the two", also=also))
    return Map(fields, origin)
