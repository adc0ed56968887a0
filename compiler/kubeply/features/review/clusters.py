"""`compare`: how two clusters differ, told as the changes that would turn the first into the second."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from kubeply.core.diagnostics import Finding
from kubeply.core.workers import Staged, paused_collector
from kubeply.driver.compiler import Compiler
from kubeply.driver.golden import Slot
from kubeply.driver.report import diagnosed, refusals
from kubeply.features.review.capacity import tally
from kubeply.features.review.causes import Blame, cause_at, lines_behind, written_value
from kubeply.features.review.model import Cause, Review
from kubeply.features.review.objects import (
    Comparison,
    Former,
    Pairing,
    differences_of,
    identity_of,
    reached_by,
    whole_object,
)
from kubeply.features.review.pairing import Surveyed
from kubeply.features.review.summary import changes_in, secrets_in, totals_in, uncounted_in
from kubeply.language.finish import Finished
from kubeply.language.merge.differences import Difference
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules.subjects import Outcome
from kubeply.language.selection import Selection, select


def compare(compiler: Compiler, first: str, second: str, tasks: Sequence[str]) -> Review:
    with refusals(), paused_collector():
        selection, findings = _select(compiler, [tasks] if isinstance(tasks, str) else tasks, first, second)

        def work(task: Task) -> Staged[Surveyed]:
            surveyed, outcomes = Surveyed([], [], {}), {}
            for cluster in selection.clusters_for(task):
                outcome, _, diagnostics = yield from compiler.pipeline.stages(task, cluster)
                surveyed.diagnostics.extend(diagnostics)
                outcomes[cluster.name] = outcome
            if any(outcomes.values()):
                surveyed.comparisons.append(_of_task(task, second, outcomes.get(first), outcomes.get(second)))
            return surveyed

        results = compiler.for_each(work, selection.tasks, selection).values()
        warnings = compiler.judge([*diagnosed(findings), *(each for task in results for each in task.diagnostics)])
        found = [each for task in results for each in task.comparisons]
        totals = tuple(totals_in(found))
        notes = ["the totals count the chosen tasks only"] if tasks and totals else []
        notes += ["no chosen task runs on either cluster"] if not found else []
        uncounted = uncounted_in(found, totals)
        changes = changes_in(found, secrets_in(compiler, found))
        return Review(first, (), totals, changes, tuple(notes), warnings, uncounted, cluster=second)


def _select(compiler: Compiler, patterns: Sequence[str], *names: str) -> tuple[Selection, list[Finding]]:
    """A chosen task need not run on both clusters, and a fault in any third is not reported."""
    findings: list[Finding] = []
    chosen = select(compiler.project_index, patterns, None, findings)
    clusters: list[Cluster] = []
    for name in dict.fromkeys(names):
        cluster = compiler.project_index.clusters.get(name)
        running = [task.name for task in chosen.tasks if cluster and task.runs_on(cluster)] if patterns else []
        selection, its_findings = compiler.select(running, name)
        clusters += selection.clusters
        findings += its_findings
    return chosen._replace(clusters=clusters, is_whole=False), findings


def _of_task(task: Task, second: str, before: Outcome | None, after: Outcome | None) -> Comparison:
    found = Comparison(Slot(second, task.name, False, ""))
    for outcome, demand in ((before, found.old_demand), (after, found.new_demand)):
        manifests = [each.manifest for each in outcome.objects] if outcome else []
        found.secrets.add(manifests)
        if outcome and not outcome.plan.task.is_manual:
            found.note_uncounted(_slot(outcome), tally(demand, manifests, outcome.plan.cluster.target))
    if before and after:
        _compare(found, before, after)
    elif alone := before or after:
        where = task.layer.node["clusters"].origin if "clusters" in task.layer.node else task.origin
        for finished in alone.objects:
            _only_in(found, alone, finished, Cause(where.source.name, where.line), is_second=alone is after)
    return found


def _slot(outcome: Outcome) -> Slot:
    return Slot(outcome.plan.cluster.name, outcome.plan.task.name, outcome.plan.task.is_manual, "")


def _only_in(found: Comparison, outcome: Outcome, finished: Finished, cause: Cause | None, is_second: bool) -> None:
    origin = finished.draft.identity.origin
    cause = cause or (None if origin.source.is_shipped else cause_at(origin))
    sighting = whole_object("created" if is_second else "deleted", finished.manifest, cause)
    found.sightings.append((sighting, reached_by(_slot(outcome), finished.manifest)))


def _compare(found: Comparison, before: Outcome, after: Outcome) -> None:
    olds = {identity_of(each.manifest): each for each in before.objects}
    pairing = Pairing(after, {key: Former(_slot(before), each.manifest) for key, each in olds.items()})
    for finished, former in pairing.pairs:
        if former is None:
            _only_in(found, after, finished, None, is_second=True)
            continue
        old, reached = olds[identity_of(former.manifest)], reached_by(_slot(after), finished.manifest)
        blame = partial(_lines, before.plan, old, after.plan, finished)
        sightings = pairing.sightings(former, finished, differences_of(old.manifest, finished), blame)
        found.sightings += [(sighting, reached) for sighting in sightings]
    for identity in pairing.unmatched:
        _only_in(found, before, olds[identity], None, is_second=False)


def _lines(first: Plan, old: Finished, second: Plan, new: Finished, difference: Difference) -> Blame:
    """The line that sets each side apart. One in a layer that the other side lacks comes first: it is the cause."""
    backwards = difference._replace(old=difference.new, new=difference.old)
    values = written_value(new.draft, difference), written_value(old.draft, backwards)
    now, was = (lines_behind(value) if value is not None else () for value in values)
    own = [*_own(now, was, second, first), *_own(was, now, first, second)]
    lines = [line for _, line in sorted(own, key=lambda pair: pair[0])] or now[:1]
    return next(iter(lines), None), tuple(lines[1:])


def _own(lines: Sequence[Cause], theirs: Sequence[Cause], plan: Plan, other: Plan) -> Iterator[tuple[bool, Cause]]:
    """The first line that the other side's value does not come from, and whether its layer reaches that side too."""
    if line := next((each for each in lines if each not in theirs), None):
        above = [each for each in plan.layers if each.origin.source.name == line.file and each.origin.line <= line.line]
        layer = max(above, key=lambda each: each.origin.line, default=None)
        note = f"{line.note} on {plan.cluster.name}".lstrip()
        yield layer is None or layer in other.layers, line._replace(note=note)
