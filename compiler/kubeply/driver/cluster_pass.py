"""Decides how much of a cluster must be compiled to judge the chosen tasks in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.workers import Staged
from kubeply.driver.cluster_index import ClusterIndex, TaskSummary, keys_of
from kubeply.driver.pipeline import Pipeline
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules import EVERY_TASK
from kubeply.language.rules.subjects import Outcome

ForEach = Callable[[Callable[[Task], Staged[Any]], Sequence[Task]], Mapping[str, Any]]


class ClusterPass:
    """One cluster. `summaries` are those of the `chosen` tasks, by key, which alone are reported on."""

    def __init__(
        self,
        pipeline: Pipeline,
        cluster: Cluster,
        summaries: Mapping[str, TaskSummary],
        chosen: Sequence[Task],
        for_each: ForEach,
        surveys: dict[str, TaskSummary],
    ) -> None:
        """`surveys` keeps what the other tasks offer, so that a second launch need not compile them again."""
        self.surveys = surveys
        self.pipeline = pipeline
        self.cluster = cluster
        self.summaries = summaries
        self.chosen = {task.key: task for task in chosen if task.runs_on(cluster)}
        self.for_each = for_each
        names = {task.name for task in pipeline.worlds.base_tasks}
        self.in_base = names - {key for key, task in self.chosen.items() if task.launch or task.manifests}

    def diagnostics(self) -> list[Diagnostic]:
        """Nothing is reported until the other synced tasks have been seen, since any of them may hold the cure."""
        found = list(self._verdicts(self._join(self.summaries)))
        needs_all = found or any(EVERY_TASK in each.asked for each in self.summaries.values())
        return list(self._verdicts(self.whole())) if needs_all and self._others() else found

    def whole(self) -> ClusterIndex:
        """With every synced task."""

        def survey(task: Task) -> Staged[TaskSummary]:
            yield
            return TaskSummary(keys_of(self.pipeline.outcome(task, self.cluster)))

        others = self._others()
        self.surveys.update(self.for_each(survey, [task for task in others if task.name not in self.surveys]))
        return self._join({**{task.name: self.surveys[task.name] for task in others}, **self.summaries})

    def _others(self) -> list[Task]:
        tasks = (task for name, task in self.pipeline.project_index.tasks.items() if name not in self.summaries)
        return [
            task for task in tasks if task.runs_on(self.cluster) and not (task.is_manual or task.name in self.in_base)
        ]

    def _join(self, summaries: Mapping[str, TaskSummary]) -> ClusterIndex:
        return ClusterIndex(summaries, self.pipeline.worlds.base_objects(self.cluster), self.in_base, self._finish)

    def _finish(self, name: str) -> Outcome | None:
        task = self.chosen.get(name) or self.pipeline.project_index.tasks[name]
        return self.pipeline.outcome(task, self.cluster)

    def _verdicts(self, join: ClusterIndex) -> Iterator[Diagnostic]:
        def judge(task: Task) -> Staged[Sequence[Diagnostic]]:
            yield
            return join.judge(task.key)

        again = self.for_each(judge, [self.chosen[key] for key in join.unsettled() if key in self.chosen])
        for name, summary in self.summaries.items():
            yield from again.get(name, summary.diagnostics)
