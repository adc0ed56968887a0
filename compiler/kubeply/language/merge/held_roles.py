"""Which pods exist in a kind whose roles stay wherever the object holds them, and which container is each one's main.

Such roles may take any name, start as another's, or be those that a WorkloadKind describes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Path, follow
from kubeply.core.memory import interned
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import Kind, Role, default_container, main_container
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.evaluate.patches import Styling, removes
from kubeply.language.merge.edits import HOLDER, POD
from kubeply.language.merge.pods import DraftPod, fold, shape_pod
from kubeply.language.merge.sites import site_of

if TYPE_CHECKING:
    from kubeply.language.merge.objects import Draft

_MAIN = "main"


def held_pods(draft: Draft, base: Node, findings: list[Finding]) -> list[DraftPod]:
    """`base` is the object as the template or `from` has it."""
    if flattening := draft.flattening:
        base = flattening.lift(base)
    shaper = _Shaper(draft, base, findings)
    pods: list[DraftPod] = []
    for role in draft.kind.roles:
        findings += _in_the_way(draft.node, role.holder)
        pods += shaper.items(role) if role.list_key else shaper.single(role)
    for pod in pods:
        site = pod.site
        findings += _in_the_way(pod.holder, site.role.pod_spec or site.role.template)
        name = site.group or site.role.name
        if site.role.list_key and (stated := pod.holder[site.role.list_key]).text != name:
            message = f"layers and rules know this as `{name}`, so it cannot be renamed here"
            findings.append(codes.INVALID_VALUE.error(stated, message, help="remove this, and rename it under `roles`"))
    return pods


def _in_the_way(node: Node, path: Sequence[str]) -> Iterator[Finding]:
    """A value that leads to a pod and is no mapping. Putting the pod in its place would hide it from the checks."""
    for key in path[:-1]:
        if (node := node[key]).is_set and type(node) is not Map:
            yield codes.WRONG_TYPE.error(node, f"`{key}` takes a mapping, not {describe(node)}")


def is_made_by_roles(pod: DraftPod) -> bool:
    """Whether no template, `from` or `spec` holds the pod's role."""
    tracks = [pod.tracks.get(HOLDER, [])] if pod.site.has_holder else pod.tracks.values()
    return not any(edit.is_native for edits in tracks for edit in edits)


class _Shaper:
    def __init__(self, draft: Draft, base: Node, findings: list[Finding]) -> None:
        self.draft = draft
        self.base = base
        self.findings = findings
        steps = (step for step in draft.steps if step.native is None and draft.is_workload)
        self.sections = [step.applied for step in steps if step.applied.patches.roles]

    def stylings(self, role: Role, *, is_own: bool = False) -> list[Styling]:
        sections = (each for each in self.sections if each.layer.is_own or not is_own)
        return [styling for each in sections if (styling := each.patches.roles.get(role.name))]

    def shaped(self, role: Role, group: str, faults: list[Finding], stands_for: str = "") -> DraftPod:
        draft, path = self.draft, site_of(role, group, role.main).template
        borrows: Path = ()
        lender = draft.kind.role(role.starts_as) if role.starts_as else None
        if lender and not follow(draft.node, path)["spec"]["containers"]:
            path = borrows = site_of(lender, "", lender.main).template
        merged = follow(draft.node, path)
        first = follow(self.base, path)["spec"]
        spec = first if first["containers"] else merged["spec"]

        def with_main(default: str) -> DraftPod:
            found = merged["spec"]["containers"].named(role.main or default) if role.main or default else ABSENT
            main = (found or main_container(spec, role.main, default))["name"].text or role.main or _MAIN
            return shape_pod(draft.steps, site_of(role, group, main, None, borrows, stands_for), draft.type, faults)

        pod = with_main(default_container(merged))
        if len(spec["containers"].items) > 1:
            stated = default_container(fold(pod.tracks.get(POD, ()), []))
            pod = pod if stated == default_container(merged) else with_main(stated)
        pod.first = tuple(container["name"].text for container in spec["containers"])
        return pod

    def single(self, role: Role) -> list[DraftPod]:
        draft, faults = self.draft, list[Finding]()
        borrowers = (other for other in draft.kind.roles if other.starts_as == role.name)
        stands_for = next((other.name for other in borrowers if not self._has_template(other)), "")
        pod = self.shaped(role, "", faults, stands_for)
        if role.starts_as:
            exists = self._has_template(role)
        else:
            exists = self._is_held(pod) or self._is_counted(pod) or (not role.counts and not pod.site.has_holder)
        if exists:
            self.findings += faults
            return [pod]
        if role.shares_holder and role.pod_spec:
            draft.node = with_field(draft.node, (*role.holder, *role.pod_spec), ABSENT)
        draft.node = with_field(draft.node, (*role.holder, *(role.template if role.shares_holder else ())), ABSENT)
        return []

    def _is_held(self, pod: DraftPod) -> bool:
        place = pod.site.template if pod.site.role.shares_holder else pod.site.holder
        return follow(self.draft.node, place).is_set and not is_made_by_roles(pod)

    def _is_counted(self, pod: DraftPod, besides: Sequence[Node] = ()) -> bool:
        """By `roles`. A count among the object's own fields may be meant for another role."""
        edits = (edit for edit in pod.tracks.get(HOLDER, ()) if not edit.is_native and edit.node not in besides)
        return bool(pod.site.role.counts_in(fold(edits, [])))

    def _has_template(self, role: Role) -> bool:
        """For a role that may do without."""
        if (stylings := self.stylings(role)) and removes(stylings[-1].node):
            return False
        return bool(self.stylings(role, is_own=True)) or self.draft.node.at(*role.holder).is_set

    def items(self, role: Role) -> list[DraftPod]:
        draft, key = self.draft, role.list_key
        listed = draft.node.at(*role.holder)
        written = [item[key].text for item in listed.items]
        if (listed.is_set and type(listed) is not Seq) or "" in written or len(set(written)) < len(written):
            # Otherwise the merge, the schema or the operator's checks refuse them.
            if draft.kind.document.is_set or (draft.is_typed and type(listed) is not Seq):
                self.findings.append(_indistinct(listed, role))
            return []
        if role.name_key:
            named = {name: styling for each in self.sections for name, styling in each.patches.roles.items()}
        else:
            named = {name: styling for each in self.stylings(role) for name, styling in each.groups.items()}
        general = [styling.native for styling in self.stylings(role)] if role.group_key else []
        held, made = [], []
        for name in written + sorted(named.keys() - set(written)):
            faults: list[Finding] = []
            pod = self.shaped(*((role._replace(name=name), "") if role.name_key else (role, name)), faults)
            if name in written and not is_made_by_roles(pod):
                _name(pod, name, listed)
                held.append(pod)
            elif self._is_counted(pod, general) and not (role.name_key and _ends_at_zero(pod)):
                made.append(pod)
                _name(pod, name, named[name].node)
            else:
                continue
            self.findings += faults
        if not held and not made and any(map(role.counts_in, general)):
            made = [pod] if self._is_counted(pod := self.shaped(role, role.name, self.findings)) else []
            _name(pod, role.name, pod.holder)
        if written and not held and not made:
            draft.node = with_field(draft.node, role.holder, ABSENT)
        return held + (_in_order(made) if role.name_key else made)


