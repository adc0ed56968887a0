"""The one place where a YAML parser is chosen."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from _ruamel_yaml import CParser  # type: ignore[import-not-found]
from msgspec import Struct
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, StreamMark, YAMLError

PARSE_ERRORS = (YAMLError, ValueError, OverflowError, AssertionError)

_Result = TypeVar("_Result")
_DIVIDER = re.compile(r"\n(?=---(?:[ \t\n]|\Z))")


class Piece(Struct, frozen=True):
    """Part of a stream that parses by itself. The marks of its events count from its own start."""

    text: str
    lines_above: int
    start: int


def pieces_of(text: str) -> Iterator[Piece]:
    """A stream cut before each `---`, which ends a document wherever it stands."""
    start = lines_above = 0
    # A directive stands above the `---` of its own document.
    if not text.startswith("%") and "\n%YAML" not in text and "\n%TAG" not in text:
        for divider in _DIVIDER.finditer(text):
            yield Piece(piece := text[start : divider.end()], lines_above, start)
            start, lines_above = divider.end(), lines_above + piece.count("\n")
    yield Piece(text[start:], lines_above, start)


def with_events(piece: Piece, consume: Callable[[Iterator[Any]], _Result]) -> _Result:
    """Gives `consume` the C parser's events or, if that one refuses the piece, starts again with the pure parser's.

    The C parser is many times faster, but refuses some valid YAML, such as `{image: app:1}`. What both refuse raises
    one of `PARSE_ERRORS`, whose position counts from the start of the stream.
    """
    try:
        stream = iter(CParser(piece.text).get_event, None)
        has_other_breaks = not piece.text.isascii() and re.search("[\x85\u2028\u2029]", piece.text)
        return consume(_by_line_feeds(stream, piece.text) if has_other_breaks else stream)
    except (YAMLError, UnicodeError):
        pass
    try:
        return consume(map(_with_whole_characters, YAML(typ="safe", pure=True).parse(piece.text)))
    except PARSE_ERRORS as error:
        marks = (getattr(error, name, None) for name in ("context_mark", "problem_mark"))
        for mark in {id(each): each for each in marks if each}.values():
            mark.line += piece.lines_above
        vars(error)["position"] = getattr(error, "position", 0) + piece.start
        raise


def _by_line_feeds(stream: Iterator[Any], text: str) -> Iterator[Any]:
    """The C parser takes three more characters for line breaks than editors do."""
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for event in stream:
        for name in ("start_mark", "end_mark"):
            index = getattr(event, name).index
            line = bisect_right(starts, index) - 1
            setattr(event, name, StreamMark(None, index, line, index - starts[line]))
        yield event


def _with_whole_characters(event: Any) -> Any:
    if type(event) is events.ScalarEvent and not event.value.isascii():
        # JSON spells a character past U+FFFF as two escapes, which the parser leaves apart.
        try:
            event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise MarkedYAMLError(None, None, "an escape is half of a surrogate pair", event.start_mark) from None
    return event
