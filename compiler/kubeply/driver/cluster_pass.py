"""Decides how much of a cluster must be compiled to judge the chosen tasks in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.workers import Staged
from kubeply.driver.cache.results import Sort, Spread
from kubeply.driver.cluster_index import ClusterIndex, TaskSummary, Verdict
from kubeply.driver.pipeline import Pipeline
from kubeply.driver.task_results import known_holdings
from kubeply.driver.task_store import Asked, Holding, questions_in
from kubeply.driver.worlds import manifests_of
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

    def diagnostics(self) -> list[Diagnostic]:
        """Nothing is reported until the other synced tasks have been seen, since any of them may hold the cure."""
        found = list(self._verdicts(self._join({})))
        if self._others() and (found or any(EVERY_TASK in questions_in(each) for each in self._asked())):
            return list(self._verdicts(self.whole()))
        return found

    def _asked(self) -> set[Asked]:
        return {each.verdict.asked for each in self.summaries.values()}

    def whole(self) -> ClusterIndex:
        """With every synced task."""
        known = known_holdings(self.pipeline, self.cluster, others := self._others())
        rest = [task for task in others if task.name not in known]
        made = self.pipeline.worlds.holdings(
            self.cluster, rest, lambda name: manifests_of(self._finish(name)), self.spread
        )
        return self._join({**known, **made})

    def _others(self) -> list[Task]:
        tasks = (task for name, task in self.pipeline.project_index.tasks.items() if name not in self.summaries)
        return [
            task for task in tasks if task.runs_on(self.cluster) and not (task.is_manual or task.name in self.in_base)
        ]

    def _join(self, others: Mapping[str, Holding]) -> ClusterIndex:
        own = {name: each for name, each in self.summaries.items() if name not in self.in_base}
        return ClusterIndex({**others, **own}, self.cluster, self.pipeline.worlds, self._finish)

    def _finish(self, name: str) -> Outcome | None:
        task = self.chosen.get(name) or self.pipeline.project_index.tasks[name]
        return self.pipeline.outcome(task, self.cluster)

    def _verdicts(self, join: ClusterIndex) -> Iterator[Diagnostic]:
        def judge(task: Task) -> Staged[Verdict]:
            yield
            return join.judge(task.key)

        tasks = [self.chosen[key] for key in join.unsettled(self.summaries)]
        if all(each.version for each in self.summaries.values()):
            entries = self.pipeline.cache.each(
                _VERDICTS,
                (self.cluster.name,),
                tasks,
                judge,
                self.spread,
                lambda its: its.version == join.version_of(its.asked),
            )
            again = {name: entry.value for name, entry in entries.items()}
        else:  # they are judged beside a launch
            again = {}
            self.spread(judge, tasks, lambda task, verdict: again.update({task.key: verdict}))
        for name, summary in self.summaries.items():
            yield from again.get(name, summary.verdict).diagnostics
