"""`explain`: who set a field, and why that value won."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Refusal, did_you_mean
from kubeply.core.fields import BadField, Path, by_name, follow, parse_field, show_field
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, vars_behind, walk
from kubeply.core.scalars import read_bare
from kubeply.kube.objects import label
from kubeply.language.documents.conditions import When
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.evaluate.patches import removes, says_something
from kubeply.language.merge.history import Write, place_at, wrapper_writes, writes_to
from kubeply.language.merge.orderings import spelling
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.table import Strategy, place_of
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    first_unknown,
    subjects_of,
    task_value,
    var_at,
    wrapped_pods,
    wrapper_of,
)
from kubeply.language.selection import COMMAND_LINE
from kubeply.syntax.emit import emit, ordered_keys, quote

_SIMPLE = re.compile(r"(?!null$)\w[\w./-]*")


class VarValue(NamedTuple):
    name: str
    value: str
    place: str
    overridden: tuple[tuple[str, str], ...] = ()  # the values that lower layers gave it, each with its place


class Writer(NamedTuple):
    """What one layer said of a field."""

    layer: str
    condition: str
    place: str  # FILE:LINE
    value: str
    verdict: str  # `wins`, `merged`, `overridden` or `removes`
    variables: tuple[VarValue, ...] = ()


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


def explain(outcome: Outcome, field: str | None, diagnostics: tuple[Diagnostic, ...]) -> Explanation:
    plan = outcome.plan
    if field is None:
        lines = [line for each in outcome.objects for line in (("---", ""), *_annotated(each.manifest))]
        return Explanation(plan.cluster.name, plan.task.name, (), tuple(lines[1:]), diagnostics)
    try:
        path = parse_field(field)
    except BadField as error:
        raise Refusal(codes.INVALID_VALUE.error(COMMAND_LINE, str(error))) from None
    if path[0] not in (roots := BODY_KEYS | {"allow"}):
        help = did_you_mean(str(path[0]), roots, or_list="a field starts with one of")
        raise Refusal(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"a layer has no field `{path[0]}`", help=help))
    grouped: dict[Answer, list[str]] = {}
    for answer in _answers(outcome, path):
        grouped.setdefault(answer._replace(subjects=()), []).extend(answer.subjects)
    if not grouped:
        raise Refusal(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"this task has no `{field}`", help=_help(outcome, path)))
    answers = tuple(answer._replace(subjects=tuple(subjects)) for answer, subjects in grouped.items())
    return Explanation(plan.cluster.name, plan.task.name, answers, (), diagnostics)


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
        writers = _writers(outcome, wrapper_writes(finished.draft, pod), final)
        name = f"{label(finished.manifest)} {pod.site}".rstrip()
        rule = "wrappers nest, the lowest outermost"
        yield Answer(show_field(field), (name,), _final(final), writers, rule, _rules_on(outcome, field))
    for subject in subjects_of(field, outcome):
        yield from _object_answers(outcome, field, subject)


def _object_answers(outcome: Outcome, field: Path, subject: Subject) -> Iterator[Answer]:
    draft, manifest = subject.finished.draft, subject.finished.judged
    top = draft.steps[-1].applied
    for path, final, _ in expand(manifest, subject.path):
        if (
            not final.is_set
            and (miss := first_unknown(place_at(draft, path[:0], top), path))
            and IMPLIED_POD not in path
        ):
            help = did_you_mean(str(path[miss[1]]), miss[0].type.fields)
            raise Refusal(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"no schema has `{show_field(field)}`", help=help))
        path = by_name(manifest, path)
        # An index means nothing to a lower layer, so the story told is that of the whole list.
        story = path[: next((index for index, step in enumerate(path) if isinstance(step, int)), len(path))]
        writes = writes_to(draft, story)
        if story == ("metadata", "namespace") and not writes:
            writes = [
                Write(each, each.patches.namespace) for each in outcome.plan.applied if each.patches.namespace.is_set
            ]
        whole = expand(manifest, story)[0].node
        place = place_at(draft, story, writes[-1].applied if writes else top)
        strategy = place.strategy
        if strategy is Strategy.HIGHER_WINS and type(whole) in (Map, Seq):
            strategy = Strategy.BY_KEY if type(whole) is Map else Strategy.REPLACE
        rule = strategy.value + (f", by `{'` and `'.join(place.keys)}`" if strategy is Strategy.BY_ITEM else "")
        rule += f", as {place.rule.node.origin} says" if place.rule else ""
        stars = len(field) - field.index(None) if None in field else 0
        shown = show_field((*field[: len(field) - stars], *path[len(path) - stars :]))
        name = f"{label(manifest)} {subject.pod.site if subject.pod else ''}".rstrip()
        yield Answer(shown, (name,), _final(final), _writers(outcome, writes, whole), rule, _rules_on(outcome, field))


def _said_by_layers(outcome: Outcome, field: Path) -> list[tuple[Layer, When | None, Node, bool]]:
    plan, root = outcome.plan, str(field[0])
    said = []
    for layer in plan.layers:
        for section in layer.sections:
            written = {
                "vars": section.vars,
                "workloadName": section.workload_name,
                "allow": Seq(section.allow, layer.origin) or ABSENT,
            }
            node = follow(written.get(root, section.body[root]), field[1:])
            if says_something(node) and (section.when is None or plan.applies(section.when, plan.scope, plan.type)):
                said.append((layer, section.when, node, removes(node)))
    return said


def _task_answer(outcome: Outcome, field: Path) -> Answer:
    plan, root = outcome.plan, str(field[0])
    final = (
        var_at(plan.scope, field[1:])
        if root == "vars"
        else follow(task_value(root, plan, plan.scope, plan.applied), field[1:])
    )
    said = _said_by_layers(outcome, field)
    if root == "vars" and not said and not final.is_set:
        help = did_you_mean(str(field[-1]), plan.variables.fields, or_list="its vars are")
        raise Refusal(codes.UNKNOWN_FIELD.error(COMMAND_LINE, f"no layer sets `{show_field(field)}`", help=help))
    rule = Strategy.BY_KEY if type(final) is Map else Strategy.APPEND if root == "allow" else Strategy.HIGHER_WINS
    return Answer(
        show_field(field), (), _final(final), _verdicts(outcome, said, final), rule.value, _rules_on(outcome, field)
    )


def _writers(outcome: Outcome, writes: Sequence[Write], final: Node) -> tuple[Writer, ...]:
    while writes and writes[0].discards:
        writes = writes[1:]  # there was nothing yet to remove
    return _verdicts(
        outcome, [(write.applied.layer, write.applied.when, write.node, write.discards) for write in writes], final
    )


def _verdicts(
    outcome: Outcome, said: Sequence[tuple[Layer, When | None, Node, bool]], final: Node
) -> tuple[Writer, ...]:
    def places(node: Node) -> set[tuple[str, int, int]]:
        values = (each for each in walk(node) if not each.fields and not each.items and each.is_set)
        return {(each.origin.source.name, each.origin.line, each.origin.column) for each in values}

    surviving = places(final)
    survivors = [node for _, _, node, discards in said if not discards and places(node) & surviving]
    if type(final) is Scalar and said and not survivors and final.origin.same_place(said[-1][2].origin):
        # A document in a string, or a var's own expression, has one origin for all that went into it.
        survivors = [node for _, _, node, _ in said if type(node) is Map or node is said[-1][2]]
    if final.is_set and said and not survivors and not said[-1][3] and spelling(said[-1][2]) == spelling(final):
        survivors = [said[-1][2]]  # inside a document that was written out as a string, origins are lost
    writers = []
    for layer, when, node, discards in said:
        verdict = (
            "removes" if discards else "overridden" if node not in survivors else "merged" if survivors[1:] else "wins"
        )
        origins = [final.origin] if node in survivors and type(final) is Scalar else []
        variables = _variables(outcome, [*(each.origin for each in walk(node)), *origins])
        writers.append(Writer(str(layer), str(when or ""), str(node.origin), one_line(node), verdict, variables))
    if final.is_set and not survivors:
        source = final.origin.source
        who, place = (
            (source.name, "") if source.is_shipped else (_author(final.origin, outcome.plan.layers), str(final.origin))
        )
        writers.append(Writer(who, "", place, one_line(final), "wins", _variables(outcome, [final.origin])))
    return tuple(writers)


def _author(origin: Origin, layers: Sequence[Layer]) -> str:
    """The layer whose document holds a line."""
    before = [
        layer for layer in layers if layer.node.origin.source is origin.source and layer.node.origin.line <= origin.line
    ]
    return str(max(before, key=lambda layer: layer.node.origin.line)) if before else "kubeply"


def _variables(outcome: Outcome, origins: Sequence[Origin]) -> tuple[VarValue, ...]:
    used = {name: value for origin in origins for name, value in vars_behind(origin)}
    values = []
    for name, value in used.items():
        said = _said_by_layers(outcome, tuple(name.split("."))) if name.startswith("vars.") and not value.fields else []
        lower = tuple((one_line(node), str(node.origin)) for _, _, node, _ in said[:-1])
        values.append(VarValue(name, one_line(value), str(value.origin), lower))
    return tuple(values)


def _rules_on(outcome: Outcome, field: Path) -> tuple[str, ...]:
    def reach(path: Path) -> list[Path]:
        return [path, *(subject.path for subject in subjects_of(path, outcome) if path[0] not in TASK_ROOTS)]

    def overlap(one: Path, other: Path) -> bool:
        return all(a == b or None in (a, b) for a, b in zip(one, other, strict=False))

    return tuple(
        f"{rule.field}: {', '.join(rule.demands)} ({rule.node.origin}){f'. {rule.why}' if rule.why else ''}"
        for _, rule in outcome.plan.rules
        if (rule.is_lock or rule.is_constraint) and any(overlap(a, b) for a in reach(field) for b in reach(rule.path))
    )


def _final(node: Node) -> str:
    return emit(node).rstrip("\n") if node.is_set else ""


def one_line(node: Node) -> str:
    """A value in YAML's flow style, as it was spelt."""
    if type(node) is Map:
        return "{" + ", ".join(f"{quote(key)}: {one_line(child)}" for key, child in node.fields.items()) + "}"
    if type(node) is Seq:
        return "[" + ", ".join(map(one_line, node.items)) + "]"
    if isinstance(node.value, str) and (read_bare(node.text) != node.text or not _SIMPLE.fullmatch(node.text)):
        return quote(node.text)
    return node.text or "null"


def _annotated(node: Node, indent: str = "") -> Iterator[tuple[str, str]]:
    """The lines that `emit` writes, each with the origin of the value that starts on it."""
    parts = [Seq([item], node.origin) for item in node.items]
    parts += [Map({key: node[key]}, node.origin) for key in ordered_keys(tuple(node.fields))]  # type: ignore[misc]
    for part in parts:
        (value,) = part.items or part.fields.values()
        if not value.fields and not value.items:
            first, *rest = emit(part).removesuffix("\n").split("\n")
            variables = "".join(f", {name} at {var.origin}" for name, var in vars_behind(value.origin))
            yield indent + first, f"{value.origin}{variables}"
            yield from ((line and indent + line, "") for line in rest)
        elif type(node) is Map:
            yield f"{indent}{quote(next(iter(part.fields)))}:", ""
            yield from _annotated(value, indent + "  ")
        else:
            (first, origin), *others = _annotated(value, indent + "  ")
            yield f"{indent}- {first[len(indent) + 2 :]}", origin
            yield from others
