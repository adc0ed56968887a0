"""What a layer says to no effect in one task: a name, a namespace or a patch that reaches nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, did_you_mean, nearest
from kubeply.core.images import full_form, parse_image
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, node_of
from kubeply.kube.objects import label
from kubeply.kube.schema import known_kinds
from kubeply.language.applied import Applied, default_namespace, selected_patches
from kubeply.language.evaluate.patches import removes
from kubeply.language.evaluate.selectors import Selector
from kubeply.language.finish import Finished
from kubeply.language.merge.images import as_written, images_of
from kubeply.language.merge.strategies import null_list
from kubeply.language.plan import Plan
from kubeply.language.project_index import ProjectIndex

NO_MATCH = Code(
    "no-match",
    trigger="A patch, an entry of `images`, or a Task's `workloadName` or namespace reaches no object.",
    effect="The manifests are the same without it, so what it was meant to change stays as it was.",
    fix="Correct what it names, or remove it.",
)
_CONFIG_MAP = node_of({"apiVersion": "v1", "kind": "ConfigMap"})


def idle_edits(plan: Plan) -> Iterator[Finding]:
    if plan.stated_name.is_set and not plan.base.workload.is_set:
        yield from _idle_name(plan)
    if plan.overlays and len(plan.task.tops) > 1:
        yield from _overlaid_matrix(plan)
    selectors = selected_patches(plan.applied)
    for index, found in selectors.items():
        for selector in found:
            yield from _idle_patch(plan, plan.applied[index], selector)
    if selectors:
        lists = [step.patches.selector_list for step in plan.applied if step.patches.selector_list is not ABSENT]
        yield from (null_list(high, low) for low, high in pairwise(lists) if low and not high.is_set and removes(high))


def _idle_name(plan: Plan) -> Iterator[Finding]:
    is_own = any(
        section.workload_name is plan.stated_name for layer in plan.layers if layer.is_own for section in layer.sections
    )
    sources = (layer.node.origin.source for layer in plan.layers if layer.sections)
    is_read = any(step.patches.config_maps for step in plan.applied) or any(
        "workload.name" in source.text for source in sources
    )
    if is_own and not is_read:
        help = "remove it, or add `type: KIND` to say which object of `from` is the workload"
        yield NO_MATCH.warning(
            plan.stated_name.origin, "this task has no workload for `workloadName` to name", help=help
        )


def _overlaid_matrix(plan: Plan) -> Iterator[Finding]:
    axes = plan.task.tops[-1].sections[0].vars
    for section in plan.sections_of(plan.overlays):
        for name in axes.fields.keys() & section.vars.fields.keys():
            yield codes.MISPLACED.error(
                section.vars[name].origin,
                f"an overlay cannot set `vars.{name}`: the tasks of a matrix differ by it, and would all be the same",
                also=[("the matrix is", axes.origin)],
                help="rename one, or keep this from those tasks with `when.task`",
            )


def _idle_patch(plan: Plan, step: Applied, selector: Selector) -> Iterator[Finding]:
    objects = [(plan.base.workload, plan.workload_names)] if plan.base.workload.is_set else []
    for each in plan.applied:
        objects += ((manifest, (manifest["metadata"]["name"].text,)) for manifest in each.patches.objects)
        objects += ((_CONFIG_MAP, (name,)) for name in each.patches.config_maps.fields)
    if any(selector.selects(*each) for each in objects):
        return
    kind, name = selector.node["kind"], selector.node["metadata"]["name"]
    kinds = {manifest["kind"].text for manifest, _ in objects}
    if step.layer.is_own:
        names = {each for manifest, names in objects if manifest["kind"].text == kind.text for each in names}
        help = did_you_mean(name.text, names, or_list="its names are") if names and name.text not in names else ""
        help = help or ("" if names else did_you_mean(kind.text, kinds, or_list="its kinds are"))
        report = NO_MATCH.error if step.layer.kind == "--set" else NO_MATCH.warning
        message = f"this task has no `{label(selector.node)}` to patch"
        note = "a patch creates no object; `objects` does"
        yield report(selector.node.origin, message, help=help or "correct its `apiVersion`, or remove it", note=note)
    elif kind.text not in kinds and (guess := _just_missed(kind.text, frozenset(kinds))):
        yield NO_MATCH.warning(kind.origin, f"there is no kind `{kind.text}` to patch", help=f"did you mean `{guess}`?")


@memoize
def _just_missed(kind: str, present: frozenset[str]) -> str | None:
    """Any kind at all may turn up, so only a slip of one letter, or of letter case, counts."""
    if kind in known_kinds() or not set(kind).isdisjoint("*?["):
        return None
    guess = nearest(kind, {*present, *known_kinds()})
    if not guess or guess[0].lower() != kind[0].lower():
        return None
    added, dropped = (Counter(one.lower()) - Counter(other.lower()) for one, other in ((kind, guess), (guess, kind)))
    return guess if added.total() <= 1 and dropped.total() <= 1 else None


def void_namespace(plan: Plan, objects: Sequence[Finished]) -> Iterator[Finding]:
    """A Task's own namespace is only for objects that state none."""
    namespace = default_namespace(plan.applied)
    if not namespace.text or not any(step.patches.namespace is namespace for step in plan.applied if step.layer.is_own):
        return
    workloads = [each for each in objects if each.draft.is_workload]
    stated = [each.manifest["metadata"]["namespace"] for each in workloads or objects]
    kept = [node for node in stated if node.origin.source.is_data and node.text]
    if kept and all(node.text != namespace.text for node in stated):
        yield NO_MATCH.warning(
            namespace.origin,
            f"this namespace is only for objects that state none, and `from` states `{kept[0].text}`",
            also=[("it does so", kept[0].origin)],
            help=f'to move them, write `patches: [{{kind: "*", metadata: {{namespace: {namespace.text}}}}}]`',
        )


def repositories_of(objects: Sequence[Finished]) -> frozenset[str]:
    """In full form, as they are before any `name` applies."""
    images = (as_written(image) for finished in objects for image in images_of(finished.draft))
    return frozenset(full_form(parse_image(image.text).repository) for image in images)


def unmatched_images(project_index: ProjectIndex, repositories: Iterable[frozenset[str] | None]) -> Iterator[Finding]:
    """`repositories` has an item for each task on each cluster: None where it could not be merged."""
    if not (entries := project_index.exact_images) or None in (found := set(repositories)):
        return
    if any(NO_MATCH.name in cluster.allowed for cluster in project_index.clusters.values()):
        return
    known = {name for each in found for name in each or ()}
    for key, entry in entries:
        if full_form(key) not in known:
            help = did_you_mean(full_form(key), known) or "remove it; an entry names an image as the layers write it"
            yield NO_MATCH.warning(entry.origin, f"no task has an image from `{key}`", help=help)
