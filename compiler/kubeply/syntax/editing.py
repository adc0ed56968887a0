"""Sets keys in one document of a user's YAML file, and leaves every other byte as it was."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import events

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import ABSENT, Node, Source, node_of, with_field
from kubeply.syntax.emit import emit
from kubeply.syntax.events import PARSE_ERRORS, pieces_of, with_events
from kubeply.syntax.files import tidied
from kubeply.syntax.styles import quote_for_flow
from kubeply.syntax.yaml import parse_documents

Keys = tuple[str, ...]


@dataclass
class _Written:
    """A value, and where its text is."""

    event: Any  # the first
    start: int
    end: int
    fields: dict[str, tuple[_Written, _Written]] = field(default_factory=dict)  # each key and its value
    items: list[_Written] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, events.CollectionStartEvent) and not self.event.flow_style


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def with_values(content: bytes, line: int, values: Mapping[Keys, Any], *, after: Sequence[str] = ()) -> bytes | None:
    """The file with JSON data set under nested keys, in the document that starts on `line`. None removes a key.

    A new key goes last in its mapping, or below the first of `after` that is there. The result is None if the edit
    would lose a comment or change any other value, as one that shares an anchor.
    """
    encoding = _exact_encoding(content)
    try:
        text = content.decode(encoding)
        wanted = _documents(text)
        (number,) = (number for number, document in enumerate(wanted) if document.origin.line == line)
        # Removals come last, so that no mapping is empty on the way.
        for keys, value in sorted(values.items(), key=lambda pair: pair[1] is None):
            old, new = wanted[number].at(*keys), ABSENT if value is None else node_of(value)
            if old is not new and (new is ABSENT or old.plain() != value):
                wanted[number] = with_field(wanted[number], keys, new)
                clean = tidied(text)
                text = _spliced(text, clean, _edit(clean, _document_at(clean, line), keys, value, after))
        is_right = list(map(emit, _documents(text))) == list(map(emit, wanted))
    except (CompileError, *PARSE_ERRORS):
        return None
    return text.encode(encoding) if is_right else None


def _exact_encoding(content: bytes) -> str:
    """A codec that reads and writes a byte-order mark as any other character."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if content.startswith(codecs.BOM_UTF16_LE) else "-be")
    return encoding


def _documents(text: str) -> list[Node]:
    faults: list[Finding] = []
    documents = parse_documents(Source("", tidied(text)), faults)
    if faults:
        raise CompileError(*faults)
    return documents


def _spliced(text: str, clean: str, splice: _Splice) -> str:
    """The splice counts in `clean`, which has lost the carriage returns and byte-order marks of `text`."""
    starts = [match.end() for match in re.finditer("(?:\\A|\r\n?|\n)\ufeff*", text)]
    start, end = (starts[clean.count("\n", 0, at)] + at - clean.rfind("\n", 0, at) - 1 for at in splice[:2])
    line_end = re.compile("\r\n?|\n")
    nearest = line_end.search(text, start) or line_end.search(text)
    return text[:start] + splice.text.replace("\n", nearest[0] if nearest else "\n") + text[end:]


def _document_at(text: str, line: int) -> _Written:
    piece = [each for each in pieces_of(text) if each.lines_above < line][-1]
    stream = iter(with_events(piece, list))
    for event in stream:
        if isinstance(event, events.MappingStartEvent) and piece.lines_above + event.start_mark.line + 1 == line:
            return _written(event, stream, piece.start)
    raise ValueError("the document is no mapping")


def _written(first: Any, stream: Iterator[Any], offset: int) -> _Written:
    value = _Written(first, offset + first.start_mark.index, offset + first.end_mark.index)
    if isinstance(first, events.CollectionStartEvent):
        children = []
        while not isinstance(event := next(stream), events.CollectionEndEvent):
            children.append(_written(event, stream, offset))
        if isinstance(first, events.MappingStartEvent):
            for key, child in zip(children[::2], children[1::2], strict=True):
                if child.start == child.end:  # a blank value has no place of its own
                    child.start = child.end = key.end + 1
                value.fields[getattr(key.event, "value", "")] = key, child
        else:
            value.items = children
        # A block's end is marked where the next thing starts, past any comments.
        value.end = children[-1].end if value.is_block else offset + event.end_mark.index
    return value


