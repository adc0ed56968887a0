"""Sorts a task's patches by the object that they reach, and folds each object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.fields import Match
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin
from kubeply.kube.kinds import Kind, group_of
from kubeply.kube.objects import label
from kubeply.kube.schema import Type, is_namespaced, manifest_type
from kubeply.kube.target import Target
from kubeply.language.applied import Applied, selected_patches
from kubeply.language.documents.conditions import When
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.parts import moved
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.evaluate.patches import Patches, discards, removes
from kubeply.language.evaluate.selectors import Selector, without_metadata
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import height_of_line
from kubeply.language.merge.idle import idle_deletion, idle_empty
from kubeply.language.merge.images import merged_entries, rewrite_images
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.objects import fill_pods, merge_object, shape_object
from kubeply.language.merge.pods import Step
from kubeply.language.merge.strategies import null_list
from kubeply.language.plan import Plan

NAMESPACE_MOVED = Code(
    "namespace-moved",
    trigger="Two layers state an object of one kind and name, each in another namespace.",
    effect="They merge into one object in the higher layer's namespace, so the lower one may be lost.",
    fix="State both in one layer, or rename one. To move an object on purpose, use `patches`.",
)


class Stack(Struct, frozen=True):
    """Some of a plan's layers, evaluated."""

    layers: Sequence[Layer]
    scope: Scope
    applied: Sequence[Applied]


class _Companion(Struct, frozen=True):
    first: Node
    patches: dict[int, Node]  # by the index of the section that holds each


def merge_task(plan: Plan, findings: list[Finding]) -> list[Draft]:
    drafts = drafts_of(plan, findings)
    for draft in drafts:
        shape_object(draft, findings)
    fill_drafts(plan, drafts, findings)
    return drafts


def drafts_of(plan: Plan, findings: list[Finding]) -> list[Draft]:
    """The workload, if there is one, and then the companions, each with the steps that reach it."""
    stack = Stack(plan.layers, plan.scope, plan.applied)
    drafts = [_workload(plan, stack, findings)] if plan.base.workload.is_set else []
    for companion in _companions(plan, plan.applied, findings):
        drafts.append(_companion(plan, stack, companion))
    for draft in drafts:
        layout_of(draft.kind).lift(draft, None)
    return drafts


def fill_drafts(plan: Plan, drafts: Sequence[Draft], findings: list[Finding]) -> None:
    images = merged_entries(plan.applied, plan.layers, findings)
    for draft in drafts:
        fill_pods(draft, findings)
        if images:
            rewrite_images(draft, images, plan.layers)


def merge_generated(plan: Plan, manifest: Node, name: str, findings: list[Finding]) -> Draft:
    """A ConfigMap that kubeply made, with the labels that every object gets. `name` is what layers call it."""
    steps = []
    selectors = selected_patches(plan.applied)
    for index, applied in enumerate(plan.applied):
        if applied.patches.labels.is_set:
            steps.append(Step(applied, applied.patches.labels))
        for selector in _selecting(applied, manifest, name) if index in selectors else ():
            steps.append(Step(applied, Map({"metadata": selector.body["metadata"]}, selector.body.origin)))
            help = f"its name follows its content, so change that under `configMaps.{name}`"
            findings += (
                codes.MISPLACED.error(child, f"a patch cannot set `{key}` of the ConfigMap `{name}`", help=help)
                for key, child in selector.body.fields.items()
                if key != "metadata"
            )
    owner = next(applied for applied in reversed(plan.applied) if applied.patches.config_maps.is_set)
    steps = [step for step in steps if step.native is not None and step.native["metadata"] is not ABSENT]
    draft = _draft(plan, [*steps, Step(owner, manifest)], manifest, is_workload=False)
    merge_object(draft, [])
    return draft


def merge_created(plan: Plan, document: Node, written: Origin, findings: list[Finding]) -> Draft:
    """An object that a step creates, as a companion that stands where its text was written."""
    layer = plan.layers[height_of_line(written, plan.layers)]
    stack = Stack(plan.layers, plan.scope, plan.applied)
    draft = _companion(plan, stack, _created_companion(document, layer, stack))
    draft.created_by = layer
    layout_of(draft.kind).lift(draft, None)
    shape_object(draft, findings)
    fill_drafts(plan, [draft], findings)
    return draft


def _created_companion(document: Node, layer: Layer, stack: Stack) -> _Companion:
    sections = [index for index, applied in enumerate(stack.applied) if applied.layer is layer]
    return _Companion(document, dict.fromkeys(sections[-1:], document))


