"""How the merge gets at the pods of a kind that has no PodTemplateSpec for them.

What a patch says natively is lifted into a pod template, where it meets `pod` and `container` at its own height. The
merged pod is then lowered to the native fields again. A role's table of fields does both, and an operator overrides
`FieldMap` for what a table cannot say.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from kubeply.checks.structure.keys import stray_key
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.fields import Path, show_field
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq, node_of, with_field, without
from kubeply.kube.kinds import Kind, PodLayout, Role
from kubeply.kube.objects import ObjectId
from kubeply.kube.pod_fields import Keys, PodFields
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.kube.target import Target
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.orderings import spelling
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import as_styling

CANNOT_CARRY = Code(
    "cannot-carry",
    trigger="`pod` or `container` sets a field that the workload's kind does not support, "
    "because it has no full pod template.",
    effect="The setting would be silently dropped.",
    fix="Remove it for this task with `null`, or exclude this kind from its layer with `when.type`.",
)
UNREACHED = Code(
    "unreached",
    trigger="A task has `pod` or `container` settings, `images`, or rules on pods, "
    "and kubeply cannot apply them to one of its containers.",
    effect="The settings or rules do not apply to that container.",
    fix="Describe the kind in a WorkloadKind, or set the fields in the object itself and `allow` this code.",
)


class Lowering(Struct, frozen=True):
    """What a layout may need in order to write its pods out."""

    target: Target
    namespace: str  # the object's
    renames: Mapping[str, str]  # of the task's ConfigMaps
    find: Callable[[ObjectId], Node]  # another object of the cluster, if it is in sight
    findings: list[Finding]


class FieldMap(PodLayout):
    def lift(self, draft: Draft, like: Draft | None) -> None:
        """Rewrites the steps before they are merged. `like` is the final object, where this is a lock's baseline."""
        if (role := draft.kind.free_role) and role.unnamed:
            draft.steps = [replace(step, native=step.native and named(step.native, role)) for step in draft.steps]
            draft.identity = named(draft.identity, role)

    def nested_pods(self, draft: Draft) -> Iterable[tuple[Role, str, Path]]:
        """Pods at places that no role can state, each with its group and its path. Their edits are all lifted."""
        return ()

    def lower(self, draft: Draft, context: Lowering) -> None:
        """Writes each merged pod to its holder, or to the object."""
        written: dict[Path, Node] = {}
        for pod in draft.pods:
            if pod.site.role.fields:
                _lower_by_table(pod, pod.site.role.fields, written, context.findings)

    def locate(self, pod: DraftPod, path: Path) -> Path | None:
        """Where a path in the manifest leads in the template of one of its pods."""
        return pod.site.locate(path, pod.main["name"].text)

    def change_containers(self, draft: Draft, change: Callable[[Node], Node]) -> None:
        """Changes each container that layers do not style, but that `images` and renames reach."""
        for each in draft.kind.layout.loose_containers(draft.node):
            draft.node = with_field(draft.node, each.path, change(draft.node.at(*each.path)))


_BY_TABLES = FieldMap()


def layout_of(kind: Kind) -> FieldMap:
    return kind.layout if isinstance(kind.layout, FieldMap) else _BY_TABLES


@memoize
def named(patch: Node, role: Role) -> Node:
    """Plain manifests may leave an item's name to the webhook. Layers reach it by the name that it will get."""
    listed = patch.at(*role.holder)
    items = [
        with_field(item, [role.name_key], node_of(f"{role.unnamed}{index}", CONVENIENCE))
        if type(item) is Map and role.name_key not in item and item.origin.source.is_data
        else item
        for index, item in enumerate(listed)
    ]
    return patch if items == list(listed) else with_field(patch, role.holder, Seq(items, listed.origin))


def _lower_by_table(pod: DraftPod, fields: PodFields, written: dict[Path, Node], findings: list[Finding]) -> None:
    role, template = pod.site.role, pod.template()
    main = without(pod.main, frozenset(["name"]))
    if fields.is_lone_container:
        findings += _beside_lone_container(pod)
    else:
        findings += uncarried(template, fields.of_pod.values(), named_type("PodTemplateSpec"), partial(_refusal, role))
    for part, table in ((template, fields.of_pod), (main, fields.of_main)):
        for native, path in table.items():
            node = part.at(*path)
            if spelling(other := written.setdefault((*pod.site.holder, *native), node)) != spelling(node):
                message = f"`{show_field(native)}` is shared by several roles, and `{role.name}` has a different value"
                findings.append(CANNOT_CARRY.error(node or other, message, help="give all of them the same value"))
            pod.holder = with_field(pod.holder, native, node)


def _beside_lone_container(pod: DraftPod) -> Iterator[Finding]:
    others = (each for each in (*pod.containers, *pod.init_containers) if each is not pod.main)
    for node in (*pod.rest["spec"].fields.values(), *pod.rest["metadata"].fields.values(), *others):
        message = f"`pod` cannot reach the role `{pod.site.role.name}`, which is a container with no pod of its own"
        yield UNREACHED.warning(
            node, message, help="if its operator configures the pod, `allow: [unreached]` in the task"
        )


def _refusal(role: Role, path: Path, node: Node) -> Finding:
    field = as_styling(path, "")
    message = f"the role `{role.name}` does not support `{show_field(field)}`"
    help = (
        f"set `{show_field(('roles', role.name, *field))}: null` in this task, or exclude it from the layer with `when`"
    )
    return CANNOT_CARRY.error(node, message, help=help)


def uncarried(
    part: Node, paths: Iterable[Keys], type_: Type, refusal: Callable[[Path, Node], Finding], trail: Path = ()
) -> Iterator[Finding]:
    """A finding for each value that lies at none of the paths."""
    if part.is_set and type(part) is not Map:
        yield refusal(trail, part)
    paths = list(paths)
    for key, child in part.fields.items():
        inner: Sequence[Keys] = [path[1:] for path in paths if path[0] == key]
        if key not in type_.fields and not type_.values:
            yield from stray_key(key, child, type_, ANY)
        elif not inner:
            yield refusal((*trail, key), child)
        elif () not in inner:
            yield from uncarried(child, inner, type_.child(key), refusal, (*trail, key))
