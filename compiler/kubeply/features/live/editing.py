"""Sets top-level keys of one YAML document, and leaves every other byte of its file as it was."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from kubeply.core.diagnostics import Refusal
from kubeply.core.nodes import Source
from kubeply.syntax import decode, parse_documents

Value = str | list[str]


class _Entry(NamedTuple):
    key: Any  # its event
    value: Sequence[Any]  # its events

    @property
    def end(self) -> int:
        """A block's end is marked where the next thing starts, past any comments, so it does not count."""
        return int(max(each.end_mark.index for each in self.value if each.end_mark.index > each.start_mark.index))


def with_keys(content: bytes, line: int, values: Mapping[str, Value]) -> bytes | None:
    """The document is the one that starts on `line`. None if the edit would change more than those keys."""
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "utf-8")
    try:
        before = parse_documents(decode(content, ""), [])
        (number,) = (number for number, document in enumerate(before) if document.origin.line == line)
        text = content.decode(encoding)
        for key, value in values.items():
            text = _with_key(text, line, key, value)
        edited = text.encode(encoding)
        faults: list[Any] = []
        after = parse_documents(Source("", decode(edited, "").text), faults)
    except (Refusal, YAMLError, ValueError):
        return None
    wanted = [document.plain() for document in before]
    wanted[number] |= values
    return edited if not faults and [document.plain() for document in after] == wanted else None


def _with_key(text: str, line: int, key: str, value: Value) -> str:
    start, entries = _document(text, line)
    written = json.dumps(value, ensure_ascii=False)
    if key not in entries:
        above = entries.get("kubernetes") or entries.get("metadata") or next(iter(entries.values()))
        if start.flow_style:
            return f'{text[: above.end]}, "{key}": {written}{text[above.end :]}'
        return _with_line(text, above.end, f"{' ' * above.key.start_mark.column}{key}: {written}")
    entry = entries[key]
    first, items = entry.value[0], entry.value[1:-1]
    if items and [getattr(item, "value", None) for item in items] == list(value[:-1]):
        added, end = json.dumps(value[-1], ensure_ascii=False), items[-1].end_mark.index
        if first.flow_style:
            return f"{text[:end]}, {added}{text[end:]}"
        dash = text[text.rfind("\n", 0, items[-1].start_mark.index) + 1 : items[-1].start_mark.index]
        return _with_line(text, end, dash + added)
    if isinstance(first, events.ScalarEvent) and not first.value and not first.style:
        colon = text.index(":", entry.key.end_mark.index) + 1
        return f"{text[:colon]} {written}{text[colon:]}"
    is_block = isinstance(first, events.SequenceStartEvent) and not first.flow_style
    begin = entry.key.end_mark.index if is_block else first.start_mark.index
    if items and "#" in text[begin : entry.end]:
        raise ValueError("a comment would be lost")
    return f"{text[:begin]}{': ' if is_block else ''}{written}{text[entry.end :]}"


def _with_line(text: str, after: int, line: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    end = text.find("\n", after - 1) + 1
    return f"{text[:end]}{line}{newline}{text[end:]}" if end else f"{text}{newline}{line}"


def _document(text: str, line: int) -> tuple[Any, dict[str, _Entry]]:
    stream = YAML(typ="safe", pure=True).parse(text)
    for event in stream:
        if isinstance(event, events.MappingStartEvent) and event.start_mark.line + 1 == line:
            entries = {}
            while not isinstance(key := next(stream), events.MappingEndEvent):
                entries[getattr(key, "value", "")] = _Entry(key, list(_one_value(stream)))
            return event, entries
    raise ValueError("the file has changed")


def _one_value(stream: Iterator[Any]) -> Iterator[Any]:
    depth = 0
    for event in stream:
        yield event
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if not depth:
            return
