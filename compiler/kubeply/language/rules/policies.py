"""Rules on a task as a whole: bounds on its totals, and assertions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, listing
from kubeply.core.fields import show_field
from kubeply.core.nodes import Map, Node, Origin, Scalar, node_of, vars_behind
from kubeply.core.quantity import parse_quantity
from kubeply.kube.resources import is_accelerator
from kubeply.language.documents.rule_syntax import PLAIN_TOTALS, TOTAL, Rule, is_total
from kubeply.language.evaluate.operands import value_of
from kubeply.language.plan import Plan
from kubeply.language.rules.fallback_fields import SIDESTEPPED
from kubeply.language.rules.subjects import highest
from kubeply.language.rules.totals import Total, Totals

_FACT = re.compile(r"(?<![\w.])(?:cluster|task|workload)(?:\.[A-Za-z_]\w*)+")
_MOST_SHOWN = 8
_HOW_TO_COUNT = (
    "give it a maximum or the object that it names; for a kind that is not counted, list its operator or describe it "
    "with a WorkloadKind"
)


def total_faults(rule: Rule, totals: Totals, plan: Plan) -> Iterator[Finding]:
    total = totals.of(str(rule.path[1]))
    if total.unknown:
        yield _unknown(rule, total, plan)
        return
    amount, shown = total.amount, total.shown(total.amount)
    least, most = (None if bound is None else parse_quantity(bound) for bound in (rule.min, rule.max))
    if most is not None and amount > most:
        fault, help = (
            f"must be at most {rule.max}, but is {shown}",
            "ask for fewer or smaller pods, or ask the rule's owner",
        )
    elif least is not None and amount < least:
        fault, help = f"must be at least {rule.min}, but is {shown}", "ask for more, or ask the rule's owner"
    elif rule.one_of and not any(parse_quantity(choice.text) == amount for choice in rule.one_of):
        fault, help = f"cannot be {shown}", f"make it one of {listing(choice.text for choice in rule.one_of)}"
    else:
        if most is not None and is_accelerator(total.name):
            yield from _claimed_beside(rule, total, Total(total.name, totals.claimed()), most, plan)
        return
    also = [*_parts(total, plan), ("the rule is", rule.node.origin)]
    yield codes.CONSTRAINT.error(
        _cause(total, plan), f"`{rule.field}` {fault}", help=help, note=rule.why, also=also, field=rule.field
    )


def _claimed_beside(rule: Rule, total: Total, claimed: Total, most: Fraction | int, plan: Plan) -> Iterator[Finding]:
    """A claim names a class of devices and no resource, so only `total.accelerators` counts it."""
    if claimed.unknown or total.amount + claimed.amount > most:
        more = "an unknown number of" if claimed.unknown else claimed.shown(claimed.amount)
        yield SIDESTEPPED.warning(
            _cause(claimed, plan),
            f"`{rule.field}` may be at most {rule.max}, and leaves out the {more} devices that this claims through DRA",
            help="claim fewer; a rule on `total.accelerators` counts both",
            note=rule.why,
            also=[("the rule is", rule.node.origin)],
            field=rule.field,
        )


def _unknown(rule: Rule, total: Total, plan: Plan) -> Finding:
    share = next(share for share in total.shares if share.unknown)
    name = show_field((TOTAL, total.name))
    return codes.CONSTRAINT.error(
        _cause(Total(total.name, [share]), plan),
        f"`{name}` cannot be known, so its rule cannot hold: {share.unknown}",
        help=_HOW_TO_COUNT,
        note=rule.why,
        also=[("the rule is", rule.node.origin)],
        field=name,
    )


def _cause(total: Total, plan: Plan) -> Origin:
    """The largest share's line, among those that are equally high."""
    shares = sorted(total.shares, key=lambda share: -(share.each and share.pods * share.each))
    return cause_of([cause for share in shares for cause in share.causes], plan)


def cause_of(nodes: Sequence[Node], plan: Plan) -> Origin:
    origins = [each.origin for node in nodes for each in (*(value for _, value in vars_behind(node.origin)), node)]
    return highest(origins, plan.layers) or plan.task.origin


def _parts(total: Total, plan: Plan) -> Iterator[tuple[str, Origin]]:
    for share in total.shares[:_MOST_SHOWN]:
        # The count may stand far from the pod, as in an autoscaler.
        counts = [cause for cause in share.causes if cause.integer == share.pods > 1]
        yield f"{share.name} counts as {total.spelt(share)},", cause_of(counts or share.causes, plan)


class _Asked(Mapping[str, Node]):
    """`total`, as an expression sees it: it has every resource, and counts only those that are read."""

    def __init__(self, totals: Totals, plan: Plan) -> None:
        self.totals = totals
        self.plan = plan
        self.read: dict[str, Total] = {}

    def __getitem__(self, name: str) -> Node:
        if not is_total(name):
            raise KeyError(name)
        total = self.read[name] = self.read.get(name) or self.totals.of(name)
        amount = total.amount
        number = amount.numerator if amount.denominator == 1 else float(amount)
        return Scalar(str(number), number, _cause(total, self.plan))

    def __contains__(self, name: object) -> bool:
        return is_total(name)

    def __iter__(self) -> Iterator[str]:
        return iter(PLAIN_TOTALS)

    def __len__(self) -> int:
        return len(PLAIN_TOTALS)


def assertion_faults(rule: Rule, totals: Totals, plan: Plan) -> Iterator[Finding]:
    asked = _Asked(totals, plan)
    scope = plan.scope.with_names({TOTAL: Map(asked, rule.node.origin)})
    result = scope.evaluate(rule.assertion)
    verdict = value_of(result) if type(result) is Scalar else None
    if unknown := next((total for total in asked.read.values() if total.unknown), None):
        yield _unknown(rule, unknown, plan)
    elif scope.findings:
        yield from scope.findings
    elif type(verdict) is not bool:
        help = "compare it, as in `${{ vars.size <= 8 }}`"
        yield codes.EXPRESSION.error(
            result.origin, f"`assert` must be true or false, not {describe(result)}", help=help
        )
    elif not verdict:
        values = {name: value for name, value in vars_behind(result.origin) if not name.startswith(f"{TOTAL}.")}
        values |= {show_field((TOTAL, name)): asked[name] for name in list(asked.read)}
        also = [(f"`{name}` is {describe(value)}, set", value.origin) for name, value in values.items()]
        for name in dict.fromkeys(_FACT.findall(rule.assertion.text)):
            if name not in values and (fact := scope.evaluate(node_of(f"${{{{ {name} }}}}"))).is_set:
                also.append((f"`{name}` is {describe(fact)}, read", rule.assertion.origin))
        expression = rule.assertion.text.strip().removeprefix("${{").removesuffix("}}").strip()
        yield codes.CONSTRAINT.error(
            cause_of(list(values.values()), plan),
            f"this breaks the assertion `{' '.join(expression.split())}`",
            help="change one of its values, or ask the rule's owner",
            note=rule.why,
            also=[*also, ("the rule is", rule.node.origin)],
        )
