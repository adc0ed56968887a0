"""Sorts a task's patches by the object that they reach, and folds each object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.kube.kinds import group_of
from kubeply.kube.objects import label
from kubeply.kube.schema import manifest_type
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.evaluate.patches import discards, removes
from kubeply.language.merge.flattening import Flattening
from kubeply.language.merge.objects import Draft, merge_object
from kubeply.language.merge.pods import Step
from kubeply.language.merge.strategies import null_list
from kubeply.language.plan import Applied, Plan


class Stack(NamedTuple):
    """Some of a plan's layers, evaluated."""

    layers: Sequence[Layer]
    scope: Scope
    applied: Sequence[Applied]


class _Companion(NamedTuple):
    first: Node
    patches: dict[int, Node]  # by the index of the section that holds each


def merge_task(plan: Plan, findings: list[Finding]) -> list[Draft]:
    """The workload, if there is one, and then the companions."""
    stack = Stack(plan.layers, plan.scope, plan.applied)
    drafts = [_workload(plan, stack)] if plan.base.workload.is_set else []
    drafts += [_companion(plan, stack, companion) for companion in _companions(plan, plan.applied, findings)]
    for draft in drafts:
        _lift_pods(draft)
        merge_object(draft, findings)
    return drafts


def merge_generated(plan: Plan, manifest: Node) -> Draft:
    """A companion that kubeply made, with the labels that every object gets."""
    steps = [Step(applied, applied.patches.labels) for applied in plan.applied if applied.patches.labels.is_set]
    owner = next(applied for applied in reversed(plan.applied) if applied.patches.config_maps.is_set)
    draft = _draft(plan, [*steps, Step(owner, manifest)], manifest, is_workload=False)
    merge_object(draft, [])
    return draft


def merge_again(plan: Plan, stack: Stack, like: Draft, same_pods: bool = True) -> Draft:
    """What the same object, by default with the same pods and containers, would be with these layers alone."""
    if like.is_workload:
        draft = _workload(plan, stack)
    else:
        same = (each for each in _companions(plan, stack.applied, []) if _key(each.first) == _key(like.identity))
        draft = _companion(plan, stack, _Companion(like.identity, next((each.patches for each in same), {})))
    _lift_pods(draft)
    merge_object(draft, [], like if same_pods else None)
    return draft


def _lift_pods(draft: Draft) -> None:
    if flattening := draft.kind.trait(Flattening):
        draft.steps = [
            step if step.native is None else step._replace(native=flattening.lift(step.native)) for step in draft.steps
        ]


def _draft(plan: Plan, steps: list[Step], identity: Node, is_workload: bool) -> Draft:
    api_version = identity["apiVersion"]
    for _, native, _ in steps:
        if native is not None and "apiVersion" in native.fields and native["apiVersion"].text:
            api_version = native["apiVersion"]
    type = manifest_type(api_version.text, identity["kind"].text, plan.cluster.target)
    return Draft(
        steps,
        identity,
        plan.catalogue.kind_of(identity),
        type,
        is_workload=is_workload,
        is_typed=is_workload and plan.template is not None,
    )


def _workload(plan: Plan, stack: Stack) -> Draft:
    steps = []
    for applied in stack.applied:
        patches = applied.patches
        if patches.workload is not ABSENT:
            steps.append(Step(applied, patches.workload))
            continue
        if patches.labels_and_annotations is not ABSENT:
            steps.append(Step(applied, patches.labels_and_annotations))
        if patches.styles_pods:
            steps.append(Step(applied))
        if patches.spec is not ABSENT:
            steps.append(Step(applied, patches.spec))
        if patches.objects:
            steps += (Step(applied, patch) for patch in patches.objects if plan.is_workload(patch))
    draft = _draft(plan, steps, plan.base.workload, is_workload=True)
    if not plan.task.has_conveniences and any(
        layer.node["conveniences"] is plan.task.conveniences for layer in stack.layers
    ):
        draft.has_conveniences = False
    return draft


