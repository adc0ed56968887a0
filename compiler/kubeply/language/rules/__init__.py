"""Locks and constraints, which judge the finished manifests so that no route goes round them."""

from __future__ import annotations

from kubeply.core.diagnostics import Finding
from kubeply.language.rules.constraints import check_constraint
from kubeply.language.rules.locks import Locks
from kubeply.language.rules.subjects import Outcome


def enforce_rules(outcome: Outcome) -> list[Finding]:
    findings: list[Finding] = []
    locks = Locks(outcome)
    for layer, rule in outcome.plan.rules:
        if rule.is_lock:
            findings += locks.check(layer, rule)
        if rule.is_constraint:
            findings += check_constraint(rule, outcome)
    return findings
