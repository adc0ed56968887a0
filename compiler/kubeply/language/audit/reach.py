"""Settings and rules that miss an object's containers, because kubeply cannot tell where its pods are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubeply.checks.placeholders import is_placeholder
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Origin
from kubeply.kube.kinds import Kind, group_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.stray_containers import StrayContainer, stray_containers
from kubeply.language.audit.roles import is_misdescribed
from kubeply.language.finish import Finished
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.images import images_of
from kubeply.language.merge.layouts import UNREACHED
from kubeply.language.nesting import Nesting
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome

_OF_PODS = ("pod", "container", "total")


def unreached(outcome: Outcome, manifests: Sequence[Manifest]) -> Iterator[Finding]:
    plan = outcome.plan
    for finished in outcome.ruled:
        if finished.draft.kind.layout.has_placeholders or finished.draft.created_by or plan.task.callers:
            yield from _left_to_operator(plan, finished)
    created = (Manifest(each.manifest, plan.cluster.target) for each in outcome.created)
    for manifest in (*manifests, *created):
        kind = manifest.kind
        if not _may_have_strays(kind):
            continue
        draft = next(each.draft for each in outcome.ruled if each.manifest is manifest.node)
        yield from _beside_lone_containers(plan, draft)
        if not (strays := stray_containers(kind, manifest.node)):
            continue
        described = plan.catalogue.kind(kind.group, kind.name).document
        if described.is_set and not kind.is_described:
            message = (
                f"these roles find no pod in `{kind.name}/{manifest.name.text}`, so this WorkloadKind is ignored for it"
            )
            also = [("it has a container", strays[0].at)]
            yield UNREACHED.warning(described["roles"], message, help="correct their paths", also=also)
        elif not is_misdescribed(kind, plan.documents) and (missed := dict(_missed(plan, draft))):
            more = f" and {len(strays) - 1} more" if strays[1:] else ""
            why = (
                "no role of the WorkloadKind includes it"
                if described.is_set
                else f"kubeply does not know this {kind.name}'s pods"
            )
            yield UNREACHED.warning(
                strays[0].at,
                f"{_listed(missed)} cannot reach this container{more}: {why}",
                help=f"give it a role in the WorkloadKind at {described.origin}" if described else _help(kind, strays),
                also=_places(missed),
            )


def _left_to_operator(plan: Plan, finished: Finished) -> Iterator[Finding]:
    nesting, missed = finished.draft.kind.trait(Nesting), dict(_missed(plan, finished.draft))
    for node, what in nesting.unread(finished.manifest) if nesting and missed else ():
        help = "put each `{{...}}` in quotes, or set the fields there and `allow: [unreached]` in this task"
        yield UNREACHED.warning(node, f"{_listed(missed)} cannot reach {what}", help=help, also=_places(missed))
    if entries := missed.get("`images`"):
        for image in filter(is_placeholder, images_of(finished.draft)):
            message = "`images` cannot reach an image that is filled in when the step runs"
            help = "write the image out, or give the parameter its final value and `allow: [unreached]` in this task"
            yield UNREACHED.warning(image, message, help=help, also=[("`images` is set", entries)])


def _listed(missed: Mapping[str, object]) -> str:
    return " and ".join(filter(None, [", ".join(list(missed)[:-1]), list(missed)[-1]]))


def _places(missed: Mapping[str, Node | Origin]) -> list[tuple[str, Node | Origin]]:
    return [(f"{name} {'are' if name == 'rules' else 'is'} set", at) for name, at in missed.items()]


def has_stray_containers(manifest: Manifest) -> bool:
    return _may_have_strays(manifest.kind) and bool(stray_containers(manifest.kind, manifest.node))


def _may_have_strays(kind: Kind) -> bool:
    return kind.document.is_set or not (kind.is_described or _is_built_in(kind))


@memoize
def _is_built_in(kind: Kind) -> bool:
    """A ConfigMap's keys may be called anything."""
    own = (api for api in every_api() if api.owner == KUBERNETES and api.kind == kind.name) if kind.group else ()
    return not kind.group or any(group_of(api.api_version) == kind.group for api in own)


def _beside_lone_containers(plan: Plan, draft: Draft) -> Iterator[Finding]:
    for pod in (pod for pod in draft.pods if pod.site.role.fields and pod.site.role.fields.is_lone_container):
        for _, rule in plan.rules:
            if not rule.is_merge_rule and rule.path[:1] == ("pod",) and rule.path[1:2] != ("containers",):
                message = f"this rule cannot reach the role `{pod.site}`, which is a container with no pod of its own"
                help = "if its operator configures the pod, `allow: [unreached]` in the task"
                yield UNREACHED.warning(rule.node["field"], message, help=help)


def _missed(plan: Plan, draft: Draft) -> Iterator[tuple[str, Node | Origin]]:
    """A companion is meant to take the settings of fewer layers than a workload is."""
    has_workload = plan.base.workload.is_set or plan.base.workloads
    for applied in [step.applied for step in draft.steps if step.native is None] if has_workload else plan.applied:
        if not (applied.when and applied.when.role and applied.when.role.included):
            yield from ((f"`{key}`", node) for key in ("pod", "container") if (node := applied.patches.body[key]))
    yield from (("`images`", node) for applied in plan.applied if (node := applied.patches.body["images"]))
    for _, rule in plan.rules:
        if not rule.is_merge_rule and (rule.path[:1] or ("",))[0] in _OF_PODS:
            yield "rules", rule.node.origin


def _help(kind: Kind, strays: Sequence[StrayContainer]) -> str:
    where = "`podSpec`" if any(each.is_in_pod_spec for each in strays) else "`container`"
    return f"describe it in a WorkloadKind, with `for: {{group: {kind.group}, kind: {kind.name}}}` and a role's {where}"