def merge_again(plan: Plan, stack: Stack, like: Draft, same_pods: bool = True) -> Draft:
    """What the same object, by default with the same pods and containers, would be with these layers alone."""
    if like.is_workload:
        draft = _workload(plan, stack, [])
    elif like.created_by:
        draft = _companion(plan, stack, _created_companion(like.identity, like.created_by, stack))
    else:
        same = [each for each in _companions(plan, stack.applied, []) if _key(each.first) == _key(like.identity)]
        patches = next((each.patches for each in same if each.first is like.identity), same[0].patches if same else {})
        draft = _companion(plan, stack, _Companion(like.identity, patches))
    layout_of(draft.kind).lift(draft, like)
    merge_object(draft, [], like if same_pods else None)
    if images := merged_entries(stack.applied, stack.layers):
        rewrite_images(draft, images, stack.layers)
    return draft


def companions_of(plan: Plan, stack: Stack) -> list[Node]:
    """The companions that these layers alone would leave, each as it was first written."""
    return [companion.first for companion in _companions(plan, stack.applied, [])]


def _draft(plan: Plan, steps: list[Step], identity: Node, is_workload: bool) -> Draft:
    api_version = ""
    for step in steps:
        if (native := step.native) is not None and "apiVersion" in native.fields:
            api_version = native["apiVersion"].text or api_version
    if not is_workload and any(step.applied.merge_rules for step in steps):
        steps = [replace(step, applied=_with_chosen_rules(step.applied, identity)) for step in steps]
    kind, type = _kind_and_type(identity, api_version, plan.cluster.target)
    is_typed = is_workload and plan.template is not None
    return Draft(steps, identity, kind, type, is_workload=is_workload, is_typed=is_typed)


@memoize
def _kind_and_type(identity: Node, api_version: str, target: Target) -> tuple[Kind, Type]:
    type = manifest_type(api_version or identity["apiVersion"].text, identity["kind"].text, target)
    return target.catalogue.kind_of(identity), type


def _with_chosen_rules(applied: Applied, manifest: Node) -> Applied:
    """A merge rule on `objects[kind=Service]` holds for all that is merged into a companion that it chooses."""
    rules = applied.merge_rules
    if not any(rule.path[0] == "objects" for rule in rules):
        return applied
    return replace(applied, merge_rules=tuple(_for_all(rule) if _chooses(rule, manifest) else rule for rule in rules))


def _chooses(rule: Rule, manifest: Node) -> bool:
    match rule.path:
        case ("objects", Match() as selector, *_):
            return selector.selects(manifest) or selector.selects(manifest["metadata"])
    return False


@memoize
def _for_all(rule: Rule) -> Rule:
    return moved(rule, ("objects", None, *rule.path[2:]))


def _selecting(applied: Applied, manifest: Node, name: str) -> list[Selector]:
    selectors = applied.patches.selectors
    general, by_name = _by_name(applied.patches)
    found = (selectors[index] for index in sorted([*general, *by_name.get(name, ())]))
    return [selector for selector in found if selector.selects(manifest, [name])]


@memoize
def _by_name(patches: Patches) -> tuple[list[int], dict[str, list[int]]]:
    """The indexes of the patches that spell out no name, and of those that do."""
    by_name: dict[str, list[int]] = {}
    for index, selector in enumerate(patches.selectors):
        by_name.setdefault(selector.name, []).append(index)
    return by_name.pop("", []), by_name


def _body_for(selector: Selector, manifest: Node, plan: Plan) -> Node:
    if "namespace" in selector.body["metadata"].fields and not is_namespaced(
        manifest["apiVersion"].text, manifest["kind"].text, plan.cluster.target
    ):
        return without_metadata(selector.body, "namespace")
    return selector.body


def _deleted_workload(patch: Node) -> Finding:
    return codes.MISPLACED.error(
        patch, "a task's workload cannot be deleted", help="leave the task out with `clusters`"
    )


def _moved(patch: Node, lower: Iterable[Node]) -> Iterator[Finding]:
    """Two objects of one name may have been meant, and the lower one is then lost."""
    now = patch["metadata"]["namespace"]
    stated = [namespace for each in lower if (namespace := each["metadata"]["namespace"]).text]
    if now.text and stated and stated[-1].text != now.text:
        yield NAMESPACE_MOVED.warning(
            now,
            f"this merges with the `{label(patch)}` in `{stated[-1].text}`, and moves it to `{now.text}`",
            also=[("that one is", stated[-1].origin)],
            help="to have both, state both in one layer or rename one; to move it, use `patches`",
        )


def _workload(plan: Plan, stack: Stack, findings: list[Finding]) -> Draft:
    steps = []
    workload, selectors = plan.base.workload, selected_patches(stack.applied)
    for index, applied in enumerate(stack.applied):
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
        for selector in selectors.get(index, ()):
            if selector.selects(workload, plan.workload_names):
                if removes(selector.body):
                    findings.append(_deleted_workload(selector.node))
                else:
                    steps.append(Step(applied, _body_for(selector, workload, plan)))
        for patch in patches.objects:
            if plan.is_workload(patch):
                findings += _moved(patch, [workload])
                steps.append(Step(applied, patch))
    draft = _draft(plan, steps, plan.base.workload, is_workload=True)
    if not plan.task.has_conveniences and any(
        layer.node["conveniences"] is plan.task.conveniences for layer in stack.layers
    ):
        draft.has_conveniences = False
    return draft


