"""Splits a Profile that a role or group `uses`: its styling reaches only those pods, and the rest applies as usual."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

from kubeply.core.fields import Path, show_field
from kubeply.core.nodes import ABSENT, Map, with_field, without
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.documents.rule_syntax import Rule

STYLING = frozenset(["pod", "container", "wrapper"])


def styling_part(layer: Layer, reach: tuple[str, ...]) -> Layer:
    """Its `pod`, `container` and `wrapper`, and the rules on them, as if they had been written under `reach`."""

    def narrowed(section: Section) -> Section:
        part = Section(
            ABSENT, section.when, [moved(rule, (*reach, *rule.path)) for rule in section.rules if _styles(rule)]
        )
        part.has_expressions = section.has_expressions
        if styling := {key: child for key, child in section.body.fields.items() if key in STYLING}:
            part.body = Map(with_field(ABSENT, reach, Map(styling, section.body.origin)).fields, section.body.origin)
        return part

    part = _part(layer, reach, narrowed)
    part.reach = " ".join(reach[1::2])
    return part


def other_part(layer: Layer) -> Layer:
    def rest(section: Section) -> Section:
        part = copy(section)
        part.body = Map(without(section.body, STYLING).fields, section.body.origin)
        part.rules = [rule for rule in section.rules if not _styles(rule)]
        return part

    return _part(layer, None, rest)


def moved(rule: Rule, path: Path) -> Rule:
    """The same rule, on another field."""
    other = copy(rule)
    other.path, other.field = path, show_field(path)
    return other


def _styles(rule: Rule) -> bool:
    return bool(rule.path) and rule.path[0] in STYLING


def _part(layer: Layer, key: Path | None, change: Callable[[Section], Section]) -> Layer:
    if key not in layer.parts:
        part = layer.parts[key] = Layer(layer.kind, layer.name, layer.node, [*map(change, layer.sections)], layer.model)
        part.part_of = layer
    return layer.parts[key]
