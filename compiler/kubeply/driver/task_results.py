"""What compiling one task gives, as plain data that can be sent to another process, or kept and found again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct

from kubeply.core.diagnostics import Diagnostic
from kubeply.driver.cache.results import Entry, Sort
from kubeply.driver.cache.texts import lacks_text
from kubeply.driver.cluster_index import TaskSummary
from kubeply.driver.idle_lines import Usage
from kubeply.driver.pipeline import Pipeline
from kubeply.driver.results import Rendering
from kubeply.driver.task_store import ANYTHING, Asked, Holding
from kubeply.language.project_index import Cluster, Task
from kubeply.language.selection import Selection


class TaskResult(Struct, array_like=True):
    """One task on all the chosen clusters."""

    renderings: list[Rendering]
    diagnostics: list[Diagnostic]
    summaries: dict[str, TaskSummary]  # by cluster
    usages: set[Usage | None]
    unchecked: set[tuple[str, str]]  # each cluster and GROUP/Kind for which there is no schema

    def on(self, clusters: Collection[str]) -> TaskResult | None:
        """What fewer clusters would give, or None if that cannot be told. Their `usages` are then not judged."""
        if None in self.usages or any(len(each.affects) != 1 for each in self.diagnostics):
            return None
        return TaskResult(
            [each for each in self.renderings if each.cluster in clusters],
            [each for each in self.diagnostics if each.affects[0].partition("/")[0] in clusters],
            {name: each for name, each in self.summaries.items() if name in clusters},
            self.usages,
            {each for each in self.unchecked if each[0] in clusters},
        )


def _diagnostics_in(result: TaskResult) -> Iterator[Diagnostic]:
    yield from result.diagnostics
    yield from (each for summary in result.summaries.values() for each in summary.verdict.diagnostics)
    yield from (each for rendering in result.renderings for each in rendering.golden_faults)
    yield from (each for usage in result.usages if usage for _, _, idle in usage.verdicts for each in idle)


RESULTS = Sort("result", TaskResult, _diagnostics_in)


def recall_results(
    pipeline: Pipeline, tasks: Sequence[Task], selection: Selection, with_yaml: bool
) -> dict[str, Entry[TaskResult]]:
    """A result for all clusters serves for fewer too."""
    chosen = {each.name: each for each in selection.clusters}

    @cache
    def version(cluster: str, asked: Asked) -> int:
        return pipeline.worlds.version_of(chosen[cluster], asked)

    def holds(result: TaskResult) -> bool:
        for name, each in result.summaries.items():
            if name in chosen and each.verdict.version != version(name, each.verdict.asked):
                return False
        return True

    def recall(tasks: Sequence[Task], clusters: Iterable[str]) -> dict[str, Entry[TaskResult]]:
        found = pipeline.cache.recall(RESULTS, tuple(clusters), tasks, holds)
        if not with_yaml:
            return found
        pipeline.texts.restore((each.value.renderings for each in found.values()), chosen)
        return {key: each for key, each in found.items() if not lacks_text(each.value.renderings, chosen)}

    entries = recall(tasks, chosen)
    if len(chosen) < len(every := pipeline.project_index.clusters):
        for key, wider in recall([task for task in tasks if task.key not in entries], every).items():
            if result := wider.value.on(chosen):
                entries[key] = wider._replace(value=result)
    return entries


def known_holdings(pipeline: Pipeline, cluster: Cluster, tasks: Sequence[Task]) -> dict[str, Holding]:
    """Of the tasks that have been compiled on all clusters."""
    found = pipeline.cache.recall(RESULTS, tuple(pipeline.project_index.clusters), tasks, lambda _: True)
    summaries = ((name, with_version(entry).summaries.get(cluster.name)) for name, entry in found.items())
    return {name: each for name, each in summaries if each and each.keys != ANYTHING}


def with_version(entry: Entry[TaskResult]) -> TaskResult:
    """Its summaries are told the version of the whole, by which other tasks know whether they have changed."""
    for summary in entry.value.summaries.values():
        summary.version = entry.version
    return entry.value
