"""A live CRD as a small file: only what decides which fields exist, with each repeated part written once."""

from __future__ import annotations

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from kubeply.core.nodes import node_of
from kubeply.syntax.emit import emit, ordered_keys, quote

_PROSE = ("description", "title", "example", "externalDocs")
_SUBSCHEMAS = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf")
# In characters of JSON. An alias for anything shorter saves too little to be worth looking up.
_WORTH_AN_ANCHOR = 300


def crd_text(crd: dict[str, Any]) -> str:
    spec = crd["spec"]
    versions = []
    for version in spec["versions"]:
        if version.get("served"):
            schema = _bare(version.get("schema", {}).get("openAPIV3Schema", {}))
            schema.get("properties", {}).pop("status", None)
            kept = {"name": version["name"], "served": True, "storage": bool(version.get("storage"))}
            versions.append({**kept, "schema": {"openAPIV3Schema": schema}})
    manifest = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": crd["metadata"]["name"]},
        "spec": {"group": spec["group"], "names": spec["names"], "scope": spec["scope"], "versions": versions},
    }
    # Which parts need an anchor is known only once all of them have been met.
    survey = _Writer(set())
    for _ in survey.lines(manifest, ""):
        pass
    return "".join(_Writer(survey.repeated).lines(manifest, ""))


def _bare(schema: Any) -> Any:
    """Under `properties`, and inside a `default`, `description` is a field like any other."""
    if isinstance(schema, list):
        return [_bare(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _bare(child) if key in _SUBSCHEMAS else child for key, child in schema.items() if key not in _PROSE}
    if "properties" in kept:
        kept["properties"] = {name: _bare(child) for name, child in kept["properties"].items()}
    return kept


class _Writer:
    """Every command reads these files, and an operator's CRD spells out the same pod many times."""

    def __init__(self, anchored: set[str]) -> None:
        self.anchored = anchored
        self.seen: set[str] = set()
        self.repeated: set[str] = set()

    def lines(self, value: dict[str, Any] | list[Any], indent: str) -> Iterator[str]:
        if isinstance(value, dict):
            entries = [(f"{indent}{quote(key)}:", value[key]) for key in ordered_keys(tuple(value))]
        else:
            entries = [(f"{indent}-", item) for item in value]
        for lead, child in entries:
            if not isinstance(child, dict | list) or not child:
                yield f"{lead} {quote(child)}\n" if isinstance(child, str) else f"{lead} {emit(node_of(child))}"
                continue
            text = json.dumps(child, sort_keys=True)
            # Named after the content, so that a change in one place does not rename every anchor.
            name = sha256(text.encode()).hexdigest()[:12] if len(text) >= _WORTH_AN_ANCHOR else ""
            if name and name in self.seen:
                self.repeated.add(name)
                yield f"{lead} *{name}\n"
            else:
                self.seen.add(name)
                inner = self.lines(child, indent + "  ")
                if name in self.anchored:
                    yield f"{lead} &{name}\n"
                else:
                    yield f"{lead}\n" if isinstance(value, dict) else f"{lead} {next(inner).lstrip()}"
                yield from inner
