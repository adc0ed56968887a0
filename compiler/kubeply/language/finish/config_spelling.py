"""What a config file's text says and its nodes do not: the comments at its top, its tags, and what has no quotes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import events

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Node, Seq
from kubeply.syntax.emit import InOrder, RawYaml, quote
from kubeply.syntax.events import PARSE_ERRORS, Piece, with_events

_HEAD = re.compile(r"(?:(?:%[^\n]*|(?:---(?!\S))?[ \t]*(?:#[^\n]*)?)\r?\n)*+")
_TAG = "tag:yaml.org,2002:"
# Dates, times and the like, which kubectl takes for text and the program that reads the file may not.
_TYPED_ELSEWHERE = re.compile(
    r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].*)?|[-+]?[0-9][0-9_]*(?::[0-9_]+)+(?:\.[0-9_]*)?"
)


def head_of(text: str) -> str:
    """The comments and directives above the first key. Some, such as `#cloud-config`, decide how the file is read."""
    head = match[0].replace("\r\n", "\n") if (match := _HEAD.match(text + "\n")) else ""
    if not re.search("[#%]", head):
        return ""
    head = head if len(head) <= len(text) else head.rstrip("\n") + "\n"
    return head + "---\n" if re.search("(?m)^%", head) and not re.search("(?m)^---", head) else head


@memoize
def spellings_in(text: str) -> Node:
    """A tree in the shape of the text's one document: its bare keys, and each scalar that must be spelt as it was."""
    with suppress(*PARSE_ERRORS):  # JSON that YAML refuses has neither
        return with_events(Piece(text, 0, 0), _document)
    return ABSENT


def _document(stream: Iterator[Any]) -> Node:
    start = next((event for event in stream if type(event) is events.MappingStartEvent), None)
    return _spelt(start, stream, {}) if start else ABSENT


def _spelt(event: Any, stream: Iterator[Any], anchors: dict[str, Node]) -> Node:
    if type(event) is events.AliasEvent:
        return anchors.get(event.anchor, ABSENT)
    node: Node
    if type(event) is events.ScalarEvent:
        node = _scalar(event)
    elif type(event) is events.SequenceStartEvent:
        items = []
        while type(item := next(stream)) is not events.SequenceEndEvent:
            items.append(_spelt(item, stream, anchors))
        node = Seq(items, NOWHERE)
    else:
        node = _mapping(stream, anchors)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _scalar(event: Any) -> Node:
    is_bare = not event.style and "\n" not in event.value
    if event.ctag and (tag := str(event.ctag)).startswith(_TAG) and tag != f"{_TAG}str":
        value = event.value if is_bare else quote(event.value)
        return RawYaml(f"!!{tag.removeprefix(_TAG)} {value}".rstrip())
    return RawYaml(event.value) if is_bare and not event.ctag and _TYPED_ELSEWHERE.fullmatch(event.value) else ABSENT


def _mapping(stream: Iterator[Any], anchors: dict[str, Node]) -> Node:
    fields: dict[str, Node] = {}
    bare: set[str] = set()
    while type(key := next(stream)) is not events.MappingEndEvent:
        _spelt(key, stream, anchors)
        value, name = _spelt(next(stream), stream, anchors), getattr(key, "value", "")
        is_bare = bool(name) and not key.style and not key.ctag and "\n" not in name
        if name == "<<" and is_bare:
            for parent in (each for each in value.items or [value] if isinstance(each, InOrder)):
                bare |= parent.bare - fields.keys()
                fields = {**parent.fields, **fields}
        else:
            fields[name] = value
            (bare.add if is_bare else bare.discard)(name)
    return InOrder(fields, NOWHERE, frozenset(bare))
