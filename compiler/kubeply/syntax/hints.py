"""Names the likely cause of a syntax error, where the parser only names its symptom, and of a silent misreading."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from ruamel.yaml import events

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import Node, Origin, Source
from kubeply.syntax.events import PARSE_ERRORS, pieces_of, with_events

Locate = Callable[[int, int], Origin]

_UNQUOTED_EXPRESSION = r"""^[^"'#]*(?:"[^"]*"[^"'#]*|'[^']*'[^"'#]*)*?(\$\{\{)"""
_FLUSH_METADATA = r"(?m)^metadata: *\n(?=(?:name|generateName|namespace|labels|annotations):)"


def suspicious(source: Source) -> Iterable[Finding]:
    """What parses, but was probably not typed as it reads. Ordinary files pay for a few substring searches."""
    text = source.text
    findings: list[Finding] = []
    if lost := _lost_indentation(source):
        findings.append(lost)
    if not text.isascii() or "<http" in text or "<mailto:" in text or "](" in text:
        from kubeply.syntax import pasted

        for piece in pieces_of(text):
            if pasted.has_marks(piece.text):
                findings += with_events(piece, partial(pasted.pasted_scalars, source, piece))
    return findings


def _lost_indentation(source: Source) -> Finding | None:
    if "\n " in source.text or not (match := re.search(_FLUSH_METADATA, source.text)):
        return None
    where = Origin(source, source.text.count("\n", 0, match.end()) + 1)
    message = "this file has lost its indentation: every line starts at the margin"
    return codes.YAML_SYNTAX.error(where, message, help="copy it again as code or as a file, or indent it by hand")


def explain_syntax_error(error: Exception, source: Source, locate: Locate) -> Finding:
    line, column = _position(error, source.text)
    written = source.line(line)
    if "\t" in written[:column]:
        where = locate(line, written.index("\t") + 1)
        return codes.YAML_SYNTAX.error(where, "YAML does not allow a tab here", help="indent with spaces")
    cause = _control_character(error, locate(line, column)) or _fence(source, line, locate)
    if cause := cause or _pasted(source, line, locate):
        return cause
    if (lost := _lost_indentation(source)) and isinstance(lost.at, Origin):
        return lost._replace(at=locate(lost.at.line, 1))
    if match := re.match(_UNQUOTED_EXPRESSION, written[:1000]):
        message = "YAML reads part of this expression as its own syntax"
        help = 'add quotes around the whole value: `["${{ vars.x }}"]`'
        return codes.YAML_SYNTAX.error(locate(line, match.start(1) + 1), message, help=help)
    if (above := _value_above(source, line)) and written[column - 1 : column] == ":":
        message = "this line is indented under a key that already has a value"
        help = "line the two up, or put the whole value in quotes"
        return codes.YAML_SYNTAX.error(
            locate(line, column), message, help=help, also=[("that key is", locate(above, 1))]
        )
    start = getattr(error, "context_mark", None)
    also = []
    if start and start.line + 1 != line and (context := getattr(error, "context", None)):
        also.append((f"{context} that starts", locate(start.line + 1, start.column + 1)))
    problem = str(getattr(error, "problem", None) or getattr(error, "reason", None) or error)
    help = "check the indentation, and put quotes around text that holds `: ` or starts with punctuation"
    return codes.YAML_SYNTAX.error(locate(line, column), f"this is not valid YAML: {problem}", help=help, also=also)


def collection_as_key(where: Origin) -> Finding:
    from kubeply.syntax import pasted

    mark = next(pasted.marks_in(where.source.line(where.line)[where.column - 1 :]), None)
    if mark and mark.start() == 0:
        return pasted.describe_mark(mark[0], where)
    help = "if this is text, put it in quotes; an expression is written `${{ ... }}`"
    return codes.YAML_SYNTAX.error(where, "YAML reads a mapping or a list as a key here", help=help)


def _value_above(source: Source, line: int) -> int:
    """The line above, if it is `key: value` and its key starts further left than this line does."""
    above, written = re.match(r"( *(?:- +)*)[^\s#:]+: +[^\s#&!|>\[{]", source.line(line - 1)), source.line(line)
    return line - 1 if above and len(above[1]) < len(written) - len(written.lstrip(" ")) else 0


def _position(error: Exception, text: str) -> tuple[int, int]:
    if mark := getattr(error, "problem_mark", None):
        return mark.line + 1, mark.column + 1
    before = text[: getattr(error, "position", 0)]
    return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


def _control_character(error: Exception, where: Origin) -> Finding | None:
    if not isinstance(character := getattr(error, "character", None), int):
        return None
    help = {
        0x00: "part of the file is UTF-16, or not text at all: save all of it as UTF-8",
        0x1B: "it starts a terminal's colour code: save the output again without colour",
    }.get(character, f'delete it, or write it as `"\\u{character:04x}"`')
    return codes.YAML_SYNTAX.error(where, f"YAML does not allow the character U+{character:04X}", help=help)


def _fence(source: Source, line: int, locate: Locate) -> Finding | None:
    for number, written in enumerate(source.text.split("\n", line)[:line], 1):
        if (written.lstrip() if number == line else written).startswith(("```", "~~~")):
            message = "this is a Markdown code fence, and not part of the YAML"
            return codes.YAML_SYNTAX.error(locate(number, 1), message, help="delete both fences, and all outside them")
    return None


def _pasted(source: Source, line: int, locate: Locate) -> Finding | None:
    """The nearest look-alike above the error, if the parser gets further once all of them are put right."""
    from kubeply.syntax import pasted

    if not pasted.has_marks(source.text) or not _parses_past(pasted.as_typed(source.text), line):
        return None
    for number, written in reversed(list(enumerate(source.text.split("\n", line)[:line], 1))):
        if mark := next(pasted.marks_in(written.partition(" #")[0] if written[:1] != "#" else ""), None):
            return pasted.describe_mark(mark[0], locate(number, mark.start() + 1))
    return None


def _parses_past(text: str, line: int) -> bool:
    def read_on(last_line: int, stream: Iterator[Any]) -> None:
        depth = 0
        for event in stream:
            depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
            if event.start_mark.line > last_line or depth > MAX_DEPTH:
                break

    try:
        for piece in pieces_of(text):
            if piece.lines_above <= line:
                with_events(piece, partial(read_on, line - piece.lines_above))
    except PARSE_ERRORS as error:
        return _position(error, text)[0] > line
    return True


def repeated_key(key: str, first: Node, second: Node) -> list[Finding]:
    """Plain manifests are often another's work, and lose nothing by saying one thing twice."""
    if second.origin.source.is_data and repr(first.plain()) == repr(second.plain()) and first.text == second.text:
        return []
    message, also = f"`{key}` is set twice in this mapping", [("the first is", first.origin)]
    return [codes.DUPLICATE_KEY.error(second.origin, message, help="join the two", also=also)]
