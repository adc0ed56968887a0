"""Folds one object: its own fields first, then which roles and groups exist, then each pod."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.fields import Match, Path, child, follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, Seq, Source, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import Kind, Role, default_container, main_container
from kubeply.kube.schema import Type
from kubeply.language.merge.bare_pods import bare_pods
from kubeply.language.merge.edits import HOLDER
from kubeply.language.merge.flattening import Flattening
from kubeply.language.merge.held_roles import held_pods, role_aware
from kubeply.language.merge.pods import DraftPod, Step, fill_pod, fold, shape_pod
from kubeply.language.merge.sites import IMPLIED_POD, NO_ROLE, Site, object_place, site_of
from kubeply.language.merge.strategies import merge

CONVENIENCE = Origin(Source("a default of the kind", is_shipped=True))


class Draft:
    """An object on its way to a manifest. Its pods stand apart from `node` until it is assembled."""

    __slots__ = ("has_conveniences", "identity", "is_typed", "is_workload", "kind", "node", "pods", "steps", "type")

    def __init__(
        self, steps: Sequence[Step], identity: Node, kind: Kind, type: Type, *, is_workload: bool, is_typed: bool
    ) -> None:
        self.steps = steps
        self.identity = identity  # the template's or `from`'s object, or else the first patch
        self.type = role_aware(type, kind)
        self.kind = kind
        self.is_workload = is_workload
        self.is_typed = is_typed  # made by a template, so that counts decide which roles it has
        self.has_conveniences = is_typed
        self.node = ABSENT
        self.pods: list[DraftPod] = []

    @property
    def flattening(self) -> Flattening | None:
        return bare_pods(self.kind) if self.kind.document.is_set else self.kind.trait(Flattening)

    def assembled(self) -> Node:
        node = self.node
        groups: dict[tuple[str, ...], list[Node]] = {}
        for pod in self.pods:
            if pod.site.role.shares_holder:
                node = _with_role_fields(node, pod)
        for pod in self.pods:
            site = pod.site
            if not site.has_holder or site.role.shares_holder:
                node = _placed(node, site.template, pod.template())
                continue
            holder = with_field(pod.holder, site.role.template, pod.template())
            if site.role.list_key:
                groups.setdefault(site.role.holder, []).append(holder)
            else:
                node = with_field(node, site.role.holder, holder)
        for path, holders in groups.items():
            node = with_field(node, path, Seq(holders, holders[0].origin))
        return node


def _with_role_fields(node: Node, pod: DraftPod) -> Node:
    """Of a holder that is not the role's alone, only what `roles.ROLE` touched is the role's to write."""
    for key in {key: None for edit in pod.tracks.get(HOLDER, ()) if not edit.is_native for key in edit.node.fields}:
        node = with_field(node, (*pod.site.role.holder, key), pod.holder[key])
    return node


def _placed(node: Node, path: Path, value: Node) -> Node:
    """A copy with `value` at the path. What leads there is made if need be, as when a lock leaves out `from`."""
    if not path:
        return value
    if isinstance(step := path[0], str):
        return with_field(node, [step], _placed(node[step], path[1:], value) if len(path) > 1 else value)
    items, old = list(node.items), child(node, step)
    if old is ABSENT:
        old = node_of({step.key: step.text} if isinstance(step, Match) else {})
        items += [*[node_of({})] * (step - len(items) if isinstance(step, int) else 0), old]
    items[step if isinstance(step, int) else items.index(old)] = _placed(old, path[1:], value)
    return Seq(items, node.origin)


def merge_object(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    """Fills in the draft. One `like` another has that one's pods and containers, whatever its own steps say."""
    shape_object(draft, findings, like)
    fill_pods(draft, findings, like)


