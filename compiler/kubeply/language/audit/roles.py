"""Styling in a Task that reaches no pod."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean, listing
from kubeply.core.fields import show_field
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.counting import Counting
from kubeply.kube.kinds import Kind, Role
from kubeply.language.applied import Applied
from kubeply.language.documents.conditions import Patterns
from kubeply.language.documents.loading import Documents
from kubeply.language.evaluate.patches import Patches, Styling, says_something
from kubeply.language.free_roles import has_role
from kubeply.language.merge.drafts import Draft
from kubeply.language.plan import Plan


def unknown_roles(patterns: Patterns, catalogue: Catalogue) -> Iterator[Finding]:
    if not all(map(catalogue.has_role, patterns.included + patterns.excluded)):
        yield from patterns.unmatched("role", catalogue.role_names())


def role_faults(plan: Plan, workload: Draft | None, sections: Iterable[Applied]) -> Iterator[Finding]:
    """What sections that speak for one task say of pods that it does not have."""
    if plan.documents.workload_kinds and _has_misdescribed(plan):
        return
    for step in sections:
        when, patches = step.when, step.patches
        if workload is None or not (workload.pods or workload.kind.roles):
            yield from _without_pods(patches.body, plan.base)
            continue
        kind = workload.kind
        if when and when.role and not any(unknown_roles(when.role, plan.catalogue)):
            named = (name for name in when.role.included + when.role.excluded if kind.free_role)
            known = [name for name in named if has_role(kind, name, plan.layers, plan.base.workload)]
            names = {*kind.role_names, *known, *(pod.site.role.name for pod in workload.pods if kind.free_role)}
            yield from when.role.unmatched(f"{kind.type_name} role", names)
        present = {pod.site.role.name for pod in workload.pods} if patches.roles else ()
        for name, styling in patches.roles.items():
            if (role := kind.role(name)) is None:
                help = did_you_mean(name, kind.role_names, or_list="its roles are") or _without_roles(kind)
                message = f"{'an' if kind.name.startswith(tuple('AEIO')) else 'a'} {kind.name} has no role `{name}`"
                yield codes.UNKNOWN_REFERENCE.error(styling.node, message, help=help)
            elif styling.groups or name not in present:
                yield from _unreached_role(plan, workload, role, styling)
        if workload.is_typed and patches.spec is not ABSENT:
            yield from _uncounted_in_spec(plan, workload, patches.spec)


def _without_roles(kind: Kind) -> str:
    counting = kind.trait(Counting)
    count = f"; `{counting.count_field}` counts its pods" if counting and counting.count_field else ""
    return f"it has no roles, so write `pod` and `container` at the top of the layer{count}"


def _has_misdescribed(plan: Plan) -> bool:
    kinds = map(plan.catalogue.kind_of, (plan.base.workload, *plan.base.objects))
    return any(is_misdescribed(kind, plan.documents) for kind in kinds)


def is_misdescribed(kind: Kind, documents: Documents) -> bool:
    """Whether a WorkloadKind for it has faults, from which all else follows."""
    targets = (document["for"] for document in documents.workload_kinds)
    named = ((target["group"].text.partition("/")[0], target["kind"].text) for target in targets)
    return not kind.is_described and (kind.group, kind.name) in named


def _without_pods(body: Node, base: Patches) -> Iterator[Finding]:
    has_workload = base.workload.is_set
    keys = ("roles", "wrapper") if base.workloads else ("pod", "container", "roles", "wrapper")
    for key in keys if has_workload else (*keys, "spec"):
        if says_something(body[key]):
            message = f"this task has no {'pods' if has_workload else 'workload'} for `{key}` to apply to"
            yield codes.MISPLACED.error(
                body[key], message, help="remove it" if has_workload else "add a `type` or a `from`"
            )


def _unreached_role(plan: Plan, workload: Draft, role: Role, styling: Styling) -> Iterator[Finding]:
    groups = [pod.site.group for pod in workload.pods if pod.site.role.name == role.name]
    if styling.groups and not role.group_key:
        yield codes.UNKNOWN_FIELD.error(
            styling.node["groups"], f"the role `{role.name}` has no groups", help="set this directly under the role"
        )
    elif role.name_key and not groups:
        if styling.node.is_set and not has_role(workload.kind, role.name, plan.layers, plan.base.workload):
            guess = did_you_mean(role.name, (pod.site.role.name for pod in workload.pods))
            yield _uncounted(styling.node, role, f"role `{role.name}`", guess)
    elif not groups and not role.is_possible(workload.node):
        if styling.node.is_set:
            message = f"this task's `spec` has no `{role.name}`, so this has no effect"
            yield codes.UNUSED_ROLE.warning(styling.node, message, help="remove it")
    else:
        for name, group in styling.groups.items():
            if name not in groups and group.node.is_set and not _is_ever_counted(plan, role, name):
                yield _uncounted(group.node, role, f"group `{name}`", did_you_mean(name, groups))
        if not groups and not styling.groups and styling.node.is_set and not _is_ever_counted(plan, role, ""):
            yield _uncounted(styling.node, role, f"role `{role.name}`")


def _uncounted_in_spec(plan: Plan, workload: Draft, patch: Node) -> Iterator[Finding]:
    for role in workload.kind.roles:
        if (
            role.counts
            and not role.is_held
            and (found := patch.at(*role.holder)).is_set
            and role.is_possible(workload.node)
        ):
            present = {(pod.site.role.name, pod.site.group) for pod in workload.pods}
            for holder in found.items if role.group_key else [found]:
                group = holder[role.group_key].text
                is_styling = bool(holder.fields) and "$patch" not in holder and (group or not role.group_key)
                if is_styling and (role.name, group) not in present and not _is_ever_counted(plan, role, group):
                    yield _uncounted(holder, role, f"group `{group}`" if group else f"role `{role.name}`")


def _uncounted(node: Node, role: Role, what: str, guess: str = "") -> Finding:
    if not role.counts:
        help = guess or f"add it to `{show_field(role.holder)}`, or remove it"
        return codes.UNUSED_ROLE.error(node, f"the workload does not have the {what}, so it has no pods", help=help)
    help = guess or f"give it {listing(role.counts).replace(', ', ' or ')}, or remove it"
    return codes.UNUSED_ROLE.error(node, f"no layer sets a count for the {what}, so it would have no pods", help=help)


def _is_ever_counted(plan: Plan, role: Role, group: str) -> bool:
    """Whether any layer gives a count, even 0, or under a condition that does not hold here."""
    bodies: list[Node] = [section.body for layer in plan.layers for section in layer.sections]
    bodies += [body for applied in plan.applied for body in (applied.patches.body, *applied.patches.objects)]
    for body in bodies:
        styled, native = body["roles"][role.name], body.at(*role.holder)
        if group:
            holders = [styled["groups"][group], native.named(group, role.group_key)]
        else:
            holders = [styled, *styled["groups"].fields.values(), native, *native.items]
        if any(map(role.counts_in, holders[:1] if role.shares_holder else holders)):
            return True
    return False
