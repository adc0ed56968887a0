"""Writes documents as a person would: keys in the order given, and what is short on one line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from kubeply.core.nodes import node_of
from kubeply.language.documents.models import API_VERSION
from kubeply.language.importing import Data
from kubeply.syntax.emit import emit, quote

_WIDTH = 120
_MOST_KEYS_ON_A_LINE = 4
_DEEPEST_ON_A_LINE = 3
_ALWAYS_BLOCK = frozenset(["roles", "groups", "objects", "overrides"])
_SPECIAL_IN_FLOW = frozenset(",[]{}:?#")
_KEY_ORDER = (
    *("type", "from", "manual", "conveniences", "workloadName", "uses", "vars"),
    *("container", "pod", "spec", "roles", "objects", "overrides"),
)


def layer_text(kind: str, name: str, body: Data) -> str:
    """A Task or a Profile."""
    document = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **body.get("metadata", {})}}
    return documents_text([document | {key: body[key] for key in _KEY_ORDER if key in body}])


def documents_text(documents: Iterable[Data]) -> str:
    return "---\n".join("".join(_block(document, "")) for document in documents)


def escaped(data: Any) -> Any:
    """Data in which nothing is taken for an expression."""
    if isinstance(data, dict):
        return {key: escaped(child) for key, child in data.items()}
    if isinstance(data, list):
        return [escaped(item) for item in data]
    return data.replace("${{", "$${{") if isinstance(data, str) else data


def _block(data: Data | list[Any], indent: str) -> Iterator[str]:
    deeper = indent + "  "
    if isinstance(data, list):
        for item in data:
            if (line := _one_line(item, f"{indent}- ", "")) is not None:
                yield line
            else:
                yield f"{indent}- {''.join(_block(item, deeper))[len(deeper) :]}"
        return
    for key, child in data.items():
        lead = f"{indent}{quote(key)}:"
        if (line := _one_line(child, f"{lead} ", key)) is not None:
            yield line
        else:
            yield f"{lead}\n"
            yield from _block(child, deeper)


def _one_line(data: Any, lead: str, key: str) -> str | None:
    """A scalar, however long, or a mapping or list that is easy to read after `lead`."""
    if not data or not isinstance(data, dict | list):
        first, *rest = _scalar(data, key).split("\n")
        indent = " " * (len(lead) - len(lead.lstrip(" ")))
        return "\n".join([lead + first, *(line and indent + line for line in rest)]) + "\n"
    flow = _flow(data, key, 1)
    return f"{lead}{flow}\n" if flow is not None and len(lead) + len(flow) <= _WIDTH else None


def _flow(data: Any, key: str, depth: int) -> str | None:
    if isinstance(data, str):
        return None if "\n" in data else _quoted_for_flow(data)
    if not data or not isinstance(data, dict | list):
        return _scalar(data, key)
    if depth > _DEEPEST_ON_A_LINE or key in _ALWAYS_BLOCK:
        return None
    if isinstance(data, list):
        if len(data) > 1 and any(isinstance(item, dict | list) for item in data):
            return None
        items = [_flow(item, "", depth + 1) for item in data]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    if len(data) > _MOST_KEYS_ON_A_LINE or "apiVersion" in data:
        return None
    fields = {_quoted_for_flow(name): _flow(child, name, depth + 1) for name, child in data.items()}
    return (
        None if None in fields.values() else "{" + ", ".join(f"{name}: {text}" for name, text in fields.items()) + "}"
    )


def _quoted_for_flow(text: str) -> str:
    spelt = quote(text)
    return spelt if spelt != text or _SPECIAL_IN_FLOW.isdisjoint(text) else json.dumps(text, ensure_ascii=False)


def _scalar(data: Any, key: str) -> str:
    if key == "defaultMode" and type(data) is int and data > 0:
        return f"0{data:o}"
    return emit(node_of(data)).removesuffix("\n")
