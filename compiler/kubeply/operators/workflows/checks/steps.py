"""The objects that steps create, and the rights that steps need."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from kubeply.checks import check_manifest
from kubeply.checks.cluster import World, check_in_world, cluster_check
from kubeply.checks.cluster.registry import Reference, references, references_of
from kubeply.checks.cluster.rights import Right, rights_faults
from kubeply.checks.placeholders import less_placeholders
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.language.nesting import Launched
from kubeply.operators.workflows.checks.codes import VARIABLE
from kubeply.operators.workflows.created import created_by
from kubeply.operators.workflows.templates import GROUP, KINDS, spec_of

# The container that Argo adds to each pod reports the step's result with these.
_TO_REPORT = Right(GROUP, "workflowtaskresults", ("create", "patch"))
_VERBS = {"create": ("create",), "apply": ("get", "create", "patch"), "replace": ("update",)}


def _written_objects(workflow: Manifest) -> Iterator[Manifest]:
    """A Task that a step launches has been checked as that Task."""
    for pod in workflow.pods:
        if not isinstance(pod.holder["resource"]["manifest"].origin, Launched) and (
            created := created_by(workflow, pod.holder)
        ):
            yield created


@check(KINDS)
def created_objects_are_valid(workflow: Manifest) -> Iterator[Finding]:
    for created in _written_objects(workflow):
        yield from less_placeholders(check_manifest(created))


@cluster_check(KINDS)
def created_objects_fit_in(workflow: Manifest, world: World) -> Iterator[Finding]:
    for created in _written_objects(workflow):
        # In a workflow that a step creates, it is the outer one that fills in each `{{...}}`.
        yield from (each for each in check_in_world(created, world) if each.code != VARIABLE.name)


@references(KINDS)
def objects_that_are_named(workflow: Manifest) -> Iterator[Reference]:
    """Only as uses, so that totals can see them: `created_objects_fit_in` reports what is missing."""
    for created in filter(None, (created_by(workflow, pod.holder) for pod in workflow.pods)):
        yield from (replace(each, is_optional=True) for each in references_of(created))


@cluster_check(KINDS)
def steps_have_their_rights(workflow: Manifest, world: World) -> Iterator[Finding]:
    spec, seen = spec_of(workflow.node), set()
    for pod in workflow.pods if workflow.kind.name != "ClusterWorkflowTemplate" else ():
        account = pod.spec["serviceAccountName"]  # with none, the controller's defaults may give one
        if not account.text or any(holder["executor"] for holder in (spec, spec["templateDefaults"], pod.holder)):
            continue
        if account.text not in seen:
            seen.add(account.text)
            yield from rights_faults(world, account, account.text, workflow.namespace, [_TO_REPORT], "each step")
        if (created := created_by(workflow, pod.holder)) and created.namespace == workflow.namespace:
            resource = pod.holder["resource"]
            waits = ("get",) if resource["successCondition"] or resource["failureCondition"] else ()
            verbs = tuple(dict.fromkeys((*_VERBS[resource["action"].text], *waits)))
            needs = [Right(created.kind.group, created.kind.plural, verbs)]
            yield from rights_faults(world, account, account.text, workflow.namespace, needs, f"the step `{pod.role}`")
