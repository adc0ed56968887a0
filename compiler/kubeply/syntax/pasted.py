"""Finds what chat programs, web pages and word processors do to YAML that is copied through them.

Only unquoted scalars are judged, so quotes always say "I mean this". Comments and block scalars are never looked at.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import events

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Origin, Source
from kubeply.syntax.events import Piece

_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
_SINGLE_QUOTES, _DOUBLE_QUOTES = "\u2018\u2019\u201a", "\u201c\u201d\u201e"
_QUOTES = _SINGLE_QUOTES + _DOUBLE_QUOTES
_HYPHENS, _DASHES = "\u2010\u2011\u2212", "\u2013\u2014"
_FULL_WIDTH = "\uff01-\uff5e"
# A link whose label is its own address: nobody writes that, but chat programs make it of anything with a dot in it.
_SELF_LINK = (
    r"<(?:https?://|mailto:)?(?P<slack>[^\s|<>]{1,500}?)/?\|(?P=slack)>"
    r"|\[(?P<markdown>[^\s\[\]]{1,500})\]\((?:https?://|mailto:)?(?P=markdown)/?\)"
)
_BARE_LINK = r"<(?P<bare>https?://[^\s|<>]+)>"
_LINK = f"{_SELF_LINK}|{_BARE_LINK}"
_CHARACTER = f"[{_SPACES}{_INVISIBLE}{_QUOTES}{_HYPHENS}{_DASHES}\u2022{_FULL_WIDTH}]"
# Values that a shell or a program's option parser reads, where typography is never meant.
_COMMAND_KEYS = frozenset(["args", "command", "entrypoint", "wrapper"])
_MOST_OF_A_KIND = 10


class _Plain(NamedTuple):
    """An unquoted scalar."""

    text: str
    is_key: bool
    starts_line: bool
    is_command: bool
    may_be_prose: bool  # tools write manifests, and leave any text unquoted that they can


def has_marks(text: str) -> bool:
    return bool(re.search(_CHARACTER, text) or re.search(_LINK, text))


def marks_in(line: str) -> Iterator[re.Match[str]]:
    return re.finditer(f"{_LINK}|{_CHARACTER}", line)


def as_typed(text: str) -> str:
    """The text as it probably was before it was copied."""
    return re.sub(f"{_LINK}|{_CHARACTER}", _original, text)


def _original(mark: re.Match[str]) -> str:
    if mark.lastgroup:
        return mark[mark.lastgroup]
    for characters, original in (
        (_INVISIBLE, ""),
        ("\uff1a", ": "),  # it is as wide as a colon and its space
        (_SINGLE_QUOTES, "'"),
        (_DOUBLE_QUOTES, '"'),
        (f"{_HYPHENS}{_DASHES}\u2022", "-"),
    ):
        if re.match(f"[{characters}]", mark[0]):
            return original
    return unicodedata.normalize("NFKC", mark[0])


def describe_mark(mark: str, where: Origin) -> Finding:
    """`mark` is one character, or a link."""
    original = as_typed(mark)
    if len(mark) > 1:
        message = f"this is a link; a chat program probably made it from `{original}`"
        return codes.YAML_SYNTAX.error(where, message, help=f"write `{original}`")
    name = f"U+{ord(mark):04X} {unicodedata.name(mark).lower()}"
    if not original:
        message, fix = f"there is an invisible character here ({name})", "delete it"
    elif original == " ":
        message, fix = f"this only looks like a space ({name}), and YAML reads it as text", "type an ordinary space"
    elif original in "'\"":
        message, fix = f"`{mark}` is a curly quote, which quotes nothing and stays in the text", f"type `{original}`"
    elif mark < "\uff00":
        message, fix = f"`{mark}` only looks like a hyphen ({name})", "type `-`, or `--` before a long option"
    else:
        message, fix = f"`{mark}` is a full-width character, and not `{original}`", f"type `{original}`"
    return codes.YAML_SYNTAX.error(where, message, help=f"{fix}; if it is meant, put the value in straight quotes")


def pasted_scalars(source: Source, piece: Piece, stream: Iterator[Any]) -> list[Finding]:
    """`stream` is the parser's events for one piece of `source`. Each scalar gives at most one finding."""
    lines = piece.text.split("\n")
    findings = []
    seen: Counter[str] = Counter()
    for event, key, is_key in _scalars(stream):
        text, start = event.value, event.start_mark
        if event.style in ("|", ">") or start.line >= len(lines) or not has_marks(text):
            continue
        if is_key and re.fullmatch(_LINK, text):
            continue  # the checks name such a key, with its field
        if event.style:
            mark = text if re.fullmatch(_SELF_LINK, text) else ""
        else:
            is_command = key in _COMMAND_KEYS and not is_key
            is_sentence = len(text.split(maxsplit=2)) > 2 or key == "description"
            starts_line = start.column < 200 and not lines[start.line][: start.column].strip()
            is_prose = source.is_data and is_sentence and not is_key and not is_command
            mark = _mark_of(_Plain(text, is_key, starts_line, is_command, is_prose))
        seen[mark[:1]] += 1
        if mark and seen[mark[:1]] <= _MOST_OF_A_KIND:
            line, column = _place_of(mark, lines, event)
            findings.append(describe_mark(mark, Origin(source, piece.lines_above + line, column)))
    return findings


