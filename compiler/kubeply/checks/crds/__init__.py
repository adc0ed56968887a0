"""What a cluster's CRD asks of an object beyond its structure: unique items, formats, branches and CEL rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from kubeply.checks.crds.keywords import check_fully, check_keywords
from kubeply.checks.crds.lists import repeated_items
from kubeply.checks.crds.schemas import Schema, root_schema, stored
from kubeply.checks.requirements import DUPLICATE_ITEM
from kubeply.checks.structure import check_as
from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, walk, with_field
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import Type, manifest_type
from kubeply.kube.schema.catalog import api_for, is_filled_in
from kubeply.kube.schema.crds import crds_of

if TYPE_CHECKING:
    from kubeply.checks.crds.rules import CelRule

# After one of these, the value is not what the user meant, and what a rule makes of it is beside the point.
_MALFORMED = codes.WRONG_TYPE.name, codes.MISSING_FIELD.name, codes.UNKNOWN_FIELD.name, codes.INVALID_VALUE.name


class _Fault(NamedTuple):
    finding: Finding
    subject: Node  # the value that was judged
    rule: CelRule | None = None


def check_against_crd(
    manifest: Manifest, known: Sequence[Finding], others: Callable[[Manifest], Sequence[Finding]]
) -> list[Finding]:
    """`known` are the faults of its structure, and `others` gives those of the checks to come. Neither is repeated."""
    group, _, version = manifest.api_version.rpartition("/")
    crd = crds_of(manifest.target).get((group, manifest.node["kind"].text))
    if crd is None or version not in crd.schemas:
        return []
    node, schema = manifest.node, root_schema(crd.schemas[version])
    if version in crd.with_status:
        node = with_field(node, ["status"], ABSENT)
    if not manifest.name and (prefix := manifest.metadata["generateName"]):
        made = prefix.text[:58] + "xxxxx"
        node = with_field(node, ["metadata", "name"], Scalar(made, made, prefix.origin))
    findings: list[Finding] = []
    if metadata := schema.properties.get("metadata"):
        findings += check_fully(node["metadata"], metadata)
    faults, resources = _check(node, schema)
    for resource in resources:
        findings += _check_embedded(resource, manifest)
    if faults:
        findings += _worth_reporting(faults, manifest, known, others)
    repeats = set(known) if findings else ()
    return [finding for finding in findings if finding not in repeats]


@memoize
def _check(node: Node, schema: Schema) -> tuple[Sequence[_Fault], Sequence[Node]]:
    """The faults in a value, and the objects that it embeds."""
    faults: list[_Fault] = []
    resources: list[Node] = [node] if schema.is_resource and not schema.is_root and type(node) is Map else []
    children = [(child, schema.child(key)) for key, child in node.fields.items()]
    for child, inner in children or [(item, schema.values) for item in node.items]:
        if inner and inner.has_work and child.is_set and not (schema.is_root and child is node["metadata"]):
            its_faults, its_resources = _check(child, inner)
            faults += its_faults
            resources += its_resources
    if schema.has_keywords:
        faults += (_Fault(finding, node) for finding in check_keywords(stored(node, schema), schema))
    if schema.is_unordered and type(node) is Seq:
        faults += (_Fault(finding, ABSENT) for finding in repeated_items(node, schema))
    if schema.has_rules:
        from kubeply.checks.crds.rules import broken_rules

        faults += (_Fault(finding, node, rule) for rule, finding in broken_rules(node, schema))
    return faults, resources


def _check_embedded(resource: Node, manifest: Manifest) -> Iterator[Finding]:
    for key in ("apiVersion", "kind"):
        if resource[key].value in (None, "") and not resource[key]:
            message = f"`{key}` is required in an embedded object, and is not set"
            yield codes.MISSING_FIELD.error(resource, message, help=f"add `{key}`", lacks=[key])
    if resource["apiVersion"].text.count("/") > 1:
        yield codes.INVALID_VALUE.error(resource["apiVersion"], "this must be `VERSION` or `GROUP/VERSION`")
    name = resource.at("metadata", "name")
    if name.text in (".", "..") or "/" in name.text or "%" in name.text:
        yield codes.INVALID_VALUE.error(name, "a name may not be `.` or `..`, or have `/` or `%` in it")
    if "metadata" in resource:
        yield from check_as(resource["metadata"], "ObjectMeta", manifest)


def _worth_reporting(
    faults: Sequence[_Fault],
    manifest: Manifest,
    known: Sequence[Finding],
    others: Callable[[Manifest], Sequence[Finding]],
) -> Iterator[Finding]:
    errors = [*known, *(fault.finding for fault in faults if not fault.rule)]
    malformed = {each.at for each in errors if each.severity == "error" and each.code in _MALFORMED}
    misshapen = {each.at for each in known if each.severity == "error" and each.code in _MALFORMED}
    repeats: set[object] = set()
    if any(fault.finding.code == DUPLICATE_ITEM.name for fault in faults):
        found = (*known, *others(manifest))
        repeats = {each.at for each in found if each.code == DUPLICATE_ITEM.name and each.severity == "error"}
    api_version, kind = manifest.api_version, manifest.node["kind"].text
    api = api_for(api_version, kind, manifest.target)
    whole = manifest_type(api_version, kind, manifest.target)
    pending = list(_left_to_webhook(manifest.node, whole, api.owner)) if api else []
    for finding, subject, rule in faults:
        inside = set(walk(subject)) if malformed or pending else set()
        is_echo = not inside.isdisjoint(malformed if rule else misshapen)
        is_mended = any(
            holder in inside and (rule.names(key) if rule else key in finding.lacks) for holder, key in pending
        )
        is_repeat = finding.code == DUPLICATE_ITEM.name and finding.at in repeats
        if not (is_echo or is_mended or is_repeat):
            yield finding


def _left_to_webhook(node: Node, type: Type, operator: str) -> Iterator[tuple[Node, str]]:
    """Each mapping that lacks a field which the operator fills in before the server validates, with that field."""
    if node.is_set:
        yield from ((node, key) for key in type.fields if key not in node and is_filled_in(operator, type.name, key))
    for key, child in node.fields.items():
        yield from _left_to_webhook(child, type.child(key), operator)
    if type.values:
        for item in node.items:
            yield from _left_to_webhook(item, type.values, operator)
