"""A review in words, for the terminal and Markdown to dress. Users' text stays apart from ours, as `Literal`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice
from math import isclose
from textwrap import wrap
from typing import Any, NamedTuple

from kubeply.features.review.model import (
    Bounds,
    Cause,
    Change,
    Delta,
    Reached,
    Review,
    Risk,
    Total,
    Transition,
    Uncounted,
)
from kubeply.syntax.emit import quote

_WIDEST_VALUE = 100
_MOST_DIFF_LINES = 10
_MOST_VALUES = 3
_MOST_NAMED = 3
_MOST_PRUNED = 12
_WRAPPING: dict[str, Any] = {"subsequent_indent": "  ", "break_on_hyphens": False, "break_long_words": False}
_BETWEEN_CLUSTERS = {"created": "only", "deleted": "only"}
_RESOURCES = {"cpu": "CPUs", "memory": "memory", "nvidia.com/gpu": "GPUs"}


class Literal(NamedTuple):
    """Text from the user's files. `role` is `field`, `old`, `new`, `place` or `name`."""

    text: str
    role: str = "name"


Line = list[str | Literal]


class Item(NamedTuple):
    label: str
    head: Line
    details: list[Line]
    diff: Sequence[str] = ()  # lines that start with `+`, `-` or a space


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(review: Review) -> Line:
    if review.cluster is not None:
        sides: Line = [Literal(_cut(review.against or "")), " to ", Literal(_cut(review.cluster))]
        tasks = counted(len({each.task for change in review.changes for each in change.reached}), "task")
        found = f"{counted(len(review.changes), 'difference')} in {tasks}," if review.changes else "No differences"
        return [f"{found} from ", *sides]
    base: Line = [Literal("golden/"), " on disk"] if review.against is None else [Literal(_cut(review.against))]
    if review.context is not None:
        base = ["the live cluster of the context ", Literal(_cut(review.context))]
    if not review.changes:
        return ["Risks, but no change of meaning, against " if review.risks else "No changes against ", *base]
    reached = [each for change in review.changes for each in change.reached]
    return [f"{counted(len(review.changes), 'change')} to {_extent(reached)}, against ", *base]


def risk_items(review: Review) -> list[Item]:
    by_cluster = groupby(review.totals, key=lambda total: total.cluster)
    totals = [_totals(review, cluster, list(its)) for cluster, its in by_cluster]
    return [*map(_risk, review.risks), *totals, *map(_uncounted, review.uncounted)]


def _extent(reached: Sequence[Reached]) -> str:
    tasks, clusters = {each.task for each in reached}, {each.cluster for each in reached}
    return f"{counted(len(tasks), 'task')} on {counted(len(clusters), 'cluster')}"


def some(parts: Sequence[Line], most: int) -> Line:
    line = [piece for part in parts[:most] for piece in (", ", *part)][1:]
    return [*line, f" and {len(parts) - most:,} more"] if parts[most:] else line


def _tasks(reached: Sequence[Reached]) -> Line:
    tasks = sorted({each.task for each in reached})
    manual = len({each.task for each in reached if each.is_manual})
    line: Line = [f"{counted(len(tasks), 'task')} (", *some([[Literal(task)] for task in tasks], 2)]
    return [*line, f"; {manual:,} manual)" if manual else ")"]


def reach(reached: Sequence[Reached]) -> Line:
    clusters = sorted({each.cluster for each in reached})
    named = some([[Literal(cluster)] for cluster in clusters], _MOST_NAMED)
    return [*_tasks(reached), f" on {counted(len(clusters), 'cluster')} (", *named, ")"]


def _objects(reached: Sequence[Reached], most: int) -> list[Line]:
    """A line for each object, with the clusters that have it."""
    clusters: dict[str, dict[str, None]] = {}
    for each in sorted(reached, key=lambda each: (each.object.kind == "ConfigMap", each.object.kind, each.object.name)):
        clusters.setdefault(f"{each.object.kind}/{each.object.name}", {})[each.cluster] = None
    lines: list[Line] = [
        [Literal(_cut(name, 300)), " on ", *some([[Literal(cluster)] for cluster in its], _MOST_NAMED)]
        for name, its in islice(clusters.items(), most)
    ]
    return [*lines, [f"and {len(clusters) - most:,} more"]] if len(clusters) > most else lines


def _kinds(reached: Sequence[Reached]) -> Line:
    counts = Counter(each.object.kind for each in reached).most_common()
    return some(
        [[f"{number:,} ", Literal(_cut(kind + _plural(kind) * (number > 1)))] for kind, number in counts],
        _MOST_NAMED,
    )


def _plural(kind: str) -> str:
    return "es" if kind.endswith("s") else "" if kind.endswith("y") else "s"


