"""Settles a task's chart: what its layers say of it, and the type that its workload then gives the task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.language.applied import Applied, default_namespace
from kubeply.language.charts.release import TaskChart
from kubeply.language.charts.settings import Settings, settings_of
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.sections import tests_type
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.project_index import name_of

if TYPE_CHECKING:
    from kubeply.language.plan import Plan


def chart_settings(plan: Plan) -> tuple[Settings | None, str]:
    """With the namespace, all that can be known of the chart without Helm."""
    scope, plan.namespace = plan.scope_for(plan.variables), None
    plan.namespace = namespace = default_namespace(sections_for_helm(plan, plan.layers, scope))
    applied, plan.namespace = sections_for_helm(plan, plan.layers, scope), None
    if faults := [*scope.findings, *(fault for step in applied for fault in step.patches.findings)]:
        raise CompileError(*faults)
    return settings_of(applied, name_of(plan.task)), namespace.text


def sections_for_helm(plan: Plan, layers: Sequence[Layer], scope: Scope) -> list[Applied]:
    return plan.apply([layer for layer in layers if layer.sections], scope, plan.type, _for_helm)[0]


def settle_chart(plan: Plan) -> None:
    """The chart's workload gives the task its type, under which layers may say more of the chart."""
    for _ in range(2):
        settings, namespace = chart_settings(plan)
        if not settings and not plan.chart:
            break
        if not settings or (plan.chart and not plan.chart.settings.is_of_same_chart(settings)):
            message = "`when.type` cannot choose a chart, since it is the chart that gives this task its type"
            raise CompileError(codes.MISPLACED.error(plan.task.origin, message, help="use `when.task`"))
        plan.chart, was = TaskChart(settings, namespace, plan.cluster.target, plan.documents.files), plan.type
        plan.settle_base()
        if plan.type == was or not any(map(tests_type, plan.layers)):
            plan.findings += (*plan.chart.findings, *plan.chart.rendered.findings)
            return
        plan.settle_vars()
        plan.settle_params(plan.is_launch)
    else:
        message = "values under `when.type` change which workload the chart gives"
        raise CompileError(codes.MISPLACED.error(plan.task.origin, message, help="give the Task a `type`"))
    plan.speaks_of_chart = False
    if plan.task.file.is_set:
        plan.settle_base()
        plan.settle_vars()
        plan.settle_params(plan.is_launch)


@memoize
def _for_helm(body: Node) -> Node:
    """The part of a body that must be known before a chart is rendered."""
    metadata = body["metadata"]
    if metadata.fields:
        metadata = Map(
            {key: metadata[key] for key in ("namespace", "$patch") if key in metadata.fields}, metadata.origin
        )
    return Map(
        {key: node for key, node in (("chart", body["chart"]), ("metadata", metadata)) if node is not ABSENT},
        body.origin,
    )
