"""Gives each scalar the type of its field, and writes embedded documents out as strings."""

from __future__ import annotations

import math
import re

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Scalar, Seq
from kubeply.core.quantity import canonical_quantity
from kubeply.core.scalars import BOOLEANS, read_bare
from kubeply.kube.embedded import EMBEDDINGS
from kubeply.kube.schema import ANY, Type

Typed = tuple[Node, tuple[Finding, ...]]

_FILE_MODES = ("defaultMode", "mode")
_READ_DIGITS = ("argo-workflows",)  # Kubernetes takes "80" for a name. These take it for a number, so it can stay.
_LEADING_ZERO = re.compile(r"[-+]?0[0-9_]+")
_DIGITS = re.compile(r"-?[0-9]+")


@memoize
def typed(node: Node, type_: Type) -> Typed:
    """What cannot take its field's type is left as it is, for the schema check to describe."""
    findings: tuple[Finding, ...] = ()
    if type(node) is Seq:
        inner = type_.values or ANY
        items = []
        for item in node.items:
            if type(item.value) is not str or inner.form != "string":
                item, faults = _scalar(item, inner, "") if type(item) is Scalar else typed(item, inner)
                if faults:
                    findings += faults
            items.append(item)
        return (node if items == node.items else Seq(items, node.origin)), findings
    changed = {}
    embeddings = EMBEDDINGS.get(type_.name)
    known, others = type_.fields, type_.values or ANY
    for key, child in node.fields.items():
        inner = known.get(key, others)
        if type(child) is Scalar:
            if type(child.value) is str and (
                inner.form == "string" or (inner.form == "int-or-string" and type_.owner in _READ_DIGITS)
            ):
                continue
            result, faults = _scalar(child, inner, key)
        elif embeddings and key in embeddings and type(child) is Map:
            document, faults = typed(child, embeddings[key].type)
            result = _written(embeddings[key].write(document), child)
        else:
            result, faults = typed(child, inner)
        if faults:
            findings += faults
        if result is not child:
            changed[key] = result
    return (Map({**node.fields, **changed}, node.origin) if changed else node), findings


@memoize
def _written(text: str, document: Node) -> Node:
    return Scalar(text, text, document.origin)


@memoize
def _scalar(node: Node, type_: Type, key: str) -> Typed:
    text, value, form = node.text, node.value, type_.form
    if form == "string":
        value = text
    elif form == "quantity":
        value = text = canonical_quantity(text) or canonical_quantity(str(value)) or text
    elif form == "boolean":
        value = BOOLEANS.get(text, value)
    elif form == "int-or-string" and type(value) is not int and not _DIGITS.fullmatch(text):
        value = text
    elif form in ("integer", "number", "int-or-string"):
        if type(number := read_bare(text)) in (int, float):
            value = int(number) if isinstance(number, float) and form != "number" and number.is_integer() else number
        if _LEADING_ZERO.fullmatch(text) and not (key in _FILE_MODES and type(number) is int):
            return Scalar(text, int(text.replace("_", "")[:18]), node.origin), (_leading_zero(node, key),)
    if isinstance(value, float) and not math.isfinite(value):
        message = f"YAML reads `{text}` as a number that JSON cannot represent"
        return Scalar(text, text, node.origin), (codes.WRONG_TYPE.error(node, message, help="put it in quotes"),)
    if value is None or (value == node.value and type(value) is type(node.value) and text == node.text):
        return node, ()
    return Scalar(text, value, node.origin), ()


def _leading_zero(node: Node, key: str) -> Finding:
    message = f"`{key or 'this item'}` has a leading zero, so kubectl may read `{node.text}` as octal"
    return codes.WRONG_TYPE.error(node, message, help=f"write `{node.text.lstrip('+-0') or 0}`")
