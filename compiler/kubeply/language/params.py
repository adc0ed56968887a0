"""Params: vars that have a type, a description and limits."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from kubeply.core.diagnostics import Code, Finding, describe, listing, nearest, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Origin, Scalar, Seq, with_field
from kubeply.core.quantity import canonical_quantity, parse_quantity
from kubeply.core.scalars import BOOLEANS, read_bare
from kubeply.language.documents.layers import Section
from kubeply.language.documents.params import Declaration
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.expressions import Scope, is_dynamic
from kubeply.language.project_index import Task

PARAM = Code(
    "param",
    trigger="A param has no value, or one of another type or outside its limits; "
    "or a var's name is nearly that of a param.",
    effect="The task would run with a value that its profile was not written for.",
    fix="Set it under `vars`, or with `--set vars.NAME=VALUE`. `kubeply params TASK` lists them all.",
    allowable=False,
)

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "`true` or `false`",
    "quantity": "a quantity",
    "list": "a list",
    "mapping": "a mapping",
}


class Param:
    """The declarations of one name, lowest first. The limits of all hold, and otherwise the highest that speaks."""

    def __init__(self, declarations: Sequence[Declaration]) -> None:
        highest = declarations[::-1]
        self.name = declarations[0].name
        self.origin = declarations[0].node.origin
        self.type = next((each.model.type for each in highest if each.model.type), "string")
        self.doc = next((each.model.doc for each in highest if each.model.doc), "")
        self.default = next((each.node["default"] for each in highest if "default" in each.node.fields), ABSENT)
        self.example = next((each.node["example"] for each in highest if "example" in each.node), ABSENT)
        self.limits = [each.limits for each in declarations if each.limits]

    def bound(self, key: str) -> str | None:
        """The tightest `min` or `max`."""
        stated: list[str] = [bound for rule in self.limits if (bound := getattr(rule, key))]
        return (max if key == "min" else min)(stated, key=lambda text: parse_quantity(text) or 0, default=None)

    @property
    def choices(self) -> list[str] | None:
        lists = [[self.read(each).text for each in rule.one_of] for rule in self.limits if rule.one_of]
        return [text for text in lists[0] if all(text in other for other in lists)] if lists else None

    @property
    def patterns(self) -> list[str]:
        return [rule.pattern.text for rule in self.limits if rule.pattern]

    @property
    def takes(self) -> str:
        """Its type and limits, in words."""
        least, most, choices = self.bound("min"), self.bound("max"), self.choices
        words = _TYPES[self.type] + (", each item" if self.type == "list" and self.limits else "")
        if choices is not None:
            words = f"{words} " * (self.type == "list") + f"one of {listing(choices, 50) or 'no value at all'}"
        if least or most:
            words += (
                f" from {least} to {most}"
                if least and most
                else f" of at least {least}"
                if least
                else f" of at most {most}"
            )
        return words + (f" that matches {' and '.join(f'`{text}`' for text in self.patterns)}" if self.patterns else "")

    def read(self, node: Node) -> Node:
        """The value with its type. One that cannot take it is left as it is."""
        return _read(node, self.type)

    @memoize
    def objection(self, value: Node) -> Node | None:
        """The value, or the item of it, that it does not take."""
        wanted = {"list": Seq, "mapping": Map}.get(self.type, Scalar)
        if type(value) is not wanted or (wanted is Scalar and _typed(value, self.type) is None):
            return value
        items = value.items if wanted is Seq else [value]
        return next((item for item in items for rule in self.limits if not self._is_within(item, rule)), None)

    def _is_within(self, value: Node, rule: Rule) -> bool:
        amount = parse_quantity(value.text if isinstance(value.value, str) else str(value.value))
        for bound, sign in ((rule.min, -1), (rule.max, 1)):
            if bound and (amount is None or (amount - (parse_quantity(bound) or 0)) * sign > 0):
                return False
        if rule.one_of and not any(self._is_same(value, self.read(choice)) for choice in rule.one_of):
            return False
        return not rule.pattern or (type(value) is Scalar and rule.pattern.matches(value.text, value))

    def _is_same(self, value: Node, choice: Node) -> bool:
        if self.type == "quantity":
            return parse_quantity(value.text) == parse_quantity(choice.text)
        return value.text == choice.text if self.type == "list" else value.value == choice.value


def _read(node: Node, type_: str) -> Node:
    typed = _typed(node, type_) if type(node) is Scalar else None
    return node if typed is None else typed


@memoize
def _typed(node: Node, type_: str) -> Node | None:
    text, value = node.text, node.value
    if type_ == "string":
        value = text
    elif type_ == "quantity":
        value = text = canonical_quantity(text) or canonical_quantity(str(value)) or ""
    elif type_ == "boolean":
        value = BOOLEANS.get(text)
        text = str(value).lower()
    elif type_ in ("integer", "number"):
        value = read_bare(text)
        # kubectl would read a leading zero as octal, and a person would not.
        is_octal = text.lstrip("+-")[:1] == "0" and text.lstrip("+-")[1:2].isdigit()
        if isinstance(value, str | bool) or is_octal or (isinstance(value, float) and not math.isfinite(value)):
            return None
        if type_ == "integer":
            value, text = (int(value), str(int(value))) if value == int(value) else (None, text)
    if value is None or (type_ == "quantity" and not text):
        return None
    return (
        node
        if (text, value, type(value)) == (node.text, node.value, type(node.value))
        else Scalar(text, value, node.origin)
    )


@memoize
def params_in(sections: tuple[Section, ...]) -> Mapping[str, Param]:
    return params_of([each for section in sections for each in section.params])


def params_of(declarations: Sequence[Declaration]) -> Mapping[str, Param]:
    by_name: dict[str, list[Declaration]] = {}
    for each in declarations:
        by_name.setdefault(each.name, []).append(each)
    return {name: Param(found) for name, found in by_name.items()}


def with_types(variables: Node, params: Mapping[str, Param]) -> Node:
    """Those that hold an expression get their type when it is evaluated."""
    for name, param in params.items():
        if not is_dynamic(stated := variables[name]) and (value := param.read(stated)) is not stated:
            variables = with_field(variables, [name], value)
    return variables


def is_missing(param: Param, value: Node) -> bool:
    """`default: null` makes a param optional."""
    return not value.is_set and not isinstance(param.default, Null)


def with_examples(variables: Node, params: Mapping[str, Param]) -> Node:
    for name, param in params.items():
        if is_missing(param, variables[name]) and param.example.is_set:
            variables = with_field(variables, [name], param.example)
    return with_types(variables, params)


def param_faults(
    params: Mapping[str, Param], scope: Scope, task: Task, sections: Sequence[Section], mentions: Collection[Mention]
) -> Iterator[Finding]:
    slips = _slips(params, sections, mentions)
    for name, param in params.items():
        stated, known = scope.variables[name], len(scope.findings)
        value = scope.var(stated, f"vars.{name}")
        if name in slips:
            key, node = slips[name]
            message = f"there is no param `{key}`; `{name}` takes {param.takes}"
            yield _fault(param, node.origin, message, suggest(name))
        elif len(scope.findings) > known:
            continue
        elif is_missing(param, value):
            help = f"add `vars: {{{name}: ...}}` to the Task"
            if task.is_manual:
                help = f"pass `--set vars.{name}=...`" + (
                    "" if param.example.is_set else "; to build, give it an `example`"
                )
            where = task.origin if stated is ABSENT else stated.origin
            yield _fault(param, where, f"the param `{name}` has no value; it takes {param.takes}", help)
        elif (
            value.is_set
            and (culprit := param.objection(value)) is not None
            and not (task.callers and "{{" in culprit.text)
        ):
            message = f"the param `{name}` takes {param.takes}, not {describe(culprit)}"
            yield _fault(param, culprit.origin, message, "change it; `kubeply params` lists what each takes")


def _fault(param: Param, where: Origin, message: str, help: str) -> Finding:
    return PARAM.error(where, message, help=help, note=param.doc, also=[("it is declared", param.origin)])


def _slips(
    params: Mapping[str, Param], sections: Sequence[Section], mentions: Collection[Mention]
) -> dict[str, tuple[str, Node]]:
    """The vars that nothing reads and that look like a param which their layer does not set, by that param's name."""
    read = {mention[0] for mention in mentions if mention}
    slips = {}
    for section in () if () in mentions else sections:
        for key, node in section.vars.fields.items():
            guess = None if key in params or key in read else nearest(key, params.keys() - section.vars.fields.keys())
            if guess and abs(len(guess) - len(key)) <= 2:
                slips[guess] = key, node
    return slips
