"""Merges one value onto another. deepmerge picks among these strategies at every level, and none changes a node.

Where deepmerge passes the path of keys so far, these pass its `Place`, which says how to merge there.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import count, repeat
from typing import Any

from deepmerge.merger import Merger
from deepmerge.strategy.core import STRATEGY_END, StrategyList

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, listing
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node, Null, Scalar, Seq, without
from kubeply.kube.embedded import VERBATIM
from kubeply.language.evaluate.markers import document_in
from kubeply.language.evaluate.patches import directive, discards, is_replace_marker, removes
from kubeply.language.merge.idle import CLEARED_BY_HABIT, idle_deletion, idle_empty, idle_removal
from kubeply.language.merge.nulls import is_untyped
from kubeply.language.merge.orderings import cross_terms, references_first, spelling
from kubeply.language.merge.table import EQUAL_BY, ORDERED_BY_REFERENCE, Place, Strategy

Merged = tuple[Node, tuple[Finding, ...]]
Tried = Merged | object  # or `STRATEGY_END`, from a strategy that leaves the values to the next

_EMPTY: dict[type, Node] = {Map: Map({}, NOWHERE), Seq: Seq((), NOWHERE)}
_ONLY_SCALARS = frozenset([Scalar])
_MATCHING = (Strategy.BY_ITEM, Strategy.UNION)
_ADDING = (*_MATCHING, Strategy.CROSS, Strategy.APPEND)


@memoize
def merge(lower: Node, higher: Node, place: Place) -> Merged:
    """The result holds no nulls or directives, and is `ABSENT` where the field is gone."""
    # Many merges are onto nothing, where `strategy_override` would only come back with an empty value.
    if lower is ABSENT:
        lower = _EMPTY.get(type(higher), lower)
    # Three merges in four are of two mappings with no directive. To have deepmerge find that out each time would add
    # a quarter to the cost of merging.
    if type(higher) is Map and type(lower) is Map and "$patch" not in higher.fields:
        return _merge_keys(place, lower, higher)
    return _MERGER.value_strategy(place, lower, higher)  # type: ignore[no-any-return]


class ValueStrategies(StrategyList):
    """For any pair but two mappings or two lists."""

    NAME = "value"

    @staticmethod
    def strategy_null(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        if type(higher) is not Null:
            return STRATEGY_END
        if higher.is_blank or place.keeps_null:
            return lower if higher.is_blank else higher, ()
        return ABSENT, (null_list(higher, lower),) if lower.items and place.strategy in _ADDING else ()

    @staticmethod
    def strategy_document(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        embedding = place.embedding
        if not embedding or not lower.is_set or place.replaces or Scalar not in (type(lower), type(higher)):
            return STRATEGY_END
        if not embedding.merges_text and (type(higher) is not Map or discards(higher)):
            return STRATEGY_END
        try:
            pair = [document_in(node, embedding.read) if type(node) is Scalar else node for node in (lower, higher)]
        except CompileError as refusal:
            return higher, refusal.findings
        if pair[1] is ABSENT:
            return lower, ()
        return merge(ABSENT if Scalar in map(type, pair) else pair[0], pair[1], place)

    @staticmethod
    def strategy_override(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        """A mapping or list goes onto an empty one, since its nulls and directives matter there too."""
        empty = _EMPTY.get(type(higher))
        return (higher, ()) if empty is None else merger.value_strategy(place, empty, higher)  # type: ignore[arg-type]


class MappingStrategies(StrategyList):
    NAME = "mapping"

    @staticmethod
    def strategy_directive(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        if "$patch" not in higher.fields or higher["$patch"].origin.source.is_data:
            return STRATEGY_END
        if (word := directive(higher)) == "delete":
            return ABSENT, ()
        below = ABSENT if word == "replace" else lower
        merged, findings = _merge_keys(place, below, without(higher, frozenset(["$patch"])))
        return merged, findings if word == "replace" else (bad_directive(higher), *findings)

    @staticmethod
    def strategy_by_key(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        return _merge_keys(place, lower, higher)


class ListStrategies(StrategyList):
    """Each takes the lower items that the higher list's directives leave, and the items that it adds."""

    NAME = "list"

    @staticmethod
    def strategy_by_item(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        if place.strategy not in _MATCHING:
            return STRATEGY_END
        kept, added, findings = _edited(lower, higher, place)
        return _list_of(_merge_items(kept, added, place, findings), higher, findings)

    @staticmethod
    def strategy_join(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        if place.strategy is not Strategy.CROSS and place.strategy is not Strategy.APPEND:
            return STRATEGY_END
        kept, added, findings = _edited(lower, higher, place)
        items = [_cleaned(item, place, findings) for item in added]
        joined = cross_terms(kept, items) if place.strategy is Strategy.CROSS else [*kept, *items]
        return _list_of(joined, higher, findings)

    @staticmethod
    def strategy_replace(merger: Merger, place: Place, lower: Node, higher: Node) -> Tried:
        """A list that only deletes items keeps the others."""
        kept, added, findings = _edited(_EMPTY[Seq] if place.replaces else lower, higher, place)
        if not added and any(map(directive, higher.items)):
            return _list_of(list(kept), higher, findings, place.type is VERBATIM)
        return _list_of([_cleaned(item, place, findings) for item in added], higher, findings)


class _NodeMerger(Merger):
    PROVIDED_TYPE_STRATEGIES = {Map: MappingStrategies, Seq: ListStrategies}  # noqa: RUF012


_OTHERWISE = ValueStrategies(["null", "document", "override"])
_MERGER: Any = _NodeMerger(
    [(Map, ["directive", "by_key"]), (Seq, ["by_item", "join", "replace"])], _OTHERWISE, _OTHERWISE
)


def null_list(null: Node, lower: Node) -> Finding:
    help = "remove this key to keep them, or write `[{$patch: replace}]` if they are meant to go"
    message = "`null` here discards every item that the lower layers gave this list"
    return codes.NULL_LIST.warning(null, message, help=help, also=[("they come from the list", lower.origin)])


def _merge_keys(place: Place, lower: Node, higher: Node) -> Merged:
    if place.replaces and lower.is_set:
        lower = _EMPTY[Map]
    patch = higher.fields
    findings: tuple[Finding, ...] = ()
    fields = {**lower.fields}
    if fields and place.has_rivals:
        _drop_rivals(fields, higher, place)
    for key, child in patch.items():
        # A trip through the merger for each scalar only learns that the higher one wins. With it, deepmerge would add
        # more than 5% to the calls that the benchmark's fleet makes.
        if type(child) is Scalar and (key not in fields or not place.child(key).embedding):
            fields[key] = child
            continue
        below = fields.get(key, ABSENT)
        if type(child) is Null and child.origin.source.is_data and place.type is not VERBATIM:
            # In plain manifests it is data. Where a schema types the field, it says no more than absence does.
            if key not in fields and is_untyped(place.type, key):
                fields[key] = child
            continue
        merged, faults = merge(below, child, place.children.get(key) or place.child(key))
        if faults:
            findings += faults
        if merged is not ABSENT:
            fields[key] = merged
            if key in CLEARED_BY_HABIT and below.fields and type(child) is Map and not child.fields and merged.fields:
                findings += idle_empty(child, below)
        elif key in place.choices and child.fields and not removes(child):
            fields[key] = Map({}, child.origin)  # `emptyDir: {medium: null}` still chooses an emptyDir
        elif fields.pop(key, None) is None and removes(child):
            findings += idle_removal(key, child, lower, place.type)
    if not fields and patch and (not lower.fields or not place.type.fields):
        is_kept = lower.is_set and lower is not _EMPTY[Map] and (not lower.fields or place.type is VERBATIM)
        return (ABSENT if not is_kept else Map({}, higher.origin) if lower.fields else lower), findings
    return (higher if fields == patch else Map(fields, higher.origin)), findings


def bad_directive(node: Node) -> Finding:
    message = f"`$patch` cannot be {describe(node['$patch'])}"
    return codes.INVALID_VALUE.error(node["$patch"], message, help="write `replace` or `delete`")


def _drop_rivals(fields: dict[str, Node], higher: Node, place: Place) -> None:
    """Takes out the lower fields that cannot stand beside the higher mapping's."""
    if (key := place.discriminator) and key in higher:
        was = fields.get(key, ABSENT).text or place.defaults.get(key)
        if was and was != higher[key].text:
            fields.clear()
    if place.choices and (chosen := {key for key in higher.fields if key in place.choices and key in higher}):
        for key in place.choices - chosen:
            fields.pop(key, None)
    for key, twin in place.twins.items():
        if key in higher and (below := fields.get(twin)) is not None:
            if type(below) is Map and (rest := without(below, frozenset(higher[key].fields))).fields:
                fields[twin] = rest
            elif below.fields or below.text != higher[key].text:
                del fields[twin]


def _edited(lower: Node, higher: Node, place: Place) -> tuple[Sequence[Node], list[Node], list[Finding]]:
    """The lower items that stay, and the higher ones that are no directives."""
    kept: Sequence[Node] = lower.items
    added = []
    findings: list[Finding] = []
    if kept and not higher.items and place.strategy in _ADDING:
        findings += idle_empty(higher, lower)
    for item in higher.items:
        if "$patch" not in item.fields or not directive(item):
            if item.is_set or (place.strategy not in _ADDING and _keeps_null(item, place, findings)):
                added.append(item)
        elif is_replace_marker(item):
            kept = ()
        elif directive(item) != "delete":
            added.append(item)
        elif len(item.fields) == 1:
            help = "add the fields that the items have, such as `name`; `$patch: replace` discards them all"
            findings.append(codes.MISSING_FIELD.error(item, "this `$patch: delete` names no item", help=help))
        elif len(left := [other for other in kept if not is_deleted_by(item, other, place.item(other))]) < len(kept):
            kept = left
        else:
            findings.append(idle_deletion(item, lower.items))
    return kept, added, findings


def _list_of(items: list[Node], higher: Node, findings: list[Finding], may_be_empty: bool = False) -> Merged:
    if not items and higher.items and not may_be_empty:
        return ABSENT, tuple(findings)
    return (higher if items == higher.items else Seq(items, higher.origin)), tuple(findings)


def _keeps_null(item: Node, place: Place, findings: list[Finding]) -> bool:
    """Only a list of unknown type has room for one. An item with nothing after its dash says nothing."""
    if removes(item) and place.type.form == "list" and not item.origin.source.is_data:
        message = "an item of this list cannot be null"
        findings.append(codes.WRONG_TYPE.error(item, message, help="remove it, or put it in quotes if it is text"))
        return False
    return removes(item) or item.origin.source.is_data


def _cleaned(item: Node, place: Place, findings: list[Finding]) -> Node:
    """An item with nothing below it."""
    if type(item) is Map:
        if "$patch" not in item.fields and _ONLY_SCALARS.issuperset(map(type, item.fields.values())):
            return item
    elif type(item) is not Seq:
        return item
    merged, faults = merge(ABSENT, item, place.item(item))
    findings += faults
    return merged if merged is not ABSENT else _EMPTY[type(item)].moved(item.origin)


def is_deleted_by(deletion: Node, item: Node, place: Place) -> bool:
    def matches(wanted: Node, found: Node) -> bool:
        if wanted.fields:
            return all(matches(child, found[key]) for key, child in wanted.fields.items())
        return spelling(wanted) == spelling(found)

    return all(
        matches(wanted, item[key]) or (key not in item and place.defaults.get(key) == wanted.text)
        for key, wanted in deletion.fields.items()
        if key != "$patch"
    )


@memoize
def _identity(item: Node, place: Place) -> Hashable:
    """What an item is matched by, or None if it lacks its key."""
    inner = place.item(item)
    keys = place.keys if place.strategy is Strategy.BY_ITEM else EQUAL_BY.get(inner.type.name)
    if not keys:
        return spelling(item)
    values = tuple([item[key].text or inner.defaults.get(key) for key in keys])
    return None if values[0] is None or type(item) is not Map else values


def _merge_items(lower: Sequence[Node], higher: list[Node], place: Place, findings: list[Finding]) -> list[Node]:
    items = list(lower)
    below = dict(zip(map(_identity, items, repeat(place)), count())) if items else {}
    written: dict[Hashable, tuple[int, Node]] = {}
    for item in higher:
        identity = _identity(item, place)
        index = below.get(identity)
        if identity is None:
            index = None
            findings += unkeyed(item, place.keys)
        elif identity in written:
            index, first = written[identity]
            if place.strategy is Strategy.BY_ITEM:
                findings.append(repeated(item, first, place.keys))
            if item.origin.source.is_data:
                index = None  # plain manifests come out as they went in
        if index is None:
            index = len(items)
            items.append(_cleaned(item, place, findings))
        else:
            items[index], faults = merge(items[index], item, place.item(item))
            findings += faults
        written[identity] = index, item
    if lower and place.type.values and place.type.values.name == ORDERED_BY_REFERENCE:
        return references_first(items, lower, higher)
    return items


def unkeyed(item: Node, keys: Sequence[str]) -> list[Finding]:
    # What is no mapping, or comes from plain manifests, is left for the schema check to describe.
    if type(item) is not Map or item.origin.source.is_data:
        return []
    help = f"add it: layers match this list's items by {listing(keys)}"
    return [codes.MISSING_FIELD.error(item, f"this item has no `{keys[0]}`", help=help)]


def repeated(item: Node, first: Node, keys: Sequence[str]) -> Finding:
    report = codes.DUPLICATE_KEY.warning if item.origin.source.is_data else codes.DUPLICATE_KEY.error
    message = f"this list has two items whose `{keys[0]}` is {describe(item[keys[0]])}"
    return report(item, message, help="join the two, or remove one", also=[("the first is", first.origin)])
