"""The layers' `chart` keys, merged: which chart it is, and what Helm is to be told but for the values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq
from kubeply.language.applied import Applied
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.layers import unknown_chart_keys
from kubeply.language.evaluate.patches import discards, is_replace_marker, removes

_FORMS = {
    "repo": (
        r"(https?|oci)://[^-\s/][^\s]*",
        "the address of a chart repository",
        "write it as `https://HOST/PATH` or `oci://HOST/PATH`",
    ),
    "name": (
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}",
        "a chart's name",
        "give the name alone; all that comes before it belongs in `repo`",
    ),
    "version": (
        r"v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]{1,40})?(\+[0-9A-Za-z.-]{1,40})?",
        "an exact version",
        "write all three numbers, as in `1.4.2`: a range would let the manifests change with no edit",
    ),
    "path": (r".+", "a path", "name a chart's folder or archive"),
    "releaseName": (
        r"(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
        "a release's name",
        "set `chart.releaseName` to at most 53 lower-case letters, digits, `-` and `.`",
    ),
    "apiVersions": (
        r"[A-Za-z0-9][A-Za-z0-9.-]*(/[A-Za-z0-9]+){0,2}",
        "an API version",
        "write it as `GROUP/VERSION` or `GROUP/VERSION/Kind`",
    ),
}
# A key, and those of lower layers that it replaces. `repo` is often a shared layer's, and so stays.
_RIVALS = {"path": ("name", "version"), "name": ("path",)}


class Settings(NamedTuple):
    """`node` has every key but `values`, with those of the lower layers."""

    node: Node
    steps: tuple[Applied, ...]  # the sections that have a say, lowest first
    stated: Origin  # the Task's `chart`, where a fault is shown that no value caused

    def is_of_same_chart(self, other: Settings) -> bool:
        return all(self.node[key].text == other.node[key].text for key in ("repo", "name", "version", "path"))


def settings_of(applied: Sequence[Applied], task_name: Node) -> Settings | None:
    """None for a task with no chart. Raises `CompileError`."""
    steps = chart_steps(applied)
    if faults := [fault for step in steps for fault in _type_faults(step.patches.chart)]:
        raise CompileError(*faults)
    node = merged_keys(steps)
    own = [step.patches.chart for step in steps if step.layer.is_own]
    if "name" not in node and "path" not in node:
        is_removed = any(removes(step.patches.chart[key]) for step in steps for key in _RIVALS)
        if own and not is_removed:
            help = "add `repo`, `name` and `version`, or `path`"
            raise CompileError(codes.MISSING_FIELD.error(own[0], "no layer says which chart this is", help=help))
        return None
    tasks = [step for step in steps if step.layer.kind == "Task"]
    bodies = [step for step in tasks if not step.when] or tasks
    stated = bodies[-1].patches.chart.origin if bodies else (node["path"] or node["name"]).origin
    node = Map({"releaseName": task_name, **node.fields}, stated)
    if faults := list(_faults(node, own)):
        raise CompileError(*faults)
    return Settings(node, tuple(steps), stated)


def chart_steps(applied: Sequence[Applied]) -> list[Applied]:
    """The sections with a `chart` that no higher one discards."""
    steps: list[Applied] = []
    for step in applied:
        if (chart := step.patches.chart) is not ABSENT:
            if discards(chart):
                steps.clear()
            if chart.is_set and not removes(chart):
                steps.append(step)
    return steps


def merged_keys(steps: Sequence[Applied]) -> Node:
    fields: dict[str, Node] = {}
    for chart in (step.patches.chart for step in steps):
        for rival in (rival for key, rivals in _RIVALS.items() if key in chart for rival in rivals):
            fields.pop(rival, None)
        for key, child in chart.fields.items():
            if discards(child):
                fields.pop(key, None)
            if child.is_set and key in ("apiVersions", "valueFiles"):
                fields[key] = Seq([*fields.get(key, ABSENT).items, *listed(child)], child.origin)
            elif child.is_set and key in _FORMS:
                fields[key] = child
    return Map(fields, steps[-1].patches.chart.origin) if steps else ABSENT


def listed(node: Node) -> list[Node]:
    return [item for item in entries(node) if item.is_set and not is_replace_marker(item)]


def _type_faults(chart: Node) -> Iterator[Finding]:
    yield from unknown_chart_keys(chart)
    if "$patch" in chart and not discards(chart):
        yield codes.INVALID_VALUE.error(chart["$patch"], "`$patch` must be `replace` or `delete`")
    if "path" in chart and "name" in chart:
        help = "keep `path` for a chart in the project, or `repo`, `name` and `version` for a published one"
        yield codes.MISPLACED.error(chart["path"], "a chart cannot have both a `path` and a `name`", help=help)
    for key in (*_FORMS, "values", "valueFiles"):
        child = chart[key]
        is_list = key in ("apiVersions", "valueFiles")
        for node in listed(child) if is_list and type(child) is Seq else [child]:
            if node.is_set and type(node) is not (Map if key == "values" else Scalar):
                wanted = "a mapping" if key == "values" else "a list of names" if is_list else "a single value"
                yield codes.WRONG_TYPE.error(node, f"`{key}` takes {wanted}, not {describe(node)}")


def _faults(node: Node, own: Sequence[Node]) -> Iterator[Finding]:
    for key in ("repo", "version"):
        if "path" not in node and key not in node:
            yield codes.MISSING_FIELD.error(node["name"], f"a published chart needs `{key}`", help=f"add `{key}`")
    # A `repo` that is shared, or goes with a `name`, is still right for other tasks and clusters.
    is_stray = any("repo" in chart for chart in own) and not any("name" in chart for chart in own)
    for key in ("repo", "version") if is_stray else ("version",):
        if key in node and "path" in node:
            message = f"`{key}` has no effect on a chart that has a `path`"
            yield codes.MISPLACED.error(node[key], message, help="remove it, or give `name` in place of `path`")
    for key, (pattern, what, help) in _FORMS.items():
        for value in entries(node[key]):
            if not (re.fullmatch(pattern, value.text) and value.text.isprintable()):
                shown = "this" if key == "repo" else describe(value)  # an address may hold a password
                yield codes.INVALID_VALUE.error(value, f"{shown} is not {what}", help=help)
