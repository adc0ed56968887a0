"""Merges one value onto another. deepmerge chooses between the strategies, which change neither argument."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from deepmerge.merger import Merger

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe, listing, nearest
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node, Null, Scalar, Seq
from kubeply.language.evaluate.markers import document_in
from kubeply.language.evaluate.patches import directive, is_replace_marker, removes
from kubeply.language.merge.orderings import cross_terms, references_first, spelling
from kubeply.language.merge.table import EQUAL_BY, ORDERED_BY_REFERENCE, Place, Strategy

Merged = tuple[Node, tuple[Finding, ...]]

_EMPTY: dict[type, Node] = {Map: Map({}, NOWHERE), Seq: Seq((), NOWHERE)}
_ADDING = (Strategy.BY_ITEM, Strategy.UNION, Strategy.CROSS, Strategy.APPEND)


@shared
def merge(lower: Node, higher: Node, place: Place) -> Merged:
    """The result holds no nulls or directives, and is `ABSENT` where the field is gone."""
    if isinstance(higher, Null):
        if higher.is_blank:
            return lower, ()
        return ABSENT, (null_list(higher, lower),) if lower.items and place.strategy in _ADDING else ()
    if place.embedding and lower.is_set and not place.replaces:
        try:
            read = place.embedding.read
            lower, higher = (document_in(node, read) if type(node) is Scalar else node for node in (lower, higher))
        except Refusal as refusal:
            return higher, refusal.findings
        if higher is ABSENT:
            return lower, ()
    if type(lower) is not type(higher) or place.replaces:
        # deepmerge calls no strategy where the lower value is absent, but nulls and directives matter there too.
        lower = _EMPTY.get(type(higher), higher)
    merged: Any = _MERGER.value_strategy(place.as_path, lower, higher)
    return merged  # type: ignore[no-any-return]


def null_list(null: Node, lower: Node) -> Finding:
    help = "remove this key to keep them, or write `[{$patch: replace}]` if they are meant to go"
    message = "`null` here discards every item that the lower layers gave this list"
    return codes.NULL_LIST.warning(null, message, help=help, also=[("they come from the list", lower.origin)])


def _higher_wins(merger: Merger, path: list[Place], lower: Node, higher: Node) -> Merged:
    return higher, ()


def _merge_mappings(merger: Merger, path: list[Place], lower: Node, higher: Node) -> Merged:
    place, patch = path[-1], higher.fields
    findings: tuple[Finding, ...] = ()
    if "$patch" in patch and not patch["$patch"].origin.source.is_data:
        if directive(higher) == "delete":
            return ABSENT, ()
        if directive(higher) == "replace":
            lower = ABSENT
        else:
            findings = (bad_directive(higher),)
        patch = {key: child for key, child in patch.items() if key != "$patch"}
    fields = _surviving(lower, higher, place) if place.choices or place.discriminator else {**lower.fields}
    for key, child in patch.items():
        if type(child) is Scalar and (key not in fields or not place.child(key).embedding):
            fields[key] = child
            continue
        merged, faults = merge(fields.get(key, ABSENT), child, place.children.get(key) or place.child(key))
        findings += faults
        if merged is not ABSENT:
            fields[key] = merged
        elif key in place.choices and child.fields and not removes(child):
            fields[key] = Map({}, child.origin)  # `emptyDir: {medium: null}` still chooses an emptyDir
        elif fields.pop(key, None) is None and removes(child):
            findings += _misspelt_removal(key, child, place)
    if patch and not fields and (not lower.fields or not place.type.fields):
        return (lower if lower.is_set and lower is not _EMPTY[Map] and not lower.fields else ABSENT), findings
    return (higher if fields == higher.fields else Map(fields, higher.origin)), findings


def _misspelt_removal(key: str, removal: Node, place: Place) -> tuple[Finding, ...]:
    """It would leave in force the very value that it was meant to remove."""
    if place.type.values or key in place.type.fields or not (guess := nearest(key, place.type.fields)):
        return ()
    return (
        codes.UNKNOWN_FIELD.error(removal, f"there is no field `{key}` to remove", help=f"did you mean `{guess}`?"),
    )


def bad_directive(node: Node) -> Finding:
    message = f"`$patch` cannot be {describe(node['$patch'])}"
    return codes.INVALID_VALUE.error(node["$patch"], message, help="write `replace` or `delete`")


def _surviving(lower: Node, higher: Node, place: Place) -> dict[str, Node]:
    """The lower fields that the higher mapping's choices leave standing."""
    if not lower.fields:
        return {}
    if (key := place.discriminator) and key in higher:
        was = lower[key].text or place.defaults.get(key)
        if was and was != higher[key].text:
            return {}
    if place.choices and (chosen := {key for key in place.choices.intersection(higher.fields) if key in higher}):
        return {key: child for key, child in lower.fields.items() if key in chosen or key not in place.choices}
    return dict(lower.fields)


def _merge_lists(merger: Merger, path: list[Place], lower: Node, higher: Node) -> Merged:
    place = path[-1]
    strategy = place.strategy
    findings: list[Finding] = []
    kept: Sequence[Node] = lower.items
    added = []
    is_edit = False
    for item in higher.items:
        if "$patch" not in item.fields or not directive(item):
            if item.is_set or (strategy not in _ADDING and _keeps_null(item, place, findings)):
                added.append(item)
            continue
        is_edit = True
        if is_replace_marker(item):
            kept = ()
        elif directive(item) != "delete":
            added.append(item)
        elif len(item.fields) == 1:
            help = "add the fields that the items have, such as `name`; `$patch: replace` discards them all"
            findings.append(codes.MISSING_FIELD.error(item, "this `$patch: delete` names no item", help=help))
        else:
            kept = [other for other in kept if not is_deleted_by(item, other, place.item(other))]
    if strategy is Strategy.BY_ITEM or strategy is Strategy.UNION:
        items = _merge_items(kept, added, place, findings)
    else:
        items = [_cleaned(item, place, findings) for item in added]
        if strategy is Strategy.CROSS:
            items = cross_terms(kept, items)
        elif strategy is Strategy.APPEND or (is_edit and not added):
            items = [*kept, *items]
    if not items and higher.items:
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
    if type(item) is Scalar or not item.is_set:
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


@shared
def _identity(item: Node, place: Place) -> Hashable:
    """What an item is matched by, or None if it lacks its key."""
    inner = place.item(item)
    keys = place.keys if place.strategy is Strategy.BY_ITEM else EQUAL_BY.get(inner.type.name)
    if not keys:
        return spelling(item)
    values = tuple(item[key].text or inner.defaults.get(key) for key in keys)
    return None if values[0] is None or type(item) is not Map else values


def _merge_items(lower: Sequence[Node], higher: list[Node], place: Place, findings: list[Finding]) -> list[Node]:
    items = list(lower)
    below = {_identity(item, place): index for index, item in enumerate(items)} if items else {}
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


_STRATEGIES: Any = [(Map, _merge_mappings), (Seq, _merge_lists)]
_MERGER = Merger(_STRATEGIES, [_higher_wins], [_higher_wins])
