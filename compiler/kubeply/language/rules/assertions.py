"""Assertions: expressions over a task's vars, totals and finished manifests that must be true."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, listing
from kubeply.core.fields import follow, show_field
from kubeply.core.nodes import NOWHERE, Map, Node, Scalar, node_of, vars_behind
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.language.documents.rule_syntax import PLAIN_TOTALS, TOTAL, Rule, is_total
from kubeply.language.evaluate.expressions import names_in
from kubeply.language.evaluate.operands import RUNNING, Fields, truth_of
from kubeply.language.plan import Plan
from kubeply.language.rules.assertion_names import OF_OBJECTS, OF_PODS, readings_of
from kubeply.language.rules.policies import cause_of, cause_of_total, unknown_total
from kubeply.language.rules.totals import Total, Totals

_FACT = re.compile(r"(?<![\w.])(?:(?:cluster|task|workload)(?:\.[A-Za-z_]\w*)+|(?:kind|role)\b)")
_EMPTY = Map({}, NOWHERE)


class _Asked(Mapping[str, Node]):
    """`total`, as an expression sees it: it has every resource, and counts only those that are read."""

    def __init__(self, totals: Totals, plan: Plan) -> None:
        self.totals = totals
        self.plan = plan
        self.read: dict[str, Total] = {}

    def __getitem__(self, name: str) -> Node:
        if not is_total(name):
            raise KeyError(name)
        total = self.read[name] = self.read.get(name) or self.totals.of(name)
        amount = total.amount
        number = amount.numerator if amount.denominator == 1 else float(amount)
        return Scalar(str(number), number, cause_of_total(total, self.plan))

    def __contains__(self, name: object) -> bool:
        return is_total(name)

    def __iter__(self) -> Iterator[str]:
        return iter(PLAIN_TOTALS)

    def __len__(self) -> int:
        return len(PLAIN_TOTALS)


def reads_manifests(rule: Rule) -> bool:
    return not names_in(rule.assertion).isdisjoint([*OF_OBJECTS, *OF_PODS])


def assertion_faults(
    rule: Rule, totals: Totals, plan: Plan, workloads: Sequence[Manifest], objects: Sequence[Manifest]
) -> Iterator[Finding]:
    """One that names a pod is judged for each pod of `objects`, and one that names an object for each workload."""
    if not names_in(rule.assertion).isdisjoint(OF_PODS):
        for manifest in objects:
            for pod in manifest.pods:
                spec = Map({**pod.spec.fields, "metadata": pod.template["metadata"] or _EMPTY}, pod.spec.origin)
                names = {"pod": _fields(spec, "pod"), "container": _fields(pod.main, "container"), "role": pod.role}
                subject = " ".join(dict.fromkeys(filter(None, (label(manifest.node), pod.role, pod.group))))
                yield from _judged(rule, totals, plan, _names_of(manifest) | names, subject)
    elif reads_manifests(rule):
        for manifest in workloads:
            yield from _judged(rule, totals, plan, _names_of(manifest), label(manifest.node))
    else:
        yield from _judged(rule, totals, plan, {}, "")


def _names_of(manifest: Manifest) -> dict[str, Any]:
    mappings = {key: _fields(manifest.node[key], key) for key in ("metadata", "spec")}
    return {"kind": manifest.kind.name, **mappings}


def _fields(node: Node, name: str) -> Fields:
    return Fields(node or _EMPTY, name, _noted)


def _noted(node: Node, name: str) -> Node:
    """A finished value is data, whatever it holds."""
    RUNNING.get().reads.append((name, node))
    return node


def _unset(rule: Rule, names: Mapping[str, Any]) -> list[str]:
    """The fields that an assertion names and the manifest lacks."""
    paths = (path for path, _ in readings_of(rule.assertion) if isinstance(names.get(str(path[0])), Fields))
    return list(
        dict.fromkeys(show_field(path) for path in paths if not follow(names[str(path[0])].node, path[1:]).is_set)
    )


def _judged(rule: Rule, totals: Totals, plan: Plan, names: Mapping[str, Any], subject: str) -> Iterator[Finding]:
    asked = _Asked(totals, plan)
    scope = plan.scope.with_names({TOTAL: Fields(Map(asked, rule.node.origin), TOTAL), **names})
    result = scope.evaluate(rule.assertion)
    verdict = truth_of(result)
    if unknown := next((total for total in asked.read.values() if total.unknown), None):
        yield unknown_total(rule, unknown, plan)
    elif scope.findings:
        unset = _unset(rule, names) if names else []
        help = f"set {listing(unset)}, or use `default` or `is defined` in the assertion"
        yield from (each._replace(field=subject, help=help if unset else each.help) for each in scope.findings)
    elif verdict is None:
        help = "compare it, as in `${{ vars.size <= 8 }}`"
        yield codes.EXPRESSION.error(
            result.origin, f"`assert` must be true or false, not {describe(result)}", help=help
        )
    elif not verdict:
        values = dict(vars_behind(result.origin))
        values |= {show_field((TOTAL, name)): asked[name] for name in list(asked.read)}
        also = [(f"`{name}` is {describe(value)}, set", value.origin) for name, value in values.items()]
        for name in dict.fromkeys(_FACT.findall(rule.assertion.text)):
            if name not in values and (fact := scope.evaluate(node_of(f"${{{{ {name} }}}}"))).is_set:
                also.append((f"`{name}` is {describe(fact)}, read", rule.assertion.origin))
        expression = rule.assertion.text.strip().removeprefix("${{").removesuffix("}}").strip()
        yield codes.CONSTRAINT.error(
            cause_of(list(values.values()), plan),
            f"this breaks the assertion `{' '.join(expression.split())}`",
            help=(f"set {listing(unset)}, " if (unset := _unset(rule, names)) else "")
            + "change one of its values, or ask the rule's owner",
            note=rule.why,
            also=[*also, ("the rule is", rule.node.origin)],
            field=subject,
        )
