"""What every task of a cluster is judged against: its inventory, and the tasks that have no workload."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from kubeply.checks.cluster import World
from kubeply.checks.cluster.index import Index
from kubeply.checks.cluster.world import GAP
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize_briefly
from kubeply.core.nodes import Node
from kubeply.core.reads import Read, remember, unrecorded
from kubeply.core.workers import Staged
from kubeply.driver.cache.results import Cache, Sort, Spread, in_this_process
from kubeply.driver.task_store import ANYTHING, Asked, Holding, Keys, TaskStore, keys_of, questions_in
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target
from kubeply.language.argocd import synced_target
from kubeply.language.documents.ahead import reading_ahead
from kubeply.language.documents.conditions import entries
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, ProjectIndex, Task
from kubeply.language.rules.subjects import Outcome

_Value = TypeVar("_Value")
_KEYS = Sort[Keys]("keys", Keys)
_HAS_WORKLOAD = Sort[bool]("workload", bool)


class Worlds:
    """`plan` may raise `CompileError`. `finish` gives a task's objects unchecked, or None if they cannot be made."""

    def __init__(
        self,
        project_index: ProjectIndex,
        cache: Cache,
        plan: Callable[[Task, Cluster], Plan],
        finish: Callable[[Task, Cluster], Outcome | None],
        jobs: int | None,
    ) -> None:
        self.project_index = project_index
        self._cache = cache
        self._plan = plan
        self._finish = finish
        self._jobs = jobs
        self._bases: dict[str, tuple[World, TaskStore]] = {}

    def of(self, cluster: Cluster, objects: Iterable[Node | Manifest]) -> World:
        """One task's objects, over the base objects."""
        return World(Index(objects, cluster.target), self.base_objects(cluster))

    def base_objects(self, cluster: Cluster) -> World:
        return self._base(cluster)[0]

    def version_of(self, cluster: Cluster, asked: Asked) -> int:
        """Of what the base objects answer."""
        world, store = self._base(cluster)
        return store.version_of(asked) + (world.has_gaps and GAP in questions_in(asked))

    def _base(self, cluster: Cluster) -> tuple[World, TaskStore]:
        if cluster.name not in self._bases:
            tasks, finish = {task.name: task for task in self.base_tasks if task.runs_on(cluster)}, self._finish
            made: dict[str, tuple[list[Manifest] | None, set[Read]]] = {}

            def make(name: str) -> list[Manifest] | None:
                return remember(made, name, lambda: manifests_of(finish(tasks[name], cluster)))

            store = TaskStore(self.holdings(cluster, list(tasks.values()), make), make)
            faults = *self.project_index.documents.findings, *self.project_index.findings
            has_gaps = GAP.space in store.spaces or any(fault.severity == "error" for fault in faults)
            inventory = World(Index(cluster.inventory, cluster.target))
            self._bases[cluster.name] = World(store, inventory, has_gaps=has_gaps), store
        return self._bases[cluster.name]

    def holdings(
        self,
        cluster: Cluster,
        tasks: Sequence[Task],
        make: Callable[[str], Sequence[Manifest] | None],
        spread: Spread = in_this_process,
    ) -> dict[str, Holding]:
        def keys(task: Task) -> Staged[Keys]:
            yield
            return keys_of(make(task.name))

        found = self._cache.each(_KEYS, (cluster.name,), tasks, keys, spread, lambda keys: keys != ANYTHING)
        return {name: Holding(entry.value, entry.version) for name, entry in found.items()}

    @cached_property
    def base_tasks(self) -> list[Task]:
        """The synced tasks that have no workload."""
        untyped = [task for task in dict.values(self.project_index.tasks) if not (task.type.is_set or task.is_manual)]
        plain = [task for task in untyped if task.file.is_set]
        found = self._cache.each(_HAS_WORKLOAD, (), plain, self._has_workload, self._once_parsed)
        return [task for task in untyped if not (task.file.is_set and found[task.key].value)]

    def _once_parsed(
        self, work: Callable[[Task], Staged[_Value]], tasks: Sequence[Task], take: Callable[[Task, _Value], None]
    ) -> None:
        """The other cores help with the files of `from`, which this process will need again."""
        files = self.project_index.documents.files
        sources = unrecorded(lambda: files.unparsed(each for task in tasks for each in entries(task.file)))
        with reading_ahead(sources, self._jobs) as wait:
            wait(lambda parsed: files.add_parsed(*parsed))
        in_this_process(work, tasks, take)

    def _has_workload(self, task: Task) -> Staged[bool]:
        yield
        clusters = (each for each in self.project_index.clusters.values() if task.runs_on(each) and each.layers)
        try:
            return (cluster := next(clusters, None)) is None or self._plan(task, cluster).base.workload.is_set
        except (CompileError, RecursionError):
            return False


def manifests_of(outcome: Outcome | None) -> list[Manifest] | None:
    """None where a fault may have left objects or values out."""
    if outcome is None or outcome.plan.scope.findings or outcome.plan.task.layer.is_broken:
        return None
    target, is_manual = synced_target(outcome.plan.cluster.target, outcome.plan.applied), outcome.plan.task.is_manual
    return [manifest_of(finished.manifest, target, is_manual) for finished in outcome.objects]


@memoize_briefly
def manifest_of(node: Node, target: Target, is_manual: bool) -> Manifest:
    return Manifest(node, target, is_manual=is_manual)
