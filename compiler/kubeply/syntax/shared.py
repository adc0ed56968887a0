"""Reads a large and repetitive document, such as a CRD, with equal parts as one node and one origin for them all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from sys import intern
from typing import Any

from ruamel.yaml import events

from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import Map, Node, Origin, Scalar, Seq
from kubeply.core.scalars import NULLS, read_bare
from kubeply.syntax.events import PARSE_ERRORS, Piece, with_events

_NULLS_GO_DOWN_TO = 2  # as in `metadata.creationTimestamp`; deeper, one may be data


class _Unusual(Exception):
    """Anchors, tags, repeated keys and the like, which are left to the general reader."""


def parse_shared(text: str, origin: Origin, parts: dict[Any, Node]) -> Node | None:
    """None unless it is one plain document. `parts` holds those met so far, for several documents to share."""
    try:
        return with_events(Piece(text, 0, 0), partial(_document, origin, parts))
    except (_Unusual, *PARSE_ERRORS):
        return None


def _document(origin: Origin, parts: dict[Any, Node], stream: Iterator[Any]) -> Node:
    next_event = stream.__next__
    scalar, start, end = events.ScalarEvent, events.MappingStartEvent, events.MappingEndEvent

    def build(event: Any, depth: int) -> Node | None:
        if event.anchor is not None or event.ctag or depth > MAX_DEPTH:
            raise _Unusual
        if type(event) is scalar:
            text = event.value
            if event.style:
                return parts.get(key := (text, 0)) or parts.setdefault(key, Scalar(text, text, origin))
            if text in NULLS:
                return None
            return parts.get(text) or parts.setdefault(text, Scalar(text, read_bare(text), origin))
        if type(event) is not start:
            items = []
            while type(event := next_event()) is not events.SequenceEndEvent:
                if (item := build(event, depth + 1)) is None:
                    raise _Unusual
                items.append(item)
            return parts.setdefault((1, *items), Seq(items, origin))
        fields: dict[str, Node] = {}
        while type(event := next_event()) is not end:
            if type(event) is not scalar or (name := event.value) in fields or name == "<<":
                raise _Unusual
            if (child := build(next_event(), depth + 1)) is not None:
                fields[intern(name)] = child
            elif depth > _NULLS_GO_DOWN_TO:
                raise _Unusual
        return parts.setdefault((*fields, *fields.values()), Map(fields, origin))

    next_event()
    document = build(next_event(), 1) if type(next_event()) is events.DocumentStartEvent else None
    if document is None or next(filter(lambda event: type(event) is events.DocumentStartEvent, stream), None):
        raise _Unusual
    return document
