"""`required`, `forbidden`, `min`, `max`, `oneOf`, `pattern` and `notPattern`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kubeply.checks.placeholders import is_placeholder
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, listing
from kubeply.core.fields import Glob, Path, follow, show_field, spelt_out
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Node, Origin, Scalar, Seq
from kubeply.core.quantity import parse_quantity
from kubeply.core.scalars import BOOLEANS, read_bare
from kubeply.kube.kinds import Presence
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.finish.structured import format_of
from kubeply.language.merge.sites import POD_ROOTS
from kubeply.language.plan import Plan
from kubeply.language.rules.fallback_fields import (
    ACCOUNT,
    ACCOUNT_ALIAS,
    SIDESTEPPED,
    Part,
    may_have_stand_ins,
    stand_ins,
)
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    holds_quantities,
    in_task,
    loose_subjects,
    subjects_of,
    task_value,
    values_at,
    var_at,
    wrapped_pods,
    wrapper_of,
)


def check_constraint(rule: Rule, outcome: Outcome) -> Iterator[Finding]:
    plan, root = outcome.plan, str(rule.path[0])
    if root in TASK_ROOTS:
        # A chart's own defaults are bound by limits on values, but are not written, as `required` and `forbidden` ask.
        has_files = not (rule.is_required or rule.is_forbidden) if root == "chart" else len(rule.path) > 3
        value = task_value(root, plan, plan.scope, plan.applied, has_files)
        paths = _each_path(rule, in_task(rule.path)[1:], value)
        for path, node, _ in (found for each in paths for found in expand(value, each, root)):
            yield from _judged(rule, var_at(plan.scope, path) if root == "vars" else node, NOWHERE, rule.field)
        return
    if "wrapper" in rule.path:
        for _, pod in wrapped_pods(rule.path, outcome):
            for node in values_at(wrapper_of(pod), rule.path[rule.path.index("wrapper") + 1 :]):
                yield from _judged(rule, node, NOWHERE, rule.field)
    has_stand_ins = may_have_stand_ins(rule.path)
    for subject in _each(rule, subjects_of, outcome):
        manifest, draft = subject.root, subject.finished.draft
        if rule.judges_values and (draft.kind.layout.has_placeholders or draft.created_by or plan.task.callers):
            yield from _left_open(rule, subject)
        elif subject.path[-1:] == (ACCOUNT,) or any(
            _objection(rule, node) for node in values_at(manifest, subject.path)
        ):
            for path, node, _ in expand(manifest, subject.path):
                if path[-1:] == (ACCOUNT,) and not node:
                    node = follow(manifest, (*path[:-1], ACCOUNT_ALIAS)) or node
                where = node.origin if node.is_set else _remover(subject, path)
                yield from _judged(rule, node, where, subject.field(path))
        if has_stand_ins:
            yield from _of_stand_ins(rule, subject)
    for subject in _each(rule, loose_subjects, outcome):
        manifest = subject.root
        for path, node, _ in expand(manifest, subject.path):
            if node.is_set:
                yield from _judged(rule, node, NOWHERE, subject.field(path))
        yield from _of_stand_ins(rule, subject)


def _left_open(rule: Rule, subject: Subject) -> Iterator[Finding]:
    """Where an operator fills values in, those that it will change cannot be judged."""
    for path, node, _ in expand(subject.root, subject.path):
        if not rule.is_forbidden and (open_value := next(filter(is_placeholder, node.items or [node]), None)):
            message = f"`{rule.field}` has a rule, which cannot check a value that is filled in when the step runs"
            also, help = [("the rule is", rule.node.origin)], "write the value out, or ask the rule's owner"
            yield SIDESTEPPED.warning(
                open_value.origin, message, help=help, note=rule.why, also=also, field=subject.field(path)
            )
        else:
            yield from _judged(rule, node, node.origin if node.is_set else _remover(subject, path), subject.field(path))


def _each(rule: Rule, find: Callable[[Path, Outcome], Iterator[Subject]], outcome: Outcome) -> Iterator[Subject]:
    for subject in find(rule.path, outcome):
        if rule.has_globs:
            yield from (subject._replace(path=path) for path in _each_path(rule, subject.path, subject.root))
        else:
            yield subject


def _each_path(rule: Rule, path: Path, root: Node) -> list[Path]:
    """A glob at the end of a path is kept where it matches nothing, so that `required` asks for one such item."""
    return spelt_out(path, root) or ([path] if rule.is_required and isinstance(path[-1], Glob) else [])


def unjudged_pods(outcome: Outcome) -> Iterator[Finding]:
    """Layers and rules skip groups that cannot be told apart. A check refuses those, but `allow` can lift a check."""
    for draft, manifest in outcome.objects:
        if draft.kind.roles and (outcome.plan.allowed or draft.kind.document.is_set):
            rules = (rule for _, rule in outcome.plan.rules if rule.is_lock or rule.is_constraint)
            rule = next((rule for rule in rules if rule.path[0] in POD_ROOTS), None)
            for role in draft.kind.roles:
                items = manifest.at(*role.holder)
                if (
                    rule
                    and role.list_key
                    and role.presence is not Presence.NESTED
                    and items.items
                    and all(pod.site.role.holder != role.holder for pod in draft.pods)
                ):
                    message = f"`{rule.field}` has a rule, which cannot check pods that cannot be told apart"
                    also, help = [("the rule is", rule.node.origin)], f"give each item a `{role.list_key}` of its own"
                    yield codes.CONSTRAINT.error(items, message, help=help, note=rule.why, also=also)


def unreadable_files(rule: Rule, plan: Plan) -> Iterator[Finding]:
    """A rule that reaches inside a file must not pass because the file cannot be read."""
    value = task_value("configMaps", plan, plan.scope, plan.applied, has_files=True)
    for path, text, _ in expand(value, rule.path[1:4]):
        if type(text) is Scalar and (embedding := format_of(path[-1])):
            try:
                embedding.document_of(text)
            except CompileError as refusal:
                fault = refusal.findings[0]
                message = f"`{rule.field}` has a rule, which cannot be checked: {fault.message}"
                also, help = [("the rule is", rule.node.origin)], "make the file one mapping, in plain YAML or JSON"
                yield codes.CONSTRAINT.error(fault.at, message, help=help, note=rule.why, also=also, field=rule.field)


def _of_stand_ins(rule: Rule, subject: Subject) -> Iterator[Finding]:
    """`forbidden` speaks of what is written, unless the other field gives just the same thing."""
    manifest = subject.root
    for part, path, node in stand_ins(manifest, subject.path):
        field = subject.field(path)
        is_same_thing = part is Part.SPELLING or (path[-2:-1] == ("limits",) and "/" in str(path[-1]))
        faults: Iterable[Finding]
        if rule.is_forbidden:
            faults = _judged(rule, node, NOWHERE, field) if is_same_thing or part is Part.OVERRIDE else ()
        elif part is Part.SOURCE and rule.judges_values:
            message = f"`{rule.field}` has a rule, which cannot check a value that is read from elsewhere"
            also, help = [("the rule is", rule.node.origin)], "write the value out, or ask the rule's owner"
            faults = [SIDESTEPPED.warning(node.origin, message, help=help, note=rule.why, also=also, field=field)]
        elif not rule.judges_values:
            continue
        elif part is Part.SPELLING:
            faults = _judged(rule, _respelt(node, path, manifest["kind"].text), NOWHERE, field)
        else:
            faults = _judged(rule, node, NOWHERE, field)
        for fault in faults:
            if fault.code == codes.CONSTRAINT.name:
                other = f"`{show_field(path[-2:])}`"
                if "securityContext" in path:
                    other = "a container's own" if part is Part.OVERRIDE else "the pod's"
                fault = fault._replace(message=f"{fault.message} ({other} takes effect in its place)")
            yield fault._replace(severity="warning", code=SIDESTEPPED.name) if part is Part.OVERRIDE else fault


def _respelt(node: Node, path: Path, kind: str) -> Node:
    """A value of a Secret's or ConfigMap's one mapping, as it would be written in the other."""
    from base64 import b64decode, b64encode

    is_text = path[0] == "stringData" or (path[0] == "data" and kind == "ConfigMap")
    try:
        content = b64encode(node.text.encode(errors="replace")) if is_text else b64decode(node.text)
    except ValueError:
        return node
    return Scalar(text := content.decode(errors="replace"), text, node.origin)


def every_container_passes(rule: Rule, outcome: Outcome) -> bool:
    """The usual case for the usual rule, told without walking down from the top of each manifest."""
    if (path := _in_every_container(rule)) is None or outcome.plan.task.callers:
        return False
    for draft, manifest in outcome.ruled:
        layout = draft.kind.layout
        if layout.is_mapped or draft.created_by or (layout.containers and layout.loose_containers(manifest)):
            return False
        for pod in draft.pods:
            for container in pod.containers + pod.init_containers:
                for node in values_at(container, path):
                    if _objection(rule, node):
                        return False
    return True


@memoize
def _in_every_container(rule: Rule) -> Path | None:
    """The rest of a plain path that starts at `pod.containers[*]`."""
    is_plain = not (rule.has_globs or "wrapper" in rule.path or may_have_stand_ins(rule.path))
    return rule.path[3:] if is_plain and rule.path[:3] == ("pod", "containers", None) else None


def _remover(subject: Subject, path: Path) -> Origin:
    """The line that removed a value or, if it was never set, none: the task itself then takes the blame."""
    writes = subject.writes(path)
    return writes[-1].node.origin if writes and writes[-1].discards else NOWHERE


def _judged(rule: Rule, node: Node, if_absent: Origin, field: str) -> Iterator[Finding]:
    if objection := _objection(rule, node):
        culprit, message, help = objection
        where = if_absent if not culprit.is_set else culprit.origin if rule.is_forbidden else culprit
        also = [("the rule is", rule.node.origin)]
        yield codes.CONSTRAINT.error(
            where, f"`{rule.field}` {message}", help=help, note=rule.why, also=also, field=field
        )


@memoize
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
                    return value, f"must be at {word} {bound}, but {shown} is not a number or a quantity", ""
                if bound and amount is not None and (amount - (parse_quantity(bound) or 0)) * sign > 0:
                    return (
                        value,
                        f"must be at {word} {bound}, but is {shown}",
                        f"{'raise' if sign < 0 else 'lower'} it, or ask the rule's owner",
                    )
        if rule.one_of and not any(_is_same(value, choice, holds_quantities(rule.path)) for choice in rule.one_of):
            return value, f"cannot be {shown}", f"use one of {listing((choice.text for choice in rule.one_of), 50)}"
        if rule.pattern and not (type(value) is Scalar and rule.pattern.matches(value.text, value)):
            return value, f"cannot be {shown}", f"use a value that matches `{rule.pattern.text}` as a whole"
        if rule.not_pattern and type(value) is not Scalar:
            return value, f"must not match `{rule.not_pattern.text}`, but {shown} is not text", "name a value inside it"
        if rule.not_pattern and rule.not_pattern.matches(value.text, value):
            return value, f"cannot be {shown}", f"use a value that does not match `{rule.not_pattern.text}`"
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
