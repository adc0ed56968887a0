"""An item of `patches`: which objects it selects, and what it says of them."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, with_field, without

_SELECTING = frozenset(["apiVersion", "kind"])


class Selector(Struct, frozen=True):
    node: Node  # as it was written
    body: Node  # without what only selects

    @property
    def name(self) -> str:
        """The one name that it selects, if it spells one out."""
        name = self.node["metadata"]["name"].text
        return name if set(name).isdisjoint("*?[") else ""

    def selects(self, manifest: Node, names: Iterable[str]) -> bool:
        """`names` are all that the object goes by."""
        api_version, name = self.node["apiVersion"], self.node["metadata"]["name"]
        return (
            manifest.is_set
            and fnmatchcase(manifest["kind"].text, self.node["kind"].text)
            and (not api_version.is_set or api_version.text == manifest["apiVersion"].text)
            and (not name.is_set or any(fnmatchcase(each, name.text) for each in names))
        )


def read_selector(node: Node, findings: list[Finding]) -> Selector | None:
    if type(node) is not Map:
        findings.append(codes.WRONG_TYPE.error(node, f"a patch must be a mapping, not {describe(node)}"))
        return None
    if "kind" not in node:
        help = 'a patch is a partial object: add its `kind`, or `kind: "*"` for every kind'
        findings.append(codes.MISSING_FIELD.error(node, "this patch has no `kind`", help=help))
        return None
    for key, child in (("kind", node["kind"]), ("apiVersion", node["apiVersion"]), ("name", node["metadata"]["name"])):
        if child.is_set and type(child) is not Scalar:
            findings.append(codes.WRONG_TYPE.error(child, f"`{key}` takes a single value, not {describe(child)}"))
            return None
    return Selector(node, without_metadata(without(node, _SELECTING), "name"))


def without_metadata(body: Node, key: str) -> Node:
    if key not in body["metadata"].fields:
        return body
    rest = with_field(body["metadata"], [key], ABSENT)
    return with_field(body, ["metadata"], rest if rest.fields else ABSENT)
