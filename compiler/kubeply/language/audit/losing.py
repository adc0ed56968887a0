"""An override that names tasks, but lies below them and so can never win."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.nodes import Map, Node, Seq, without
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.evaluate.patches import removes
from kubeply.language.lineage import lineage_of
from kubeply.language.project_index import ProjectIndex, Task

NEVER_WINS = Code(
    "never-wins",
    trigger="A value is always overridden: an override or an image's tag by every Task that uses it, "
    "or a line by another part of its own layer.",
    effect="It changes nothing.",
    fix="To win over a Task, move it to a Profile that the Cluster lists in `overlays`. Otherwise remove it.",
)
# The lists that a higher one replaces. Others are joined, or merge by a key.
_REPLACED = ("command", "args")


def overrides_that_lose(layer: Layer, project_index: ProjectIndex) -> Iterator[Finding]:
    if layer.library or layer.is_launch or any(rule.is_merge_rule for each in layer.sections for rule in each.rules):
        return
    if layer in project_index.overlay_layers:
        return
    help = "to win over a Task, put it in a Profile that the Cluster lists in `overlays`"
    for section in layer.sections:
        named = section.when.task if section.when else None
        if not named or not named.included:
            continue
        names = sorted(named.names & project_index.tasks.keys()) if named.names else project_index.tasks
        tasks = [project_index.tasks[name] for name in names if named.matches(name)]
        above = [_values_above(layer, task, project_index) for task in tasks]
        own = _values(section)
        for lost in _lost(own, above, "") if tasks and own.fields else ():
            is_whole = lost is own and not (section.rules or section.allow or section.params)
            what = "this override changes nothing" if is_whole else "this changes nothing"
            for where in [named.entries[0]] if is_whole else own.fields.values() if lost is own else [lost]:
                yield NEVER_WINS.warning(
                    where.origin,
                    f"{what}: it is overridden by {listing(task.name for task in tasks)}, which sets "
                    + ("the same fields" if is_whole else "it too"),
                    also=[("the Task is", tasks[0].origin)],
                    help=help,
                )


def _values_above(layer: Layer, task: Task, project_index: ProjectIndex) -> list[Node]:
    lineage = lineage_of(task.layer, project_index.documents.tasks)
    above = lineage[lineage.index(layer) + 1 :] if layer in lineage else lineage
    return [_values(each.sections[0]) for each in (*above, *task.tops[1:])]


def _lost(lower: Node, by_task: list[list[Node]], key: str) -> Iterator[Node]:
    """The largest parts of a value that every one of the tasks covers."""
    if all(_is_covered(lower, higher, key) for higher in by_task):
        yield lower
        return
    for name, child in lower.fields.items():
        if name not in ("$patch", "name"):
            yield from _lost(child, [[node[name] for node in higher] for higher in by_task], name)
    for item in lower.items if key not in _REPLACED else ():
        if name := item["name"].text:
            yield from _lost(item, [[node.named(name) for node in higher] for higher in by_task], "")


def _values(section: Section) -> Node:
    others = {
        "vars": without(section.vars, frozenset(each.name for each in section.params)),
        "workloadName": section.workload_name,
    }
    return Map(
        {**section.body.fields, **{key: node for key, node in others.items() if node.is_set}}, section.body.origin
    )


def _is_covered(lower: Node, higher: list[Node], key: str) -> bool:
    higher = [node for node in higher if node.is_set or removes(node)]
    if any(map(removes, higher)):
        return True
    if type(lower) is Map:
        fields = ((name, child) for name, child in lower.fields.items() if name != "$patch")
        return bool(higher) and all(_is_covered(child, [node[name] for node in higher], name) for name, child in fields)
    if type(lower) is Seq and key not in _REPLACED:
        return bool(lower.items) and all(
            "name" in item and _is_covered(item, [node.named(item["name"].text) for node in higher], "")
            for item in lower
        )
    return any(type(node) is type(lower) for node in higher)
