"""An override that names tasks, but lies below them and so can never win."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.nodes import Map, Node, Seq
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.evaluate.patches import removes
from kubeply.language.lineage import lineage_of
from kubeply.language.project_index import ProjectIndex, Task

NEVER_WINS = Code(
    "never-wins",
    trigger="An override names tasks in `when.task`, and those tasks set every one of its values themselves.",
    effect="It changes nothing, since a Task lies above the Cluster and its Profiles.",
    fix="Move it to a Profile that the Cluster lists in `overlays`.",
)
# The lists that a higher one replaces. Others are joined, or merge by a key.
_REPLACED = ("command", "args")


def overrides_that_lose(layer: Layer, project_index: ProjectIndex) -> Iterator[Finding]:
    if (
        layer.library
        or layer.kind == "--set"
        or any(rule.is_merge_rule for each in layer.sections for rule in each.rules)
    ):
        return
    for section in layer.sections:
        named = section.when.task if section.when else None
        if not named or not named.included or section.rules or section.allow or section.params:
            continue
        tasks = [task for name, task in project_index.tasks.items() if named.matches(name)]
        if (
            tasks
            and layer not in project_index.overlay_layers
            and all(_loses(section, layer, task, project_index) for task in tasks)
        ):
            names = listing(task.name for task in tasks)
            yield NEVER_WINS.warning(
                named.entries[0].origin,
                f"this override changes nothing: it lies below {names}, which sets all that it does",
                also=[("the Task is", tasks[0].origin)],
                help="to win over a Task, put it in a Profile that the Cluster lists in `overlays`",
            )


def _loses(section: Section, layer: Layer, task: Task, project_index: ProjectIndex) -> bool:
    lineage = lineage_of(task.layer, project_index.documents.tasks)
    above = lineage[lineage.index(layer) + 1 :] if layer in lineage else lineage
    own = _values(section)
    return bool(own.fields) and _is_covered(own, [_values(each.sections[0]) for each in above], "")


def _values(section: Section) -> Node:
    others = {"vars": section.vars, "workloadName": section.workload_name}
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
