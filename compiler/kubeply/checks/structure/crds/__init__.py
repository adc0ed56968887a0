"""What a cluster's CRD asks of a value beyond its structure: unique items, formats, branches and CEL rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from kubeply.checks.structure.crds.keywords import check_fully, check_keywords
from kubeply.checks.structure.crds.lists import repeated_items
from kubeply.checks.structure.crds.schemas import schema_of, stored
from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, with_field
from kubeply.kube.schema import ANY, Type
from kubeply.kube.schema.catalog import is_filled_in
from kubeply.kube.schema.shapes import Shape

# After one of these, the value is not what the user meant, and what a rule makes of it is beside the point.
_MALFORMED = codes.WRONG_TYPE.name, codes.MISSING_FIELD.name, codes.UNKNOWN_FIELD.name, codes.INVALID_VALUE.name


def check_beyond_structure(node: Node, shape: Shape, inside: Sequence[Finding]) -> list[Finding]:
    """`inside` are the faults that were found in the value so far."""
    schema = schema_of(shape.keywords, is_root=shape.parent is ANY)
    findings = list(repeated_items(node, schema)) if schema.is_unordered and type(node) is Seq else []
    if schema.is_root:
        node = _as_created(node, shape)
        if metadata := schema.properties.get("metadata"):
            findings += check_fully(node["metadata"], metadata)
    elif schema.is_resource and type(node) is Map:
        findings += _check_embedded(node)
    # Each with a test of whether a field has a part in it.
    faults: list[tuple[Finding, Callable[[str], bool]]] = []
    if not _is_malformed(inside):
        faults += ((each, each.lacks.__contains__) for each in check_keywords(stored(node, schema), schema))
    if schema.has_rules and not _is_malformed([*inside, *(each for each, _ in faults)]):
        from kubeply.checks.structure.crds.rules import broken_rules

        faults += ((each, rule.names) for rule, each in broken_rules(node, schema))
    operator = shape.scope.operator
    filled = set(_left_to_webhook(node, shape.type, operator.owner)) if faults and operator else ()
    return findings + [each for each, turns_on in faults if not any(map(turns_on, filled))]


def _is_malformed(findings: Sequence[Finding]) -> bool:
    return any(each.severity == "error" and each.code in _MALFORMED for each in findings)


def _as_created(node: Node, shape: Shape) -> Node:
    """The server drops a `status` that is a subresource, and makes a name, before it validates."""
    if shape.crd and shape.crd.fields["status"] is ANY:
        node = with_field(node, ["status"], ABSENT)
    if not node["metadata"]["name"] and (prefix := node["metadata"]["generateName"]):
        made = prefix.text[:58] + "xxxxx"
        node = with_field(node, ["metadata", "name"], Scalar(made, made, prefix.origin))
    return node


def _check_embedded(resource: Node) -> Iterator[Finding]:
    for key in ("apiVersion", "kind"):
        if resource[key].value in (None, "") and not resource[key]:
            message = f"`{key}` is required in an embedded object, and is not set"
            yield codes.MISSING_FIELD.error(resource, message, help=f"add `{key}`", lacks=[key])
    if resource["apiVersion"].text.count("/") > 1:
        yield codes.INVALID_VALUE.error(resource["apiVersion"], "this must be `VERSION` or `GROUP/VERSION`")
    name = resource.at("metadata", "name")
    if name.text in (".", "..") or "/" in name.text or "%" in name.text:
        yield codes.INVALID_VALUE.error(name, "a name may not be `.` or `..`, or have `/` or `%` in it")


def _left_to_webhook(node: Node, type: Type, operator: str) -> Iterator[str]:
    """The fields that a value lacks, and that the operator fills in before the server validates."""
    if node.is_set:
        yield from (key for key in type.fields if key not in node and is_filled_in(operator, type.name, key))
    for key, child in node.fields.items():
        yield from _left_to_webhook(child, type.child(key), operator)
    for item in node.items:
        yield from _left_to_webhook(item, type.values or ANY, operator)
