"""Which roles and groups an object has, and which container is each one's main."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Path, follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import NO_ROLE, Kind, Presence, Role, default_container
from kubeply.language.evaluate.patches import Styling, removes
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.edits import HOLDER, POD
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.pods import DraftPod, fold, shape_pod
from kubeply.language.merge.sites import Site, site_of

_MAIN = "main"


def shape_pods(draft: Draft, findings: list[Finding], like: Draft | None) -> list[DraftPod]:
    """Each with its role's native fields merged, which is enough to tell that it exists."""
    # Where no template or `from` gave the containers their places, the object's own patches did.
    shaper = _Shaper(draft, draft.identity if draft.is_workload else draft.node, findings)
    pods: list[DraftPod] = []
    if like:
        for other in like.pods:
            pods.append(shaper.at(other.site, other.first, findings))
            _name(pods[-1], other.site.group or other.site.role.name, pods[-1].holder.origin)
        return pods
    for role in draft.kind.roles:
        if role.presence is Presence.NESTED:
            continue
        if is_held := role.is_held:
            findings += _in_the_way(draft.node, role.holder)
        found = shaper.listed(role) if role.list_key else shaper.single(role)
        for pod in found if is_held else ():
            findings += _held_faults(pod)
        pods += found
    if not draft.kind.is_described:
        pods += (shaper.shaped(NO_ROLE, "", findings, at=pod.path) for pod in draft.kind.pods_in(draft.node))
    for role, group, at in layout_of(draft.kind).nested_pods(draft):
        pods.append(shaper.shaped(role, group, findings, at=at))
    return pods


