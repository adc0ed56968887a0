"""What lies above a Task's `matrix` may not change a var that the task's name was made from."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, vars_behind
from kubeply.language.evaluate.patches import discards, says_something
from kubeply.language.plan import Plan


def matrix_faults(plan: Plan) -> Iterator[Finding]:
    """For a task that a matrix made."""
    matrix = plan.task.tops[-1]
    axes = matrix.sections[0].vars
    paths = [tuple(name.split(".")[1:]) for name, _ in vars_behind(plan.task.made_name.origin) if "." in name]
    for layer in plan.layers[plan.layers.index(matrix) + 1 :]:
        for section in plan.sections_of([layer]):
            for path in paths:
                if (node := _said_of(section.vars, path)) is not ABSENT:
                    is_overlay = layer in plan.overlays
                    yield codes.MISPLACED.error(
                        node.origin,
                        f"{'an overlay' if is_overlay else 'a launch'} cannot set `vars.{'.'.join(path)}`: "
                        "the task's name was made from it, and would no longer say what it is",
                        also=[("the matrix is", axes.origin)],
                        help="rename one of the vars, or exclude those tasks with `when.task`"
                        if is_overlay
                        else "launch the task that has this value, or add the value to the matrix",
                    )


def _said_of(node: Node, path: tuple[str, ...]) -> Node:
    """The value that sets a var, or that replaces a mapping around it."""
    for key in path:
        if says_something(node) and (discards(node) or (not node.fields and bool(node.text or node.items))):
            return node
        node = node[key]
    return node if says_something(node) else ABSENT