def _edit(text: str, mapping: _Written, keys: Keys, value: Any, after: Sequence[str]) -> _Splice:
    name, rest = keys[0], keys[1:]
    if name not in mapping.fields:
        return _added(text, mapping, keys, value, after)
    key, old = mapping.fields[name]
    if rest and isinstance(old.event, events.MappingStartEvent):
        return _edit(text, old, rest, value, after)
    if value is None:
        return _removed(text, mapping, name)
    if rest and mapping.is_block and old.start == old.end and len(rest) > 1:
        return _line_below(text, old.end, _lines(rest, value, key.event.start_mark.column + 2))
    return _replaced(text, key, old, _nested(rest, value))


def _added(text: str, mapping: _Written, keys: Keys, value: Any, after: Sequence[str]) -> _Splice:
    spell = json.dumps if text[mapping.start :].lstrip("{ \n").startswith('"') else quote_for_flow
    entry = f"{spell(keys[0])}: {_flow(_nested(keys[1:], value))}"
    if not mapping.fields:
        return _Splice(mapping.end - 1, mapping.end - 1, entry)
    key, above = next(mapping.fields[name] for name in (*after, *reversed(mapping.fields)) if name in mapping.fields)
    if mapping.is_block:
        return _line_below(text, above.end, _lines(keys, value, key.event.start_mark.column))
    return _Splice(above.end, above.end, f", {entry}")


def _replaced(text: str, key: _Written, old: _Written, value: Any) -> _Splice:
    if (
        isinstance(value, list)
        and old.items
        and [getattr(item.event, "value", None) for item in old.items] == value[:-1]
    ):
        last = old.items[-1]
        if not old.is_block:
            return _Splice(last.end, last.end, f", {_flow(value[-1])}")
        return _line_below(text, last.end, text[text.rfind("\n", 0, last.start) + 1 : last.start] + _flow(value[-1]))
    start, end = key.end if old.is_block else old.start, len(text[: old.end].rstrip("\n"))
    if (old.items or old.fields) and "#" in text[start:end]:
        raise ValueError("a comment would be lost")
    was_plain = isinstance(old.event, events.ScalarEvent) and not old.event.style and old.start < old.end
    written = quote_for_flow(value) if was_plain and isinstance(value, str) else _flow(value)
    return _Splice(start, end, (": " if old.is_block else " " if old.start == old.end else "") + written)


def _removed(text: str, mapping: _Written, name: str) -> _Splice:
    entries, number = list(mapping.fields.values()), list(mapping.fields).index(name)
    key, old = entries[number]
    if mapping.is_block:
        start, end = text.rfind("\n", 0, key.start) + 1, _end_of_line(text, old.end)
        if len(entries) == 1:
            splice = _Splice(key.start, old.end, "{}")
        elif text[start : key.start].strip() or text[old.end : end].strip():  # a dash before it, or a comment after
            splice = _Splice(key.start, end - len(text[old.end : end].lstrip()), "")
        else:
            splice = _Splice(start - 1, end, "") if start else _Splice(0, end + 1, "")
    elif number:
        splice = _Splice(entries[number - 1][1].end, old.end, "")
    else:
        splice = _Splice(key.start, entries[1][0].start if entries[1:] else old.end, "")
    if "#" in text[splice.start : splice.end]:
        raise ValueError("a comment would be lost")
    return splice


def _end_of_line(text: str, position: int) -> int:
    """A block scalar ends past its line break, and still counts as on the line that the break ends."""
    end = text.find("\n", position - 1)
    return len(text) if end < 0 else end


def _line_below(text: str, position: int, lines: str) -> _Splice:
    end = _end_of_line(text, position)
    return _Splice(end, end, f"\n{lines}")


def _lines(keys: Keys, value: Any, indent: int) -> str:
    """Only the innermost mapping is written on one line."""
    lead = f"{' ' * indent}{quote_for_flow(keys[0])}:"
    if len(keys) > 2:
        return f"{lead}\n{_lines(keys[1:], value, indent + 2)}"
    return f"{lead} {_flow(_nested(keys[1:], value))}"


def _nested(keys: Keys, value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quote_for_flow(key)}: {_flow(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return json.dumps(value, ensure_ascii=False)
