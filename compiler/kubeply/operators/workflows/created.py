"""The objects that a workflow's steps create, and the Tasks that they launch."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize_briefly
from kubeply.core.nodes import Node, node_of, with_field
from kubeply.kube.manifest import Manifest
from kubeply.language.merge.drafts import Draft
from kubeply.language.nesting import Created, Nesting, StepLaunch
from kubeply.operators.workflows.endings import ending_of
from kubeply.operators.workflows.lowering import as_text
from kubeply.operators.workflows.pods import document_in, own_patch
from kubeply.operators.workflows.roles import entries_of
from kubeply.operators.workflows.templates import POD_TYPES, spec_of, templates_of

_CREATING = ("create", "apply", "replace")


def _object_in(template: Node) -> Node | None:
    resource = template["resource"]
    document = document_in(resource["manifest"])
    is_object = document["apiVersion"].text and document["kind"].text and "{{" not in document["kind"].text
    return document if resource["action"].text in _CREATING and is_object else None


@memoize_briefly
def created_by(workflow: Manifest, template: Node) -> Manifest | None:
    """Unless it states another, it goes to the workflow's namespace."""
    if (document := _object_in(template)) is None:
        return None
    if workflow.namespace and "namespace" not in document["metadata"] and document["metadata"].fields:
        document = with_field(document, ("metadata", "namespace"), workflow.metadata["namespace"])
    return Manifest(document, workflow.target, is_manual=True)


def _created(workflow: Node) -> Iterator[Created]:
    for template in templates_of(workflow):
        if (document := _object_in(template.node)) is not None:
            yield Created((*template.path, "resource", "manifest"), document)


def _unread(workflow: Node) -> Iterator[tuple[Node, str]]:
    spec = spec_of(workflow)
    steps = [each.node for each in templates_of(workflow) if each.type in POD_TYPES]
    for text in dict.fromkeys((spec["podSpecPatch"], *(own_patch(spec, step) for step in steps))):
        if text and not document_in(text).is_set:
            yield text, "what this patch sets: it is not valid YAML until Argo fills it in"
    for step in (step for step in steps if step["resource"]["action"].text in _CREATING):
        if source := step["resource"]["manifestFrom"]:
            yield source, "this object: Argo fetches its manifest when the step runs"
        elif (text := step["resource"]["manifest"]) and _object_in(step) is None:
            yield text, "this object: its manifest is not one YAML object until Argo fills it in"


def _launches(draft: Draft, workflow: Node) -> Iterator[StepLaunch]:
    entries = entries_of(draft)
    for template in templates_of(workflow):
        if not template.within and (entry := entries.get(template.name)) and "task" in entry:
            yield StepLaunch(template.name, (*template.path, "resource"), entry["task"], entry["vars"])


def _launching(resource: Node, launch: StepLaunch, workload: Manifest) -> Node:
    """A step's `resource`, once it creates the workload and waits for its end."""
    if "successCondition" not in resource or "failureCondition" not in resource:
        ending = ending_of(workload)
        if isinstance(ending, str):
            help = f"if you can tell, state `successCondition` and `failureCondition` in `roles.{launch.step}.resource`"
            message = f"the step `{launch.step}` could not tell when this Task ends: {ending}"
            raise CompileError(codes.INVALID_VALUE.error(launch.task, message, help=help))
        conditions = {"successCondition": ending.success, "failureCondition": ending.failure}
        resource = node_of({**conditions, **resource.fields}, launch.task.origin)
    return with_field(resource, ["manifest"], as_text(workload.node))


NESTING = Nesting(_created, _unread, as_text, _launches, _launching)
