"""The templates of a workflow: which of them run a pod, and which others each one calls."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kubeply.core.fields import Match, Path
from kubeply.core.memory import memoize_briefly
from kubeply.core.nodes import Map, Node

GROUP = "argoproj.io"
KINDS = ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow")
# The keys that give a template its type. In the pod of the last two of these, the main container is Argo's own.
POD_TYPES = ("container", "script", "containerSet", "resource", "data")
TYPES = (*POD_TYPES, "dag", "steps", "suspend", "http", "plugin")
_DEPENDENCY = re.compile(r"([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.[A-Za-z]+)?")


class Template(NamedTuple):
    """An item of `templates`, or what a DAG's task or a step has `inline`."""

    name: str  # an inline one goes by its caller's
    within: str  # for an inline one, the template that holds it
    path: Path  # from the object
    node: Node

    @property
    def type(self) -> str:
        return type_of(self.node)


def type_of(template: Node) -> str:
    return next((key for key in TYPES if key in template), "")


def spec_path(kind: str) -> tuple[str, ...]:
    return ("spec", "workflowSpec") if kind == "CronWorkflow" else ("spec",)


def spec_of(workflow: Node) -> Node:
    return workflow.at(*spec_path(workflow["kind"].text))


@memoize_briefly
def templates_of(workflow: Node) -> list[Template]:
    """Where several items have one name, as Argo refuses, they go by their index."""
    start, listed = (*spec_path(workflow["kind"].text), "templates"), spec_of(workflow)["templates"]
    return [
        found
        for at, node in _items(listed)
        for found in _with_inline(Template(node["name"].text, "", (*start, at), node))
    ]


def _items(listed: Node) -> Iterator[tuple[Match | int, Node]]:
    seen = {""}
    for index, item in enumerate(listed.items):
        if type(item) is Map:
            yield index if (name := item["name"].text) in seen else Match("name", name), item
            seen.add(name)


def _with_inline(template: Template) -> Iterator[Template]:
    yield template
    for path, call in calls_in(template.node):
        if type(call["inline"]) is Map:
            within = f"{template.within}/{template.name}".removeprefix("/")
            yield from _with_inline(
                Template(call["name"].text, within, (*template.path, *path, "inline"), call["inline"])
            )


def calls_in(template: Node) -> Iterator[tuple[Path, Node]]:
    """The tasks of a DAG, or the steps of every group, each with its path from the template."""
    yield from ((("dag", "tasks", at), task) for at, task in _items(template["dag"]["tasks"]))
    for index, group in enumerate(template["steps"].items):
        yield from ((("steps", index, at), step) for at, step in _items(group))


def dependencies_of(task: Node) -> list[str]:
    """The tasks that must end before this one of a DAG starts. Argo waits for all that `depends` names."""
    return [*(each.text for each in task["dependencies"]), *_DEPENDENCY.findall(task["depends"].text)]
