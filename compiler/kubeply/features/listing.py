"""What `list` and `rules` show."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kubeply.core.diagnostics import listing
from kubeply.driver.secret_values import secrets_in, secrets_of_plan
from kubeply.features.explaining import one_line
from kubeply.kube.embedded import Embeddings
from kubeply.kube.schema import Type, named_type
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.merge.table import CHOICES, DISCRIMINATORS, Strategy, place_of
from kubeply.language.params import is_missing
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome
from kubeply.operators import shipped_catalogue


class Entry(NamedTuple):
    """One task on one cluster."""

    cluster: str
    task: str
    type: str
    is_manual: bool
    layers: tuple[str, ...]  # lowest first, each as `Profile gpu`


class RuleInForce(NamedTuple):
    field: str
    demands: tuple[str, ...]  # such as `locked` or `max 8`
    why: str
    layer: str
    condition: str  # of the override that holds it, if one does
    place: str  # FILE:LINE


class ParamValue(NamedTuple):
    """One param of one task on one cluster."""

    name: str
    type: str
    doc: str
    takes: str  # its type and limits, in words
    min: str | None
    max: str | None
    one_of: tuple[str, ...] | None
    patterns: tuple[str, ...]
    default: Any  # as JSON data, as are the next two
    example: Any
    value: Any
    shown: str  # the value as it is spelt
    is_missing: bool
    place: str  # FILE:LINE of the value or, where there is none, of the declaration


def params_of(plan: Plan, outcome: Outcome | None) -> list[ParamValue]:
    """The outcome, where there is one, shows what a template or a chart puts into a Secret."""
    found = []
    hiding = (secrets_in(outcome) if outcome else secrets_of_plan(plan)).hiding
    for name, param in plan.params.items():
        value, choices = plan.scope.var(plan.variables[name], f"vars.{name}"), param.choices
        found.append(
            ParamValue(
                name,
                param.type,
                param.doc,
                param.takes,
                param.bound("min"),
                param.bound("max"),
                None if choices is None else tuple(choices),
                tuple(param.patterns),
                hiding(param.read(param.default)).plain(),
                hiding(param.read(param.example)).plain(),
                hiding(value).plain(),
                one_line(hiding(value if value.is_set else plan.variables[name])),
                is_missing(param, plan.variables[name]),
                str(value.origin if value.is_set else param.origin),
            )
        )
    return found


def stands_on(plan: Plan, profile: str) -> bool:
    return any(layer.name == profile and layer.kind in ("Profile", "PodTemplate") for layer in plan.layers)


def entry_of(plan: Plan) -> Entry:
    # A Profile that roles use is shown where it styles them, and not where the rest of it lies.
    shown = (layer for layer in plan.layers if layer is not layer.whole.parts.get(None))
    layers = (_layer_name(layer, plan) for layer in shown)
    return Entry(plan.cluster.name, plan.task.name, plan.type, plan.task.is_manual, tuple(layers))


def _layer_name(layer: Layer, plan: Plan) -> str:
    return "matrix" if layer.kind == "matrix" else f"Task {plan.task.name}" if layer is plan.task.layer else str(layer)


def rules_in_force(plans: Iterable[Plan], others: Iterable[Layer]) -> list[RuleInForce]:
    found: dict[Rule, Layer] = {rule: layer for plan in plans for layer, rule in plan.rules}
    found |= {rule: layer for layer in others for section in layer.sections for rule in section.rules}
    return [_shown(rule, layer) for rule, layer in found.items()]


def _shown(rule: Rule, layer: Layer) -> RuleInForce:
    when = next(section.when for section in layer.sections if rule in section.rules)
    return RuleInForce(rule.field, tuple(rule.demands), rule.why, str(layer), str(when or ""), str(rule.node.origin))


def built_in_rules() -> list[tuple[str, str]]:
    """The fields that merge in each way, read from the table that the merge itself uses."""
    found: dict[str, dict[str, None]] = {}
    for name, type in _lists_below(named_type("PodSpec"), set()):
        place = place_of(type)
        if place.strategy is not Strategy.REPLACE:
            by = f" by {listing(place.keys).replace(',', ' and')}" if place.strategy is Strategy.BY_ITEM else ""
            found.setdefault(place.strategy.value + by, {})[name] = None
    embeddings = (
        each
        for operator in shipped_catalogue().operators()
        if (own := operator.trait(Embeddings))
        for each in own.by_type.items()
    )
    groups = {
        role.holder[-1]: role.list_key for kind in shipped_catalogue().kinds() for role in kind.roles if role.list_key
    }
    documents = [f"{owner}.{key}" for owner, fields in embeddings for key in fields]
    return [
        ("a mapping", Strategy.BY_KEY.value),
        ("a scalar", Strategy.HIGHER_WINS.value),
        *((", ".join(names), rule) for rule, names in sorted(found.items())),
        *((name, f"{Strategy.BY_ITEM.value} by `{key}`") for name, key in groups.items()),
        (", ".join(documents), Strategy.DOCUMENT.value),
        ("any other list, such as command and args", Strategy.REPLACE.value),
        (f"alternatives in {', '.join(CHOICES)}", "the higher choice removes the lower one"),
        (", ".join(f"{name}.{key}" for name, key in DISCRIMINATORS.items()), "a new value discards the lower mapping"),
    ]


def _lists_below(type: Type, seen: set[Type]) -> Iterator[tuple[str, Type]]:
    for name, inner in type.fields.items():
        if inner.form == "list":
            yield (f"{type.name}.{name}" if name.endswith("Execution") else name), inner
        inner = inner.values if inner.form == "list" and inner.values else inner
        if inner not in seen and inner.name not in ("EphemeralContainer", "PersistentVolumeClaimTemplate"):
            seen.add(inner)
            yield from _lists_below(inner, seen)