class _Shaper:
    def __init__(self, draft: Draft, base: Node, findings: list[Finding]) -> None:
        self.draft = draft
        self.base = base
        self.findings = findings

    def role_exists(self, pod: DraftPod, general: Sequence[Node] = ()) -> bool:
        """`general` is what layers say to all the groups of a role, which brings none of them into being."""
        draft, role = self.draft, pod.site.role
        if not role.holder:
            return True
        if role.presence is Presence.COUNTED or role.presence is Presence.HELD:
            if (role.is_held or not draft.is_typed) and self._is_written(pod):
                return True
            if not role.counts:
                return role.is_held and not pod.site.has_holder
            fields = pod.holder
            if general or role.is_held:
                # A count among the object's own fields may be meant for another role.
                own = [edit for edit in pod.tracks.get(HOLDER, ()) if not (edit.is_native and role.is_held)]
                fields = fold([edit for edit in own if edit.node not in general], [])
            return _has_count(role, fields, draft.is_typed)
        if role.presence is Presence.ON_REQUEST:
            return self._is_requested(role)
        if not draft.is_typed:
            is_written = draft.node.at(*role.holder).is_set
            return is_written or (role.is_possible(draft.node) and self._is_named_by_task(role))
        is_wanted = draft.has_conveniences or role.presence is Presence.ALWAYS or self._is_named_by_task(role)
        is_wanted = is_wanted or any(step.native.at(*role.holder) for step in draft.steps[1:] if step.native)
        return is_wanted and role.is_possible(draft.node)

    def _is_written(self, pod: DraftPod) -> bool:
        role, holder = pod.site.role, follow(self.draft.node, pod.site.holder)
        is_there = "spec" in role.pod_in(holder) if role.shares_holder else holder.is_set
        return is_there and not pod.is_made_by_roles

    def _is_requested(self, role: Role) -> bool:
        if (stylings := self._stylings(role)) and removes(stylings[-1].node):
            return False
        holder = self.draft.node.at(*role.holder)
        if role.shares_holder:
            return holder.at(*role.template).is_set or self._is_named_by_task(role)
        alike = (other for other in self.draft.kind.roles if other.holder == role.holder)
        return holder.is_set or any(map(self._is_named_by_task, alike))

    def _stylings(self, role: Role, *, is_own: bool = False) -> list[Styling]:
        sections = (step.applied for step in self.draft.steps if step.native is None and self.draft.is_workload)
        found = (each.patches.roles.get(role.name) for each in sections if each.layer.is_own or not is_own)
        return [styling for styling in found if styling]

    def _is_named_by_task(self, role: Role) -> bool:
        return any(styling.node.is_set for styling in self._stylings(role, is_own=True))

    def single(self, role: Role) -> list[DraftPod]:
        draft, faults = self.draft, list[Finding]()
        if not draft.is_typed:
            role = role.as_spelt_in(draft.node)
        pod = self.shaped(role, "", faults, None, self._borrower(role) if role.is_held else "")
        if self.role_exists(pod):
            self.findings += faults
            return [pod]
        if role.template or not role.shares_holder:
            draft.node = with_field(draft.node, (*role.holder, *(role.template if role.shares_holder else ())), ABSENT)
        return []

    def _borrower(self, role: Role) -> str:
        """The role with no template of its own, whose pods are made from this one's."""
        borrowers = (other for other in self.draft.kind.roles if other.starts_as == role.name)
        return next((other.name for other in borrowers if not self._is_requested(other)), "")

    def listed(self, role: Role) -> list[DraftPod]:
        """The groups of a role, or the roles of a list whose items take any name."""
        draft = self.draft
        if draft.is_typed and not role.is_possible(draft.node):
            draft.node = with_field(draft.node, role.holder[:-1], ABSENT)
            return []
        listed = draft.node.at(*role.holder)
        written = dict.fromkeys(item[role.list_key].text for item in listed.items)
        if (listed.is_set and type(listed) is not Seq) or "" in written or len(written) < len(listed.items):
            # They stay as they were written. Otherwise the merge, the schema or the operator's checks refuse them.
            if draft.kind.document.is_set or (role.is_held and draft.is_typed and type(listed) is not Seq):
                self.findings.append(_indistinct(listed, role))
            return []
        general, named = list[Node](), dict[str, Styling]()
        for step in draft.steps:
            if step.native is None and (roles := step.applied.patches.roles):
                if styling := role.group_key and roles.get(role.name):
                    general.append(styling.native)
                if draft.is_workload:
                    named |= roles if role.name_key else styling.groups if styling else {}
        held, made = list[DraftPod](), list[DraftPod]()
        for name in (*written, *sorted(named.keys() - written)):
            faults: list[Finding] = []
            pod = self.shaped(*((replace(role, name=name), "") if role.name_key else (role, name)), faults)
            if self.role_exists(pod, general):
                is_held = name in written and not pod.is_made_by_roles
                _name(pod, name, listed.origin if is_held or name not in named else named[name].node.origin)
                (held if is_held else made).append(pod)
                self.findings += faults
        if not held and not made and any(map(role.counts_in, general)) and role.is_possible(draft.node):
            pod = self.shaped(role, role.name, self.findings)
            _name(pod, role.name, pod.holder.origin)
            made = [pod] if role.counts_in(pod.holder) else []
        if written and not held and not made:
            draft.node = with_field(draft.node, role.holder, ABSENT)
        return held + (_in_order(made) if role.name_key else made)

    def shaped(
        self, role: Role, group: str, faults: list[Finding], at: Path | None = None, stands_for: str = ""
    ) -> DraftPod:
        draft = self.draft
        first = draft.first_pods.get(site_of(role, group, role.main, at).slot, ABSENT) if draft.first_pods else ABSENT
        place = role, group, at, stands_for, draft.kind, draft.is_typed, draft.node, self.base, first
        site, names, default = _site_in(*place, "")
        pod = self.at(site, names, faults)
        if len(names) > 1 and (stated := default_container(fold(pod.tracks.get(POD, ()), []))) and stated != default:
            return self.at(*_site_in(*place, stated)[:2], faults)
        return pod

    def at(self, site: Site, first: Sequence[str], faults: list[Finding]) -> DraftPod:
        draft, role = self.draft, site.role
        pod = shape_pod(draft.steps, site, draft.type, faults)
        pod.first = first
        if draft.has_conveniences and role.has_one_by_default(draft.node) and role.counts[0] not in pod.holder:
            pod.holder = _with(pod.holder, role.counts[0], 1, CONVENIENCE)
        return pod


@memoize
def _has_count(role: Role, fields: Node, is_typed: bool) -> bool:
    counts = role.counts_in(fields)
    goes_at_zero = role.name_key or (is_typed and not role.is_held and not role.group_key)
    return bool(counts) and not (goes_at_zero and any(parse_quantity(each.text) == 0 for each in counts))


