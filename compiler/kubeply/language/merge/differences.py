"""How two manifests differ in meaning."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kubeply.core.diagnostics import Refusal
from kubeply.core.fields import Match, Path, Segment, item_segments
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, node_of
from kubeply.core.quantity import parse_quantity
from kubeply.kube.schema import ANY, named_type
from kubeply.language.merge.table import Place, Strategy, place_of

# A list whose items changed places to no effect. It is no change, but an API server that compares lists sees one.
SHUFFLED = "shuffled"
_ORDERED = ("env", "envFrom", "initContainers")
# A role that comes or goes is one change, not one for each of its fields.
_ROLES = ("ReplicaSpec", "HeadGroupSpec", "PodTemplateSpec")
# TrainJob's lists of patches, whose entries are no more than a wrapping round a pod's fields.
_WRAPPING = ("podSpecOverrides", "podTemplateOverrides", "runtimePatches", "replicatedJobs")


class Difference(NamedTuple):
    action: str
    path: Path
    old: Node
    new: Node
    is_embedded: bool = False  # inside a document that the manifest holds as a string


@shared
def differences(old: Node, new: Node, place: Place, key: str = "") -> Sequence[Difference]:
    """`key` is the one under which the two values stand."""
    if place.embedding and Map not in (type(old), type(new)):
        with suppress(Refusal):
            before, after = (place.embedding.read(each) if each.is_set else ABSENT for each in (old, new))
            if all(type(each) is Map or not each.is_set for each in (before, after)):
                return [each._replace(is_embedded=True) for each in _of_mappings(before, after, place)]
    form = type(new) if new.is_set else type(old)
    if old.is_set and new.is_set:
        if form is not type(old) or form is Scalar:
            return () if _is_equal(old, new, place) else [Difference("changed", (), old, new)]
    elif form is Scalar or (form is Map and (not (old or new) or place.type.name in _ROLES)):
        return [_whole((), old, new)]
    if form is Map:
        if place.type is ANY and key.endswith(("template", "Template")) and new["spec"]["containers"]:
            place = place_of(named_type("PodTemplateSpec"))
        return _of_mappings(old, new, place)
    return list(_of_lists(old, new, place, key)) if form is Seq else ()


def _is_equal(old: Node, new: Node, place: Place) -> bool:
    if type(old) is not type(new):
        return False
    if place.type.form == "quantity" and (amount := parse_quantity(old.text)) is not None:
        return amount == parse_quantity(new.text)
    return old.value == new.value and (type(old.value) is bool) == (type(new.value) is bool)


def _whole(path: Path, old: Node, new: Node) -> Difference:
    return Difference("added" if not old.is_set else "changed" if new.is_set else "removed", path, old, new)


def _below(segment: Segment, found: Sequence[Difference]) -> list[Difference]:
    return [Difference(action, (segment, *path), old, new, inside) for action, path, old, new, inside in found]


def _of_mappings(old: Node, new: Node, place: Place) -> list[Difference]:
    found = []
    before, after = old.fields, new.fields
    for key in after if before.keys() == after.keys() else {**after, **before}:
        was, now = before.get(key, ABSENT), after.get(key, ABSENT)
        if type(now.value) is str and was.value == now.value:
            continue
        if inner := differences(was, now, place.child(key), key):
            found += _below(key, inner)
    return found


def _of_lists(old: Node, new: Node, place: Place, key: str) -> Iterator[Difference]:
    inner = place_of(place.type.values or ANY)
    if len(old.items) == len(new.items) and not any(
        differences(was, now, inner) for was, now in zip(old.items, new.items, strict=True)
    ):
        return
    before, after = _keyed(old, place), _keyed(new, place)
    if before is not None and after is not None:
        for match, item in (before | after).items():
            if (match in before and match in after) or key in _WRAPPING:
                yield from _below(match, differences(before.get(match, ABSENT), after.get(match, ABSENT), inner))
            else:
                yield _whole((match,), item, ABSENT) if match in before else _whole((match,), ABSENT, item)
        was, now = [each.text for each in before if each in after], [each.text for each in after if each in before]
        is_main_moved = key == "containers" and was[:1] != now[:1]
        yield from _reordering(was, now, new, key in _ORDERED or is_main_moved or not place.keys)
    elif place.strategy in (Strategy.UNION, Strategy.CROSS):
        yield from _of_sets(old, new, inner, key)
    elif key in _WRAPPING or (len(old.items) == len(new.items) and type(new.first) is Map):
        for index in range(max(len(old.items), len(new.items))):
            first, second = (each.items[index] if index < len(each.items) else ABSENT for each in (old, new))
            yield from _below(index, differences(first, second, inner))
    else:
        yield _whole((), old, new)


def _of_sets(old: Node, new: Node, inner: Place, key: str) -> Iterator[Difference]:
    """Items have no key here, and their index differs from task to task, so each is called `[*]`."""
    olds, news = ({_spelt(item, inner): item for item in each.items} for each in (old, new))
    lost = {index: item for index, (text, item) in enumerate(olds.items()) if text not in news}
    gained = {index: item for index, (text, item) in enumerate(news.items()) if text not in olds}
    for index in sorted(lost | gained):
        if index in lost and index in gained:
            yield from _below(None, differences(lost[index], gained[index], inner))
        else:
            yield _whole((None,), lost.get(index, ABSENT), gained.get(index, ABSENT))
    was, now = [text for text in olds if text in news], [text for text in news if text in olds]
    yield from _reordering(was, now, new, key in _ORDERED)


def _reordering(was: list[str], now: list[str], new: Node, matters: bool) -> Iterator[Difference]:
    if was != now:
        moved = next(index for index, name in enumerate(now) if was[index] != name)
        item = next((item for item in new.items if item["name"].text == now[moved]), new)
        yield Difference("reordered" if matters else SHUFFLED, (), node_of(was), node_of(now, item.origin))


def _keyed(node: Node, place: Place) -> dict[Match, Node] | None:
    """The items by what tells them apart, if anything does."""
    matches: Sequence[Segment] = ()
    if place.keys:
        first, *others = place.keys
        defaults = place_of(place.type.values or ANY).defaults
        # A second key, such as a port's protocol, is named only where it is not the default.
        rests = [
            [item[key].text for key in others if item[key].text not in ("", defaults.get(key))] for item in node.items
        ]
        matches = [
            Match(first, "/".join([item[first].text, *rest])) for item, rest in zip(node.items, rests, strict=True)
        ]
    elif place.strategy not in (Strategy.UNION, Strategy.CROSS):
        matches = item_segments(node)
    else:
        return None
    keyed = {match: item for match, item in zip(matches, node.items, strict=True) if isinstance(match, Match)}
    return keyed if len(keyed) == len(node.items) else None


def _spelt(item: Node, place: Place) -> str:
    """Equal for items that mean the same."""
    data = item.plain()
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value != place.defaults.get(key)}
    return json.dumps(data, sort_keys=True)
