"""Finds an object that a task's own manifest depends on. The answer is the same however the command was narrowed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.reads import Read, remember
from kubeply.kube.objects import ObjectId
from kubeply.language.applied import default_namespace
from kubeply.language.clusters import Cluster
from kubeply.language.evaluate.templates import Templates
from kubeply.language.finish import finish
from kubeply.language.plan import Plan
from kubeply.language.project_index import ProjectIndex, Task
from kubeply.language.task_objects import merge_task


class Dependencies:
    """`plan` may raise `CompileError`. What is consulted must be of a kind that consults nothing itself."""

    def __init__(
        self, project_index: ProjectIndex, templates: Templates, plan: Callable[[Task, Cluster], Plan]
    ) -> None:
        self._project_index = project_index
        self._templates = templates
        self._plan = plan
        self._held: dict[tuple[str, str], tuple[dict[ObjectId, Node], set[Read]]] = {}

    def find(self, plan: Plan, wanted: ObjectId) -> Node:
        """In the task itself, then in the cluster's synced tasks, then in its inventory."""
        cluster, kind = plan.cluster, wanted.kind
        held = remember(self._held, (cluster.name, kind), lambda: self._all(cluster, kind))
        return _by_name(_made(plan, kind)).get(wanted) or held.get(wanted, ABSENT)

    def _all(self, cluster: Cluster, kind: str) -> dict[ObjectId, Node]:
        return _by_name(
            [*(each for each in cluster.inventory if each["kind"].text == kind), *self.synced(cluster, kind)]
        )

    def task(self, name: str) -> Task | None:
        return self._project_index.tasks.get(name)

    def manual_tasks(self) -> list[str]:
        return [name for name, task in self._project_index.tasks.items() if task.is_manual]

    def synced(self, cluster: Cluster, kind: str) -> Iterator[Node]:
        documents = self._project_index.documents
        holders = {
            layer
            for layer in documents.layers("objects:")
            for each in layer.sections
            if _may_hold(each.body["objects"], kind)
        }
        is_inherited = any(layer.kind != "Task" or layer.name in self._project_index.extended for layer in holders)
        for task in self._project_index.tasks.values():
            may_hold = is_inherited or task.layer in holders or task.file.is_set or self._templates.is_own(task.type)
            if may_hold and not task.is_manual and task.runs_on(cluster):
                with suppress(CompileError, RecursionError):
                    yield from _made(self._plan(task, cluster), kind)


def _may_hold(objects: Node, kind: str) -> bool:
    """An expression may give anything."""
    texts = [objects.text, *(text for each in objects.items for text in (each.text, each["kind"].text))]
    return any(text == kind or "${{" in text for text in texts)


def _made(plan: Plan, kind: str) -> list[Node]:
    patches = [plan.base.workload, *(each for step in plan.applied for each in step.patches.objects)]
    if not any(each["kind"].text == kind for each in patches):
        return []
    drafts = (draft for draft in merge_task(plan, []) if draft.kind.name == kind)
    return [finish(draft, plan, default_namespace(plan.applied), {}, []).manifest for draft in drafts]


def _by_name(manifests: Iterable[Node]) -> dict[ObjectId, Node]:
    """Under no namespace too, since an object of a cluster-wide kind may have been given one."""
    identified = [(ObjectId.of(manifest), manifest) for manifest in manifests]
    return {identity._replace(namespace=""): manifest for identity, manifest in identified} | dict(identified)
