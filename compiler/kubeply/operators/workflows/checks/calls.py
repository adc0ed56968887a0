"""The templates that a workflow runs: its own, and those of other workflows that are in sight."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.cluster.registry import Reference, references
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.memory import memoize_briefly
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.operators.workflows.checks.arguments import unsupplied
from kubeply.operators.workflows.checks.codes import FIELD, REFERENCE
from kubeply.operators.workflows.templates import GROUP, KINDS, calls_in, spec_of, templates_of


@memoize_briefly
def named_templates(workflow: Node) -> Mapping[str, Node]:
    return {each.name: each.node for each in reversed(templates_of(workflow)) if not each.within}


def _reference(workflow: Manifest, written: Node) -> Reference:
    is_wide = bool(written["clusterScope"])
    return Reference(
        f"{GROUP}/{'Cluster' * is_wide}WorkflowTemplate",
        written["name"],
        None if is_wide else workflow.namespace,
        "Argo fails the workflow",
        # A ClusterWorkflowTemplate's are looked for in the namespace of whoever runs it.
        is_optional="{{" in written["name"].text or (workflow.kind.name.startswith("Cluster") and not is_wide),
    )


def referred_to(workflow: Manifest, written: Node, world: World) -> Node:
    """The workflow that a `templateRef` or `workflowTemplateRef` names. `ABSENT` if it is not in sight."""
    wanted = _reference(workflow, written)
    if wanted.is_optional or not wanted.at.text:
        return ABSENT
    if (f"{GROUP}/{workflow.kind.name}", workflow.name.text) == (wanted.kind, wanted.at.text):
        return workflow.node
    return world.get(wanted.kind, wanted.at.text, wanted.namespace)


def called_by(workflow: Manifest, call: Node, world: World) -> Node:
    """The template that a step runs, or `ABSENT`."""
    if reference := call["templateRef"]:
        return named_templates(referred_to(workflow, reference, world)).get(reference["template"].text, ABSENT)
    return call["inline"] or named_templates(workflow.node).get(call["template"].text, ABSENT)


def calls_of(workflow: Node) -> list[Node]:
    return [call for each in templates_of(workflow) for _, call in calls_in(each.node)]


@references(KINDS)
def workflows_that_are_named(workflow: Manifest) -> Iterator[Reference]:
    spec, calls = spec_of(workflow.node), calls_of(workflow.node)
    hooks = [hook for holder in (spec, *calls) for hook in holder["hooks"].fields.values()]
    for written in (spec["workflowTemplateRef"], *(each["templateRef"] for each in (*calls, *hooks))):
        if written:
            yield _reference(workflow, written)


@cluster_check(KINDS)
def calls_can_be_made(workflow: Manifest, world: World) -> Iterator[Finding]:
    spec, is_template = spec_of(workflow.node), workflow.kind.name.endswith("Template")
    owner = (
        referred_to(workflow, spec["workflowTemplateRef"], world) if "workflowTemplateRef" in spec else workflow.node
    )
    arguments = [spec["arguments"], spec_of(owner)["arguments"]]
    for key in ("entrypoint", "onExit") if owner.is_set else ():
        name = spec[key] or spec_of(owner)[key]
        yield from _unknown(spec[key], owner, workflow)
        template = named_templates(owner).get(name.text, ABSENT)
        if key == "onExit" or not is_template:  # whoever submits a template passes its entrypoint's arguments
            yield from unsupplied(template, spec[key] or spec["workflowTemplateRef"], arguments)
        if key == "entrypoint" and not (name or is_template) and spec.is_set:
            help = "add `entrypoint`, with the name of the template to start from"
            yield FIELD.error(spec, "this workflow has no entrypoint", help=help, lacks=["entrypoint"])
    for call in (calls := calls_of(workflow.node)):
        yield from _call_faults(workflow, call, workflow.node, world)
    for holder in (spec, *calls):
        own = owner if holder is spec else workflow.node
        late = [] if holder is spec else list(_unknown(holder["onExit"], own, workflow))
        for hook in holder["hooks"].fields.values():
            late += _call_faults(workflow, hook, own, world)
        note = "Argo takes the workflow, and fails when the hook is due"
        yield from (each._replace(severity="warning", note=note) for each in late)


def _call_faults(workflow: Manifest, call: Node, own: Node, world: World) -> Iterator[Finding]:
    reference = call["templateRef"]
    owner = referred_to(workflow, reference, world) if reference else own
    yield from _unknown((reference or call)["template"], owner, workflow)
    yield from unsupplied(called_by(workflow, call, world), call["arguments"] or call, [call["arguments"]])


def _unknown(name: Node, owner: Node, workflow: Manifest) -> Iterator[Finding]:
    known = named_templates(owner)
    if owner.is_set and name.text and name.text not in known and "{{" not in name.text:
        whose = "this workflow" if owner is workflow.node else label(owner)
        help = did_you_mean(name.text, known, or_list="choose from") or "add it to `templates`"
        yield REFERENCE.error(name, f"{whose} has no template {describe(name)}", help=help)
