"""Runs a pydantic model over a node, and puts what it finds at the user's lines."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from pydantic import ValidationError

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, did_you_mean, nearest
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq
from kubeply.kube.schema import named_type
from kubeply.language.documents.models import Model

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_Model = TypeVar("_Model", bound=Model)

_EXPECTED = {
    "string_type": "a single value",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "`true` or `false`",
    "bool_parsing": "`true` or `false`",
}


def validate(model: type[_Model], node: Node, findings: list[Finding], others: Collection[str] = ()) -> _Model | None:
    """`others` are keys that the caller reads itself. Unknown keys are reported; other faults also give None."""
    if type(node) is not Map:
        findings.append(codes.WRONG_TYPE.error(node, f"expected a mapping here, not {describe(node)}"))
        return None
    data = {
        key: _spelt(child)
        for key, child in node.fields.items()
        if child.is_set and key not in others and not key.startswith("x-")
    }
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors()
    findings += (_finding(error, model, node, others) for error in errors)
    unknown = [error["loc"] for error in errors if error["type"] == "extra_forbidden" and len(error["loc"]) == 1]
    if len(unknown) < len(errors):
        return None
    return model.model_validate({key: value for key, value in data.items() if (key,) not in unknown})


def _spelt(node: Node) -> Any:
    if type(node) is Map:
        return {key: _spelt(child) for key, child in node.fields.items()}
    if type(node) is Seq:
        return [_spelt(item) for item in node.items]
    return None if type(node) is Null else node.text


def _finding(error: ErrorDetails, model: type[Model], root: Node, others: Collection[str]) -> Finding:
    node, key = root, ""
    for step in error["loc"]:
        child = node[step] if isinstance(step, str) else node.items[step] if step < len(node.items) else ABSENT
        node, key = node if child is ABSENT else child, step if isinstance(step, str) else key
    match error["type"]:
        case "extra_forbidden":
            return unknown_key(key, node, [*_keys(model, error["loc"][:-1]), *others])
        case "missing":
            return codes.MISSING_FIELD.error(node, f"`{key}` is missing here")
        case "too_short" | "string_too_short":
            return codes.INVALID_VALUE.error(node, f"`{key}` is empty", help="give it a value, or remove it")
        case "literal_error":
            expected = str(error.get("ctx", {}).get("expected")).replace("'", "`")
            return codes.INVALID_VALUE.error(node, f"`{key}` cannot be {describe(node)}", help=f"write {expected}")
    expected = _EXPECTED.get(error["type"], "another kind of value")
    return codes.WRONG_TYPE.error(node, f"`{key}` takes {expected} here, not {describe(node)}")


def _keys(model: type[Model], path: tuple[str | int, ...]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if not path:
            yield field.alias or name
        elif path[0] == (field.alias or name):
            for inner in get_args(field.annotation):
                if isinstance(inner, type) and issubclass(inner, Model):
                    yield from _keys(inner, path[1:])


def unknown_key(key: str, node: Node, known: Iterable[str]) -> Finding:
    """A key that the language lacks: a slip, or a field of a pod or container that lost its indentation."""
    known = list(known)
    help = did_you_mean(key, known, or_list="the keys here are")
    guess = nearest(key, known)
    for part, type_name in (("container", "Container"), ("pod", "PodSpec")):
        if part in known and key in named_type(type_name).fields and (guess or "").lower() != key.lower():
            help = f"it belongs under `{part}`: check the indentation"
            break
    return codes.UNKNOWN_FIELD.error(node, f"unknown key `{key}`", help=help)
