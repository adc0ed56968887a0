"""Rules that nest, so that one rule describes a whole object.

They go by a field's place and not by its type's name, which the groups and the operators use for different things.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from kubeply.checks.kubernetes.resources import amount_of
from kubeply.checks.requirements import (
    DNS_LABEL,
    DUPLICATE_ITEM,
    FILLED,
    INVALID_NAME,
    Form,
    Rule,
    clash,
    each,
    filled,
    only_with,
    unique,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, describe, listing
from kubeply.core.nodes import Map, Node

LETTER_LABEL = Form(
    INVALID_NAME,
    f"(?=[a-z]){DNS_LABEL.pattern}",
    63,
    "use lower-case letters, digits and inner `-`, and start with a letter",
)
KIND_NAME = Form(INVALID_NAME, f"(?ai){LETTER_LABEL.pattern}", 63, "use letters and digits, and start with a letter")
FILLED_ITEMS = each(FILLED)


def mapping(*whole: Rule, needs: Sequence[str] = (), **rules: Rule) -> Rule:
    """`needs` names what must be set, and not empty, though the schema does not say so."""

    def rule(node: Node, key: str) -> Iterator[Finding]:
        if type(node) is not Map:
            return
        for name in needs:
            yield from needed(node, name)
        for name, child in node.fields.items():
            if name in rules and child.is_set and not (name in needs and child.value == ""):
                yield from rules[name](child, name)
        for other in whole:
            yield from other(node, key)

    return rule


def needed(node: Node, key: str) -> Iterable[Finding]:
    if type(node) is Map and key not in node:
        # In the schema check's words, so that it is said once for a version whose schema asks for the field too.
        return (
            MISSING_FIELD.error(node, f"`{key}` is required here, and is not set", help=f"add `{key}`", lacks=[key]),
        )
    return FILLED(node[key], key)


def all_of(*rules: Rule) -> Rule:
    return lambda node, key: (finding for rule in rules for finding in rule(node, key))


def keyed(by: str) -> Rule:
    """For a list whose items differ in this field."""
    return lambda items, key: unique(items, by, f"items of `{key}`")


def distinct_by(identity: Callable[[Node], Hashable]) -> Rule:
    def rule(items: Node, key: str) -> Iterator[Finding]:
        first: dict[Hashable, Node] = {}
        for index, item in enumerate(items):
            if (earlier := first.get(mark := identity(item))) is not None:
                what = describe(item) if item.text else f"item {index + 1}"
                message = f"{what} is in `{key}` twice" if item.text else f"{what} of `{key}` repeats an earlier one"
                yield DUPLICATE_ITEM.error(item, message, help="remove one", also=[("the first is", earlier)])
            first.setdefault(mark, item)

    return rule


DISTINCT = distinct_by(lambda item: item.text)


def _is_given(node: Node) -> bool:
    return bool(node) or type(node) is Map


def one_among(*keys: str, is_given: Callable[[Node], bool] = _is_given) -> Rule:
    """For a mapping with exactly one of these."""

    def rule(node: Node, key: str) -> Iterator[Finding]:
        chosen = [name for name, child in node.fields.items() if name in keys and is_given(child)]
        if len(chosen) > 1:
            yield clash(node, chosen[1], chosen[0])
        elif not chosen:
            yield from lacks_all(node, keys)

    return rule


def any_among(*keys: str) -> Rule:
    return lambda node, key: () if any(_is_given(node[name]) for name in keys) else lacks_all(node, keys)


def lacks_all(node: Node, keys: Sequence[str]) -> Iterator[Finding]:
    if type(node) is Map:
        yield MISSING_FIELD.error(node, f"this needs one of {listing(keys, most=6)}", help="set one", lacks=keys)


def chosen_by(selector: str, **fields: str) -> Rule:
    """For a mapping in which each value of `selector` goes with one field, and with none of the others."""

    def rule(node: Node, key: str) -> Iterator[Finding]:
        if (choice := node[selector].text) not in fields:
            return
        strays = [(value, name) for value, name in fields.items() if value != choice and name in node]
        for value, name in strays:
            yield only_with(node, name, f"{selector}: {value}", node[selector])
        if not strays:
            yield from needed(node, fields[choice])

    return rule


def wildcard_alone(items: Node, key: str) -> Iterator[Finding]:
    if len(items.items) > 1 and (star := next((item for item in items if item.text == "*"), None)):
        yield INVALID_VALUE.error(star, f"`*` must be the only item of `{key}`", help="remove it, or the others")


SOME_OR_ALL = filled(wildcard_alone)


def positive_amount(node: Node, key: str) -> Iterator[Finding]:
    if (amount := amount_of(node)) is not None and amount <= 0:
        yield INVALID_VALUE.error(node, f"`{key}` must be above 0")


def amount_not_negative(node: Node, key: str) -> Iterator[Finding]:
    if (amount_of(node) or 0) < 0:
        yield INVALID_VALUE.error(node, f"`{key}` cannot be negative")
