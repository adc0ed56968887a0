"""Splits the bodies that one task has in several environments into what they share and what each adds.

It is the merge run backwards, by the same table. Whether the parts do merge into each body is for the trial to say.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

from kubeply.features.importing.lifting import common_start
from kubeply.kube.kinds import group_of
from kubeply.kube.schema import ANY, Type, manifest_type, named_type
from kubeply.kube.target import Target
from kubeply.language.finish.structured import format_of
from kubeply.language.importing import Data
from kubeply.language.merge.table import Place, Strategy, place_of

Values = Mapping[str, Any]  # by environment


class Split(NamedTuple):
    shared: Any  # None if nothing is
    rests: dict[str, Any]  # for each environment that has more to say


def split_bodies(bodies: Mapping[str, Data], workload_type: Type, target: Target) -> Split:
    def part(key: str, values: Values) -> Split:
        match key:
            case "objects":
                return _objects(values, target)
            case "patches":  # these add up, so a higher layer cannot replace them
                return _by_start(values)
            case "configMaps":
                return _by_key(values, lambda name, own: _by_key(own, lambda _, data: _by_key(data, _config_file)))
            case "spec":
                return split(values, place_of(workload_type).child("spec"))
            case "roles" | "groups":
                return _by_key(values, lambda name, roles: _by_key(roles, part))
            case "container" | "pod":
                return split(values, place_of(named_type("Container" if key == "container" else "PodSpec")))
        return split(values, place_of(ANY))

    return _by_key(bodies, part)


def split(values: Values, place: Place) -> Split:
    first, *others = values.values()
    if all(_spelt(other) == _spelt(first) for other in others):
        return Split(first, {})
    if all(isinstance(value, dict) for value in values.values()):
        if place.discriminator and len({value.get(place.discriminator) for value in values.values()}) > 1:
            return Split(None, dict(values))
        return _by_key(values, partial(_field, place))
    if all(isinstance(value, list) and value for value in values.values()):
        if place.strategy is Strategy.BY_ITEM:
            return _by_item(values, place)
        if place.strategy is Strategy.UNION:
            return _by_start(values)
    can_be_overridden = place.strategy in (Strategy.HIGHER_WINS, Strategy.REPLACE) and not place.embedding
    if can_be_overridden and all(value != [] and not isinstance(value, dict) for value in values.values()):
        shared, rests = _by_majority(values)
        if place.type is ANY and isinstance(shared, list) and isinstance(shared[0], dict):
            # Where no schema says how a list merges, a layer must say that it means to replace one.
            rests = {
                name: [{"$patch": "replace"}, *rest] if isinstance(rest, list) else rest for name, rest in rests.items()
            }
        return Split(shared, rests)
    return Split(None, dict(values))


def _config_file(name: str, texts: Values) -> Split:
    """A higher layer's YAML or JSON would be merged into a lower one's."""
    return Split(None, dict(texts)) if format_of(name) and len(set(texts.values())) > 1 else _by_majority(texts)


def _field(place: Place, key: str, values: Values) -> Split:
    # A patch that states another namespace than its object's is taken for a slip.
    if (place.type.name, key) == ("ObjectMeta", "namespace") and len(set(map(_spelt, values.values()))) > 1:
        return Split(None, dict(values))
    return split(values, place.child(key))


def _spelt(value: Any) -> str:
    """Unlike `==`, this tells `true` from `1`."""
    return json.dumps(value, sort_keys=True)


def _by_majority(values: Values) -> Split:
    ((usual, count),) = Counter(map(_spelt, values.values())).most_common(1)
    if 2 * count <= len(values):
        return Split(None, dict(values))
    return Split(json.loads(usual), {name: value for name, value in values.items() if _spelt(value) != usual})


def _by_key(values: Values, split_child: Callable[[str, Values], Split]) -> Split:
    shared: Data = {}
    rests: dict[str, Data] = {name: {} for name in values}
    for key in dict.fromkeys(key for value in values.values() for key in value):
        children = {name: value[key] for name, value in values.items() if key in value}
        common, own = split_child(key, children) if len(children) == len(values) else (None, children)
        if common is not None:
            shared[key] = common
        for name, rest in own.items():
            rests[name][key] = rest
    return Split(shared or None, {name: rest for name, rest in rests.items() if rest or not shared})


def _by_start(values: Values) -> Split:
    """A higher layer's items go last, so only a common start can be shared."""
    start = common_start(list(values.values()))
    return Split(start or None, {name: value[len(start) :] for name, value in values.items() if value[len(start) :]})


def _by_item(values: Values, place: Place) -> Split:
    inner = place_of(place.type.values or ANY)

    def identity(item: Any) -> Data:
        return {key: item[key] for key in place.keys if key in item} if isinstance(item, dict) else {}

    lists = {name: {_spelt(identity(item)): item for item in value} for name, value in values.items()}
    if any("{}" in items or len(items) != len(values[name]) for name, items in lists.items()):
        return Split(None, dict(values))
    everywhere = [key for key in next(iter(lists.values())) if all(key in items for items in lists.values())]
    # New items go last. An environment whose own come first, as Kustomize puts them, states the whole list.
    in_order = {name: items for name, items in lists.items() if list(items)[: len(everywhere)] == everywhere}
    if not everywhere or not in_order:
        return Split(None, dict(values))
    shared, rests = _keyed(in_order, lambda items: split(items, inner), identity, everywhere)
    return Split(
        shared, rests | {name: [{"$patch": "replace"}, *values[name]] for name in values if name not in in_order}
    )


def _keyed(
    lists: Mapping[str, Mapping[Any, Data]],
    split_item: Callable[[Values], Split],
    identity: Callable[[Data], Data],
    everywhere: list[Any],
) -> Split:
    """Each part of an item keeps the fields by which the merge finds it."""
    parts = {key: split_item({name: items[key] for name, items in lists.items()}) for key in everywhere}
    first = next(iter(lists.values()))
    rests: dict[str, list[Data]] = {}
    for name, items in lists.items():
        for key, item in items.items():
            if key not in parts:
                rests.setdefault(name, []).append(item)
            elif name in parts[key].rests:
                rests.setdefault(name, []).append(_identified(identity(item), parts[key].rests[name]))
    return Split([_identified(identity(first[key]), part.shared or {}) for key, part in parts.items()] or None, rests)


def _identified(identity: Data, part: Data) -> Data:
    inner = {key: value | part.get(key, {}) for key, value in identity.items() if isinstance(value, dict)}
    return identity | part | inner


def _objects(values: Values, target: Target) -> Split:
    def name_of(item: Data) -> tuple[str, str, str]:
        return group_of(item["apiVersion"]), item["kind"], _spelt([item["metadata"].get(key) for key in _NAMING])

    repeated = {name for value in values.values() for name, count in Counter(map(name_of, value)).items() if count > 1}

    def key_of(item: Data) -> Hashable:
        return name_of(item), item["metadata"].get("namespace") if name_of(item) in repeated else None

    def identity(item: Data) -> Data:
        keys = (*_NAMING, "namespace") if name_of(item) in repeated else _NAMING
        metadata = {key: item["metadata"][key] for key in keys if key in item["metadata"]}
        return {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata}

    def split_object(items: Values) -> Split:
        first = next(iter(items.values()))
        return split(items, place_of(manifest_type(first["apiVersion"], first["kind"], target)))

    lists = {name: {key_of(item): item for item in value} for name, value in values.items()}
    everywhere = [key for key in next(iter(lists.values())) if all(key in items for items in lists.values())]
    return _keyed(lists, split_object, identity, everywhere)


_NAMING = ("name", "generateName")
