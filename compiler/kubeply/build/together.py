"""Decides how much of a cluster must be compiled to judge the chosen tasks in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kubeply.build.joining import Join, Standing, offers_of
from kubeply.build.pipeline import Pipeline
from kubeply.core.diagnostics import Diagnostic
from kubeply.core.workers import Staged
from kubeply.language.documents.layers import Layer
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules.subjects import Outcome

ForEach = Callable[[Callable[[Task], Staged[Any]], Sequence[Task]], Mapping[str, Any]]


class Together:
    """One cluster. `standings` are those of the chosen tasks, which alone take `settings` and are reported on."""

    def __init__(
        self,
        pipeline: Pipeline,
        cluster: Cluster,
        standings: Mapping[str, Standing],
        settings: Sequence[Layer],
        for_each: ForEach,
    ) -> None:
        self.pipeline = pipeline
        self.cluster = cluster
        self.standings = standings
        self.settings = settings
        self.for_each = for_each
        names = {task.name for task in pipeline.worlds.ground_tasks}
        self.grounded = names - standings.keys() if settings else names

    def diagnostics(self) -> list[Diagnostic]:
        """Nothing is reported until the other synced tasks have been seen, since any of them may hold the cure."""
        found = list(self._verdicts(self._join(self.standings)))
        return list(self._verdicts(self.whole())) if found and self._others() else found

    def whole(self) -> Join:
        """With every synced task."""

        def survey(task: Task) -> Staged[Standing]:
            yield
            return Standing(offers_of(self.pipeline.outcome(task, self.cluster)))

        return self._join({**self.for_each(survey, self._others()), **self.standings})

    def _others(self) -> list[Task]:
        tasks = (task for name, task in self.pipeline.project_index.tasks.items() if name not in self.standings)
        return [
            task for task in tasks if task.runs_on(self.cluster) and not (task.is_manual or task.name in self.grounded)
        ]

    def _join(self, standings: Mapping[str, Standing]) -> Join:
        return Join(standings, self.pipeline.worlds.ground(self.cluster), self.grounded, self._finish)

    def _finish(self, name: str) -> Outcome | None:
        settings = self.settings if name in self.standings else ()
        return self.pipeline.outcome(self.pipeline.project_index.tasks[name], self.cluster, settings)

    def _verdicts(self, join: Join) -> Iterator[Diagnostic]:
        def judge(task: Task) -> Staged[Sequence[Diagnostic]]:
            yield
            return join.judge(task.name)

        again = self.for_each(judge, [self.pipeline.project_index.tasks[name] for name in join.unsettled()])
        for name, standing in self.standings.items():
            yield from again.get(name, standing.diagnostics)
