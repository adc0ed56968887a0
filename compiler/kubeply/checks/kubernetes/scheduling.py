"""Tolerations, affinity and topology spread."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    DUPLICATE_ITEM,
    FILLED,
    LABEL_KEY,
    LABEL_VALUE,
    POSITIVE,
    SUBDOMAIN,
    between,
    check_fields,
    each,
    filled,
    one_of,
    only_with,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.target import Target

NO_NODE_MATCHES = Code(
    "no-node-matches",
    trigger="A pod's `nodeSelector` and required node affinity contradict each other, as when two layers pick a pool.",
    effect="The API server accepts the pod, and it stays pending for ever.",
    fix="Remove one of the two requirements.",
)

_LABEL_KEYS = each(filled(LABEL_KEY))

check_fields("Toleration", key=LABEL_KEY)
check_fields("NodeSelector", nodeSelectorTerms=FILLED)
check_fields("NodeSelectorRequirement", key=filled(LABEL_KEY), operator=FILLED)
check_fields("PreferredSchedulingTerm", "WeightedPodAffinityTerm", weight=between(1, 100))
check_fields(
    "PodAffinityTerm",
    topologyKey=filled(LABEL_KEY),
    namespaces=each(filled(DNS_LABEL)),
    matchLabelKeys=_LABEL_KEYS,
    mismatchLabelKeys=_LABEL_KEYS,
)
check_fields(
    "TopologySpreadConstraint",
    maxSkew=POSITIVE,
    minDomains=POSITIVE,
    topologyKey=FILLED,
    whenUnsatisfiable=FILLED,
    matchLabelKeys=_LABEL_KEYS,
)


@check_value("Toleration")
def toleration_is_consistent(toleration: Node, target: Target) -> Iterator[Finding]:
    operator, value = toleration["operator"], toleration["value"]
    if operator.text == "Exists" and value.text:
        message = "`operator: Exists` tolerates every value, so it takes no `value`"
        yield CONFLICTING_FIELDS.error(
            value, message, help="remove it, or use `operator: Equal`", also=[("`operator` is set", operator)]
        )
    elif operator.text in ("", "Equal"):
        yield from LABEL_VALUE(value, "value")
        if not toleration["key"].text:
            message = "a toleration with no `key` needs `operator: Exists`"
            yield CONFLICTING_FIELDS.error(toleration, message, help="name the taint's `key`")
    if "tolerationSeconds" in toleration and toleration["effect"].text != "NoExecute":
        yield only_with(toleration, "tolerationSeconds", "effect: NoExecute", toleration["effect"])


@check_value("NodeSelector")
def required_values_are_labels(selector: Node, target: Target) -> Iterator[Finding]:
    """Refused from 1.33. Before, the scheduler finds no node for the term."""
    for term in selector["nodeSelectorTerms"]:
        for expression in term["matchExpressions"]:
            yield from each(LABEL_VALUE)(expression["values"], "values")


@check_value("NodeSelectorTerm")
def fields_name_one_node(term: Node, target: Target) -> Iterator[Finding]:
    for requirement in term["matchFields"]:
        yield from one_of("metadata.name")(requirement["key"], "key")
        yield from each(filled(SUBDOMAIN), most=1)(requirement["values"], "values")
        if requirement["operator"].text in ("Exists", "DoesNotExist", "Gt", "Lt"):
            yield INVALID_VALUE.error(requirement["operator"], "`matchFields` takes only `In` and `NotIn`")


@check_value("PodAffinityTerm", "TopologySpreadConstraint")
def label_keys_narrow_a_selector(term: Node, target: Target) -> Iterator[Finding]:
    for key in ("matchLabelKeys", "mismatchLabelKeys"):
        if term[key] and "labelSelector" not in term:
            yield only_with(term, key, "labelSelector", term["labelSelector"])
    matched = {key.text for key in term["matchLabelKeys"]}
    for key_node in term["mismatchLabelKeys"]:
        if key_node.text in matched:
            yield CONFLICTING_FIELDS.error(key_node, "this key is in `matchLabelKeys` too", help="remove one")
    if "minDomains" in term and term["whenUnsatisfiable"].text == "ScheduleAnyway":
        yield only_with(term, "minDomains", "whenUnsatisfiable: DoNotSchedule", term["whenUnsatisfiable"])


def spread_constraints_differ(constraints: Node, key: str) -> Iterator[Finding]:
    first: dict[tuple[str, str], Node] = {}
    for constraint in constraints:
        pair = constraint["topologyKey"].text, constraint["whenUnsatisfiable"].text
        if pair in first:
            message = "two constraints have the same `topologyKey` and `whenUnsatisfiable`"
            yield DUPLICATE_ITEM.error(constraint, message, help="remove one", also=[("the first is", first[pair])])
        first.setdefault(pair, constraint)


@memoize
def some_node_can_match(selector: Node, affinity: Node) -> Sequence[Finding]:
    terms = affinity.at("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    contradictions = [_contradiction(selector, term) for term in terms]
    return contradictions[0] if contradictions and all(contradictions) else ()


def _contradiction(selector: Node, term: Node) -> Sequence[Finding]:
    # For each label, the values that it may still have, and what first narrowed them.
    possible = {key: ({value.text}, value) for key, value in selector.fields.items()}
    for expression in sorted(term["matchExpressions"], key=lambda expression: expression["operator"].text != "In"):
        key, operator = expression["key"].text, expression["operator"].text
        values = {value.text for value in expression["values"]}
        if key in possible:
            before, cause = possible[key]
            after = {"In": before & values, "NotIn": before - values, "DoesNotExist": set()}.get(operator, before)
            if not after and (values or operator != "In"):
                message = f"no node can meet both this and the pod's other requirement on `{key}`"
                return [NO_NODE_MATCHES.warning(expression, message, help="remove one", also=[("the other is", cause)])]
            possible[key] = after, cause
        elif operator == "In" and values:
            possible[key] = values, expression
    return ()
