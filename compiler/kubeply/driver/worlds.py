"""What every task of a cluster is judged against: its inventory, and the tasks that have no workload."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from kubeply.checks.cluster import World
from kubeply.checks.cluster.index import Index
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize_briefly
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target
from kubeply.language.argocd import synced_target
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, ProjectIndex, Task
from kubeply.language.rules.subjects import Outcome


class Worlds:
    """`plan` may raise `CompileError`. `finish` gives a task's objects unchecked, or None if they cannot be made."""

    def __init__(
        self,
        project_index: ProjectIndex,
        plan: Callable[[Task, Cluster], Plan],
        finish: Callable[[Task, Cluster], Outcome | None],
    ) -> None:
        self.project_index = project_index
        self._plan = plan
        self._finish = finish
        self._base_worlds: dict[str, World] = {}

    def of(self, cluster: Cluster, objects: Iterable[Node | Manifest]) -> World:
        """One task's objects, over the base objects."""
        return World(Index(objects, cluster.target), self.base_objects(cluster))

    def base_objects(self, cluster: Cluster) -> World:
        if cluster.name not in self._base_worlds:
            # While the tasks with no workload are being made, they themselves see only the inventory.
            inventory = self._base_worlds[cluster.name] = World(Index(cluster.inventory, cluster.target))
            made = [manifests_of(self._finish(task, cluster)) for task in self.base_tasks if task.runs_on(cluster)]
            faults = *self.project_index.documents.findings, *self.project_index.findings
            has_gaps = None in made or any(fault.severity == "error" for fault in faults)
            store = Index((manifest for manifests in made for manifest in manifests or ()), cluster.target)
            self._base_worlds[cluster.name] = World(store, inventory, has_gaps=has_gaps)
        return self._base_worlds[cluster.name]

    @cached_property
    def base_tasks(self) -> list[Task]:
        """The synced tasks that have no workload."""
        untyped = (task for task in self.project_index.tasks.values() if not task.type.is_set and not task.is_manual)
        return [task for task in untyped if not (task.file.is_set and self._brings_workload(task))]

    def _brings_workload(self, task: Task) -> bool:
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
