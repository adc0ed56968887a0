"""Styles other than the canonical one. Each only shapes a tree, which `emit` then writes."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import Any

from kubeply.core.nodes import NOWHERE, Map, Node, Seq, node_of
from kubeply.syntax.emit import Anchored, InOrder, RawYaml, emit, ordered_keys, quote

_WIDTH = 120
_MOST_KEYS_ON_A_LINE = 4
_DEEPEST_ON_A_LINE = 3
_SPECIAL_IN_FLOW = frozenset(",[]{}:?#")
# In characters of JSON. An alias for anything shorter saves too little to be worth looking up.
_WORTH_AN_ANCHOR = 300


def emit_readable(documents: Iterable[dict[str, Any]], always_block: Collection[str] = ()) -> str:
    """As a person would write: keys in the order given, and what is short on one line, except under `always_block`."""
    style = _Readable(always_block)
    return "---\n".join(emit(style.block(document, 0)) for document in documents)


def quote_for_flow(text: str) -> str:
    """As `quote`, for text that stands inside `[...]` or `{...}`."""
    spelt = quote(text)
    return spelt if spelt != text or _SPECIAL_IN_FLOW.isdisjoint(text) else json.dumps(text, ensure_ascii=False)


class _Readable:
    def __init__(self, always_block: Collection[str]) -> None:
        self.always_block = always_block

    def block(self, data: dict[str, Any] | list[Any], indent: int) -> Node:
        if isinstance(data, list):
            return Seq([self.value(item, "", indent, len("- ")) for item in data], NOWHERE)
        fields = {key: self.value(child, key, indent, len(f"{quote(key)}: ")) for key, child in data.items()}
        return InOrder(fields, NOWHERE)

    def value(self, data: Any, key: str, indent: int, lead: int) -> Node:
        if not data or not isinstance(data, dict | list):
            return _scalar(data, key)
        line = self.flow(data, key, 1)
        return RawYaml(line) if line and indent + lead + len(line) <= _WIDTH else self.block(data, indent + 2)

    def flow(self, data: Any, key: str, depth: int) -> str:
        """Empty for what is not easy to read on one line."""
        if isinstance(data, str):
            return "" if "\n" in data else quote_for_flow(data)
        if not data or not isinstance(data, dict | list):
            return emit(_scalar(data, key)).removesuffix("\n")
        if depth > _DEEPEST_ON_A_LINE or key in self.always_block:
            return ""
        if isinstance(data, list):
            if len(data) > 1 and any(isinstance(item, dict | list) for item in data):
                return ""
            items = [self.flow(item, "", depth + 1) for item in data]
            return f"[{', '.join(items)}]" if all(items) else ""
        if len(data) > _MOST_KEYS_ON_A_LINE or "apiVersion" in data:
            return ""
        fields = {quote_for_flow(name): self.flow(child, name, depth + 1) for name, child in data.items()}
        return "{" + ", ".join(f"{name}: {text}" for name, text in fields.items()) + "}" if all(fields.values()) else ""


def _scalar(data: Any, key: str) -> Node:
    is_file_mode = key == "defaultMode" and type(data) is int and data > 0
    return RawYaml(f"0{data:o}") if is_file_mode else node_of(data)


def emit_with_anchors(document: dict[str, Any]) -> str:
    """In canonical order, with each large part that repeats written once."""
    # Which parts need an anchor is known only once all of them have been met.
    survey = _Anchoring(set())
    survey.block(document)
    return emit(_Anchoring(survey.repeated).block(document))


class _Anchoring:
    def __init__(self, anchored: set[str]) -> None:
        self.anchored = anchored
        self.seen: set[str] = set()
        self.repeated: set[str] = set()

    def block(self, data: dict[str, Any] | list[Any]) -> Node:
        if isinstance(data, list):
            return Seq([self.value(item) for item in data], NOWHERE)
        return Map({key: self.value(data[key]) for key in ordered_keys(tuple(data))}, NOWHERE)

    def value(self, data: Any) -> Node:
        if not data or not isinstance(data, dict | list):
            return RawYaml(quote(data)) if isinstance(data, str) else node_of(data)
        text = json.dumps(data, sort_keys=True)
        if len(text) < _WORTH_AN_ANCHOR:
            return self.block(data)
        # Named after the content, so that a change in one place does not rename every anchor.
        name = sha256(text.encode()).hexdigest()[:12]
        if name in self.seen:
            self.repeated.add(name)
            return RawYaml(f"*{name}")
        self.seen.add(name)
        return Anchored(name, self.block(data)) if name in self.anchored else self.block(data)