def _scalars(stream: Iterator[Any]) -> Iterator[tuple[Any, str, bool]]:
    """Each scalar's event, the nearest key above it, and whether it is a key itself."""
    outer: list[tuple[bool, bool, str]] = []
    in_mapping, is_key, key = False, False, ""
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            outer.append((in_mapping, is_key, key))
            in_mapping = is_key = isinstance(event, events.MappingStartEvent)
            continue
        if isinstance(event, events.CollectionEndEvent):
            in_mapping, is_key, key = outer.pop()
        elif isinstance(event, events.ScalarEvent):
            key = event.value if is_key else key
            yield event, key, is_key
        is_key = in_mapping and not is_key


def _mark_of(scalar: _Plain) -> str:
    text = scalar.text
    if "${{" in text:  # a string inside an expression is quoted text too
        text = re.sub(r"""\$\{\{[^{}]*""", lambda code: re.sub(r"'[^']*'|\"[^\"]*\"", "''", code[0]), text)
    return next((match[0] for pattern in _patterns(scalar) if (match := re.search(pattern, text))), "")


def _patterns(scalar: _Plain) -> Iterator[str]:
    """What cannot have been meant in this scalar, the most telling first."""
    unseen = f"[{_SPACES}{_INVISIBLE}]"
    if scalar.starts_line:
        yield f"^[{_SPACES}]"
    if scalar.may_be_prose:
        return
    yield _SELF_LINK
    yield _BARE_LINK if scalar.is_command else f"^{_BARE_LINK}$"
    # Quotes round the whole value, or an opening one whose partner a comma or a colon cut off.
    yield f"^[{_QUOTES}](?=.*[{_QUOTES}\"']$|[^{_QUOTES}]*$)"
    # Other scripts and emoji need joiners and their own spaces, so those count only among ASCII.
    yield f"^[{_SPACES}]|[{_SPACES}]$|(?<![^ -~]){unseen}(?={unseen}{{0,100}}(?![^ -~]))"
    yield f"^[{_HYPHENS}{_DASHES}](?=-?[A-Za-z])|(?<=^-)[{_HYPHENS}{_DASHES}]"
    if scalar.starts_line:
        yield f"^[{_HYPHENS}{_DASHES}\u2022](?=\\s)"
    if scalar.is_command:
        yield f"(?<= )[{_HYPHENS}{_DASHES}](?=-?[A-Za-z])|(?<=[ =])[{_QUOTES}](?=[ -~]+[{_QUOTES}])"
    if re.fullmatch(f"[!-~{_HYPHENS}{_FULL_WIDTH}]+", scalar.text):
        yield f"[{_HYPHENS}{_FULL_WIDTH}]"


def _place_of(mark: str, lines: list[str], event: Any) -> tuple[int, int]:
    start = event.start_mark
    for number in range(start.line, min(event.end_mark.line + 1, len(lines))):
        if (column := lines[number].find(mark, start.column if number == start.line else 0)) >= 0:
            return number + 1, column + 1
    return start.line + 1, start.column + 1
