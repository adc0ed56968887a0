"""What a layer says to no effect in one task: a name, a namespace or a patch that reaches nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, did_you_mean, nearest, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.objects import label
from kubeply.kube.schema import known_kinds
from kubeply.language.applied import Applied, default_namespace, selected_patches
from kubeply.language.audit.matrices import matrix_faults
from kubeply.language.documents.layers import Section
from kubeply.language.evaluate.patches import has_pods, removes
from kubeply.language.evaluate.selectors import Selector
from kubeply.language.finish import Finished
from kubeply.language.merge.strategies import null_list
from kubeply.language.plan import Plan

NO_MATCH = Code(
    "no-match",
    trigger="A patch, an entry of `images`, or a Task's `workloadName` or namespace applies to no object.",
    effect="The manifests are the same without it, so what it was meant to change stays as it was.",
    fix="Correct what it names, or remove it.",
)
_CONFIG_MAP = node_of({"apiVersion": "v1", "kind": "ConfigMap"})


def idle_edits(plan: Plan) -> Iterator[Finding]:
    if plan.stated_name.is_set and not plan.base.workload.is_set:
        yield from idle_name(plan, [section for layer in plan.layers if layer.is_own for section in layer.sections])
    if plan.task.made_name.is_set:
        yield from matrix_faults(plan)
    if selectors := selected_patches(plan.applied):
        yield from idle_patches(plan, selectors, [step for step in plan.applied if step.layer.is_own])
        yield from _misspelt_kinds(plan, selectors)
        lists = [step.patches.selector_list for step in plan.applied if step.patches.selector_list is not ABSENT]
        yield from (null_list(high, low) for low, high in pairwise(lists) if low and not high.is_set and removes(high))


def forgotten_type(plan: Plan) -> Iterator[Finding]:
    """For a task with no workload. A team's Profile may give such a task an image, but hardly a command or a `spec`."""
    if any(has_pods(each, plan.catalogue) for step in plan.applied for each in step.patches.objects):
        return
    shared = {*plan.platform, *plan.cluster.overlays}
    for step, body in ((step, step.patches.body) for step in plan.applied):
        said = body["spec"] or next(
            filter(None, (body["container"][key] for key in ("command", "args", "ports"))), ABSENT
        )
        if said and step.layer.kind == "Profile" and not step.when and step.layer.whole not in shared:
            message = f"`{step.layer.name}` describes a workload, and this task has none"
            help, also = "add a `type`, such as `type: Deployment`", [("nothing takes what is", said)]
            yield codes.MISSING_FIELD.warning(plan.task.origin, message, help=help, also=also)
            return


def idle_name(plan: Plan, sections: Sequence[Section]) -> Iterator[Finding]:
    name = plan.stated_name
    if plan.base.workload.is_set or not name.is_set or all(section.workload_name is not name for section in sections):
        return
    sources = (layer.node.origin.source for layer in plan.layers if layer.sections)
    if not any(step.patches.config_maps for step in plan.applied) and not any(
        "workload.name" in source.text for source in sources
    ):
        help = "remove it, or add `type: KIND` to say which object of `from` is the workload"
        yield NO_MATCH.warning(name.origin, "this task has no workload for `workloadName` to name", help=help)


class _Named(Struct, frozen=True):
    """An object under one of its names."""

    manifest: Node
    name: str
    height: int  # the index of the section that states it


def _objects_of(plan: Plan) -> list[_Named]:
    workload = plan.base.workload
    objects = [_Named(workload, name, -1) for name in plan.workload_names or [""]] if workload.is_set else []
    for index, step in enumerate(plan.applied):
        objects += (_Named(each, each["metadata"]["name"].text, index) for each in step.patches.objects)
        objects += (_Named(_CONFIG_MAP, name, -1) for name in step.patches.config_maps.fields)
    return objects


