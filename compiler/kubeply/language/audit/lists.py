"""A list of a custom resource that replaces a lower one, where its items look as if they were meant to merge."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.fields import Match, Path, follow, show_field
from kubeply.core.nodes import Node, Scalar
from kubeply.language.evaluate.patches import directive, discards
from kubeply.language.finish import Finished
from kubeply.language.merge.sites import object_place
from kubeply.language.merge.table import Place, Strategy

LIST_REPLACED = Code(
    "list-replaced",
    trigger="A layer gives some items of a custom resource's list, whose schema names no key to merge them by.",
    effect="The lower layer's other items and fields are lost.",
    fix="Add a rule with `mergeKey` to a lower layer, or start the list with `$patch: replace`.",
)


def replaced_lists(finished: Finished) -> Iterator[Finding]:
    draft = finished.draft
    if draft.type.owner:
        return
    natives = [(step.applied, step.native) for step in draft.steps if step.native]
    for (_, lower), (applied, higher) in combinations(natives, 2):
        for path, below, above in _replacements(lower, higher, object_place(draft.type, applied.merge_rules), ()):
            key = _key_of(below, above)
            final = follow(finished.manifest, path)
            if key and final.origin is above.origin and (lost := list(_lost(below, final, key))):
                field = show_field(path if draft.is_workload else ("objects", Match("kind", draft.kind.name), *path))
                yield LIST_REPLACED.warning(
                    above.origin,
                    f"this list replaces the lower layer's list entirely, so {listing(lost, 4)} would be lost",
                    note=f"no schema says how the items of this {draft.kind.name} merge",
                    also=[("the lower list is", below.origin)],
                    help=f"to merge them, give a lower layer the rule `{{field: '{field}', mergeKey: {key}}}`; "
                    "to replace them, start this list with `$patch: replace`",
                )


def _replacements(lower: Node, higher: Node, place: Place, path: Path) -> Iterator[tuple[Path, Node, Node]]:
    if discards(higher) or place.replaces or higher.origin.source.is_data:
        return
    for key, child in higher.fields.items():
        if key in lower.fields and type(child) is not Scalar:
            yield from _replacements(lower[key], child, place.child(key), (*path, key))
    if not (lower.items and higher.items):
        return
    if place.strategy is Strategy.BY_ITEM:
        key = place.keys[0]
        for item in higher.items:
            name = item[key].text
            yield from _replacements(lower.named(name, key), item, place.item(item), (*path, Match(key, name)))
    elif place.strategy in (Strategy.HIGHER_WINS, Strategy.REPLACE) and not place.item(higher.first).type.owner:
        yield from () if all(map(directive, higher.items)) else [(path, lower, higher)]


def _key_of(lower: Node, higher: Node) -> str:
    """`name`, or else a key that tells the lower items apart, and by which each higher one is among them."""
    for key in ("name", *higher.first.fields):
        below, above = ({item[key].text for item in items} for items in (lower, higher))
        is_key = "" not in below | above and len(below) == len(lower.items)
        if is_key and (key == "name" or (above <= below and len(below) > 1)):
            return key
    return ""


def _lost(lower: Node, final: Node, key: str) -> Iterator[str]:
    kept = {item[key].text: item for item in final}
    for item in lower:
        if (name := item[key].text) not in kept:
            yield name
        else:
            yield from (f"{name}.{field}" for field in item.fields if field in item and field not in kept[name].fields)