def _risk(risk: Risk) -> Item:
    if risk.code in ("pruned", "recreated", "orphaned", "crd-version"):
        details = _objects(risk.reached, _MOST_PRUNED)
    else:
        details = _objects(risk.reached, _MOST_NAMED + 1)
        if details[_MOST_NAMED:]:
            details = [[*_kinds(risk.reached), f", in {_extent(risk.reached)}"]]
    return Item(risk.code, [risk.message], [*details, [f"help: {risk.help}"]] if risk.help else details)


def _uncounted(uncounted: Uncounted) -> Item:
    why = Literal(_cut(uncounted.why, 300))
    return Item("uncounted", ["the totals leave these out: ", why], _objects(uncounted.reached, _MOST_PRUNED))


def _totals(review: Review, cluster: str, totals: Sequence[Total]) -> Item:
    name = Literal(cluster if review.cluster is None else f"{review.against} → {cluster}")
    parts: list[Line] = []
    for _, resource, old, new in totals:
        line: Line = [_RESOURCES.get(resource) or Literal(_cut(resource)), " "]
        line += [Literal(_span(old, resource), "old"), " → ", Literal(_span(new, resource), "new")]
        if old.most is not None and new.most is not None and isclose(new.most - old.most, new.least - old.least):
            line.append(f" ({'+' if new.least > old.least else '-'}{_amount(abs(new.least - old.least), resource)})")
        parts.append(line)
    if any(bounds.least != bounds.most for total in totals for bounds in (total.old, total.new)):
        return Item("capacity", [name, ", as far as it may scale:"], parts)
    return Item("capacity", [name, ": ", *some(parts, len(parts))], [])


def _span(bounds: Bounds, resource: str) -> str:
    least = _amount(bounds.least, resource)
    if bounds.most is None:
        return f"{least} or more"
    return least if bounds.least == bounds.most else f"{least} to {_amount(bounds.most, resource)}"


def _amount(amount: float, resource: str) -> str:
    unit = ""
    if resource == "memory" and amount:
        amount, unit = (amount / 2**30, "Gi") if amount >= 2**30 else (amount / 2**20, "Mi")
    return f"{amount:,.{1 if unit and amount >= 10 else 3}f}".rstrip("0").rstrip(".") + unit


def change_item(review: Review, change: Change, *, is_brief: bool = False) -> Item:
    """A brief one names its object, and leaves out its lines and what it reaches."""
    details: list[Line] = []
    diff: list[str] = []
    head: Line = [Literal(_cut(change.field, 300), "field")] if change.field else _kinds(change.reached)
    if change.delta or is_brief:
        is_named = change.field and not change.delta and not change.field.startswith("objects[")
        head = [*named_objects(change.reached), " ", *head] if is_named else named_objects(change.reached)
        if change.field.startswith("objects[") and not change.delta:
            head += [" ", Literal(_cut(change.field.partition("]")[2].lstrip("."), 300), "field")]
    values = change.values
    if change.delta and change.topic == "crd":
        head += [": ", *_crd_summary(change.delta)]
    elif change.delta:
        diff = _signed(change.delta, is_brief)
        head += [] if diff else [": written another way, and grants the same"]
    elif change.is_secret:
        head.append(": a Secret's value is not shown")
    elif values and any(isinstance(each, str) and "\n" in each.strip() for each in values[0][:2]):
        diff = [] if is_brief else _line_diff(values[0])
        if values[1:] and diff:
            head += [f": {len(values):,} different edits, such as this in ", Literal(values[0].tasks[0])]
    elif len(values) == 1:
        head += [": ", *((is_brief and _items_moved(values[0])) or _transition(values[0]))]
    elif values:
        head.append(
            f": {len(values):,} different {'values' if change.field else 'moves'}"
            + (", such as" if values[_MOST_VALUES:] else "")
        )
        for each in values[:_MOST_VALUES]:
            details.append([*_transition(each), " in ", *some([[Literal(task)] for task in each.tasks], 1)])
    if change.managers:
        details.append(["last written by ", *some([[Literal(_cut(each))] for each in change.managers], _MOST_NAMED)])
    if is_brief:
        return Item(change.action, head, details, diff)
    if change.causes:
        via: Line = [", through " if review.cluster is None else " and ", *places(change.via)] if change.via else []
        details.append(["from ", *places(change.causes), *via])
    elif change.action in ("removed", "deleted") and review.cluster is None:
        details.append(["no source gives it" if review.context is not None else "no source gives it any more"])
    if review.cluster is not None:
        if not change.field:
            head += [" on ", Literal(change.reached[0].cluster)]
        label = _BETWEEN_CLUSTERS.get(change.action, change.action)
        return Item(label, head, [*details, ["in ", *_tasks(change.reached)]], diff)
    return Item(change.action, head, [*details, ["reaches ", *reach(change.reached)]], diff)


