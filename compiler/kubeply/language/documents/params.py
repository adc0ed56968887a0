"""A layer's `params`, as written."""

from __future__ import annotations

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import show_field
from kubeply.core.nodes import Map, Node, Null, node_of
from kubeply.language.documents.models import ParamModel
from kubeply.language.documents.rule_syntax import Rule, read_rule
from kubeply.language.documents.validation import validate

LIMIT_KEYS = ("min", "max", "oneOf", "pattern")


class Declaration(Struct, frozen=True):
    """What one layer says of one param."""

    name: str
    node: Node
    model: ParamModel
    limits: Rule | None


def read_params(node: Node, findings: list[Finding]) -> list[Declaration]:
    declarations = []
    for name, stated in node.fields.items():
        if isinstance(stated, Null) and not stated.is_blank:
            findings.append(
                codes.MISPLACED.error(
                    stated,
                    "the `params` of all layers apply, and a higher layer cannot remove them",
                    help="remove this",
                )
            )
        elif stated.is_set and type(stated) is not Map:
            message = f"`params` declares `{name}`, so it takes a mapping, not {describe(stated)}"
            findings.append(codes.WRONG_TYPE.error(stated, message, help="to give it a value, write it under `vars`"))
        elif model := validate(ParamModel, stated if stated.is_set else Map({}, stated.origin), findings):
            limits = {key: stated[key] for key in LIMIT_KEYS if key in stated}
            rule = node_of({"field": show_field(("vars", name)), **limits}, stated.origin)
            declarations.append(Declaration(name, stated, model, read_rule(rule, findings) if limits else None))
    return declarations
