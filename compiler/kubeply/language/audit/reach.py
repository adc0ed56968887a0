"""Settings and rules that miss an object's containers, because kubeply cannot tell where its pods are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node, Origin
from kubeply.kube.manifest import Manifest
from kubeply.kube.stray_containers import StrayContainer, stray_containers
from kubeply.language.audit.roles import is_misdescribed
from kubeply.language.merge.objects import Draft
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome

UNREACHED = Code(
    "unreached",
    trigger="An object of an undescribed kind runs an image outside any pod that kubeply can see, in a task that has "
    "`pod` or `container` settings, `images`, or rules on pods.",
    effect="Those miss the container, so a policy that seems to hold does not.",
    fix="List the kind's operator in the Cluster, or describe the kind in a WorkloadKind. Otherwise `allow` this code.",
)

_OF_PODS = ("pod", "container", "total")


def unreached(outcome: Outcome, manifests: Sequence[Manifest]) -> Iterator[Finding]:
    for manifest in manifests:
        if manifest.kind.is_described or not (unseen := stray_containers(manifest)):
            continue
        if is_misdescribed(manifest.kind, outcome.plan.documents):
            continue
        draft = next(each.draft for each in outcome.objects if each.manifest is manifest.node)
        if missed := dict(_missed(outcome.plan, draft)):
            more = f" and {len(unseen) - 1} more" if unseen[1:] else ""
            what = " and ".join(filter(None, [", ".join(list(missed)[:-1]), list(missed)[-1]]))
            yield UNREACHED.warning(
                unseen[0].image,
                f"{what} cannot reach this container{more}: kubeply does not know this {manifest.kind.name}'s pods",
                help=_help(manifest, unseen),
                also=[(f"{name} {'are' if name == 'rules' else 'is'} set", at) for name, at in missed.items()],
            )


def _missed(plan: Plan, draft: Draft) -> Iterator[tuple[str, Node | Origin]]:
    """A companion is meant to take the settings of fewer layers than a workload is."""
    has_workload = plan.base.workload.is_set
    for applied in [step.applied for step in draft.steps if step.native is None] if has_workload else plan.applied:
        if not (applied.when and applied.when.role and applied.when.role.included):
            yield from ((f"`{key}`", node) for key in ("pod", "container") if (node := applied.patches.body[key]))
    yield from (("`images`", node) for applied in plan.applied if (node := applied.patches.body["images"]))
    for _, rule in plan.rules:
        if not rule.is_merge_rule and (rule.path[:1] or ("",))[0] in _OF_PODS:
            yield "rules", rule.node.origin


def _help(manifest: Manifest, unseen: Sequence[StrayContainer]) -> str:
    catalogue, kind = manifest.target.catalogue, manifest.kind
    for entry in catalogue.entries:
        dormant = entry.load().kinds if kind.group in entry.groups and entry not in catalogue.active else ()
        if any((each.group, each.name) == (kind.group, kind.name) for each in dormant):
            return f"add `{entry.names[0]}` and its version to the Cluster's `operators`"
    if any(each.is_in_pod_spec for each in unseen):
        return f"describe it in a WorkloadKind, with `for: {{group: {kind.group}, kind: {kind.name}}}`"
    return "set these fields in the object itself, and then `allow: [unreached]` in this task"
