"""A layer's `rules`, as written."""

from __future__ import annotations

import re
import warnings
from typing import Literal

from pydantic import Field

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import BadField, Path, parse_field
from kubeply.core.nodes import Node
from kubeply.core.patterns import Pattern
from kubeply.core.quantity import parse_quantity
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.models import Model, Patterns
from kubeply.language.documents.validation import validate


class RuleModel(Model):
    field: str = Field(description="The field, as it is written in a layer.")
    why: str = Field("", description="The reason, which errors repeat.")
    merge: Literal["replace", "append", "union"] | None = Field(None, description="How higher layers merge into it.")
    merge_key: str | None = Field(None, alias="mergeKey", description="The key by which this list's items merge.")
    locked: bool = Field(False, description="Higher layers may not change it.")
    required: bool = Field(False, description="The final manifest must have it.")
    forbidden: bool = Field(False, description="The final manifest must not have it.")
    min: str | None = Field(None, description="The least number or quantity.")
    max: str | None = Field(None, description="The greatest number or quantity.")
    one_of: Patterns | None = Field(None, alias="oneOf", description="The values that it may have.")
    pattern: str | None = Field(None, description="A regular expression that the whole value must match.")


class Rule:
    def __init__(self, node: Node, model: RuleModel, path: Path, pattern: Pattern | None) -> None:
        self.node = node
        self.path = path
        self.field = model.field
        self.why = model.why
        self.merge = model.merge
        self.merge_key = model.merge_key
        self.is_lock = model.locked
        self.is_required = model.required
        self.is_forbidden = model.forbidden
        self.min = model.min
        self.max = model.max
        self.one_of = entries(node["oneOf"])
        self.pattern = pattern
        self.is_merge_rule = bool(self.merge or self.merge_key)
        self.is_constraint = any((self.is_required, self.is_forbidden, self.min, self.max, self.one_of, pattern))

    @property
    def demands(self) -> list[str]:
        """What the rule says, in the words of a layer."""
        flags = {"locked": self.is_lock, "required": self.is_required, "forbidden": self.is_forbidden}
        values = {key: self.node[key] for key in ("merge", "mergeKey", "min", "max", "oneOf", "pattern")}
        return [key for key, holds in flags.items() if holds] + [
            f"{key} {', '.join(entry.text for entry in entries(node))}" for key, node in values.items() if node.is_set
        ]


def read_rule(node: Node, findings: list[Finding]) -> Rule | None:
    known = len(findings)
    model = validate(RuleModel, node, findings)
    if model is None:
        return None
    try:
        path = parse_field(model.field)
    except BadField as error:
        findings.append(codes.INVALID_VALUE.error(node["field"], str(error)))
        return None
    for key in ("min", "max"):
        if key in node and parse_quantity(node[key].text) is None:
            message = f"`{key}` takes a number or a quantity, not {describe(node[key])}"
            findings.append(codes.WRONG_TYPE.error(node[key], message))
    rule = Rule(node, model, path, _pattern(node["pattern"], findings))
    if len(findings) == known and not rule.demands:
        help = "add `locked`, `merge`, `mergeKey`, `required`, `forbidden`, `min`, `max`, `oneOf` or `pattern`"
        note = "rules add up: a higher layer cannot lift one"
        findings.append(codes.MISSING_FIELD.error(node, "this rule demands nothing", help=help, note=note))
    if rule.merge and rule.merge_key:
        message = "a list merges either by `mergeKey` or as `merge` says"
        findings.append(codes.INVALID_VALUE.error(node["mergeKey"], message, help="remove one of the two"))
    return rule if len(findings) == known else None


def _pattern(node: Node, findings: list[Finding]) -> Pattern | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Pattern(re.compile(node.text), is_whole=True) if node.is_set else None
    except (re.error, OverflowError, RecursionError) as error:
        findings.append(codes.INVALID_VALUE.error(node, f"this is not a regular expression: {error}"))
        return None
