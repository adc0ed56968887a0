"""Lines that change nothing in any of the tasks and clusters that they reach, which no single task can tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding
from kubeply.core.images import full_form
from kubeply.core.nodes import Origin
from kubeply.driver.blame import blame
from kubeply.driver.report import diagnosed, not_allowed
from kubeply.language.audit.idle import NO_MATCH
from kubeply.language.audit.images import repository_of, unmatched_entry, written_images
from kubeply.language.audit.layers import Audit
from kubeply.language.audit.targeted import names_tasks, verdicts
from kubeply.language.documents.files import library_of
from kubeply.language.project_index import ProjectIndex
from kubeply.language.rules.subjects import Outcome
from kubeply.language.selection import Selection

Place = tuple[str, int, int]


class Usage(Struct, array_like=True, frozen=True):
    """What one task on one cluster made of the lines that reach it, as plain data."""

    verdicts: tuple[tuple[Place, bool, tuple[Diagnostic, ...]], ...]
    images: frozenset[Place]  # of the sections with `images` that hold
    repositories: frozenset[str]


def usage_of(outcome: Outcome | None, project_index: ProjectIndex) -> Usage | None:
    """None where a fault may have kept a line from its effect."""
    if outcome is None or outcome.plan.scope.findings:
        return None
    plan, task = outcome.plan, outcome.plan.task
    found = []
    for subject, is_own, idle in verdicts(outcome, not task.tops[1:] and task.name not in project_index.extended):
        if not library_of(subject):
            idle = idle and not_allowed(idle, {code.text for code in plan.allowed})
            found.append((_place(subject), is_own, tuple(blame(each, task, plan.cluster, []) for each in idle)))
    if not project_index.exact_images:
        return Usage(tuple(found), frozenset(), frozenset())
    images = frozenset(_place(step.patches.images.origin) for step in plan.applied if step.patches.images)
    return Usage(tuple(found), images, frozenset(map(repository_of, written_images(outcome.ruled))))


def idle_lines(audit: Audit, usages: Iterable[Usage | None], selection: Selection) -> list[Diagnostic]:
    """`usages` has an item for each chosen task on each chosen cluster."""
    project_index, everyone = audit.project_index, list(usages)
    documents = project_index.documents
    layers = dict.fromkeys([*documents.shared_layers(), *documents.layers("rules:", "overrides:")] * selection.is_whole)
    found = diagnosed(fault for layer in layers for fault in audit.in_project(layer))
    known = [usage for usage in everyone if usage]
    if len(known) < len(everyone):
        # A misspelt expression leaves its var unread, and that is one fault, not two.
        return [each for each in found if each.code != codes.UNUSED_VAR.name]
    if len(selection.clusters) < len(project_index.clusters):
        return found
    if any(task.launch for task in selection.tasks):
        return found  # what a launch replaces is not idle
    views: defaultdict[Place, list[Sequence[Diagnostic]]] = defaultdict(list)
    for usage in known:
        for place, is_own, idle in usage.verdicts:
            if is_own or selection.is_whole:
                views[place].append(idle)
    found += (diagnostic for its in views.values() if all(its) for diagnostic in _agreed(its))
    if selection.is_whole and not any(NO_MATCH.name in each.allowed for each in project_index.clusters.values()):
        told = {(each.file, each.line, each.column) for each in found}
        others = diagnosed([*_unmatched_images(project_index, known), *_unreached_overrides(audit, set(views))])
        found += (each for each in others if (each.file, each.line, each.column) not in told)
    return found


def _place(origin: Origin) -> Place:
    return origin.source.name, origin.line, origin.column


def _agreed(views: Sequence[Sequence[Diagnostic]]) -> Iterator[Diagnostic]:
    places = set.intersection(*({(each.file, each.line, each.column) for each in view} for view in views))
    return (each for view in views for each in view if (each.file, each.line, each.column) in places)


def _unmatched_images(project_index: ProjectIndex, usages: Sequence[Usage]) -> Iterator[Finding]:
    """Exact entries: a shared layer's glob may be for images to come. A library cannot know which are in use."""
    if not project_index.exact_images:
        return
    everywhere = {name for usage in usages for name in usage.repositories}
    reached: defaultdict[Place, set[str]] = defaultdict(set)
    for usage in usages:
        for place in usage.images:
            reached[place] |= usage.repositories
    for layer in project_index.documents.layers("images:"):
        for images in () if layer.library else filter(None, (section.body["images"] for section in layer.sections)):
            known = reached.get(_place(images.origin), everywhere)
            for key, entry in images.fields.items():
                if entry.fields and not key.endswith("*") and full_form(key) not in known:
                    whose = "no task that has this layer has an" if full_form(key) in everywhere else "no task has an"
                    yield unmatched_entry(key, entry, known, whose)


def _unreached_overrides(audit: Audit, reached: set[Place]) -> Iterator[Finding]:
    for layer in audit.project_index.documents.layers("overrides:"):
        if layer.library or layer.is_broken or len(layer.sections) == 1:
            continue
        if any(fault.severity == "error" for fault in audit.layer(layer)):
            continue  # a misspelt name is one fault, not two
        if any(code.text == NO_MATCH.name for code in layer.sections[0].allow):
            continue
        for section in layer.sections[1:]:
            if not section.when or _place(section.body.origin) in reached:
                continue
            if layer.kind == "Task":
                message = "this override applies on none of the task's clusters"
                yield NO_MATCH.warning(section.when.node.origin, message, help="correct its condition, or remove it")
            elif names_tasks(section):
                yield NO_MATCH.warning(
                    section.when.node.origin,
                    f"this override applies to no task: none of the tasks that use {layer} meets its condition",
                    help="list the Profile in a Cluster's `overlays`, "
                    "or correct the condition or the task's `clusters`",
                )
