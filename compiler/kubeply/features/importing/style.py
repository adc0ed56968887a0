"""The text of the documents that `import` writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from kubeply.language.documents.models import API_VERSION
from kubeply.language.importing import Data
from kubeply.syntax.styles import emit_readable

_ALWAYS_BLOCK = frozenset(["roles", "groups", "objects", "overrides", "images", "configMaps", "chart"])
_KEY_ORDER = (
    *("kubernetes", "operators", "overlays", "type", "from", "clusters", "manual", "conveniences", "workloadName"),
    *(
        "uses",
        "folder",
        "argocd",
        "allow",
        "vars",
        "chart",
        "images",
        "container",
        "pod",
        "spec",
        "roles",
        "configMaps",
    ),
    *("patches", "objects", "overrides"),
)


def layer_text(kind: str, name: str, body: Data) -> str:
    """A Cluster, a Profile or a Task."""
    document = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **body.get("metadata", {})}}
    return documents_text([document | in_order(body)])


def in_order(body: Data) -> Data:
    """All but its `metadata`."""
    return {key: body[key] for key in _KEY_ORDER if key in body}


def documents_text(documents: Iterable[Data]) -> str:
    return emit_readable(documents, _ALWAYS_BLOCK)


def escaped(data: Any) -> Any:
    """Data in which nothing is taken for an expression."""
    if isinstance(data, dict):
        return {key: escaped(child) for key, child in data.items()}
    if isinstance(data, list):
        return [escaped(item) for item in data]
    return data.replace("${{", "$${{") if isinstance(data, str) else data
