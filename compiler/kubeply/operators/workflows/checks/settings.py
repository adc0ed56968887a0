"""A workflow's own fields, and a CronWorkflow's schedule."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import name_faults
from kubeply.checks.kubernetes.schedules import schedule_can_be_read
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.nodes import node_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.workflows.checks.arguments import argument_faults, has_value
from kubeply.operators.workflows.checks.codes import ARGUMENT, FIELD
from kubeply.operators.workflows.checks.graphs import hook_faults
from kubeply.operators.workflows.templates import KINDS, spec_of, templates_of

_POD_GC = ("OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
_RETRY_POLICIES = ("Always", "OnFailure", "OnError", "OnTransientError")


@check(KINDS)
def settings_are_valid(workflow: Manifest) -> Iterator[Finding]:
    spec, kind = spec_of(workflow.node), workflow.kind.name
    if workflow.name.text:
        most, why = (
            (52, "each run's name adds a timestamp to it")
            if kind == "CronWorkflow"
            else (63, "Argo puts it in a label")
        )
        yield from name_faults(workflow, most, why, any_form=True)
    if spec["workflowTemplateRef"] and spec["templates"]:
        help = "move them to that template, or call it with `templateRef`"
        yield FIELD.error(spec["templates"], "a workflow with `workflowTemplateRef` cannot have templates", help=help)
    yield from argument_faults(
        spec["arguments"], needs_values=kind == "CronWorkflow" and not spec["workflowTemplateRef"]
    )
    yield from hook_faults(spec)
    # One with only `generateName` is submitted, and `argo submit -p` may then give the value.
    is_applied = kind == "Workflow" and workflow.name.text and not spec["workflowTemplateRef"]
    for each in (each for each in spec["arguments"]["parameters"] if is_applied and not has_value(each)):
        yield ARGUMENT.warning(each, f"the argument {describe(each['name'])} has no value", help="add `value`")
    policies = [(each.node["retryStrategy"]["retryPolicy"], _RETRY_POLICIES) for each in templates_of(workflow.node)]
    for node, choices in ((spec["podGC"]["strategy"], _POD_GC), *policies):
        if node.text and node.text not in choices and "{{" not in node.text:
            help = did_you_mean(node.text, choices, or_list="choose from")
            yield FIELD.error(node, f"Argo does not know {describe(node)}", help=help)


@check(["CronWorkflow"])
def schedules_can_be_read(workflow: Manifest) -> Iterator[Finding]:
    spec = workflow.spec
    schedules = [*spec["schedules"], *[spec["schedule"]] * ("schedule" in spec)]
    if spec.is_set and not schedules and ("schedules" in spec or workflow.target.version("argo-workflows") < (4,)):
        help = 'add one, as in `schedules: ["0 2 * * *"]`'
        yield FIELD.error(spec, "this CronWorkflow has no schedule", help=help, lacks=["schedules"])
    for schedule in schedules:
        if schedule.text.startswith(("TZ=", "CRON_TZ=")):
            schedule = node_of(schedule.text.partition(" ")[2].strip(), schedule.origin)
        yield from schedule_can_be_read(node_of({"schedule": schedule}, spec.origin), workflow.target)
    if zone := spec["timezone"]:
        yield from schedule_can_be_read(node_of({"timeZone": zone}, spec.origin), workflow.target)