def _companion(plan: Plan, stack: Stack, companion: _Companion) -> Draft:
    """A companion takes labels from every layer, but `pod` and `container` from its `styling_layers`."""
    steps = []
    first, selectors = companion.first, selected_patches(stack.applied)
    is_styled, is_alike = first["kind"].text != "PodTemplate", plan.is_alike_for(first, stack.applied)
    for index, applied in enumerate(stack.applied):
        if (metadata := _metadata_for(first, applied, plan)) is not ABSENT:
            steps.append(Step(applied, metadata))
        if is_styled and is_alike and applied.patches.styles_pods and plan.reaches_companion(applied, first):
            steps.append(Step(applied, None, True))
        for selector in _selecting(applied, first, _key(first)[2]) if index in selectors else ():
            if not removes(selector.body):
                steps.append(Step(applied, _body_for(selector, first, plan)))
        if index in companion.patches:
            steps.append(Step(applied, companion.patches[index]))
    if is_styled and not is_alike:
        styles = plan.for_companion(stack.layers, stack.scope, first)
        steps += [Step(applied, None, True) for applied in styles if applied.patches.styles_pods]
        steps = _in_order(steps, stack.layers)
    return _draft(plan, steps, first, is_workload=False)


def _metadata_for(companion: Node, applied: Applied, plan: Plan) -> Node:
    """Annotations are for workloads, of which `from` may bring several."""
    return applied.patches.labels_and_annotations if companion in plan.base.workloads else applied.patches.labels


def _in_order(steps: Iterable[Step], layers: Sequence[Layer]) -> list[Step]:
    rank = {layer: index for index, layer in enumerate(layers)}

    def order(step: Step) -> tuple[int, int, int]:
        layer, when, patches = step.applied.layer, step.applied.when, step.applied.patches
        return (
            rank[layer],
            _section_numbers(layer).get(when, 0),
            1 if step.native is None else 0 if step.native in (patches.labels, patches.labels_and_annotations) else 2,
        )

    return sorted(steps, key=order)


@memoize
def _section_numbers(layer: Layer) -> dict[When | None, int]:
    return {section.when: index for index, section in enumerate(layer.sections)}


def _key(manifest: Node) -> tuple[str, str, str]:
    metadata = manifest["metadata"]
    name = metadata["name"].text or f"{metadata['generateName'].text}*"
    return group_of(manifest["apiVersion"].text), manifest["kind"].text, name


def _companions(plan: Plan, applied: Sequence[Applied], findings: list[Finding]) -> list[_Companion]:
    found: dict[tuple[str, str, str], list[_Companion]] = {}
    selectors = selected_patches(applied)
    for index, step in enumerate(applied):
        if not (found or step.patches.objects):
            continue
        if any(removes(each.body) for each in selectors.get(index, ())):
            for key, same in list(found.items()):
                if any(removes(each.body) for each in _selecting(step, same[0].first, key[2])):
                    del found[key]
        if step.patches.object_list is not ABSENT and discards(step.patches.object_list):
            if found and not step.patches.object_list.is_set:
                findings.append(null_list(step.patches.object_list, next(iter(found.values()))[0].first))
            found.clear()
        elif found and step.patches.object_list.is_set and not step.patches.object_list.items:
            findings += idle_empty(step.patches.object_list, next(iter(found.values()))[0].first)
        for patch in step.patches.objects:
            if fault := _identity_fault(patch):
                findings.append(fault)
            elif step.patches.workload is ABSENT and plan.is_workload(patch):
                if removes(patch):
                    findings.append(_deleted_workload(patch))
            elif removes(patch):
                if found.pop(_key(patch), None) is None:
                    findings.append(idle_deletion(patch, [same[0].first for same in found.values()]))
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
            findings += _moved(patch, companion.patches.values())
            companion.patches[index] = patch
    else:
        same_name.append(_Companion(patch, {index: patch}))


def _identity_fault(patch: Node) -> Finding | None:
    if type(patch) is not Map:
        return codes.WRONG_TYPE.error(patch, f"a manifest must be a mapping, not {describe(patch)}")
    name = patch["metadata"]["name"] if "name" in patch["metadata"] else patch["metadata"]["generateName"]
    for key, node in (("apiVersion", patch["apiVersion"]), ("kind", patch["kind"]), ("metadata.name", name)):
        if not node.text:
            help = "add it: objects are matched across layers by group, kind and name"
            return codes.MISSING_FIELD.error(patch, f"this object has no `{key}`", help=help)
    return None
