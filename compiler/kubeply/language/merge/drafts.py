"""An object on its way to a manifest, and how its merged pods go back into it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from kubeply.core.fields import Match, Path, child
from kubeply.core.memory import interned
from kubeply.core.nodes import ABSENT, Node, Origin, Seq, Source, node_of, with_field
from kubeply.kube.kinds import Kind, Role
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.documents.layers import Layer
from kubeply.language.merge.edits import HOLDER
from kubeply.language.merge.pods import DraftPod, Step
from kubeply.language.merge.sites import Slot

CONVENIENCE = Origin(Source("a default of the kind", is_shipped=True))


class Draft:
    """Its pods stand beside `node` until it is assembled."""

    __slots__ = (
        "created_by",
        "first_pods",
        "has_conveniences",
        "identity",
        "is_launched",
        "is_typed",
        "is_workload",
        "kind",
        "node",
        "pods",
        "steps",
        "type",
    )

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
        self.created_by: Layer | None = None  # for an object that a step creates, the layer that wrote the step
        self.is_launched = False  # it is a finished companion of a Task that a step launches
        self.node = ABSENT
        self.pods: list[DraftPod] = []
        self.first_pods: dict[Slot, Node] = {}  # each lifted pod as first written, which orders its containers

    def assembled(self) -> Node:
        """A pod that has no template of its own must have been lowered into its holder."""
        node, sharing = self.node, []
        groups: dict[tuple[str, ...], list[Node]] = {}
        for pod in self.pods:
            role = pod.site.role
            if role.shares_holder:
                sharing.append(pod)
            elif not pod.site.has_holder:
                node = node if role.fields else placed(node, pod.site.template, pod.template())
            elif role.list_key:
                listed = groups.setdefault(role.holder, [])
                listed.append(_unnamed(_whole_holder(pod), role, len(listed)) if role.unnamed else _whole_holder(pod))
            else:
                node = with_field(node, role.holder, _whole_holder(pod))
        for path, holders in groups.items():
            node = with_field(node, path, Seq(holders, holders[0].origin))
        return _with_sharing_roles(node, sharing, self.pods) if sharing else node


def _whole_holder(pod: DraftPod) -> Node:
    role = pod.site.role
    return pod.holder if role.fields else with_field(pod.holder, role.template, pod.template())


def _unnamed(holder: Node, role: Role, index: int) -> Node:
    """Without a name that was only lent to it, for layers to reach it by."""
    name = holder[role.name_key]
    is_lent = name.origin is CONVENIENCE and name.text == f"{role.unnamed}{index}"
    return with_field(holder, [role.name_key], ABSENT) if is_lent else holder


def _with_sharing_roles(node: Node, sharing: Sequence[DraftPod], pods: Sequence[DraftPod]) -> Node:
    """Of a holder that is not one role's alone, each writes its pod, and what its `roles.ROLE` touched."""
    for pod in sharing:
        role = pod.site.role
        depth = len(role.holder)
        inner = (other.site.role for other in pods if other.site.role.holder[:depth] == role.holder)
        others = {own[depth] for other in inner if len(own := other.holder + other.template) > depth}
        for edit in (edit for edit in pod.tracks.get(HOLDER, ()) if not edit.is_native):
            for key in (key for key in edit.node.fields if key not in others):
                node = with_field(node, (*role.holder, key), pod.holder[key])
        holder = _whole_holder(pod)
        for path in (*role.fields.of_pod, *role.fields.of_main) if role.fields else (role.template,):
            node = with_field(node, (*role.holder, *path), holder.at(*path))
    return node


def placed(node: Node, path: Path, value: Node) -> Node:
    """A copy with `value` at the path. What leads there is made if need be, as when a lock leaves out `from`."""
    if not path:
        return value
    if isinstance(step := path[0], str):
        return with_field(node, [step], placed(node[step], path[1:], value) if len(path) > 1 else value)
    items, old = list(node.items), child(node, step)
    if old is ABSENT:
        old = node_of({step.key: step.text} if isinstance(step, Match) else {})
        items += [*[node_of({})] * (step - len(items) if isinstance(step, int) else 0), old]
    items[step if isinstance(step, int) else items.index(old)] = placed(old, path[1:], value)
    return Seq(items, node.origin)


@interned
def role_aware(type: Type, kind: Kind) -> Type:
    """For a kind that the project describes: its type, with the lists and pods that its roles tell of."""
    for role in kind.roles if kind.document.is_set else ():
        type = _with_role(type, role)
    return type


def _with_role(type: Type, role: Role) -> Type:
    def holder(found: Type) -> Type:
        template = named_type("PodTemplateSpec")
        if role.fields is None:
            return _changed(found, role.template, _always(template))
        for table, whole in ((role.fields.of_pod, template), (role.fields.of_main, named_type("Container"))):
            for native, path in table.items():
                found = _changed(found, native, _always(reduce(Type.child, path, whole)))
        return found

    def listed(found: Type) -> Type:
        return Type("list", values=holder(found.values or ANY), keys=(role.list_key,))

    return _changed(type, role.holder, listed if role.list_key else holder)


def _changed(type: Type, path: Sequence[str], change: Callable[[Type], Type]) -> Type:
    if not path:
        return change(type)
    fields = {**type.fields, path[0]: _changed(type.child(path[0]), path[1:], change)}
    return Type("mapping", type.name, fields=fields, values=type.values if type.form == "mapping" else ANY)


def _always(type: Type) -> Callable[[Type], Type]:
    return lambda _: type
