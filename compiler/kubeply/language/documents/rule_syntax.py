"""A layer's `rules`, as written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, did_you_mean
from kubeply.core.fields import BadField, Glob, Path, parse_field, show_field, with_globs
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.core.patterns import Pattern, whole_pattern
from kubeply.core.quantity import parse_quantity
from kubeply.language.documents.models import Model, Patterns
from kubeply.language.documents.validation import validate

TOTAL = "total"
PODS, ACCELERATORS = "pods", "accelerators"
PLAIN_TOTALS = (PODS, ACCELERATORS, "cpu", "memory", "ephemeral-storage")


class RuleModel(Model):
    field: str = Field("", description="The field, as it is written in a layer; or a total, such as total.cpu.")
    why: str = Field("", description="The reason, which errors repeat.")
    locked: bool = Field(False, description="Higher layers may not change it.")
    required: bool = Field(False, description="The final manifest must have it.")
    forbidden: bool = Field(False, description="The final manifest must not have it.")
    merge: Literal["replace", "append", "union"] | None = Field(None, description="How higher layers merge into it.")
    merge_key: str | None = Field(None, alias="mergeKey", description="The key by which this list's items merge.")
    min: str | None = Field(None, description="The least number or quantity.")
    max: str | None = Field(None, description="The greatest number or quantity.")
    one_of: Patterns | None = Field(None, alias="oneOf", description="The values that it may have.")
    pattern: str | None = Field(None, description="A regular expression that the whole value must match.")
    not_pattern: str | None = Field(
        None, alias="notPattern", description="A regular expression that the whole value must not match."
    )
    assert_: str | None = Field(None, alias="assert", description="An expression that must be true. It takes no field.")

    def demands(self) -> dict[str, bool | str | list[str]]:
        """What it asks, by the keys of a layer."""
        stated = self.model_dump(by_alias=True, exclude={"field", "why"}, exclude_defaults=True)
        return {key: value for key, value in stated.items() if value is not False}


class Rule:
    """An assertion has an empty `path`."""

    def __init__(
        self, node: Node, model: RuleModel, path: Path, pattern: Pattern | None, not_pattern: Pattern | None = None
    ) -> None:
        self.node = node
        self.model = model
        self.path = with_globs(path)
        self.has_globs = any(isinstance(step, Glob) for step in self.path)
        self.field = model.field or "(the task)"
        self.why = model.why
        self.merge = model.merge
        self.merge_key = model.merge_key
        self.is_lock = model.locked
        self.is_required = model.required
        self.is_forbidden = model.forbidden
        self.min = model.min
        self.max = model.max
        self.one_of = [node_of(text, node.origin) for text in model.one_of or ()]
        self.pattern = pattern
        self.not_pattern = not_pattern
        self.assertion = node["assert"] if model.assert_ else ABSENT
        self.is_merge_rule = bool(self.merge or self.merge_key)
        self.judges_values = any((self.min, self.max, self.one_of, pattern, not_pattern))
        self.is_constraint = self.is_required or self.is_forbidden or self.judges_values

    @property
    def demands(self) -> list[str]:
        """What the rule says, in the words of a layer."""
        return [
            key if isinstance(value, bool) else f"{key} {value if isinstance(value, str) else ', '.join(value)}"
            for key, value in self.model.demands().items()
        ]


def is_total(name: object) -> bool:
    """Whether `total.NAME` means anything. A resource of any other name needs a domain."""
    return isinstance(name, str) and (name in PLAIN_TOTALS or "/" in name or name.startswith("hugepages-"))


def read_rule(node: Node, findings: list[Finding]) -> Rule | None:
    known = len(findings)
    model = validate(RuleModel, node, findings)
    if model is None:
        return None
    try:
        path = parse_field(model.field) if "field" in node else ()
    except BadField as error:
        findings.append(codes.INVALID_VALUE.error(node["field"], str(error)))
        return None
    patterns = [_pattern(node[key], findings) for key in ("pattern", "notPattern")]
    if len(findings) == known:
        findings += _faults(node, model, path)
    return Rule(node, model, path, *patterns) if len(findings) == known else None


def _faults(node: Node, model: RuleModel, path: Path) -> Iterator[Finding]:
    demands = model.demands()
    if model.assert_ is not None:
        yield from _assertion_faults(node, model.assert_, ["field"] if path else [*demands.keys() - {"assert"}])
    elif not path:
        yield codes.MISSING_FIELD.error(
            node,
            "`field` is missing here",
            help="add the field that the rule applies to, such as `field: container.image`",
        )
    elif not demands:
        help = (
            "add `locked`, `merge`, `mergeKey`, `required`, `forbidden`, `min`, `max`, `oneOf`, `pattern` or "
            "`notPattern`"
        )
        note = "the rules of all layers apply: a higher layer cannot turn one off"
        yield codes.MISSING_FIELD.error(node, "this rule has nothing to enforce", help=help, note=note)
    elif path[0] == TOTAL:
        yield from _total_faults(node, path, [key for key in demands if key not in ("min", "max", "oneOf")])
    for key, bound in (("min", model.min), ("max", model.max)):
        if bound is not None and parse_quantity(bound) is None:
            yield codes.WRONG_TYPE.error(node[key], f"`{key}` takes a number or a quantity, not {describe(node[key])}")
    least, most = (parse_quantity(bound or "") for bound in (model.min, model.max))
    if least is not None and most is not None and least > most:
        yield codes.INVALID_VALUE.error(node["min"], "no value is within these bounds", help="swap `min` and `max`")
    if model.merge and model.merge_key:
        message = "a list merges either by `mergeKey` or as `merge` says"
        yield codes.INVALID_VALUE.error(node["mergeKey"], message, help="remove one of the two")


def _assertion_faults(node: Node, text: str, others: list[str]) -> Iterator[Finding]:
    if others:
        key = min(others)
        help = "write one rule for the assertion, and another for the field"
        yield codes.MISPLACED.error(node[key], f"a rule with `assert` cannot have `{key}`", help=help)
    if "${{" not in text:
        help = f'write it as an expression: `assert: "${{{{ {text} }}}}"`'
        yield codes.EXPRESSION.error(node["assert"], "`assert` takes an expression", help=help)


def _total_faults(node: Node, path: Path, others: list[str]) -> Iterator[Finding]:
    if len(path) != 2 or not is_total(path[1]):
        name = ".".join(map(str, path[1:]))
        help = did_you_mean(name, PLAIN_TOTALS)
        if "/" in name:
            help = f"write `{show_field((TOTAL, name))}`"
        help = help or 'use `total.pods`, `total.accelerators`, `total.cpu`, or one such as `total["nvidia.com/gpu"]`'
        yield codes.UNKNOWN_FIELD.error(node["field"], f"there is no total `{node['field'].text}`", help=help)
    for key in others:
        help = "use `min`, `max` or `oneOf`; `max: 0` forbids a resource"
        yield codes.MISPLACED.error(node[key], f"`{key}` does not apply to a total", help=help)


def _pattern(node: Node, findings: list[Finding]) -> Pattern | None:
    try:
        return whole_pattern(node) if node.is_set else None
    except CompileError as refusal:
        findings += refusal.findings
        return None
