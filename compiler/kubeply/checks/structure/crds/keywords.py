"""The OpenAPI keywords that a `Type` has no room for: formats, counts of fields, and branches such as `oneOf`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from kubeply.checks.requirements import CONFLICTING_FIELDS
from kubeply.checks.structure.crds.lists import identity
from kubeply.checks.structure.crds.schemas import Schema
from kubeply.checks.structure.scalars import check_limits, check_size, has_form, wrong_type
from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, listing
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.formats import format_named


def check_keywords(node: Node, schema: Schema) -> Iterator[Finding]:
    """Those on this value itself, which must be as it is stored."""
    value, written = node.value, schema.node
    if isinstance(value, str):
        form = format_named(written["format"].text)
        if form and not form.accepts(value):
            yield codes.INVALID_VALUE.error(node, f"this must be {form.wanted}, but is {describe(node)}")
    elif value is None:
        if type(node) is Map:
            limits = {key: written[key].value for key in ("minProperties", "maxProperties")}
            yield from check_size(node, len(node.fields), limits, "Properties", "keys")
        if written["enum"].items and identity(node) not in map(identity, written["enum"]):
            also = [("they are listed", written["enum"])]
            yield codes.INVALID_VALUE.error(node, "this is not one of the values that the CRD allows", also=also)
    elif isinstance(step := written["multipleOf"].value, int | float) and not _is_multiple(value, step):
        yield codes.INVALID_VALUE.error(node, f"this must be a multiple of {step}, but is {describe(node)}")
    for keyword, branches in schema.branches.items():
        yield from _check_branches(node, keyword, branches)


def _is_multiple(number: float, step: float) -> bool:
    if step <= 0 or not abs(number) < 2**63:
        return True
    if isinstance(number, int) and isinstance(step, int):
        return number % step == 0
    times = number / step
    return not math.isfinite(times) or math.isclose(times, round(times))


def check_fully(node: Node, schema: Schema) -> Iterator[Finding]:
    """Every keyword, here and below, for a schema that the check of structure never sees."""
    written = schema.node
    if not node.is_set:
        return
    form = written["type"].text
    if form in ("string", "integer", "number", "boolean") and not has_form(node, form):
        yield wrong_type(node, form)
        return
    yield from check_limits(node, written)
    yield from check_keywords(node, schema)
    if type(node) is Map:
        for key in written["required"]:
            if key.text not in node.fields:
                yield codes.MISSING_FIELD.error(node, f"`{key.text}` must be set", lacks=[key.text])
        for name, child in node.fields.items():
            if inner := schema.child(name):
                yield from check_fully(child, inner)
    elif type(node) is Seq and schema.values:
        for item in node.items:
            yield from check_fully(item, schema.values)


def _check_branches(node: Node, keyword: str, branches: list[Schema]) -> Iterator[Finding]:
    faults = [list(check_fully(node, branch)) for branch in branches]
    # A pattern that ran out of time leaves its branch undecided.
    if undecided := [fault for each in faults for fault in each if fault.code == codes.LIMIT.name]:
        yield from undecided
        return
    passed = [branch for branch, found in zip(branches, faults, strict=True) if not found]
    if keyword == "allOf":
        yield from (fault for found in faults for fault in found)
    elif keyword == "not":
        if passed:
            yield _forbidden(node, passed[0])
    elif not passed:
        yield _fits_none(node, branches, faults)
    elif keyword == "oneOf" and len(passed) > 1:
        keys = list(dict.fromkeys(key for branch in passed for key in _only_required(branch)))
        if len(keys) > 1:
            yield CONFLICTING_FIELDS.error(node[keys[-1]], f"only one of {listing(keys)} may be set", help="keep one")
        else:
            message = f"this fits {len(passed)} of the forms that the CRD lists, and must fit only one"
            yield codes.INVALID_VALUE.error(node, message, also=[("it fits", branch.node) for branch in passed])


def _only_required(branch: Schema) -> list[str]:
    """The fields that a branch requires, if that is all it says."""
    return [key.text for key in branch.node["required"]] if branch.node.fields.keys() == {"required"} else []


def _forbidden(node: Node, branch: Schema) -> Finding:
    if keys := [key for key in _only_required(branch) if key in node.fields]:
        message = f"{listing(keys)} may not be set {'together' if len(keys) > 1 else 'here'}"
        return CONFLICTING_FIELDS.error(node[keys[-1]], message, help=f"remove `{keys[-1]}`")
    message = f"the CRD does not allow {'this' if node.value is None else describe(node)} here"
    return codes.INVALID_VALUE.error(node, message, also=[("it is ruled out", branch.node)])


def _fits_none(node: Node, branches: list[Schema], faults: list[list[Finding]]) -> Finding:
    if all(len(_only_required(branch)) == 1 for branch in branches):
        keys = [found[0].lacks[0] for found in faults]
        return codes.MISSING_FIELD.error(node, f"one of {listing(keys)} must be set", help="add one", lacks=keys)
    places = {found[0].at for found in faults}
    at = places.pop() if len(places) == 1 else node
    reasons = dict.fromkeys(_named(found[0], node, at) for found in faults)
    return codes.INVALID_VALUE.error(at, "this fits none of the forms that the CRD allows", note="; or ".join(reasons))


def _named(fault: Finding, holder: Node, at: object) -> str:
    key = next((key for key, child in holder.fields.items() if child is fault.at is not at), None)
    reason = fault.note or fault.message  # a note holds the reasons of branches within this one
    return f"in `{key}`, {reason}" if key else reason
