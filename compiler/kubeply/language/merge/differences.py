"""How two values differ. `diff`, locks and `import` all compare by this."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Match, Path, Segment, item_segments
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, node_of, walk
from kubeply.core.quantity import parse_quantity
from kubeply.kube.embedded import VERBATIM, Written
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.merge.table import Place, Strategy, place_of

# A list whose items changed places to no effect. It is no change, but an API server that compares lists sees one.
SHUFFLED = "shuffled"
# Kubernetes' keyed lists whose order means nothing. Of any other, such as `env` or `webhooks`, it may mean much.
_UNORDERED = frozenset(
    {"containers", "ports", "volumes", "volumeMounts", "volumeDevices", "imagePullSecrets", "secrets", "claims"}
    | {"topologySpreadConstraints", "resourceClaims", "schedulingGates", "ownerReferences", "matchConditions"}
)
_ORDERED_SET = "envFrom"
# Mappings that say nothing when they are empty, unlike a choice such as `emptyDir` or a selector.
_VOID_WHEN_EMPTY = ("resources", "requests", "limits", "nodeSelector", "labels", "annotations", "securityContext")


class Comparing(Struct, frozen=True):
    """What counts as a difference. It is also a kind's trait, which names lists by their keys."""

    unordered: frozenset[str] = frozenset()  # keyed lists whose order means nothing
    wrapping: frozenset[str] = frozenset()  # lists whose items are no more than a wrapping round a pod's fields
    is_exact: bool = False  # any difference in the data counts, whatever it means


BY_MEANING = Comparing()
EXACTLY = Comparing(is_exact=True)


class Difference(NamedTuple):
    action: str
    path: Path
    old: Node
    new: Node
    is_embedded: bool = False  # inside a document that the manifest holds as a string


def is_void(path: Path, old: Node, new: Node) -> bool:
    """Whether a difference is only that between nothing and an empty mapping that says nothing."""
    is_empty = not any(type(part) is Scalar for side in (old, new) for part in walk(side))
    return bool(path) and path[-1] in _VOID_WHEN_EMPTY and is_empty


@memoize
def differences(old: Node, new: Node, place: Place, how: Comparing = BY_MEANING, key: str = "") -> Sequence[Difference]:
    """`key` is the one under which the two values stand."""
    if old is new:
        return ()
    may_be_document = (place.embedding or type(new.origin) is Written) and not how.is_exact
    if may_be_document and (inside := _of_documents(old, new, place, how)) is not None:
        return inside
    form = type(new) if new.is_set else type(old)
    if type(old) is not type(new):
        if how.is_exact or place.type is VERBATIM or (old.is_set and new.is_set) or form is Scalar:
            return [_whole((), old, new)]
        if form is Map and _holds_a_pod(place.type):
            return [_whole((), old, new)]  # a role that comes or goes is one change, not one for each of its fields
    elif form is Scalar:
        return () if _is_equal(old, new, place, how) else [_whole((), old, new)]
    if form is not Map:
        return list(_of_lists(old, new, place, how, key)) if form is Seq else ()
    if place.type is ANY and key.endswith(("template", "Template")) and new["spec"]["containers"]:
        place = place_of(named_type("PodTemplateSpec"))
    found = _of_mappings(old, new, place, how)
    # A mapping may mean something by being there at all: `selector: {}` chooses every pod, and no selector none.
    if old.is_set != new.is_set and all(is_void(each.path, each.old, each.new) for each in found):
        return [_whole((), old, new)]
    return found


def _of_documents(old: Node, new: Node, place: Place, how: Comparing) -> list[Difference] | None:
    """None where the two are not both documents, and so are compared as text."""
    origin = new.origin
    is_file = isinstance(origin, Written) and not place.embedding
    if isinstance(origin, Written) and is_file:
        place = place_of(origin.embedding.type, (), origin.embedding)
    if place.embedding and Map not in (type(old), type(new)) and (old.is_set or not is_file):
        with suppress(CompileError):
            before, after = (place.embedding.document_of(each) if each.is_set else ABSENT for each in (old, new))
            if all(type(each) is Map or not each.is_set for each in (before, after)):
                found = [each._replace(is_embedded=True) for each in _of_mappings(before, after, place, how)]
                # A file that is only spelt anew still gives its ConfigMap a new name.
                return found if found or not is_file else None
    return None


def _holds_a_pod(type: Type) -> bool:
    return "PodTemplateSpec" in (type.name, type.child("template").name)