def _companion(plan: Plan, stack: Stack, companion: _Companion) -> Draft:
    """A companion takes labels from every layer, but `pod` and `container` from the platform's alone."""
    rank = {layer: index for index, layer in enumerate(stack.layers)}
    steps = []
    for index, applied in enumerate(stack.applied):
        if applied.patches.labels is not ABSENT:
            steps.append(Step(applied, applied.patches.labels))
        if index in companion.patches:
            steps.append(Step(applied, companion.patches[index]))
    if companion.first["kind"].text != "PodTemplate":
        styles = plan.for_companion(stack.layers, stack.scope, companion.first["kind"].text)
        steps += [Step(applied, None, True) for applied in styles if applied.patches.styles_pods]

    def order(step: Step) -> tuple[int, int, int]:
        layer, when = step.applied.layer, step.applied.when
        section = next((index for index, each in enumerate(layer.sections) if each.when is when), 0)
        return (
            rank[layer],
            section,
            1 if step.native is None else 0 if step.native is step.applied.patches.labels else 2,
        )

    return _draft(plan, sorted(steps, key=order), companion.first, is_workload=False)


def _key(manifest: Node) -> tuple[str, str, str]:
    metadata = manifest["metadata"]
    name = metadata["name"].text or f"{metadata['generateName'].text}*"
    return group_of(manifest["apiVersion"].text), manifest["kind"].text, name


def _companions(plan: Plan, applied: Sequence[Applied], findings: list[Finding]) -> list[_Companion]:
    found: dict[tuple[str, str, str], list[_Companion]] = {}
    for index, step in enumerate(applied):
        if step.patches.object_list is not ABSENT and discards(step.patches.object_list):
            if found and not step.patches.object_list.is_set:
                findings.append(null_list(step.patches.object_list, next(iter(found.values()))[0].first))
            found.clear()
        for patch in step.patches.objects:
            if fault := _identity_fault(patch):
                findings.append(fault)
            elif step.patches.workload is ABSENT and plan.is_workload(patch):
                if removes(patch):
                    help = "leave the task out with `clusters`"
                    findings.append(codes.MISPLACED.error(patch, "a task's workload cannot be deleted", help=help))
            elif removes(patch):
                found.pop(_key(patch), None)
            else:
                _add(found.setdefault(_key(patch), []), index, patch, findings)
    return [companion for same_name in found.values() for companion in same_name]


def _add(same_name: list[_Companion], index: int, patch: Node, findings: list[Finding]) -> None:
    """Objects of one name are one object, unless a single layer puts them in different namespaces."""
    namespace = patch["metadata"]["namespace"].text
    exact = [each for each in same_name if each.first["metadata"]["namespace"].text == namespace]
    lower = [each for each in same_name if index not in each.patches and (not namespace or len(same_name) == 1)]
    if exact and index in exact[0].patches:
        also = [("the first is", exact[0].patches[index].origin)]
        findings.append(
            codes.DUPLICATE_NAME.error(patch, f"`{label(patch)}` is here twice", help="join the two", also=also)
        )
    elif exact or lower:
        for companion in exact or lower:
            companion.patches[index] = patch
    else:
        same_name.append(_Companion(patch, {index: patch}))


def _identity_fault(patch: Node) -> Finding | None:
    if type(patch) is not Map:
        return codes.WRONG_TYPE.error(patch, f"a manifest is a mapping, not {describe(patch)}")
    name = patch["metadata"]["name"] if "name" in patch["metadata"] else patch["metadata"]["generateName"]
    for key, node in (("apiVersion", patch["apiVersion"]), ("kind", patch["kind"]), ("metadata.name", name)):
        if not node.text:
            help = "add it: objects are matched across layers by group, kind and name"
            return codes.MISSING_FIELD.error(patch, f"this object has no `{key}`", help=help)
    return None