def _name(pod: DraftPod, name: str, written: Node) -> None:
    if (key := pod.site.role.list_key) not in pod.holder:
        pod.holder = with_field(pod.holder, [key], node_of(name, written.origin))


def _ends_at_zero(pod: DraftPod) -> bool:
    return any(parse_quantity(count.text) == 0 for count in pod.site.role.counts_in(pod.holder))


def _in_order(pods: list[DraftPod]) -> list[DraftPod]:
    """The next is the first that waits for none of the rest. A ring stays as it is, for the checks to refuse."""
    left = {pod.site.role.name: pod for pod in pods}
    ordered = []
    while left:
        ready = (name for name, pod in left.items() if left.keys().isdisjoint(pod.site.role.waits_for(pod.holder)))
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered


def _indistinct(listed: Node, role: Role) -> Finding:
    key, note = role.list_key, "layers and rules reach none of these pods until they can tell them apart"
    if type(listed) is not Seq:
        message = f"`{role.holder[-1]}` takes a list, not {describe(listed)}"
        return codes.WRONG_TYPE.error(listed, message)
    if (item := listed.named("", key)) is not ABSENT:
        return codes.MISSING_FIELD.error(item, f"this item has no `{key}`", note=note, help="add it", lacks=[key])
    item = next(item for item in listed if listed.named(item[key].text, key) is not item)
    message = f"this list has two items whose `{key}` is {describe(item[key])}"
    return codes.DUPLICATE_KEY.error(item, message, note=note, help="rename one")


@interned
def role_aware(type: Type, kind: Kind) -> Type:
    """For a kind that the project describes: its type, with the lists and pods that its roles tell of."""
    for role in kind.roles if kind.document.is_set else ():
        type = _with_role(type, role)
    return type


def _with_role(type: Type, role: Role) -> Type:
    def holder(found: Type) -> Type:
        found = _changed(found, role.template, lambda _: named_type("PodTemplateSpec"))
        return _changed(found, role.pod_spec, lambda _: named_type("PodSpec")) if role.pod_spec else found

    def listed(found: Type) -> Type:
        return Type("list", values=holder(found.values or ANY), keys=(role.list_key,))

    return _changed(type, role.holder, listed if role.list_key else holder)


def _changed(type: Type, path: Sequence[str], change: Callable[[Type], Type]) -> Type:
    if not path:
        return change(type)
    fields = {**type.fields, path[0]: _changed(type.child(path[0]), path[1:], change)}
    return Type("mapping", type.name, fields=fields, values=type.values if type.form == "mapping" else ANY)
