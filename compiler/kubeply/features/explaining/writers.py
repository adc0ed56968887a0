"""Which layers wrote a value, and what became of what each one wrote."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core.fields import Match, Path, follow, parse_leading_field, show_field
from kubeply.core.images import full_form, parse_image
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, vars_behind, walk
from kubeply.driver.secret_values import secrets_in
from kubeply.driver.secrets import HIDDEN
from kubeply.features.explaining.showing import one_line
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.patches import removes, says_something
from kubeply.language.finish.config_history import Assignment, said_of_file
from kubeply.language.merge.history import Write, wrapper_writes
from kubeply.language.merge.images import Rewritten, as_written
from kubeply.language.merge.orderings import spelling
from kubeply.language.rules.subjects import Outcome, Subject, layer_at

NO_EFFECT = "no effect"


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
    verdict: str  # `wins`, `merged`, `overridden`, `removes`, `wraps`, `no effect`, or for a total `adds`
    variables: tuple[VarValue, ...] = ()


def shown(outcome: Outcome, node: Node) -> str:
    return one_line(secrets_in(outcome).hiding(node))


def layer_name(outcome: Outcome, layer: Layer) -> str:
    """A `--set` is named by its own text, which may hold a secret."""
    if layer.kind == "--set" and any(map(secrets_in(outcome).holds, walk(layer.node))):
        return f"--set {layer.name.removesuffix(parse_leading_field(layer.name)[1])}={HIDDEN}"
    return str(layer)


def said_by_layers(outcome: Outcome, field: Path) -> list[Assignment]:
    plan, root = outcome.plan, str(field[0])
    if field[:2] == ("chart", "values") and plan.chart:
        return list(plan.chart.assignments(field[2:], next(layer for layer in plan.layers if layer.kind == "from")))
    if root == "configMaps" and field[2:3] == ("data",) and len(field) > 3:
        return said_of_file(plan, field)
    said = []
    for layer in plan.layers:
        for section in layer.sections:
            written = {
                "vars": section.vars,
                "workloadName": section.workload_name,
                "allow": Seq(section.allow, layer.origin) or ABSENT,
            }
            value = written.get(root, section.body[root])
            if root == "images" and value.fields:
                value = Map({full_form(key): entry for key, entry in value.fields.items()}, value.origin)
            node = follow(value, field[1:])
            if says_something(node) and (section.when is None or plan.applies(section.when, plan.scope, plan.type)):
                said.append((layer, section.when, node, removes(node)))
    return said


def writers_of(outcome: Outcome, writes: Sequence[Write], final: Node) -> tuple[Writer, ...]:
    while writes and writes[0].discards:
        writes = writes[1:]  # there was nothing yet to remove
    return verdicts(
        outcome, [(write.applied.layer, write.applied.when, write.node, write.discards) for write in writes], final
    )


def verdicts(outcome: Outcome, said: Sequence[Assignment], final: Node) -> tuple[Writer, ...]:
    def places(node: Node) -> set[tuple[str, int, int]]:
        values = (each for each in walk(node) if not each.fields and not each.items and each is not ABSENT)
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
        writers.append(
            Writer(
                layer_name(outcome, layer), str(when or ""), str(node.origin), shown(outcome, node), verdict, variables
            )
        )
    if final.is_set and not survivors:
        source = final.origin.source
        who, place = (
            (source.name, "")
            if source.is_shipped
            else (layer_name(outcome, layer_at(final.origin, outcome.plan.layers)), str(final.origin))
        )
        writers.append(Writer(who, "", place, shown(outcome, final), "wins", _variables(outcome, [final.origin])))
    return tuple(writers)


def _variables(outcome: Outcome, origins: Sequence[Origin]) -> tuple[VarValue, ...]:
    used = {name: value for origin in origins for name, value in vars_behind(origin)}
    values = []
    for name, value in used.items():
        said = said_by_layers(outcome, tuple(name.split("."))) if name.startswith("vars.") and not value.fields else []
        lower = tuple((shown(outcome, node), str(node.origin)) for _, _, node, _ in said[:-1])
        values.append(VarValue(name, shown(outcome, value), str(value.origin), lower))
    return tuple(values)


def namespace_writers(outcome: Outcome, writes: Sequence[Write], final: Node) -> tuple[Writer, ...]:
    """A layer's own `metadata.namespace` is only for objects that state none, however high the layer is."""
    defaults = [
        Write(each, namespace, removes(namespace))
        for each in outcome.plan.applied
        if says_something(namespace := each.patches.namespace)
    ]
    if not writes or writes[-1].discards:
        return writers_of(outcome, [*writes, *defaults], final)
    idle = (writer._replace(verdict=NO_EFFECT) for writer in writers_of(outcome, defaults, ABSENT))
    return _by_height(outcome, [*idle, *writers_of(outcome, writes, final)])


def image_writers(outcome: Outcome, writes: Sequence[Write], final: Node) -> tuple[Writer, ...]:
    """Those that wrote the image, and each entry of `images` that applied or is for its repository."""
    written = as_written(final)
    used = final.origin.by if isinstance(final.origin, Rewritten) else ()
    writers = [
        writer._replace(verdict="merged") if used and writer.verdict == "wins" else writer
        for writer in writers_of(outcome, writes, written)
    ]
    repository = full_form(parse_image(written.text).repository)
    for step in outcome.plan.applied:
        layer, when = step.layer, step.when
        for key, entry in step.patches.images.fields.items():
            for part, node in entry.fields.items():
                if node in used or full_form(key) == repository:
                    said = f"{show_field(('images', key, part))}: {shown(outcome, node)}"
                    verdict, variables = "merged" if node in used else "overridden", _variables(outcome, [node.origin])
                    writers.append(
                        Writer(layer_name(outcome, layer), str(when or ""), str(node.origin), said, verdict, variables)
                    )
    return _by_height(outcome, writers)


def wrapped_writers(
    outcome: Outcome, subject: Subject, path: Path, writes: Sequence[Write], final: Node
) -> tuple[Writer, ...]:
    """For a main container's `command` or `args` into which wrappers went; for any other field, nothing."""
    pod = subject.pod
    if not pod or path[-2:] not in [(Match("name", pod.main["name"].text), key) for key in ("command", "args")]:
        return ()
    text = " ".join(word.text for word in final.items)
    used = [wrapper.origin for wrapper in pod.wrappers if wrapper.first.text in text]
    wrappers = [write for write in wrapper_writes(subject.finished.draft, pod) if write.node.origin in used]
    prefixes = [
        writer._replace(verdict="wraps", value=f"wrapper: {writer.value}")
        for writer in writers_of(outcome, wrappers, ABSENT)
    ]
    return _by_height(outcome, [*prefixes, *(writers_of(outcome, writes, final) if writes else ())]) if prefixes else ()


def _by_height(outcome: Outcome, writers: Sequence[Writer]) -> tuple[Writer, ...]:
    ranks = {layer_name(outcome, layer): rank for rank, layer in enumerate(outcome.plan.layers)}
    return tuple(sorted(writers, key=lambda writer: ranks.get(writer.layer, 0)))
