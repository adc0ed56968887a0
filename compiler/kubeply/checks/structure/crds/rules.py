"""Holds a value to the CEL rules that its schema has."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.structure.crd_codes import CRD_RULE, CRD_RULE_SKIPPED
from kubeply.checks.structure.crds.schemas import Schema, stored
from kubeply.checks.structure.crds.subjects import subject_of, unordered_lists
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Seq
from kubeply.core.reads import note_chance
from kubeply.kube.cel.process import TOO_COSTLY, Evaluation, evaluate
from kubeply.kube.cel.source import skeleton, spellings

# Seconds of CPU time. A rule's slow evaluations share the reserve, so that many slow values cost little more than one.
_PER_EVALUATION = 0.05
_RESERVE = 2.0


class CelRule:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.text = node["rule"].text
        self.code = skeleton(self.text)
        self.takes_new = node["optionalOldSelf"].value is True  # `oldSelf` is then an optional with no value
        self._reserve = _RESERVE

    def evaluate(self, subject: object, key: str = "rule") -> Evaluation:
        if self._reserve <= 0:
            note_chance()
            return Evaluation(obstacle=TOO_COSTLY)
        text = self.node[key].text
        outcome = evaluate(f"cel.bind(oldSelf, [dyn(0)][?1], {text}\n)" if self.takes_new else text, subject)
        if outcome.obstacle == TOO_COSTLY or outcome.obstacle.startswith("the process"):
            note_chance()
        self._reserve -= _RESERVE if outcome.obstacle == TOO_COSTLY else max(0.0, outcome.seconds - _PER_EVALUATION)
        return outcome

    def names(self, field: str) -> bool:
        return not spellings(field).isdisjoint(re.findall(r"\w+", self.code))

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        return f"`{text if len(text) <= 120 else text[:117] + '...'}`"


@memoize
def rules_of(schema: Schema) -> list[CelRule]:
    """Less those that run only when an object replaces another."""
    rules = (CelRule(node) for node in schema.node["x-kubernetes-validations"] if node["rule"].text)
    return [rule for rule in rules if rule.takes_new or not re.search(r"(?<![\w.?])oldSelf\b", rule.code)]


def broken_rules(node: Node, schema: Schema) -> Iterator[tuple[CelRule, Finding]]:
    if not (rules := rules_of(schema)):
        return
    whole = stored(node, schema)
    subject = subject_of(whole, schema)
    for rule in rules:
        outcome = rule.evaluate(subject)
        if outcome.value is False:
            outcome = _regardless_of_order(rule, whole, schema) or outcome
        if outcome.value is False or outcome.fault:
            yield rule, _refusal(rule, outcome, node, schema, subject)
        elif outcome.value is not True:
            message = f"the CRD's rule {rule} was not checked: {outcome.obstacle or 'it gives neither true nor false'}"
            help = "`kubectl apply --dry-run=server` checks it"
            yield rule, CRD_RULE_SKIPPED.warning(node, message, help=help, also=[("the rule is", rule.node["rule"])])


def _regardless_of_order(rule: CelRule, whole: Node, schema: Schema) -> Evaluation | None:
    """Kubernetes compares and joins sets and keyed lists in its own way, and the library knows only plain lists."""
    names = set(unordered_lists(whole, schema))
    if not names:
        return None
    if "==" in rule.code and "[" not in rule.code and rule.evaluate(subject_of(whole, schema, sorts=True)).value:
        return Evaluation(True)
    if not names.isdisjoint(re.findall(r"(\w+)\s*(?:\+|==\s*\[)", rule.code)):
        return Evaluation(obstacle="it joins a set to a list, or compares the two")
    return None


def _refusal(rule: CelRule, outcome: Evaluation, node: Node, schema: Schema, subject: object) -> Finding:
    at, lacks = _follow(node, re.findall(r"\.([^.\[]+)|\['((?:\\.|[^'\\])*)'\]", rule.node["fieldPath"].text))
    read = dict(_fields_read(rule, node))
    if "fieldPath" not in rule.node:
        if schema.is_root and len(read) == 1:
            (at,) = read.values()
        elif node.items:
            at = _item_at_fault(rule, node, subject)
    also = [(f"`{path}` is {describe(field)}", field) for path, field in read.items() if field is not at]
    notes = [f"the rule fails because {outcome.fault}"] if outcome.fault else []
    notes += (
        f"`{key}` is {describe(default)} by default"
        for key, default in schema.defaults.items()
        if key not in node and default.value is not None and rule.names(key)
    )
    return CRD_RULE.error(
        at,
        _message(rule, subject),
        note="; ".join(notes),
        also=[*also[:4], ("the CRD's rule is", rule.node["rule"])],
        lacks=lacks or ([outcome.lacks] if outcome.lacks else []),
    )


def _message(rule: CelRule, subject: object) -> str:
    if "messageExpression" in rule.node:
        made = rule.evaluate(subject, "messageExpression").value
        # The API server passes over the same ones.
        if isinstance(made, str) and made.strip() and "\n" not in made.strip() and len(made) <= 5 * 1024:
            return made.strip()
    return rule.node["message"].text.strip() or f"this breaks the CRD's rule {rule}"


def _follow(node: Node, steps: list[tuple[str, str]]) -> tuple[Node, list[str]]:
    """As far along a `fieldPath` as is written, and the key that is not."""
    for bare, quoted in steps:
        key = bare or re.sub(r"\\(.)", r"\1", quoted)
        if key not in node.fields:
            return node, [key]
        node = node[key]
    return node, []


def _fields_read(rule: CelRule, node: Node) -> Iterator[tuple[str, Node]]:
    """The written fields that the rule reaches from `self`, since other layers may have set them."""
    for chain in re.findall(r"(?<![\w.])self((?:\.\??\w+)+)", rule.code):
        field, path = node, []
        for name in re.findall(r"\w+", chain):
            key = next((key for key in field.fields if key in field and name in spellings(key)), None)
            if key is None:
                break
            field = field[key]
            path.append(key)
        if path and path[0] not in ("apiVersion", "kind"):
            yield ".".join(path), field


def _item_at_fault(rule: CelRule, node: Node, subject: object) -> Node:
    """The first item that fails alone, for a rule that is the same test of each. Otherwise the list."""
    is_of_each = re.match(r"\s*(self\.all|!self\.exists)\(", rule.code) and len(re.findall(r"\bself\b", rule.code)) == 1
    if is_of_each and type(node) is Seq and isinstance(subject, list):
        for item, value in zip(node.items, subject, strict=True):
            if rule.evaluate([value]).value is not True:
                return item
    return node
