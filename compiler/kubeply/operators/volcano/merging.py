"""What a VolcanoJob's tasks get without asking: a restart policy and, while layers merge, a name."""

from __future__ import annotations

from kubeply.core.diagnostics import Finding
from kubeply.core.fields import follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.kube.target import Target
from kubeply.language.finish.conveniences import NEVER, defaulted
from kubeply.language.merge.flattening import Flattening
from kubeply.language.merge.objects import CONVENIENCE, Draft

_TASKS = ("spec", "tasks")


def add_conveniences(draft: Draft, findings: list[Finding]) -> None:
    for pod in draft.pods:
        is_added = not draft.is_typed and not follow(_named(draft.identity), pod.site.holder).is_set
        if draft.has_conveniences or is_added:
            pod.rest = defaulted(pod.rest, ("spec", "restartPolicy"), NEVER)


@memoize
def _named(patch: Node) -> Node:
    """Plain manifests may leave a task's name to the webhook. Layers reach it by the name that it will get."""
    tasks = patch.at(*_TASKS)
    items = [
        with_field(task, ["name"], node_of(f"default{index}", CONVENIENCE))
        if type(task) is Map and "name" not in task and task.origin.source.is_data
        else task
        for index, task in enumerate(tasks)
    ]
    return patch if items == list(tasks) else with_field(patch, _TASKS, Seq(items, tasks.origin))


def _as_written(manifest: Node, target: Target, findings: list[Finding]) -> tuple[Node, Node]:
    tasks = manifest.at(*_TASKS)
    items = [
        with_field(task, ["name"], ABSENT)
        if task["name"].origin is CONVENIENCE and task["name"].text == f"default{index}"
        else task
        for index, task in enumerate(tasks)
    ]
    return manifest if items == list(tasks) else with_field(manifest, _TASKS, Seq(items, tasks.origin)), manifest


NAMING = Flattening(_named, _as_written)
