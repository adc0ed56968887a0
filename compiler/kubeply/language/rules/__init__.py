"""Locks, constraints and assertions, which judge the finished manifests so that no route goes round them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kubeply.core.diagnostics import Finding
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.rules.baselines import Baselines
from kubeply.language.rules.constraints import check_constraint, unjudged_pods, unreadable_files
from kubeply.language.rules.subjects import Outcome

if TYPE_CHECKING:
    from kubeply.checks.cluster import World
    from kubeply.kube.manifest import Manifest

# Gives the cluster as a task with these objects sees it.
WorldOf = Callable[[Sequence["Manifest"]], "World"]


def enforce_rules(outcome: Outcome, world_of: WorldOf | None = None) -> list[Finding]:
    """Without `world_of`, totals see only the task's own objects."""
    findings = list(unjudged_pods(outcome))
    baselines = Baselines(outcome)
    on_the_whole = []
    for layer, rule in outcome.plan.rules:
        if not rule.path or rule.path[0] == TOTAL:
            on_the_whole.append(rule)
            continue
        if rule.path[0] == "configMaps" and rule.path[4:] and (rule.is_lock or rule.is_constraint):
            findings += unreadable_files(rule, outcome.plan)
        if rule.is_lock and not baselines.is_untouched(layer, rule):
            from kubeply.language.rules.locks import Lock

            findings += Lock(baselines, layer, rule).faults()
        if rule.is_constraint:
            findings += check_constraint(rule, outcome)
    return findings + _of_the_whole(on_the_whole, outcome, world_of) if on_the_whole else findings


def judge_whole_task(outcome: Outcome, world: World) -> list[Finding]:
    """Totals and assertions. Other tasks may hold what they count, so they are judged with the cluster's checks."""
    rules = [rule for _, rule in outcome.plan.rules if not rule.path or rule.path[0] == TOTAL]
    return _of_the_whole(rules, outcome, lambda _: world) if rules else []


def _of_the_whole(rules: Sequence[Rule], outcome: Outcome, world_of: WorldOf | None) -> list[Finding]:
    from kubeply.language.rules.policies import assertion_faults, total_faults
    from kubeply.language.rules.totals import Totals

    totals = Totals(outcome, world_of)
    judged = ((total_faults if rule.path else assertion_faults)(rule, totals, outcome.plan) for rule in rules)
    return [fault for faults in judged for fault in faults]
