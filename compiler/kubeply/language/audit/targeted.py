"""What a section that speaks for certain tasks says to no effect in one of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Origin
from kubeply.language.applied import selected_patches
from kubeply.language.audit.idle import idle_name, idle_patches, void_namespace
from kubeply.language.audit.images import idle_entries, versions_tried, written_images
from kubeply.language.audit.overridden import overridden_vars, vars_of_replaced_values
from kubeply.language.audit.roles import role_faults
from kubeply.language.audit.rule_names import config_rule_views
from kubeply.language.audit.undone import undone_values
from kubeply.language.audit.variables import mentions_in, unmentioned, unused
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.evaluate.variables import leaves
from kubeply.language.merge.drafts import Draft
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome


class Verdict(NamedTuple):
    """One task's view of some lines. One is idle only if every task that it reaches finds it so, on every cluster."""

    subject: Origin
    is_own: bool  # no other task can have a view of it
    idle: list[Finding]


def overrides_naming(plan: Plan) -> list[tuple[Layer, Section]]:
    """The project's overrides, outside its Tasks, that hold because they name this task."""
    return [
        (layer, section)
        for layer in plan.layers
        if len(layer.sections) > 1 and _may_name_tasks(layer)
        for section in plan.sections_of([layer])
        if names_tasks(section)
    ]


@memoize
def _may_name_tasks(layer: Layer) -> bool:
    return not (layer.is_own or layer.library or layer.reach) and any(map(names_tasks, layer.sections))


def names_tasks(section: Section) -> bool:
    return bool(section.when and section.when.task and section.when.task.included)


def names_one_task(section: Section) -> bool:
    return bool(section.when and section.when.task and len(section.when.task.names) == 1)


def workload_of(outcome: Outcome) -> Draft | None:
    for draft, _ in outcome.objects:
        if draft.is_workload:
            return draft
    return None


def override_faults(section: Section, outcome: Outcome) -> Iterator[Finding]:
    """Those that the same lines would draw in the Task, as warnings: the manifests are sound without them."""
    plan = outcome.plan
    steps = [step for step in plan.applied if step.when is section.when and not step.layer.reach]
    found = [*role_faults(plan, workload_of(outcome), steps), *void_namespace(plan, outcome.objects, steps)]
    found += idle_patches(plan, selected_patches(plan.applied), steps)
    found += idle_name(plan, [section])
    return (finding._replace(severity="warning") for finding in found)


def verdicts(outcome: Outcome, is_only_heir: bool) -> Iterator[Verdict]:
    """`is_only_heir` says that no other task stands on this one's Task."""
    plan = outcome.plan
    named = {section.when: section for _, section in overrides_naming(plan)}
    written = written_images(outcome.ruled) if [step for step in plan.applied if step.patches.images.fields] else []
    for node, idle in chain(config_rule_views(plan), versions_tried(written, plan) if written else ()):
        yield Verdict(node.origin, False, idle)
    own = [layer for layer in plan.layers if layer.kind == "Task" and not layer.library]
    for section in (*plan.sections_of(own), *named.values()):
        idle, is_own = [], (is_only_heir and section in plan.task.layer.sections) or names_one_task(section)
        if section.when in named and not names_one_task(section):
            mentions = mentions_in(plan)
            idle += (*override_faults(section, outcome), *unused(unmentioned(leaves(section.vars), mentions), mentions))
        steps = [
            step for step in plan.applied if step.patches.body.origin is section.body.origin and not step.layer.reach
        ]
        for step in steps:
            idle += idle_entries(step.patches.images, written, plan) if step.patches.images.fields else ()
            idle += undone_values(step.patches, outcome.objects, workload_of(outcome))
        if section.vars.fields and (suspects := vars_of_replaced_values(plan)):
            idle += overridden_vars(section, outcome, suspects)
        yield Verdict(section.body.origin, is_own, idle)
