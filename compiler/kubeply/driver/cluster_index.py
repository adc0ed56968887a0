"""Judges the tasks of a cluster together, in time that grows only with their number.

Each task is first judged alone, over the base objects, wherever it is compiled. What comes back is a `TaskSummary`:
plain data that says what its checks asked, and under which keys its own objects are found. A `ClusterIndex` then
judges again only the tasks that asked something which another task answers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from msgspec import Struct

from kubeply.checks.cluster import World, check_in_world
from kubeply.checks.cluster.index import Index
from kubeply.checks.cluster.world import GAP
from kubeply.checks.placeholders import less_placeholders
from kubeply.core.diagnostics import Diagnostic
from kubeply.core.reads import Read, recorded, remember
from kubeply.core.workers import Staged, in_step
from kubeply.driver.blame import blame
from kubeply.driver.foreign_secrets import without_chart_secrets
from kubeply.driver.report import not_allowed
from kubeply.driver.stages import MAKING
from kubeply.driver.task_store import ANYTHING, Asked, Holding, Keys, TaskStore, asked_of, keys_in, questions_in
from kubeply.driver.worlds import Worlds, manifests_of
from kubeply.kube.manifest import Manifest
from kubeply.language.project_index import Cluster
from kubeply.language.rules import judge_whole_task
from kubeply.language.rules.subjects import Outcome


class Verdict(Struct, array_like=True, frozen=True):
    """What the checks that see other objects say of one task."""

    diagnostics: tuple[Diagnostic, ...] = ()
    asked: Asked = b""
    version: int = 0  # of the answers that it was given


class TaskSummary(Holding):
    """One task on one cluster, as far as it can be judged without the others. A manual task has no keys."""

    verdict: Verdict = Verdict()


def summary_of(outcome: Outcome | None, is_manual: bool, worlds: Worlds) -> TaskSummary:
    manifests = manifests_of(outcome)
    if outcome is None or manifests is None:
        return TaskSummary(Keys() if is_manual else ANYTHING)
    cluster = outcome.plan.cluster
    index = Index(manifests, cluster.target)
    world = World(index, worlds.base_objects(cluster))
    diagnostics, asked = tuple(_verdicts(outcome, manifests, world)), asked_of(frozenset(world.asked))
    verdict = Verdict(diagnostics, asked, worlds.version_of(cluster, asked))
    return TaskSummary(Keys() if is_manual else keys_in(index), verdict=verdict)


def _verdicts(outcome: Outcome, manifests: Sequence[Manifest], world: World) -> Sequence[Diagnostic]:
    launched_with = {each.manifest for each in outcome.objects if each.draft.is_launched} if outcome.launched else ()
    findings = [each for one in manifests if one.node not in launched_with for each in check_in_world(one, world)]
    findings += judge_whole_task(outcome, world)
    plan, found = outcome.plan, list[Diagnostic]()
    for launched in outcome.launched:
        own = _verdicts(launched, manifests_of(launched) or (), world)
        found += (replace(each, affects=(f"{plan.cluster.name}/{plan.task.name}",)) for each in own)
    if findings:
        findings = not_allowed(
            less_placeholders(findings) if plan.task.callers else findings, {code.text for code in plan.allowed}
        )
        found += (blame(finding, plan.task, plan.cluster, [*outcome.objects, *outcome.created]) for finding in findings)
    return without_chart_secrets(outcome, found)


class ClusterIndex:
    """One cluster's tasks, by name. `merging` makes a task's objects when they are wanted."""

    def __init__(
        self,
        holdings: Mapping[str, Holding],
        cluster: Cluster,
        worlds: Worlds,
        merging: Callable[[str], Staged[Outcome | None]],
    ) -> None:
        made: dict[str, tuple[Outcome | None, set[Read]]] = {}

        def outcome(name: str) -> Outcome | None:
            return remember(made, name, lambda: in_step([merging(name)])[0])

        self._made = made
        self._merging = merging
        self._outcome = outcome
        self._store = TaskStore(
            holdings, lambda name: None if holdings[name].keys == ANYTHING else manifests_of(outcome(name))
        )
        self._cluster = cluster
        self._worlds = worlds

    def unsettled(self, summaries: Mapping[str, TaskSummary]) -> list[str]:
        """The tasks to which another gives an answer that they did not have."""
        sets = {asked: questions_in(asked) for asked in {summary.verdict.asked for summary in summaries.values()}}
        questions = set().union(*sets.values())
        postings = self._store.postings(frozenset(question.space for question in questions))
        answerers = {question: found for question in questions if (found := _two(postings.answer(question)))}
        if not answerers:
            return []
        answering = {asked: {name for each in its for name in answerers.get(each, ())} for asked, its in sets.items()}
        return [name for name, summary in summaries.items() if answering[summary.verdict.asked] - {name}]

    def judge(self, name: str) -> Staged[Verdict]:
        """A task's verdict in the whole cluster, in place of that of its `TaskSummary`."""
        if name in self._made:  # another task has asked for it; it waits until those beside it are merged too
            yield from (None for _ in MAKING)
        else:
            self._made.setdefault(name, (yield from recorded(self._merging(name))))
        yield
        outcome = self._outcome(name)
        self._store.load(name)  # it keeps the objects, and not all that went into them
        del self._made[name]
        if not outcome or not (manifests := manifests_of(outcome)):
            return Verdict()
        world = World(Index(manifests, manifests[0].target), self.world)
        diagnostics, asked = tuple(_verdicts(outcome, manifests, world)), asked_of(frozenset(world.asked))
        return Verdict(diagnostics, asked, self.version_of(asked))

    def version_of(self, asked: Asked) -> int:
        return (self._store.version_of(asked) + self._worlds.version_of(self._cluster, asked)) % (1 << 62)

    @cached_property
    def world(self) -> World:
        return World(self._store, self._worlds.base_objects(self._cluster), has_gaps=GAP.space in self._store.spaces)


def _two(names: Iterable[str]) -> list[str]:
    """Up to two that differ, which is enough to tell whether any task has an answer from another."""
    names = iter(names)
    first = list(islice(names, 1))
    return first + list(islice((name for name in names if name != first[0]), 1))
