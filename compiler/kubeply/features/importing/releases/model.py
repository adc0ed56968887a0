"""What a release is, whichever tool described it, and Helm's own ways of giving values."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Map, Node, Source
from kubeply.language.importing import Data
from kubeply.syntax.manifests import documents_in

_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?")
_STEP = re.compile(r"((?:\\.|[^.\[\\])+)|\[(\d{1,3})\]")


@dataclass(eq=False)
class Release:
    manifest: Node  # the object that described it
    name: str  # Helm's
    namespace: str
    chart: Data  # its `path` and `valueFiles` are from the project's root
    argocd: Data = field(default_factory=dict)
    destination: str = ""  # the cluster's name or server in Argo CD


class Unconvertible(Exception):
    def __init__(self, place: Node, reason: str, help: str = "") -> None:
        self.place = place
        self.reason = reason
        self.help = help


def published(repository: Node, url: str, name: str, version: Node) -> Data:
    if not _EXACT.fullmatch(version.text):
        reason = f"`{version.text}` is not an exact version" if version.text else "it names no version"
        raise Unconvertible(version, reason, "write the version that runs, and import it again")
    if not (url and name):
        raise Unconvertible(repository, "it names no repository and chart")
    # A login stays with Helm, and out of the project.
    url = re.sub("^([a-z]+://)[^/]*@", r"\1", url if "://" in url else f"oci://{url}")
    return {"repo": url.rstrip("/"), "name": name, "version": version.text}


def values_in(text: Node) -> Data:
    """Of a values file that is kept in a string."""
    try:
        documents = [each for each in documents_in(Source("", text.text, is_data=True), []) if each.is_set]
    except CompileError:
        documents = [text]
    if any(type(each) is not Map for each in documents):
        raise Unconvertible(text, "these values are not a YAML mapping")
    values: Data = {}
    for each in documents:
        values = merged(values, each.plain())
    return values


def merged(lower: Any, higher: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(higher, dict)):
        return higher
    return lower | {key: merged(lower.get(key), value) for key, value in higher.items()}


def with_setting(values: Data, name: Node, text: str, is_text: bool = False) -> Data:
    """As after Helm's `--set NAME=TEXT`, or its `--set-string`."""
    path: list[str | int] = [
        re.sub(r"\\(.)", r"\1", key) if key else int(index) for key, index in _STEP.findall(name.text)
    ]
    if not path or isinstance(path[0], int) or _STEP.sub("", name.text).strip("."):
        raise Unconvertible(name, f"`{name.text}` is not the name of a value")
    items = re.split(r"(?<!\\),", text[1:-1]) if text[:1] + text[-1:] == "{}" else None
    read = [_typed(re.sub(r"\\(.)", r"\1", each), is_text) for each in items or [text]]
    return dict(_placed(values, path, read if items else read[0]))


def _typed(text: str, is_text: bool) -> Any:
    if is_text:
        return text
    if re.fullmatch("0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def _placed(data: Any, path: list[str | int], value: Any) -> Any:
    if not path:
        return value
    step, *rest = path
    if isinstance(step, str):
        fields = data if isinstance(data, dict) else {}
        return fields | {step: _placed(fields.get(step), rest, value)}
    items: list[Any] = list(data) if isinstance(data, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = _placed(items[step], rest, value)
    return items
