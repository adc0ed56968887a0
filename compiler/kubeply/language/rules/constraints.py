"""`required`, `forbidden`, `min`, `max`, `oneOf` and `pattern`."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, listing
from kubeply.core.fields import Path, follow, show_field
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, NOWHERE, Node, Origin, Scalar, Seq
from kubeply.core.quantity import parse_quantity
from kubeply.core.scalars import BOOLEANS, read_bare
from kubeply.kube.objects import label
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.merge.history import writes_to
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    holds_quantities,
    subjects_of,
    task_value,
    values_at,
    var_at,
    wrapped_pods,
    wrapper_of,
)

ACCOUNT, ACCOUNT_ALIAS = "serviceAccountName", "serviceAccount"


def check_constraint(rule: Rule, outcome: Outcome) -> Iterator[Finding]:
    plan, root = outcome.plan, str(rule.path[0])
    if root in TASK_ROOTS:
        for path, node, _ in expand(task_value(root, plan, plan.scope, plan.applied), rule.path[1:]):
            yield from _judged(rule, var_at(plan.scope, path) if root == "vars" else node, NOWHERE, rule.field)
        return
    if "wrapper" in rule.path:
        for _, pod in wrapped_pods(rule.path, outcome):
            for node in values_at(wrapper_of(pod), rule.path[rule.path.index("wrapper") + 1 :]):
                yield from _judged(rule, node, NOWHERE, rule.field)
    for subject in () if _every_container_passes(rule, outcome) else subjects_of(rule.path, outcome):
        manifest = subject.finished.judged
        if subject.path[-1:] == (ACCOUNT,) or any(_objection(rule, node) for node in values_at(manifest, subject.path)):
            for path, node, _ in expand(manifest, subject.path):
                if path[-1:] == (ACCOUNT,) and not node:
                    node = follow(manifest, (*path[:-1], ACCOUNT_ALIAS)) or node
                where = node.origin if node.is_set else _remover(subject, path)
                yield from _judged(rule, node, where, f"{label(manifest)} {show_field(path)}")


def _every_container_passes(rule: Rule, outcome: Outcome) -> bool:
    """The usual case for the usual rule, told without walking down from the top of each manifest."""
    if rule.path[:3] != ("pod", "containers", None):
        return False
    for finished in outcome.objects:
        if finished.judged is not finished.manifest:
            return False
        for pod in finished.draft.pods:
            for container in pod.containers + pod.init_containers:
                for node in values_at(container, rule.path[3:]):
                    if _objection(rule, node):
                        return False
    return True


def _remover(subject: Subject, path: Path) -> Origin:
    """The line that removed a value or, if it was never set, none: the task itself then takes the blame."""
    writes = writes_to(subject.finished.draft, path)
    return writes[-1].node.origin if writes and writes[-1].discards else NOWHERE


def _judged(rule: Rule, node: Node, if_absent: Origin, field: str) -> Iterator[Finding]:
    if objection := _objection(rule, node):
        culprit, message, help = objection
        where = if_absent if not culprit.is_set else culprit.origin if rule.is_forbidden else culprit
        also = [("the rule is", rule.node.origin)]
        yield codes.CONSTRAINT.error(
            where, f"`{rule.field}` {message}", help=help, note=rule.why, also=also, field=field
        )


@shared
def _objection(rule: Rule, node: Node) -> tuple[Node, str, str] | None:
    """The value at fault, what is wrong with it, and the fix."""
    if not node.is_set:
        return (ABSENT, "is required", "set it") if rule.is_required else None
    if rule.is_forbidden:
        return node, "is forbidden", "remove it"
    for value in node.items if type(node) is Seq else [node]:
        shown = describe(value)
        if rule.min or rule.max:
            amount = parse_quantity(value.text)
            if amount is None and isinstance(value.value, int | float):
                amount = parse_quantity(str(value.value))
            for bound, word, sign in ((rule.min, "least", -1), (rule.max, "most", 1)):
                if bound and amount is None:
                    return value, f"must be at {word} {bound}, but {shown} is no number or quantity", ""
                if bound and amount is not None and (amount - (parse_quantity(bound) or 0)) * sign > 0:
                    return (
                        value,
                        f"must be at {word} {bound}, but is {shown}",
                        f"{'raise' if sign < 0 else 'lower'} it, or ask the rule's owner",
                    )
        if rule.one_of and not any(_is_same(value, choice, holds_quantities(rule.path)) for choice in rule.one_of):
            return value, f"cannot be {shown}", f"use one of {listing((choice.text for choice in rule.one_of), 50)}"
        if rule.pattern and not (type(value) is Scalar and rule.pattern.matches(value.text)):
            return value, f"cannot be {shown}", f"use a value that matches `{rule.pattern.text}` as a whole"
    return None


def _is_same(value: Node, written: Node, is_quantity: bool) -> bool:
    """Whether a final value is what a rule wrote, were that given the same type."""
    if type(value) is not Scalar or value.text == written.text:
        return type(value) is Scalar
    if isinstance(value.value, bool):
        return value.value is BOOLEANS.get(written.text)
    if not isinstance(value.value, str):
        return value.value == read_bare(written.text)
    return is_quantity and parse_quantity(value.text) == parse_quantity(written.text)