def idle_patches(
    plan: Plan, selectors: Mapping[int, Sequence[Selector]], steps: Sequence[Applied]
) -> Iterator[Finding]:
    """Those of these sections, which speak for this task."""
    own = [(index, step) for index in selectors for step in steps if step is plan.applied[index]]
    objects = _objects_of(plan) if own else []
    by_name: defaultdict[str, list[_Named]] = defaultdict(list)
    for each in objects:
        by_name[each.name].append(each)
    for index, step in own:
        report = NO_MATCH.error if step.layer.is_launch else NO_MATCH.warning
        for selector in selectors[index]:
            near = by_name[selector.name] if selector.name else objects
            first = next((each for each in near if selector.selects(each.manifest, [each.name])), None)
            if first is None:
                message = f"this task has no `{label(selector.node)}` to patch"
                note = "a patch creates no object; `objects` does"
                yield report(selector.node.origin, message, help=_patch_help(selector, objects), note=note)
            elif removes(selector.body) and first.height >= index:
                message = f"a patch deletes only objects of lower layers, and none has a `{label(selector.node)}`"
                also = [("this or a higher layer defines it", first.manifest.origin)]
                yield report(selector.node.origin, message, help="remove the object there, and this patch", also=also)


def _patch_help(selector: Selector, objects: Sequence[_Named]) -> str:
    kind, name = selector.node["kind"].text, selector.node["metadata"]["name"].text
    if not (names := {each.name for each in objects if each.manifest["kind"].text == kind}):
        return did_you_mean(kind, {each.manifest["kind"].text for each in objects}, or_list="its kinds are")
    return (
        "correct its `apiVersion`" if name in names or not name else did_you_mean(name, names, or_list="its names are")
    )


def _is_shared(step: Applied) -> bool:
    return not (step.layer.is_own or (step.when and step.when.task and len(step.when.task.names) == 1))


def _misspelt_kinds(plan: Plan, selectors: Mapping[int, Sequence[Selector]]) -> Iterator[Finding]:
    """A shared layer's patch may be meant for other tasks."""
    shared = (selector for index, found in selectors.items() if _is_shared(plan.applied[index]) for selector in found)
    if unknown := [kind for selector in shared if (kind := selector.node["kind"]).text not in known_kinds()]:
        kinds = frozenset(each.manifest["kind"].text for each in _objects_of(plan))
        for kind in unknown:
            if kind.text not in kinds and (guess := just_missed(kind.text, kinds)):
                yield NO_MATCH.warning(kind.origin, f"there is no kind `{kind.text}` to patch", help=suggest(guess))


@memoize
def just_missed(kind: str, present: frozenset[str]) -> str | None:
    """Any kind at all may turn up, so only a slip of one letter, or of letter case, counts."""
    if kind in known_kinds() or not set(kind).isdisjoint("*?["):
        return None
    guess = nearest(kind, {*present, *known_kinds()})
    if not guess or guess[0].lower() != kind[0].lower():
        return None
    added, dropped = (Counter(one.lower()) - Counter(other.lower()) for one, other in ((kind, guess), (guess, kind)))
    return guess if added.total() <= 1 and dropped.total() <= 1 else None


def void_namespace(plan: Plan, objects: Sequence[Finished], steps: Sequence[Applied]) -> Iterator[Finding]:
    """A Task's own namespace is only for objects that state none."""
    namespace = default_namespace(plan.applied)
    if not namespace.text or not any(step.patches.namespace is namespace for step in steps):
        return
    workloads = [each for each in objects if each.draft.is_workload]
    stated = [each.manifest["metadata"]["namespace"] for each in workloads or objects]
    kept = [node for node in stated if node.origin.source.is_data and node.text]
    if kept and all(node.text != namespace.text for node in stated):
        yield NO_MATCH.warning(
            namespace.origin,
            f"this namespace applies only to objects that have none, and the manifests in `from` set `{kept[0].text}`",
            also=[("that namespace is set", kept[0].origin)],
            help=f'to move them, write `patches: [{{kind: "*", metadata: {{namespace: {namespace.text}}}}}]`',
        )