def shape_object(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    """Merges the object's own fields, and settles which pods it has."""
    if draft.kind.document.is_set and (bare := draft.flattening):
        draft.steps = [step._replace(native=step.native and bare.lift(step.native)) for step in draft.steps]
    for applied, native, _ in draft.steps:
        if native is not None:
            draft.node, faults = merge(draft.node, native, object_place(draft.type, applied.merge_rules))
            findings += faults
    # Where no template or `from` gave the containers their places, the object's own patches did.
    base = draft.identity if draft.is_workload else (like or draft).node
    if like:
        draft.pods = [_shaped(draft, pod.site, findings) for pod in like.pods]
    elif draft.kind.implied_main:
        draft.pods = [_shaped(draft, site_of(NO_ROLE, "", draft.kind.implied_main, (IMPLIED_POD,)), findings)]
    elif draft.kind.roles and draft.kind.roles[0].is_held:
        draft.pods = held_pods(draft, base, findings)
    elif draft.kind.is_described:
        for role in draft.kind.roles:
            draft.pods += _groups(draft, role, base, findings) if role.group_key else _role(draft, role, base, findings)
    else:
        for found in draft.kind.pods_in(draft.node):
            main = follow(base, found.path)["spec"]["containers"].first or found.main
            draft.pods.append(_shaped(draft, site_of(NO_ROLE, "", main["name"].text, found.path), findings))
    for index, pod in enumerate(draft.pods):
        pod.first = (like.pods[index] if like else pod).first or _first(base, pod.site)


def fill_pods(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    for index, pod in enumerate(draft.pods):
        fill_pod(pod, draft.steps, draft.type, pod.first, findings, like.pods[index] if like else None)


@memoize
def _first(base: Node, site: Site) -> tuple[str, ...]:
    return tuple(each["name"].text for each in follow(base, site.template)["spec"]["containers"]) or (site.main,)


@memoize
def _site(base: Node, role: Role, group: str) -> Site:
    template = follow(base, site_of(role, group, role.main).template)
    default = default_container(template) if IMPLIED_POD in role.template else ""
    main = main_container(template["spec"], role.main, default)
    return site_of(role, group, main["name"].text if main.is_set else role.main)


def _shaped(draft: Draft, site: Site, findings: list[Finding]) -> DraftPod:
    pod = shape_pod(draft.steps, site, draft.type, findings)
    role = site.role
    if (
        draft.has_conveniences
        and role.counts
        and role.counts[0] not in pod.holder
        and role.has_one_by_default(draft.node)
    ):
        pod.holder = _with(pod.holder, role.counts[0], 1, CONVENIENCE)
    if role.name_key and role.name_key not in pod.holder:
        pod.holder = _with(pod.holder, role.name_key, role.name, pod.holder.origin)
    if site.group and role.group_key not in pod.holder:
        pod.holder = _with(pod.holder, role.group_key, site.group, _group_origin(draft, site) or pod.holder.origin)
    return pod


@memoize
def _with(holder: Node, key: str, value: str | int, origin: Origin) -> Node:
    return with_field(holder, [key], node_of(value, origin))


def _group_origin(draft: Draft, site: Site) -> Origin | None:
    for step in reversed(draft.steps):
        if (role := step.applied.patches.roles.get(site.role.name)) and site.group in role.groups:
            return role.groups[site.group].node.origin
    return None


def _role(draft: Draft, role: Role, base: Node, findings: list[Finding]) -> list[DraftPod]:
    faults: list[Finding] = []
    if role.counts and not draft.is_typed:
        role = _as_spelt(role, draft.node)
    pod = _shaped(draft, _site(base, role, ""), faults)
    is_written = draft.node.at(*role.holder).is_set
    if not role.holder:
        exists = True
    elif draft.is_typed and role.counts:
        count = pod.holder[role.counts[0]]
        exists = count.is_set and parse_quantity(count.text) != 0
    elif draft.is_typed:
        is_given = not role.is_on_request and (draft.has_conveniences or not role.is_optional)
        is_wanted = is_given or _is_named_by_task(draft, role)
        is_wanted = is_wanted or any(step.native.at(*role.holder) for step in draft.steps[1:] if step.native)
        exists = is_wanted and role.is_possible(draft.node)
    elif role.counts:
        exists = _is_counted(pod.holder, role) or (is_written and pod.holder.is_set)
    else:
        exists = is_written or (role.is_possible(draft.node) and _is_named_by_task(draft, role))
    if exists:
        findings += faults
        return [pod]
    if is_written:
        draft.node = with_field(draft.node, role.holder, ABSENT)
    return []


def _as_spelt(role: Role, manifest: Node) -> Role:
    """Operators take a role's key in any letter case, so plain manifests may have `worker` for `Worker`."""
    *parent, key = role.holder
    siblings = manifest.at(*parent).fields
    spelt = key if key in siblings else next((other for other in siblings if other.lower() == key.lower()), key)
    return role._replace(holder=(*parent, spelt))


def _is_counted(holder: Node, role: Role) -> bool:
    return any(key in holder for key in role.counts)


def _is_named_by_task(draft: Draft, role: Role) -> bool:
    stylings = (step.applied.patches.roles.get(role.name) for step in draft.steps if step.applied.layer.is_own)
    return draft.is_workload and any(styling and styling.node.is_set for styling in stylings)


def _groups(draft: Draft, role: Role, base: Node, findings: list[Finding]) -> list[DraftPod]:
    if draft.is_typed and not role.is_possible(draft.node):
        draft.node = with_field(draft.node, role.holder[:-1], ABSENT)
        return []
    listed = draft.node.at(*role.holder)
    written = [item[role.group_key].text for item in listed.items]
    if (listed.is_set and type(listed) is not Seq) or "" in written or len(set(written)) < len(written):
        return []  # groups that cannot be told apart stay as they were written, for the checks to refuse
    stylings = [step.applied.patches.roles.get(role.name) for step in draft.steps if step.native is None]
    general = {styling.native for styling in stylings if styling}
    named = {name for styling in stylings if styling and draft.is_workload for name in styling.groups}
    pods = []
    for name in written + sorted(named.difference(written)):
        faults: list[Finding] = []
        pod = _shaped(draft, _site(base, role, name), faults)
        edits = pod.tracks.get(HOLDER, [])
        is_kept = not draft.is_typed and any(edit.is_native for edit in edits) and name in written
        if is_kept or _is_counted(fold((edit for edit in edits if edit.node not in general), []), role):
            pods.append(pod)
            findings += faults
    if not pods and any(_is_counted(native, role) for native in general) and role.is_possible(draft.node):
        pod = _shaped(draft, _site(base, role, role.name), findings)
        pods = [pod] if _is_counted(pod.holder, role) else []
    if written and not pods:
        draft.node = with_field(draft.node, role.holder, ABSENT)
    return pods
