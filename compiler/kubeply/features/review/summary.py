"""Gathers what each file's comparison found, so that each change and risk stands once."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from kubeply.driver.compiler import Compiler
from kubeply.features.review.capacity import Demand, Span, add
from kubeply.features.review.dangers import Danger
from kubeply.features.review.model import Bounds, Cause, Change, Delta, Reached, Risk, Total, Transition, Uncounted
from kubeply.features.review.objects import Comparison, Sighting
from kubeply.features.review.secrecy import SecretValues

_GRAVEST_FIRST = (
    "pruned",
    "recreated",
    "moved",
    "orphaned",
    "crd-version",
    "immutable",
    "no-rerun",
    "restart",
    "no-restart",
)
_Group = dict[Sighting, list[Reached]]


def secrets_in(compiler: Compiler, comparisons: Sequence[Comparison]) -> SecretValues:
    secrets = SecretValues()
    if any(each.sightings for each in comparisons):
        secrets.add_project(compiler)
    for comparison in (each for each in comparisons if each.secrets.texts):
        secrets.update(comparison.secrets)
    return secrets


def _hidden(sighting: Sighting, secrets: SecretValues) -> Sighting:
    if not sighting.old or sighting.topic == "image":  # a database's user is often called as its image is
        return sighting
    old, new = secrets.masked_json(sighting.old), secrets.masked_json(sighting.new)
    is_all_hidden = old == new and sighting.old != sighting.new
    return sighting._replace(old="", new="") if is_all_hidden else sighting._replace(old=old, new=new)


def changes_in(comparisons: Iterable[Comparison], secrets: SecretValues) -> tuple[Change, ...]:
    hidden = cache(partial(_hidden, secrets=secrets))
    # One line is one change, whatever values it gives each task.
    by_cause: defaultdict[object, _Group] = defaultdict(dict)
    for comparison in comparisons:
        for sighting, reached in comparison.sightings:
            sighting = hidden(sighting) if secrets.texts else sighting
            by_cause[sighting.cause, _subject(sighting)].setdefault(sighting, []).append(reached)
    # And the same edit is one change, however many files it is made in.
    by_edit: defaultdict[object, _Group] = defaultdict(dict)
    for key, group in by_cause.items():
        edits = {(_subject(each), each.action, each.old, each.new) for each in group}
        by_edit[edits.pop() if len(edits) == 1 else key].update(group)
    changes = map(_change, by_edit.values())
    return tuple(sorted(changes, key=lambda each: (-len(each.reached), each.causes, each.field, each.action)))


def _subject(sighting: Sighting) -> tuple[str, str, Delta | None]:
    """A field that one task gains may be one that another had, but a list's gains and losses are told apart."""
    field = sighting.names.in_any_container
    is_one_field = field and not field.endswith("[*]") and sighting.action != "reordered"
    return field, "" if is_one_field else sighting.action, sighting.delta


def _change(group: _Group) -> Change:
    actions = {sighting.action for sighting in group}
    field = next(names[0] for names in zip(*(each.names for each in group), strict=True) if len(set(names)) == 1)
    tasks: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for sighting, reached in group.items():
        tasks[sighting.old, sighting.new].update(each.task for each in reached)
    is_secret = ("", "") in tasks
    pairs = sorted(tasks.keys() - {("null", "null")}, key=lambda pair: (-len(tasks[pair]), min(tasks[pair]), pair))
    return Change(
        action=actions.pop() if len(actions) == 1 else "changed",
        field=field.removesuffix("[*]"),
        values=tuple(
            Transition(json.loads(old), json.loads(new), tuple(sorted(tasks[old, new])))
            for old, new in ([] if is_secret else pairs)
        ),
        is_secret=is_secret,
        causes=tuple(sorted({sighting.cause for sighting in group if sighting.cause})),
        via=_commonest_first(cause for sighting in group for cause in sighting.via),
        reached=tuple(sorted({each for reached in group.values() for each in reached})),
        topic=max(sighting.topic for sighting in group),
        delta=next(iter(group)).delta,
        is_upstream=all(sighting.is_upstream for sighting in group),
        managers=tuple(sorted({sighting.manager for sighting in group} - {""})),
    )


def _commonest_first(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    counts = Counter(causes)
    return tuple(sorted(counts, key=lambda cause: (-counts[cause], cause)))


def risks_in(comparisons: Iterable[Comparison]) -> tuple[Risk, ...]:
    reach: defaultdict[Danger, set[Reached]] = defaultdict(set)
    for comparison in comparisons:
        for danger, reached in comparison.dangers:
            reach[danger].add(reached)
    dangers = sorted(reach, key=lambda danger: (_GRAVEST_FIRST.index(danger.code), danger))
    return tuple(Risk(*danger, tuple(sorted(reach[danger]))) for danger in dangers)


def totals_in(comparisons: Sequence[Comparison]) -> Iterator[Total]:
    clusters: defaultdict[str, tuple[Demand, Demand]] = defaultdict(lambda: ({}, {}))
    for comparison in (each for each in comparisons if each.old_demand or each.new_demand):
        old, new = clusters[comparison.slot.cluster]
        add(old, comparison.old_demand)
        add(new, comparison.new_demand)
    for cluster, (old, new) in sorted(clusters.items()):
        for resource in sorted(old | new, key=lambda name: (name in ("cpu", "memory"), name)):
            if (was := old.get(resource, (0, 0))) != (now := new.get(resource, (0, 0))):
                yield Total(cluster, resource, _bounds(was), _bounds(now))


def uncounted_in(comparisons: Sequence[Comparison], totals: Sequence[Total]) -> tuple[Uncounted, ...]:
    """All that a total which is shown leaves out, and any object that changed, since its total may have."""
    clusters = {total.cluster for total in totals}
    reach: defaultdict[str, set[Reached]] = defaultdict(set)
    for comparison in comparisons:
        changed = {reached.object for _, reached in comparison.sightings} if comparison.uncounted else set()
        for why, reached in comparison.uncounted:
            if comparison.slot.cluster in clusters or reached.object in changed:
                reach[why].add(reached)
    return tuple(Uncounted(why, tuple(sorted(reach[why]))) for why in sorted(reach))


def _bounds(span: Span) -> Bounds:
    least, most = span
    return Bounds(_units(least), None if math.isinf(most) else _units(most))


def _units(thousandths: float) -> float:
    return thousandths / 1000 if thousandths % 1000 else thousandths // 1000