def named_objects(reached: Sequence[Reached]) -> Line:
    kinds = {"CustomResourceDefinition": ""}
    names = dict.fromkeys(kinds.get(each.object.kind, f"{each.object.kind}/") + each.object.name for each in reached)
    return some([[Literal(_cut(name, 300))] for name in names], 1 if len(names) > 2 else 2)


def _crd_summary(delta: Delta) -> Line:
    """What goes is named, since the API server will drop it from every object."""
    parts: list[Line] = []
    for names, verb in ((delta.lost, "removed"), (delta.gained, "added"), (delta.altered, "changed")):
        parts += ([Literal(_cut(name)), f" {verb}"] for name in names if name.startswith("version "))
        if fields := [name for name in names if not name.startswith("version ")]:
            named = some([[Literal(_tail(name))] for name in fields], 1)
            is_named = verb == "removed" or len(fields) == 1
            parts.append([*named, f" {verb}"] if is_named else [f"{counted(len(fields), 'field')} {verb}"])
    return some(parts, len(parts)) or ["only its descriptions or metadata"]


def _tail(field: str) -> str:
    steps = field.split(".")
    return _cut(field if len(steps) <= 3 else "…" + ".".join(steps[-2:]), 60)


def _signed(delta: Delta, is_brief: bool) -> list[str]:
    """Nothing that is gained is cut short."""
    most = _MOST_NAMED if is_brief else len(delta.lost)
    gained = (line for each in delta.gained for line in wrap(each, _WIDEST_VALUE, **_WRAPPING))
    lost = [_cut(f"- {each}") if is_brief else f"- {each}" for each in delta.lost[:most]]
    more = [f"- and {len(delta.lost) - most:,} more"] if delta.lost[most:] else []
    return [*(f"+ {line}" for line in gained), *lost, *more]


def places(causes: Sequence[Cause]) -> Line:
    lines: list[Line] = []
    for cause in causes:
        note = "line deleted" if cause.note == "deleted" else Literal(_cut(cause.note))
        lines.append([Literal(_cut(cause.place, 300), "place"), *([" (", note, ")"] if cause.note else [])])
    return some(lines, _MOST_NAMED)


def _transition(values: Transition) -> Line:
    old, new = flow(values.old), flow(values.new)
    if values.old is None or values.new is None:
        return [Literal(_cut(new), "new") if values.old is None else Literal(_cut(old), "old")]
    old, new = _from_difference(old, new)
    return [Literal(_cut(old), "old"), " → ", Literal(_cut(new), "new")]


def _items_moved(values: Transition) -> Line:
    """Of a long list, such as a program's flags, only what comes and goes."""
    if not (isinstance(values.old, list) and isinstance(values.new, list)):
        return []
    old, new = (Counter(map(flow, each)) for each in values[:2])
    sides = (("gains ", new - old, "new"), ("loses ", old - new, "old"))
    return some([[verb, Literal(_cut(", ".join(items)), role)] for verb, items, role in sides if items], 2)


def _from_difference(old: str, new: str) -> tuple[str, str]:
    """Two long texts without so much of their common start that the difference would be cut off."""
    common = next((index for index, was in enumerate(old) if new[index : index + 1] != was), len(old))
    if max(len(old), len(new)) <= _WIDEST_VALUE or common < _WIDEST_VALUE // 2:
        return old, new
    return "…" + old[common - 20 :], "…" + new[common - 20 :]


def flow(data: Any) -> str:
    if isinstance(data, dict):
        return "{" + ", ".join(f"{quote(key)}: {flow(value)}" for key, value in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(map(flow, data)) + "]"
    return quote(data) if isinstance(data, str) else json.dumps(data)


def _cut(text: str, width: int = _WIDEST_VALUE) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _line_diff(values: Transition) -> list[str]:
    from kubeply.core.line_diff import line_diff

    old, new = (
        [] if each is None else (each if isinstance(each, str) else flow(each)).split("\n") for each in values[:2]
    )
    if old[-1:] in ([], [""]) and new[-1:] in ([], [""]):
        old, new = old[:-1], new[:-1]
    lines = [" …" if sign == "@" else sign + text for sign, _, text in line_diff(old, new)][1:]
    shown = [_cut(line) for line in lines[:_MOST_DIFF_LINES]]
    if rest := sum(line[0] != " " for line in lines[_MOST_DIFF_LINES:]):
        shown.append(f" … and {counted(rest, 'more changed line')}")
    return shown
