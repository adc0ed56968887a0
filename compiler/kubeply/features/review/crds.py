"""A CRD's change as one entry, and what of it is a risk. Their schemas run to megabytes, so no line is traced."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.nodes import Node, without
from kubeply.features.review.dangers import Danger
from kubeply.features.review.model import Delta

_SUBSCHEMAS = {"items": "[*]", "additionalProperties": ".*"}
_NO_LIMIT = frozenset([*_SUBSCHEMAS, "properties", "description"])


def is_crd(manifest: Node) -> bool:
    return manifest["kind"].text == "CustomResourceDefinition"


def crd_delta(old: Node, new: Node) -> Delta | None:
    """None where nothing differs. An empty one stands for descriptions, labels and annotations."""
    if all(old[key].plain() == new[key].plain() for key in ("metadata", "spec")):
        return None
    found: tuple[list[str], list[str], list[str]] = [], [], []
    gained, lost, altered = found
    before, after = _versions(old), _versions(new)
    gained += (f"version {name}" for name in after if name not in before)
    lost += (f"version {name}" for name in before if name not in after)
    altered += (f"its {key}" for key in _differing(old["spec"], new["spec"], "versions"))
    for name, version in after.items():
        if name in before:
            altered += (f"{name}'s {key}" for key in _differing(before[name], version, "schema"))
            _compare(before[name].at("schema", "openAPIV3Schema"), version.at("schema", "openAPIV3Schema"), "", found)
    return Delta(*(tuple(sorted(set(names), key=lambda name: (name.count("."), name))) for names in found))


def _versions(crd: Node) -> dict[str, Node]:
    return {version["name"].text: version for version in crd["spec"]["versions"]}


def _differing(old: Node, new: Node, besides: str) -> Iterator[str]:
    return (key for key in {**old.fields, **new.fields} if key != besides and old[key].plain() != new[key].plain())


def _compare(old: Node, new: Node, field: str, found: tuple[list[str], list[str], list[str]]) -> None:
    gained, lost, altered = found
    if (without(old, _NO_LIMIT).plain() or {}) != (without(new, _NO_LIMIT).plain() or {}):
        altered.append(field[1:] or "the whole object")
    before, after = old["properties"].fields, new["properties"].fields
    lost += (f"{field}.{key}"[1:] for key in before if key not in after)
    for key, child in after.items():
        if key in before:
            _compare(before[key], child, f"{field}.{key}", found)
        else:
            gained.append(f"{field}.{key}"[1:])
    for key, step in _SUBSCHEMAS.items():
        if old[key].is_set or new[key].is_set:
            _compare(old[key], new[key], field + step, found)


def crd_dangers(old: Node, new: Node) -> Iterator[Danger]:
    if old["spec"]["scope"].text != new["spec"]["scope"].text:
        message = "a CRD's `spec.scope` is immutable, so the API server will refuse the update"
        yield Danger("immutable", message, "save its objects, and delete it by hand before the sync")
    after = _versions(new)
    ever_stored = {name.text for name in old["status"]["storedVersions"]}  # known only of a live one
    for name, version in _versions(old).items():
        shown = re.sub(r"[^a-z0-9-]", "?", name)[:63]
        if (version["storage"] or name in ever_stored) and name not in after:
            yield Danger(
                "crd-version",
                f"the stored version `{shown}` is removed, so the API server will refuse the update",
                "keep it until its objects are rewritten in the new one, and it has left `status.storedVersions`",
            )
        elif version["served"] and not (name in after and after[name]["served"]):
            message = f"the version `{shown}` is no longer served, so manifests and programs that use it will fail"
            yield Danger("crd-version", message, "move them to another version first")
