"""Vars: merged across layers before anything is evaluated."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.evaluate.patches import directive, discards, is_replace_marker, says_something

# The var paths whose lists a rule says to add to, each with the rule.
Growing = tuple[tuple[Mention, Rule], ...]


@memoize
def growing_of(rules: tuple[Rule, ...]) -> Growing:
    return tuple(
        (tuple(map(str, rule.path[1:])), rule) for rule in rules if rule.is_merge_rule and rule.path[0] == "vars"
    )


@memoize
def merge_vars(lower: Node, higher: Node, growing: Growing = ()) -> Node:
    """Unlike a manifest's, a var's nulls and list directives are kept: they act where the var is used."""
    if not says_something(higher):
        return lower
    rule = dict(growing).get(())
    how = rule.merge if rule else ""
    if type(lower) is Seq and type(higher) is Seq and rule and rule.merge_key:
        return _merged_by_key(lower, higher, rule.merge_key)
    if type(lower) is Seq and type(higher) is Seq and how in ("append", "union"):
        present = [item.plain() for item in lower.items] if how == "union" else []
        return Seq([*lower.items, *(item for item in higher.items if item.plain() not in present)], higher.origin)
    if type(higher) is not Map:
        return higher
    if type(lower) is not Map or how == "replace":
        return _without_blanks(higher)
    if directive(higher) == "replace":
        return Map({key: child for key, child in higher.fields.items() if key != "$patch"}, higher.origin)
    fields = dict(lower.fields)
    for key, child in higher.fields.items():
        inner = tuple((path[1:], its_rule) for path, its_rule in growing if path[:1] == (key,))
        if (merged := merge_vars(fields.get(key, ABSENT), child, inner)) is not ABSENT:
            fields[key] = merged
    return Map(fields, higher.origin)


def _merged_by_key(lower: Node, higher: Node, key: str) -> Node:
    items = [] if discards(higher) else list(lower.items)
    for item in (item for item in higher.items if not is_replace_marker(item)):
        same = [index for index, old in enumerate(items) if key in item and old[key].text == item[key].text]
        if same and directive(item) == "delete":
            del items[same[0]]
        elif same:
            items[same[0]] = merge_vars(items[same[0]], item)
        else:
            items.append(item)
    return Seq(items, higher.origin)


def _without_blanks(node: Node) -> Node:
    if type(node) is not Map:
        return node
    fields = {key: _without_blanks(child) for key, child in node.fields.items() if says_something(child)}
    return node if fields == node.fields else Map(fields, node.origin)


def leaves(variables: Node, path: Mention = ()) -> Iterator[tuple[Mention, Node]]:
    """Each var that is not a mapping of further vars."""
    for key, child in variables.fields.items():
        if child.fields:
            yield from leaves(child, (*path, key))
        elif key != "$patch":
            yield (*path, key), child


@memoize
def layer_mentions(layer: Layer) -> frozenset[Mention]:
    """The vars that a layer's expressions name, whether or not their overrides hold."""
    nodes = [layer.node["metadata"]["name"]]
    for section in layer.sections:
        if section.has_expressions:
            nodes += [section.body, section.vars, section.workload_name, section.when.test if section.when else ABSENT]
            nodes += (rule.node["assert"] for rule in section.rules)
    return frozenset().union(*map(mentions_of, nodes))