@memoize
def _site_in(
    role: Role,
    group: str,
    at: Path | None,
    stands_for: str,
    kind: Kind,
    is_typed: bool,
    node: Node,
    base: Node,
    first: Node,
    default: str,
) -> tuple[Site, tuple[str, ...], str]:
    """A pod's site, the containers that keep their places, and the default one by the object's own fields."""
    written = site = site_of(role, group, role.main, at)
    if role.starts_as and not _pod_at(node, site)["spec"]["containers"]:
        written = site_of(kind.role(role.starts_as) or role, "", role.main)
    base = first or _pod_at(base, written)
    # In a typed task, containers that `spec` adds to a role with a fixed main container are sidecars.
    merged = _pod_at(node, written) if not is_typed or role.is_held else base
    if not base["spec"]["containers"] and (role.is_held or not role.main):
        base = merged
    names, borrows = _names_in(base), written.template if written is not site else ()
    default = default or default_container(merged)
    main = _main_name(role, names, _names_in(merged), default)
    return site_of(role, group, main, at, borrows, stands_for), names or (main,), default


def _pod_at(node: Node, site: Site) -> Node:
    return site.role.pod_in(follow(node, site.holder))


@memoize
def _names_in(template: Node) -> tuple[str, ...]:
    return tuple(each["name"].text for each in template["spec"]["containers"])


def _main_name(role: Role, first: Sequence[str], merged: Sequence[str], default: str) -> str:
    """`Role.main_of`, for a pod whose containers are still being merged. `first` are those that it started with."""
    if not role.main_is_first:
        for name in filter(None, (role.main, default)):
            if name in first or name in merged:
                return name
    return (first[0] if first else "") or role.main or _MAIN


@memoize
def _with(holder: Node, key: str, value: str | int, origin: Origin) -> Node:
    return with_field(holder, [key], node_of(value, origin))


def _name(pod: DraftPod, name: str, origin: Origin) -> None:
    if (key := pod.site.role.list_key) and key not in pod.holder:
        pod.holder = _with(pod.holder, key, name, origin)


def _in_order(pods: list[DraftPod]) -> list[DraftPod]:
    """The next is the first that waits for none of the rest. A ring stays as it is, for the checks to refuse."""
    left = {pod.site.role.name: pod for pod in pods}
    waits = {name: set(pod.site.role.waits_for(pod.holder)) for name, pod in left.items()}
    ordered = []
    while left:
        ready = (name for name in left if left.keys().isdisjoint(waits[name]))
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered


def _held_faults(pod: DraftPod) -> Iterator[Finding]:
    role = pod.site.role
    yield from _in_the_way(pod.holder, role.template)
    name = pod.site.group or role.name
    if role.list_key and (stated := pod.holder[role.list_key]).text != name:
        message = f"layers and rules refer to this as `{name}`, so it cannot be renamed here"
        yield codes.INVALID_VALUE.error(stated, message, help="remove this, and rename it under `roles`")


def _in_the_way(node: Node, path: Sequence[str]) -> Iterator[Finding]:
    """A value that leads to a pod and is no mapping. Putting the pod in its place would hide it from the checks."""
    for key in path[:-1]:
        if (node := node[key]).is_set and type(node) is not Map:
            yield codes.WRONG_TYPE.error(node, f"`{key}` takes a mapping, not {describe(node)}")


def _indistinct(listed: Node, role: Role) -> Finding:
    key, note = role.list_key, "layers and rules cannot apply to these pods until each has its own name"
    if type(listed) is not Seq:
        message = f"`{role.holder[-1]}` takes a list, not {describe(listed)}"
        return codes.WRONG_TYPE.error(listed, message)
    if (item := listed.named("", key)) is not ABSENT:
        return codes.MISSING_FIELD.error(item, f"this item has no `{key}`", note=note, help="add it", lacks=[key])
    item = next(item for item in listed if listed.named(item[key].text, key) is not item)
    message = f"this list has two items whose `{key}` is {describe(item[key])}"
    return codes.DUPLICATE_KEY.error(item, message, note=note, help="rename one")
