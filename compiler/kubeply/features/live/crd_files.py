"""A live CRD as a small file: only what decides which fields exist, with each repeated part written once."""

from __future__ import annotations

from typing import Any

from kubeply.syntax.styles import emit_with_anchors

_PROSE = ("description", "title", "example", "externalDocs")
_SUBSCHEMAS = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf")


def crd_text(crd: dict[str, Any]) -> str:
    spec = crd["spec"]
    versions = []
    for version in spec["versions"]:
        if version.get("served"):
            schema = _bare(version.get("schema", {}).get("openAPIV3Schema", {}))
            kept = {"name": version["name"], "served": True, "storage": bool(version.get("storage"))}
            if "status" in (version.get("subresources") or {}):
                kept["subresources"] = {"status": {}}
                # No manifest can set it then, though a rule on the whole object may still speak of it.
                if not schema.get("x-kubernetes-validations") and "status" not in schema.get("required", ()):
                    schema.get("properties", {}).pop("status", None)
            versions.append({**kept, "schema": {"openAPIV3Schema": schema}})
    manifest = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": crd["metadata"]["name"]},
        "spec": {"group": spec["group"], "names": spec["names"], "scope": spec["scope"], "versions": versions},
    }
    # Every command reads these files, and an operator's CRD spells out the same pod many times.
    return emit_with_anchors(manifest)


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
