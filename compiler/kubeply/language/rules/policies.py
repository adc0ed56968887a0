"""Bounds on a task's totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.fields import show_field
from kubeply.core.nodes import Node, Origin, vars_behind
from kubeply.core.quantity import parse_quantity
from kubeply.kube.objects import label
from kubeply.kube.resources import is_accelerator
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.plan import Plan
from kubeply.language.rules.fallback_fields import SIDESTEPPED
from kubeply.language.rules.subjects import highest
from kubeply.language.rules.totals import Total, Totals

_MOST_SHOWN = 8
_HOW_TO_COUNT = (
    "set a maximum, or add the object that it refers to; for a kind whose pods kubeply cannot count, "
    "list its operator or describe it with a WorkloadKind"
)


def total_faults(rule: Rule, totals: Totals, plan: Plan) -> Iterator[Finding]:
    total = totals.of(str(rule.path[1]))
    if total.unknown:
        yield unknown_total(rule, total, plan)
        return
    for node in total.left_open[:1]:
        message = f"`{rule.field}` has a rule, which cannot count what is filled in when the step runs"
        also, help = [("the rule is", rule.node.origin)], "write the value out, or ask the rule's owner"
        yield SIDESTEPPED.warning(node.origin, message, help=help, note=rule.why, also=also, field=rule.field)
    amount, shown = total.amount, total.shown(total.amount)
    least, most = (None if bound is None else parse_quantity(bound) for bound in (rule.min, rule.max))
    if most is not None and amount > most:
        fault, help = (
            f"must be at most {rule.max}, but is {shown}",
            "give the ScaledObject a `maxReplicaCount`, or ask the rule's owner"
            if any(share.default_of.is_set for share in total.shares)
            else "ask for fewer or smaller pods, or ask the rule's owner",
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
        cause_of_total(total, plan), f"`{rule.field}` {fault}", help=help, note=rule.why, also=also, field=rule.field
    )


def excess_faults(rule: Rule, totals: Totals, plan: Plan) -> Iterator[Finding]:
    """For a part of another task, which can break only the rule's `max`."""
    if totals.of(str(rule.path[1])).amount > (parse_quantity(rule.max or "") or 0):
        yield from total_faults(rule, totals, plan)


def _claimed_beside(rule: Rule, total: Total, claimed: Total, most: Fraction | int, plan: Plan) -> Iterator[Finding]:
    """A claim names a class of devices and no resource, so only `total.accelerators` counts it."""
    if claimed.unknown or total.amount + claimed.amount > most:
        more = "an unknown number of" if claimed.unknown else claimed.shown(claimed.amount)
        yield SIDESTEPPED.warning(
            cause_of_total(claimed, plan),
            f"`{rule.field}` may be at most {rule.max}, and leaves out the {more} devices that this claims through DRA",
            help="claim fewer; a rule on `total.accelerators` counts both",
            note=rule.why,
            also=[("the rule is", rule.node.origin)],
            field=rule.field,
        )


def unknown_total(rule: Rule, total: Total, plan: Plan) -> Finding:
    share = next(share for share in total.shares if share.unknown)
    name = show_field((TOTAL, total.name))
    return codes.CONSTRAINT.error(
        cause_of_total(Total(total.name, [share]), plan),
        f"`{name}` cannot be known, so its rule cannot be checked: {share.unknown}",
        help=_HOW_TO_COUNT,
        note=rule.why,
        also=[("the rule is", rule.node.origin)],
        field=name,
    )


def cause_of_total(total: Total, plan: Plan) -> Origin:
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
        if (scaler := share.default_of).is_set:
            yield f"{int(share.pods)} is the default `maxReplicaCount` of {label(scaler)},", scaler["spec"].origin
