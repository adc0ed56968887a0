"""Holds one value to its field's type and limits."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, listing, nearest, suggest
from kubeply.core.nodes import Node, Seq
from kubeply.core.patterns import crd_pattern
from kubeply.core.quantity import parse_quantity, suggest_quantity
from kubeply.core.scalars import BOOLEANS, read_bare
from kubeply.kube.schema import Type
from kubeply.kube.schema.catalog import respells_quantities
from kubeply.kube.schema.model import LIMITS
from kubeply.kube.schema.shapes import Shape

_EXPECTED = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "`true` or `false`",
    "int-or-string": "a whole number or text",
    "quantity": "a quantity, such as `500m` or `8Gi`",
    "mapping": "a mapping",
    "list": "a list",
}
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"


def check_scalar(node: Node, shape: Shape) -> tuple[Finding, ...]:
    for rule, knows_every_value in shape.rules:
        if not has_form(node, rule.form):
            return (wrong_type(node, rule.form),)
        for finding in _check_limits(node, rule, knows_every_value, shape):
            return (finding,)
    return ()


def has_form(node: Node, form: str) -> bool:
    value = node.value
    if isinstance(value, str):
        return form in ("string", "int-or-string") or (form == "quantity" and parse_quantity(value.strip()) is not None)
    if isinstance(value, bool):
        return form == "boolean"
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return False
    # kubectl sends `2.0` as `2`.
    return form in ("number", "quantity") or (form in ("integer", "int-or-string") and value == int(value))


def wrong_type(node: Node, form: str) -> Finding:
    found, help = describe(node), ""
    value = node.value
    if value is None:
        help = _help_for_collection(node, form)
    elif form == "list":
        help = "write it as a list, in `[...]` or after `- `"
    elif form in ("string", "int-or-string"):
        found += f", which YAML reads as a {'boolean' if isinstance(value, bool) else 'number'}"
        help = f'quote it: `"{node.text}"`'
    elif form == "quantity" and (guess := suggest_quantity(node.text)):
        help = suggest(guess)
    elif isinstance(value, str) and form != "mapping":
        bare = read_bare(value)
        if value in BOOLEANS if form == "boolean" else type(bare) is int or (form == "number" and type(bare) is float):
            found, help = f"the text {found}", "remove the quotes"
    return codes.WRONG_TYPE.error(node, f"this must be {_EXPECTED[form]}, but is {found}", help=help)


def _help_for_collection(node: Node, form: str) -> str:
    if not node.is_set:
        return "remove the empty item"
    if type(node) is Seq:
        return "remove the `- ` before its keys" if form == "mapping" else "write one value, with no `[...]` or `- `"
    if form == "list":
        return "start each item with `- `"
    return "put quotes around text that holds `: ` or starts with `{`" if form == "string" else ""


def _check_limits(node: Node, rule: Type, knows_every_value: bool, shape: Shape) -> Iterator[Finding]:
    value, limits = node.value, rule.limits
    # Kubernetes' own types cannot tell an empty string from an absent one.
    is_unset = value == "" and rule is not shape.crd and shape.is_native
    if knows_every_value and not is_unset:
        yield from _check_choice(node, limits)
    if isinstance(value, str):
        yield from _check_text(node, value, rule)
    elif rule.form == "quantity":
        operator = shape.scope.operator
        is_strict = not respells_quantities(operator.owner) if operator else bool(shape.crd)
        if isinstance(value, float) and value != int(value) and is_strict:
            message = f"a custom resource takes a quantity as text or a whole number, but this is {describe(node)}"
            yield codes.WRONG_TYPE.error(node, message, help=f'quote it: `"{node.text}"`')
    elif value is not None and not isinstance(value, bool):
        yield from _check_number(node, value, rule, shape.is_native)


def check_limits(node: Node, schema: Node) -> Iterator[Finding]:
    """Against the `LIMITS` of an OpenAPI schema that need not state a type."""
    value, limits = node.value, {keyword: schema[keyword].plain() for keyword in LIMITS if keyword in schema}
    if type(node) is Seq:
        yield from check_size(node, len(node.items), limits, "Items", "items")
    elif value is not None:
        yield from _check_choice(node, limits)
        if isinstance(value, str):
            yield from _check_text(node, value, Type("string", limits=limits))
        elif not isinstance(value, bool):
            yield from _check_number(node, value, Type("number", limits=limits), is_native=False)


def _check_choice(node: Node, limits: Mapping[str, Any]) -> Iterator[Finding]:
    if isinstance(limits.get("enum"), list) and node.value not in limits["enum"]:
        choices = [str(choice) for choice in limits["enum"] if choice not in ("", None)]
        guess = nearest(node.text, choices)
        message = f"{describe(node)} is not one of {listing(choices)}"
        yield codes.INVALID_VALUE.error(node, message, help=suggest(guess))


def _check_number(node: Node, number: float, rule: Type, is_native: bool) -> Iterator[Finding]:
    bits = 32 if rule.format == "int32" or (is_native and rule.form == "int-or-string") else 64
    if rule.form != "number" and not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        message = f"{describe(node)} does not fit this field's {bits} bits"
        yield codes.WRONG_TYPE.error(node, message, help=f"the maximum is {2 ** (bits - 1) - 1}")
    least, most = _bound(rule.limits, "minimum"), _bound(rule.limits, "maximum")
    above, below = rule.limits.get("exclusiveMinimum"), rule.limits.get("exclusiveMaximum")
    if least is not None and (number <= least if above else number < least):
        yield _outside(node, f"{'more than' if above else 'at least'} {least}", describe(node))
    if most is not None and (number >= most if below else number > most):
        yield _outside(node, f"{'less than' if below else 'at most'} {most}", describe(node))


def _check_text(node: Node, text: str, rule: Type) -> Iterator[Finding]:
    if rule.format == "byte" and not re.fullmatch(_BASE64, re.sub("[\r\n]", "", text)):
        help = "encode it, or put plain text under a Secret's `stringData` or a ConfigMap's `data`"
        yield codes.INVALID_VALUE.error(node, "this must be base64, and is not", help=help)
    if not rule.limits:
        return
    yield from check_size(node, len(text), rule.limits, "Length", "characters")
    pattern = crd_pattern(str(rule.limits["pattern"])) if "pattern" in rule.limits else None
    try:
        if pattern and not pattern.matches(text, node):
            yield codes.INVALID_VALUE.error(node, f"{describe(node)} does not match the pattern `{pattern.text}`")
    except CompileError as refusal:
        yield from refusal.findings


def check_list_size(node: Node, shape: Shape) -> list[Finding]:
    limits = shape.rules[0][0].limits
    return list(check_size(node, len(node.items), limits, "Items", "items")) if limits else []


def check_size(node: Node, size: int, limits: Mapping[str, Any], keyword: str, unit: str) -> Iterator[Finding]:
    least, most = _bound(limits, f"min{keyword}"), _bound(limits, f"max{keyword}")
    if least is not None and size < least:
        yield _outside(node, f"at least {least} {unit.removesuffix('s' * (least == 1))} long", str(size))
    if most is not None and size > most:
        yield _outside(node, f"at most {most} {unit.removesuffix('s' * (most == 1))} long", str(size))


def _bound(limits: Mapping[str, Any], keyword: str) -> float | None:
    bound = limits.get(keyword)
    return bound if isinstance(bound, int | float) else None


def _outside(node: Node, wanted: str, found: str) -> Finding:
    return codes.INVALID_VALUE.error(node, f"this must be {wanted}, but is {found}")
