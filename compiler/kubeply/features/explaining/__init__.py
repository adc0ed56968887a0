"""`explain`: who set a field, and why that value won."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, did_you_mean
from kubeply.core.fields import BadField, Path, by_name, parse_field, show_field
from kubeply.core.nodes import ABSENT, COMMAND_LINE, Map, Node, Seq
from kubeply.driver.secret_values import secrets_in
from kubeply.features.explaining.showing import annotated, one_line
from kubeply.features.explaining.writers import (
    NO_EFFECT,
    VarValue,
    Writer,
    image_writers,
    layer_name,
    namespace_writers,
    said_by_layers,
    verdicts,
    wrapped_writers,
    writers_of,
)
from kubeply.kube.embedded import Written
from kubeply.kube.objects import label
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.documents.rule_syntax import PLAIN_TOTALS, TOTAL, Rule, is_total
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.finish.structured import emit_spelt
from kubeply.language.merge.history import wrapper_writes
from kubeply.language.merge.images import Rewritten
from kubeply.language.merge.table import Strategy, place_of
from kubeply.language.rules import WorldOf
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    first_unknown,
    in_task,
    layer_at,
    loose_subjects,
    subjects_of,
    task_value,
    var_at,
    wrapped_pods,
    wrapper_of,
)
from kubeply.syntax.emit import emit

__all__ = ["Answer", "Explanation", "VarValue", "Writer", "explain", "one_line"]


class Answer(NamedTuple):
    """One field, in the pods or objects where its story is the same."""

    field: str
    subjects: tuple[str, ...]
    value: str  # empty where it is not set
    writers: tuple[Writer, ...]  # lowest first
    merge_rule: str
    rules: tuple[str, ...]  # the locks and constraints on it


class Explanation(NamedTuple):
    cluster: str
    task: str
    answers: tuple[Answer, ...]  # for a field
    lines: tuple[tuple[str, str], ...]  # for no field: each line of the manifests, with its value's origin
    diagnostics: tuple[Diagnostic, ...]


def explain(
    outcome: Outcome, field: str | None, diagnostics: tuple[Diagnostic, ...], world_of: WorldOf | None = None
) -> Explanation:
    plan = outcome.plan
    if field is None:
        hiding = secrets_in(outcome).hiding
        lines = [line for each in outcome.objects for line in (("---", ""), *annotated(hiding(each.manifest)))]
        return Explanation(plan.cluster.name, plan.task.key, (), tuple(lines[1:]), diagnostics)
    try:
        path = parse_field(field)
    except BadField as error:
        raise CompileError(codes.INVALID_VALUE.error(COMMAND_LINE, str(error))) from None
    if path[0] == TOTAL:
        answer = _total_answer(outcome, path, world_of)
        return Explanation(plan.cluster.name, plan.task.key, (answer,), (), diagnostics)
    if path[0] == "params" and len(path) == 2:
        path = ("vars", path[1])
    if path[0] not in (roots := BODY_KEYS | {"allow", TOTAL}):
        help = did_you_mean(str(path[0]), roots, or_list="a field starts with one of")
        raise CompileError(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"a layer has no field `{path[0]}`", help=help))
    grouped: dict[Answer, list[str]] = {}
    for answer in _answers(outcome, path):
        grouped.setdefault(answer._replace(subjects=()), []).extend(answer.subjects)
    if not grouped:
        raise CompileError(
            codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"this task has no `{field}`", help=_help(outcome, path))
        )
    answers = tuple(answer._replace(subjects=tuple(subjects)) for answer, subjects in grouped.items())
    return Explanation(plan.cluster.name, plan.task.key, answers, (), diagnostics)


def _help(outcome: Outcome, path: Path) -> str:
    for finished in outcome.objects:
        draft = finished.draft
        if (
            path[0] == "roles"
            and path[1:]
            and path[1] not in (roles := {pod.site.role.name for pod in draft.pods} - {""})
        ):
            return did_you_mean(str(path[1]), roles, or_list="its roles are")
        if (
            draft.is_workload
            and (miss := first_unknown(place_of(draft.type), path))
            and path[0] in ("spec", "metadata")
        ):
            return did_you_mean(str(path[miss[1]]), miss[0].type.fields)
    return ""


def _answers(outcome: Outcome, field: Path) -> Iterator[Answer]:
    if field[0] in TASK_ROOTS:
        yield _task_answer(outcome, field)
        return
    for finished, pod in wrapped_pods(field, outcome):
        final = wrapper_of(pod)
        writers = writers_of(outcome, wrapper_writes(finished.draft, pod), final)
        name = f"{label(finished.manifest)} {pod.site}".rstrip()
        rule = "wrappers nest: the lowest layer's runs first, and starts the next"
        yield Answer(show_field(field), (name,), _final(outcome, final), writers, rule, _rules_on(outcome, field))
    for subject in subjects_of(field, outcome):
        yield from _object_answers(outcome, field, subject)
    for subject in loose_subjects(field, outcome):
        if any(found.node.is_set for found in expand(subject.root, subject.path)):
            yield from _object_answers(outcome, subject.path, subject)


def _object_answers(outcome: Outcome, field: Path, subject: Subject) -> Iterator[Answer]:
    draft, manifest = subject.finished.draft, subject.root
    top = draft.steps[-1].applied
    for path, final, _ in expand(manifest, subject.path):
        if not final.is_set and (miss := first_unknown(subject.place((), top), path)):
            help = did_you_mean(str(path[miss[1]]), miss[0].type.fields)
            raise CompileError(
                codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"no schema has `{show_field(field)}`", help=help)
            )
        path = by_name(manifest, path)
        # An index means nothing to a lower layer, so the story told is that of the whole list.
        story = path[: next((index for index, step in enumerate(path) if isinstance(step, int)), len(path))]
        writes = subject.writes(story)
        whole = expand(manifest, story)[0].node
        place = subject.place(story, writes[-1].applied if writes else top)
        strategy = place.strategy
        if strategy is Strategy.HIGHER_WINS and type(whole) in (Map, Seq):
            strategy = Strategy.BY_KEY if type(whole) is Map else Strategy.REPLACE
        rule = strategy.value + (f", by `{'` and `'.join(place.keys)}`" if strategy is Strategy.BY_ITEM else "")
        rule += f", as {place.rule.node.origin} says" if place.rule else ""
        stars = len(field) - field.index(None) if None in field else 0
        shown = show_field((*field[: len(field) - stars], *path[len(path) - stars :]))
        name = f"{label(subject.finished.manifest)} {subject.pod.site if subject.pod else ''}".rstrip()
        if story == ("metadata", "namespace"):
            writers = namespace_writers(outcome, writes, whole)
            if any(writer.verdict == NO_EFFECT for writer in writers):
                rule = "`metadata.namespace` applies only to objects that set none; `patches` moves one that does"
        elif story[-1:] == ("image",) and whole.text:
            writers = image_writers(outcome, writes, whole)
            rule += ", and then `images` rewrites it" if isinstance(whole.origin, Rewritten) else ""
        elif writers := wrapped_writers(outcome, subject, story, writes, whole):
            rule += ", and then the wrappers go before it"
        else:
            writers = writers_of(outcome, writes, whole)
        yield Answer(shown, (name,), _final(outcome, final), writers, rule, _rules_on(outcome, field))


def _task_answer(outcome: Outcome, field: Path) -> Answer:
    plan, root, path = outcome.plan, str(field[0]), in_task(field)
    if root == "vars":
        final = var_at(plan.scope, path[1:])
    else:
        value = task_value(root, plan, plan.scope, plan.applied, has_files=len(path) > (2 if root == "chart" else 3))
        final = next((found.node for found in expand(value, path[1:], root)), ABSENT)
    said = said_by_layers(outcome, path)
    param = plan.params.get(str(path[1])) if root == "vars" and path[1:] else None
    if root == "vars" and not said and not final.is_set and not param:
        help = did_you_mean(str(field[-1]), plan.variables.fields, or_list="its vars are")
        raise CompileError(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"no layer sets `{show_field(field)}`", help=help))
    shown = _final(outcome, final)
    if isinstance(final.origin, Written):
        document = final.origin.document
        is_secret = secrets_in(outcome).holds(final)
        text = final.origin.embedding.write(secrets_in(outcome).hiding(document)) if is_secret else final.text
        shown, final = text.rstrip("\n"), document
    elif root == "configMaps" and len(path) > 4 and final is not ABSENT:
        shown = emit_spelt(secrets_in(outcome).hiding(final)).rstrip("\n")
    rule = Strategy.BY_KEY if type(final) is Map else Strategy.HIGHER_WINS
    rule = Strategy.APPEND if root in ("allow", "patches") else rule
    rules = _rules_on(outcome, field)
    if param:
        rules = (f"param {param.name}: {param.takes} ({param.origin}){f'. {param.doc}' if param.doc else ''}", *rules)
    return Answer(show_field(field), (), shown, verdicts(outcome, said, final), rule.value, rules)


def _total_answer(outcome: Outcome, field: Path, world_of: WorldOf | None) -> Answer:
    from kubeply.language.rules.policies import cause_of
    from kubeply.language.rules.totals import Totals

    if len(field) != 2 or not is_total(field[1]):
        help = did_you_mean(str(field[-1]), PLAIN_TOTALS, or_list="beside a resource's full name, there are")
        raise CompileError(
            codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"there is no total `{show_field(field)}`", help=help)
        )
    plan, total = outcome.plan, Totals(outcome, world_of).of(str(field[1]))
    writers = []
    for share in total.shares:
        origin = cause_of(share.causes, plan)
        said = share.unknown or f"{share.name}: {total.spelt(share)}"
        writers.append(Writer(layer_name(outcome, layer_at(origin, plan.layers)), "", str(origin), said, "adds"))
    value = "unknown" if total.unknown else total.shown(total.amount)
    rule = "the sum over all pods, at the most that autoscalers allow"
    return Answer(show_field(field), (), value, tuple(writers), rule, _rules_on(outcome, field))


def _rules_on(outcome: Outcome, field: Path) -> tuple[str, ...]:
    def reach(path: Path) -> list[Path]:
        subjects = () if path[0] in TASK_ROOTS else subjects_of(path, outcome)
        starts = ((each.pod.site.template if each.pod and each.is_in_template else (), each) for each in subjects)
        return [in_task(path), *((*start, *each.path) for start, each in starts)]

    def overlap(one: Path, other: Path) -> bool:
        return all(a == b or None in (a, b) for a, b in zip(one, other, strict=False))

    def bears(rule: Rule) -> bool:
        if rule.path:
            is_demand = rule.is_lock or rule.is_constraint
            return is_demand and any(overlap(a, b) for a in reach(field) for b in reach(rule.path))
        if field[0] == TOTAL:
            return TOTAL in rule.assertion.text and str(field[1]) in rule.assertion.text
        return any(overlap(field, ("vars", *mention)) for mention in mentions_of(rule.assertion))

    return tuple(
        f"{f'{rule.field}: ' if rule.path else ''}{', '.join(rule.demands)} ({rule.node.origin})"
        + (f". {rule.why}" if rule.why else "")
        for _, rule in outcome.plan.rules
        if bears(rule)
    )


def _final(outcome: Outcome, node: Node) -> str:
    return emit(secrets_in(outcome).hiding(node)).rstrip("\n") if node.is_set else ""
