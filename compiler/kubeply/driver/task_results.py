"""What compiling one task gives, as plain data that can be sent to another process, or kept."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from msgspec import Struct

from kubeply.core.diagnostics import Diagnostic
from kubeply.driver.cache.results import Sort
from kubeply.driver.cluster_index import TaskSummary
from kubeply.driver.idle_lines import Usage
from kubeply.driver.results import Rendering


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
