"""`diff`: what the sources now change, each change once, and what that will do to running work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from kubeply.core import codes
from kubeply.core.nodes import Origin, Source
from kubeply.core.workers import paused_collector
from kubeply.driver.compiler import Compiler
from kubeply.driver.golden import Golden, slot_of
from kubeply.driver.report import diagnosed, refusals
from kubeply.features.review.applications import compare_applications, note_moves
from kubeply.features.review.baseline import Baseline
from kubeply.features.review.model import Bounds, Cause, Change, Reached, Review, Risk, Total, Transition
from kubeply.features.review.objects import Comparison
from kubeply.features.review.pairing import Survey, Surveyed
from kubeply.features.review.readers import note_lagging_readers
from kubeply.features.review.summary import changes_in, risks_in, secrets_in, totals_in, uncounted_in
from kubeply.features.review.wording import counted
from kubeply.kube.objects import ObjectId

__all__ = ["Bounds", "Cause", "Change", "Reached", "Review", "Risk", "Total", "Transition", "review"]


def review(
    compiler: Compiler, tasks: Sequence[str], cluster: str | None, against: str | None, golden: Golden | None
) -> Review:
    with refusals(), paused_collector():
        return _review(compiler, tasks, cluster, against, Baseline(compiler.root, against, golden))


def _review(
    compiler: Compiler, patterns: Sequence[str], cluster: str | None, against: str | None, baseline: Baseline
) -> Review:
    def is_chosen(task: str) -> bool:
        return not patterns or any(fnmatchcase(task, pattern) for pattern in patterns)

    project_index = compiler.project_index
    selection, findings = compiler.select(patterns, cluster)
    survey = Survey(compiler, baseline)
    surveyed = survey.of_tasks(selection.tasks, selection)
    diagnostics = [*diagnosed(findings), *(each for task in surveyed.values() for each in task.diagnostics)]
    diagnostics = compiler.joined({name: task.summaries for name, task in surveyed.items()}, selection, diagnostics)
    compiler.judge(diagnostics)
    if len(synced := _synced(_flat(surveyed))) > len(set(synced)):
        compiler.compile(selection, findings)  # raises, naming both tasks that give the object

    def with_leftovers() -> list[Comparison]:
        found = _flat(surveyed)
        claimed = {each.old_path for each in found}
        paths = (path for path in baseline.paths - claimed if cluster in (None, slot_of(path).cluster))
        known = (path for path in paths if (task := slot_of(path).task) in surveyed or task not in project_index.tasks)
        staying = set(_synced(found)) if (leftovers := baseline.own(known)) else set()
        return found + [survey.of_leftover(path, staying) for path in leftovers]

    comparisons = with_leftovers()
    if patterns and any(_bears_on_others(each) for each in comparisons if is_chosen(each.slot.task)):
        others = [task for name, task in project_index.tasks.items() if name not in surveyed]
        surveyed |= survey.of_tasks(others, selection)
        comparisons = with_leftovers()
    if again := survey.note_moves(comparisons):
        surveyed |= survey.of_tasks([project_index.tasks[name] for name in sorted(again & set(surveyed))], selection)
        comparisons = with_leftovers()
    survey.add_bearings(comparisons)
    note_lagging_readers(comparisons)
    note_moves(comparisons, project_index, baseline)
    secrets = secrets_in(compiler, comparisons)
    if len(surveyed) < len(project_index.tasks) and any(each.sightings for each in comparisons):
        secrets.add(baseline.with_secrets(), are_old=True)

    deliveries = [each.delivery for each in comparisons if each.delivery]
    applications: list[Comparison] = []
    if deliveries or baseline.applications:
        from kubeply.driver.applications import applications_of

        files, faults = applications_of(compiler, deliveries, is_whole := len(surveyed) == len(project_index.tasks))
        diagnostics += faults
        if is_whole:
            applications += compare_applications(baseline, survey.causes, files, cluster, comparisons)
    comparisons = [each for each in comparisons if is_chosen(each.slot.task)]
    comparisons += (each for each in applications if any(is_chosen(reached.task) for _, reached in each.sightings))

    message, help = "this old file is not YAML, so its objects count as new", "restore it, or run `kubeply build`"
    unreadable = (Origin(Source(each.old_path or "")) for each in comparisons if each.is_unreadable)
    diagnostics += diagnosed(codes.YAML_SYNTAX.warning(origin, message, help=help) for origin in unreadable)
    totals = tuple(totals_in(comparisons))
    notes = tuple(_notes(baseline, comparisons, has_partial_totals=bool(patterns and totals)))
    changes, uncounted = changes_in(comparisons, secrets), uncounted_in(comparisons, totals)
    return Review(against, risks_in(comparisons), totals, changes, notes, compiler.judge(diagnostics), uncounted)


def _bears_on_others(comparison: Comparison) -> bool:
    """Another task may have what it lost or gained, read its ConfigMap, or be the last in the folder that it left."""
    return bool(comparison.left or comparison.came or comparison.edited_configs or comparison.moved)


def _flat(surveyed: dict[str, Surveyed]) -> list[Comparison]:
    return [comparison for task in surveyed.values() for comparison in task.comparisons]


def _synced(comparisons: Iterable[Comparison]) -> list[tuple[str, ObjectId]]:
    return [
        (each.slot.cluster, identity) for each in comparisons if not each.slot.is_manual for identity in each.objects
    ]


def _notes(baseline: Baseline, comparisons: Sequence[Comparison], has_partial_totals: bool) -> Iterator[str]:
    if not baseline.paths and comparisons:
        yield "there is no `golden/` to compare with yet, so everything is new"
    if respelt := sum(each.is_rewritten and bool(each.objects) and not each.sightings for each in comparisons):
        yield f"{counted(respelt, 'file')} will be rewritten with no change of meaning"
    if has_partial_totals:
        yield "the totals count the chosen tasks only"
