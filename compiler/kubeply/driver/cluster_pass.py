"""Decides how much of a cluster must be compiled to judge the chosen tasks in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.workers import Staged, side_by_side
from kubeply.driver.cache.results import Encoded, Entry, Sort, Spread
from kubeply.driver.cluster_index import ClusterIndex, TaskSummary, Verdict
from kubeply.driver.pipeline import Pipeline
from kubeply.driver.task_results import known_holdings
from kubeply.driver.task_store import Holding, questions_in
from kubeply.driver.worlds import manifests_of
from kubeply.kube.manifest import Manifest
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules import EVERY_TASK
from kubeply.language.rules.subjects import Outcome

_VERDICTS = Sort[Verdict]("verdict", Verdict, lambda verdict: verdict.diagnostics)


class ClusterPass:
    """One cluster. `summaries` are those of the `chosen` tasks, by key, which alone are reported on."""

    def __init__(
        self,
        pipeline: Pipeline,
        cluster: Cluster,
        summaries: Mapping[str, TaskSummary],
        chosen: Mapping[str, Task],
        spread: Spread,
    ) -> None:
        self.pipeline = pipeline
        self.cluster = cluster
        self.summaries = summaries
        self.chosen = chosen
        self.spread = spread
        base = ((task.name, chosen.get(task.name)) for task in pipeline.worlds.base_tasks)
        self.in_base = {name for name, own in base if not (own and (own.launch or own.manifests))}

    def needs_others(self, found: Sequence[Diagnostic]) -> bool:
        """Nothing is reported until the other synced tasks have been seen, since any of them may hold the cure."""
        if not self._others:
            return False
        asked = {each.verdict.asked for each in self.summaries.values()}
        return bool(found) or any(EVERY_TASK in questions_in(each) for each in asked)

    def whole(self) -> ClusterIndex:
        """With every synced task."""
        known = known_holdings(self.pipeline, self.cluster, self._others)
        rest = {task.name: task for task in self._others if task.name not in known}

        def manifests(name: str) -> list[Manifest] | None:
            return manifests_of(self.pipeline.outcome(rest[name], self.cluster))

        made = self.pipeline.worlds.holdings(self.cluster, list(rest.values()), manifests, self.spread)
        return self.join({**known, **made})

    @cached_property
    def _others(self) -> list[Task]:
        tasks = (task for name, task in self.pipeline.project_index.tasks.items() if name not in self.summaries)
        return [
            task for task in tasks if task.runs_on(self.cluster) and not (task.is_manual or task.name in self.in_base)
        ]

    def join(self, others: Mapping[str, Holding]) -> ClusterIndex:
        own = {name: each for name, each in self.summaries.items() if name not in self.in_base}
        return ClusterIndex({**others, **own}, self.cluster, self.pipeline.worlds, self._merging)

    def _merging(self, name: str) -> Staged[Outcome | None]:
        return self.pipeline.merging(self.chosen.get(name) or self.pipeline.project_index.tasks[name], self.cluster)


def cluster_diagnostics(passes: Sequence[ClusterPass], spread: Spread) -> list[Diagnostic]:
    """What the checks that see the whole cluster say of the chosen tasks."""
    found = _diagnostics([_Judging(each, each.join({})) for each in passes], spread)
    found |= _diagnostics([_Judging(each, each.whole()) for each in passes if each.needs_others(found[each])], spread)
    return [diagnostic for each in passes for diagnostic in found[each]]


class _Judging:
    """The verdicts in one cluster, of which the `stale` ones are still to be made."""

    def __init__(self, of: ClusterPass, index: ClusterIndex) -> None:
        self.of = of
        self._index = index
        self._cache, self._arguments = of.pipeline.cache, (of.cluster.name,)
        self._may_keep = all(each.version for each in of.summaries.values())  # not beside a launch
        tasks = [of.chosen[key] for key in index.unsettled(of.summaries)]
        self._entries = self._cache.recall(_VERDICTS, self._arguments, tasks, self._holds) if self._may_keep else {}
        self.stale = dict.fromkeys(task for task in tasks if task.key not in self._entries)

    def _holds(self, verdict: Verdict) -> bool:
        return verdict.version == self._index.version_of(verdict.asked)

    def judge(self, task: Task) -> Staged[Entry[Verdict] | Encoded]:
        work = self._index.judge(task.key)
        if self._may_keep:
            return (yield from self._cache.entry(_VERDICTS, self._arguments, task, work))
        return Entry((yield from work))

    def take(self, task: Task, made: Entry[Verdict] | Encoded) -> None:
        self._entries[task.key] = self._cache.keep(_VERDICTS, self._arguments, task, made)

    def diagnostics(self) -> Iterator[Diagnostic]:
        for name, summary in self.of.summaries.items():
            yield from (self._entries[name].value if name in self._entries else summary.verdict).diagnostics


def _diagnostics(clusters: Sequence[_Judging], spread: Spread) -> dict[ClusterPass, list[Diagnostic]]:
    """A task is judged on all its clusters at once, since they share most of its merge."""

    def stale_in(task: Task) -> list[_Judging]:
        return [each for each in clusters if task in each.stale]

    def take(task: Task, made: list[Entry[Verdict] | Encoded]) -> None:
        for cluster, entry in zip(stale_in(task), made, strict=True):
            cluster.take(task, entry)

    if tasks := list(dict.fromkeys(task for each in clusters for task in each.stale)):
        spread(lambda task: side_by_side([each.judge(task) for each in stale_in(task)]), tasks, take)
        clusters[0].of.pipeline.cache.flush()
    return {each.of: list(each.diagnostics()) for each in clusters}
