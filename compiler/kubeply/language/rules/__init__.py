"""Locks, constraints and assertions, which judge the finished manifests so that no route goes round them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from kubeply.checks.cluster.index import Question
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.evaluate.basics import NAMES
from kubeply.language.evaluate.expressions import names_in
from kubeply.language.plan import Plan
from kubeply.language.role_vars import role_vars
from kubeply.language.rules.baselines import Baselines
from kubeply.language.rules.constraints import check_constraint, every_container_passes, unjudged_pods, unreadable_files
from kubeply.language.rules.subjects import Outcome

if TYPE_CHECKING:
    from kubeply.checks.cluster import World

# Gives the cluster as a task with these objects sees it.
WorldOf = Callable[[Sequence[Manifest]], "World"]
# Asked for a task that may take another past a cap, so that a build of only some tasks looks at the rest too.
EVERY_TASK = Question("!")


def enforce_rules(outcome: Outcome) -> list[Finding]:
    """The rules on fields."""
    plan, baselines = outcome.plan, Baselines(outcome)
    findings = list(unjudged_pods(outcome))
    for layer, rule in plan.rules:
        root = rule.path[0] if rule.path else TOTAL
        if root == TOTAL or (root == "chart" and not plan.chart):
            continue
        if root == "configMaps" and rule.path[4:] and (rule.is_lock or rule.is_constraint):
            findings += unreadable_files(rule, plan)
        findings += _field_faults(layer, rule, baselines)
        if root == "vars":
            for seen in _by_role(plan):
                findings += _field_faults(layer, rule, Baselines(replace(outcome, plan=seen)))
    return findings


def _field_faults(layer: Layer, rule: Rule, baselines: Baselines) -> list[Finding]:
    findings: list[Finding] = []
    if rule.is_lock and (rule.has_globs or not baselines.is_untouched(layer, rule)):
        from kubeply.language.rules.locks import Lock

        findings += Lock(baselines, layer, rule).faults()
    if rule.is_constraint and not every_container_passes(rule, baselines.outcome):
        findings += check_constraint(rule, baselines.outcome)
    return findings


def _by_role(plan: Plan) -> list[Plan]:
    roles = role_vars(plan)
    return [seen for _, seen in roles.plans()] if roles else []


def judge_whole_task(outcome: Outcome, world: World) -> list[Finding]:
    """Totals and assertions. Other tasks may hold what they count, so they are judged with the cluster's checks."""
    plan = outcome.plan
    rules = [rule for _, rule in plan.rules if not rule.path or rule.path[0] == TOTAL]
    apart = [
        (index, rule)
        for index, finished in enumerate(outcome.objects)
        if not finished.draft.is_workload and (own := plan.as_companion(finished.manifest))
        for _, rule in own.rules
        if not rule.path
    ]
    if not (rules or apart):
        return []
    from kubeply.language.rules.assertions import assertion_faults, reads_manifests
    from kubeply.language.rules.policies import excess_faults, total_faults
    from kubeply.language.rules.totals import Totals

    totals = Totals(outcome, lambda _: world)
    created = [Manifest(each.manifest, plan.cluster.target) for each in outcome.created]
    with_pods = [each for each in (*totals.manifests, *created) if each.pods and each.kind.name != "PodTemplate"]
    workloads = [totals.manifests[index] for index, each in enumerate(outcome.objects) if each.draft.is_workload]
    findings: list[Finding] = []
    for rule in rules:
        if rule.path:
            findings += total_faults(rule, totals, plan)
            continue
        # A var that differs by role cannot be set against the manifests, which hold all the roles.
        for seen in [plan] if names_in(rule.assertion) - {*NAMES} else [plan, *_by_role(plan)]:
            findings += assertion_faults(rule, totals, seen, workloads or with_pods, with_pods)
    # The other task may not be among those that are judged now. These caps are sure to hold for it.
    caps = [rule for layer in plan.cluster.layers for rule in layer.sections[0].rules if rule.max and rule in rules]
    for scaled in totals.scaled_elsewhere() if caps else ():
        findings += (fault for rule in caps for fault in excess_faults(rule, scaled, plan))
    for index, rule in apart:
        if reads_manifests(rule):
            companion = totals.manifests[index : index + 1]
            findings += assertion_faults(rule, totals, plan, companion, companion)
    return findings