def _is_equal(old: Node, new: Node, place: Place, how: Comparing) -> bool:
    if place.type.form == "quantity" and not how.is_exact and (amount := parse_quantity(old.text)) is not None:
        return amount == parse_quantity(new.text)
    if place.type is VERBATIM and type(old.value) is not type(new.value):
        return False  # the program that reads the file may tell `1` from `1.0`
    return old.value == new.value and (type(old.value) is bool) == (type(new.value) is bool)


def _whole(path: Path, old: Node, new: Node) -> Difference:
    action = "added" if not old.is_set else "changed" if new.is_set else "removed"
    if old.is_set == new.is_set and not old.is_set:
        action = "added" if old is ABSENT else "removed"  # a `null` in a file
    return Difference(action, path, old, new)


def _below(segment: Segment, found: Sequence[Difference]) -> list[Difference]:
    return [Difference(action, (segment, *path), old, new, inside) for action, path, old, new, inside in found]


def _of_mappings(old: Node, new: Node, place: Place, how: Comparing) -> list[Difference]:
    found = []
    before, after = old.fields, new.fields
    for key in after if before.keys() == after.keys() else {**after, **before}:
        was, now = before.get(key, ABSENT), after.get(key, ABSENT)
        if type(now.value) is str and was.value == now.value:
            continue
        if inner := differences(was, now, place.child(key), how, key):
            found += _below(key, inner)
        elif not place.type.owner and was.is_set != now.is_set and Seq in (type(was), type(now)):
            # In the shipped schemas an empty list is as good as none. Elsewhere it may hold off a default.
            found.append(_whole((key,), was, now))
    return found


def _of_lists(old: Node, new: Node, place: Place, how: Comparing, key: str) -> Iterator[Difference]:
    inner = place_of(place.type.values or ANY)
    is_as_long = len(old.items) == len(new.items)
    if is_as_long and not any(differences(*pair, inner, how) for pair in zip(old.items, new.items, strict=True)):
        return
    before, after = (None, None) if how.is_exact else (_keyed(old, place), _keyed(new, place))
    if before is not None and after is not None:
        for match, item in (before | after).items():
            if (match in before and match in after) or key in how.wrapping:
                yield from _below(match, differences(before.get(match, ABSENT), after.get(match, ABSENT), inner, how))
            else:
                yield _whole((match,), item, ABSENT) if match in before else _whole((match,), ABSENT, item)
        was, now = [each.text for each in before if each in after], [each.text for each in after if each in before]
        is_main_moved = key == "containers" and was[:1] != now[:1]
        is_unordered = bool(place.keys) and (key in _UNORDERED or key in how.unordered)
        yield from _reordering(was, now, new, is_main_moved or not is_unordered)
    elif not how.is_exact and place.strategy in (Strategy.UNION, Strategy.CROSS) and not _repeats(old, new, key):
        yield from _of_sets(old, new, inner, how, key)
    elif key in how.wrapping or (is_as_long and (how.is_exact or type(new.first) is Map)):
        segments = item_segments(old) if how.is_exact else range(max(len(old.items), len(new.items)))
        for index, segment in enumerate(segments):
            first, second = (each.items[index] if index < len(each.items) else ABSENT for each in (old, new))
            yield from _below(segment, differences(first, second, inner, how))
    else:
        yield _whole((), old, new)


def _repeats(old: Node, new: Node, key: str) -> bool:
    """Of the sources in `envFrom` the last wins, so one that is listed again is not the same as one listed once."""
    lists = [[_spelt(item, place_of(ANY)) for item in each.items] for each in (old, new) if key == _ORDERED_SET]
    return any(len(set(items)) < len(items) for items in lists)


def _of_sets(old: Node, new: Node, inner: Place, how: Comparing, key: str) -> Iterator[Difference]:
    """Items have no key here, and their index differs from task to task, so each is called `[*]`."""
    olds, news = ({_spelt(item, inner): item for item in each.items} for each in (old, new))
    lost = {index: item for index, (text, item) in enumerate(olds.items()) if text not in news}
    gained = {index: item for index, (text, item) in enumerate(news.items()) if text not in olds}
    for index in sorted(lost | gained):
        if index in lost and index in gained:
            yield from _below(None, differences(lost[index], gained[index], inner, how))
        else:
            yield _whole((None,), lost.get(index, ABSENT), gained.get(index, ABSENT))
    was, now = [text for text in olds if text in news], [text for text in news if text in olds]
    yield from _reordering(was, now, new, key == _ORDERED_SET)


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
