"""Where each kind of object keeps its roles and pods."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import Protocol, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from kubeply.core.fields import Path, item_segments, parse_field
from kubeply.core.memory import memoize, memoize_briefly
from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.kube.pod_fields import LooseContainer, PodFields

PROBES = frozenset(["livenessProbe", "readinessProbe", "startupProbe"])
# What suits a pod that does the work, and not one that only launches it.
SIZE_KEYS = PROBES | {"resources", "ports"}
# The name of the one role of a kind whose roles take any name.
ANY_NAME = "*"
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"

_Trait = TypeVar("_Trait")


def always(manifest: Node) -> bool:
    return True


def _never(manifest: Node) -> bool:
    return False


class Presence(StrEnum):
    """What brings a role into being. `role_exists`, in the merge, is the one place that decides."""

    ALWAYS = auto()
    BY_DEFAULT = auto()  # as a convenience: the operator makes such a pod by itself where the object has none
    COUNTED = auto()  # by a count, which in a typed task must be above 0
    HELD = auto()  # wherever the object holds it, counted or not, or else by a count under `roles`
    ON_REQUEST = auto()  # wherever the object holds it, or the Task names it
    NESTED = auto()  # wherever the layout finds one, which may be at any depth


class Role(Struct, frozen=True, cache_hash=True):
    """One sort of pod in a kind. A kind without roles has one whose name is empty."""

    name: str
    holder: tuple[str, ...]  # from the object to the role's native fields or, with a `list_key`, to a list of those
    template: tuple[str, ...]  # from the holder to the PodTemplateSpec or, with `fields`, to what stands for it
    main: str  # the main container's name
    counts: tuple[str, ...] = ()  # fields that count its pods, as layers write them
    group_key: str = ""
    presence: Presence = Presence.ALWAYS
    fields: PodFields | None = None  # where the pod's fields lie in a holder that has no PodTemplateSpec
    reserved: frozenset[str] = frozenset()  # taken only from what names this role
    is_possible: Callable[[Node], bool] = always  # whether the object's own fields leave a place for the role
    has_one_by_default: Callable[[Node], bool] = _never
    is_legacy: bool = False  # manifests may have it, but layers cannot name it
    is_partial: bool = False  # a preset or a runtime completes its pods
    main_is_first: bool = False  # whatever the containers are called
    name_key: str = ""  # `holder` is a list, each of whose items is the role that this field names
    made_by: tuple[
        str, ...
    ] = ()  # keys of `roles.ROLE` that bring such a role into being, as its Task's naming it does
    unnamed: str = ""  # what the operator calls an item of that list that has no name, before its index
    waits_for: Callable[[Node], Iterable[str]] = lambda holder: ()  # the roles that must precede it in that list
    shorthand: tuple[str, tuple[str, ...]] | None = None  # a key of `roles.ROLE`, and the native fields that it holds
    starts_as: str = ""  # the role whose template serves for this one too, until it has its own
    shares_holder: bool = False  # its native fields lie among those of the object, or of another role

    @property
    def is_held(self) -> bool:
        """Whether what the object holds of it stands, even in a typed task."""
        return self.presence is Presence.HELD or self.presence is Presence.ON_REQUEST

    def pod_in(self, holder: Node) -> Node:
        """The PodTemplateSpec that a holder has, or stands for."""
        return holder.at(*self.template) if self.fields is None else self.fields.gathered(holder, self.main)

    def main_of(self, template: Node) -> Node:
        """The container of the role's own name, or else the one that the pod's annotation names, or else the first."""
        spec = template.fields.get("spec", ABSENT)
        containers = spec.fields.get("containers", ABSENT).items
        if self.main_is_first or len(containers) < 2:
            return containers[0] if containers else ABSENT
        return main_container(spec, self.main, default_container(template))

    def as_spelt_in(self, manifest: Node) -> Role:
        """Operators take the key of a counted role in any letter case, so manifests may have `worker` for `Worker`."""
        if self.presence is not Presence.COUNTED or self.list_key or manifest.at(*self.holder) is not ABSENT:
            return self
        *parent, key = self.holder
        spelt = next((other for other in manifest.at(*parent).fields if other.lower() == key.lower()), None)
        return self if spelt is None else replace(self, holder=(*parent, spelt))

    @property
    def list_key(self) -> str:
        """What tells the items apart, if `holder` is a list."""
        return self.group_key or self.name_key

    def native_path(self, written: Path) -> Path:
        """From the holder to a field that layers write under `roles.ROLE`."""
        if self.shorthand and written[:1] == self.shorthand[:1]:
            return (*self.shorthand[1], *written[1:])
        return written

    def written_path(self, native: Path) -> Path:
        """The reverse of `native_path`."""
        if self.shorthand and native[: len(self.shorthand[1])] == self.shorthand[1]:
            return (self.shorthand[0], *native[len(self.shorthand[1]) :])
        return native

    def counts_in(self, fields: Node) -> list[Node]:
        """The counts that are set in a holder, or in what a layer wrote for one."""
        return [count for path in _count_paths(self) if (count := fields.at(*path)).is_set]


@memoize
def _count_paths(role: Role) -> list[tuple[str, ...]]:
    written = list(map(parse_field, role.counts))
    return [tuple(map(str, path)) for path in dict.fromkeys([*written, *map(role.native_path, written)])]


class _TraitFinder(Protocol):
    def __call__(self, wanted: type[_Trait], /) -> _Trait | None: ...


class HasTraits:
    """A trait is a record that one layer defines and asks for by its class, such as `Counting` or `Health`."""

    def __init__(self, traits: Iterable[object]) -> None:
        self.trait = cast(_TraitFinder, {type(trait): trait for trait in traits}.get)


class Pod(Struct, frozen=True):
    """A pod of an object, as it stands there."""

    role: str
    group: str  # its name among the role's groups
    path: Path  # from the object to `template`, or to the fields that it was gathered from
    holder: Node  # the role's native fields, such as `replicas`
    template: Node  # has `metadata` and `spec`
    spec: Node
    main: Node


class PodLayout:
    """How a kind holds its pods: the one way to find them. This one goes by its roles' paths and tables of fields."""

    has_placeholders = False  # whether the operator fills in `{{...}}` anywhere in the object
    takes_task_name = True  # where `from` gives it neither `name` nor `generateName`

    def __init__(self, *roles: Role, containers: Sequence[LooseContainer] = ()) -> None:
        self.roles = roles
        self.containers = containers  # those that the object describes outside its pods
        self.is_mapped = any(role.fields is not None for role in roles)  # some pod has no PodTemplateSpec of its own

    def pods_in(self, manifest: Node) -> Iterator[Pod]:
        for role in self.roles:
            if (found := manifest.at(*role.holder)) is ABSENT:
                role = role.as_spelt_in(manifest)
                found = manifest.at(*role.holder)
            is_listed, may_be_unwritten = role.list_key, role.shares_holder and role.presence is not Presence.ALWAYS
            for index, holder in enumerate(found.items) if is_listed else ((0, found),):
                if type(holder) is not Map:
                    continue
                template = role.pod_in(holder)
                if (spec := template.fields.get("spec", ABSENT)).is_set or not may_be_unwritten:
                    path: Path = (*role.holder, index, *role.template) if is_listed else role.holder + role.template
                    name = holder[role.name_key].text or f"{role.unnamed}{index}" if role.name_key else role.name
                    yield Pod(name, holder[role.group_key].text, path, holder, template, spec, role.main_of(template))

    def pod_of(self, manifest: Node, role: Role, group: str, path: Path) -> Pod | None:
        """The one of `pods_in` that the merge made for this role and group, at this path."""
        return _by_role(self, manifest).get((role.name, group if role.name else path))

    def loose_containers(self, manifest: Node) -> list[LooseContainer]:
        """Those that this object has."""
        return [each for each in self.containers if type(manifest.at(*each.path)) is Map]


@memoize_briefly
def _by_role(layout: PodLayout, manifest: Node) -> dict[tuple[str, object], Pod]:
    return {(pod.role, pod.group if pod.role else pod.path): pod for pod in reversed(pods_in(layout, manifest))}


@memoize_briefly
def pods_in(layout: PodLayout, manifest: Node) -> tuple[Pod, ...]:
    return tuple(layout.pods_in(manifest))


class Discovery(PodLayout):
    """In a kind that is not described, a pod is a `spec` with `containers` under a key that ends in template."""

    def pods_in(self, manifest: Node, path: Path = ()) -> Iterator[Pod]:
        if not path and manifest["kind"].text == "CustomResourceDefinition":  # megabytes that only describe pods
            return
        for key, child in manifest.fields.items():
            if is_pod_template(key, child):
                yield Pod("", "", (*path, key), ABSENT, child, child["spec"], NO_ROLE.main_of(child))
            elif child.fields or child.items:
                yield from self.pods_in(child, (*path, key))
        if manifest.items and any(item.fields or item.items for item in manifest.items):
            for segment, item in zip(item_segments(manifest), manifest.items, strict=True):
                yield from self.pods_in(item, (*path, segment))


def is_pod_template(key: str, node: Node) -> bool:
    return key.endswith(("template", "Template")) and bool(node["spec"]["containers"].items)


NO_ROLE = Role("", (), (), "")
UNDESCRIBED = Discovery()


class Kind(HasTraits):
    """Kinds hash by identity."""

    def __init__(
        self,
        group: str,
        name: str,
        layout: PodLayout,
        operators: Sequence[str] = (),
        *,
        is_batch: bool = False,
        type_name: str = "",
        document: Node = ABSENT,
        traits: Iterable[object] = (),
    ) -> None:
        super().__init__(traits)
        self.group = group
        self.name = name
        self.layout = layout
        self.roles = roles = layout.roles
        self.operators = operators  # any one of these serves it
        self.is_batch = is_batch  # it runs to completion
        self.is_described = bool(roles)  # False where its pods can only be looked for
        self.document = document  # the WorkloadKind, where the project describes it
        self.type_name = type_name or name  # what `type` and `when.type` call it
        self._named = {role.name: role for role in reversed(roles) if not role.is_legacy}
        named = (role.name for role in roles if role.name not in ("", ANY_NAME) and not role.is_legacy)
        self.role_names = list(dict.fromkeys(named))  # several sorts of pod may answer to one name
        self.free_role = next((role for role in roles if role.name == ANY_NAME), None)

    @property
    def plural(self) -> str:
        """As Kubernetes guesses it, and nearly every CRD has it."""
        name = re.sub("(?<![aeou])y$", "ie", self.name.lower())
        return name if name == "endpoints" else name + "e" * name.endswith("s") + "s"

    def role(self, name: str) -> Role | None:
        """The role that layers mean by this name."""
        if self.free_role:
            return replace(self.free_role, name=name)
        return self._named.get(name)

    def pods_in(self, manifest: Node) -> tuple[Pod, ...]:
        return pods_in(self.layout, manifest)

    def is_partial(self, pod: Pod) -> bool:
        """Whether something unseen completes the pod, so that what it lacks proves nothing."""
        role = self.free_role or self._named.get(pod.role)
        return role is not None and role.is_partial


def _single(group: str, name: str, *template: str, is_batch: bool = False) -> Kind:
    return Kind(group, name, PodLayout(Role("", (), template, "main")), is_batch=is_batch)


BUILT_IN_KINDS = (
    _single("", "Pod"),
    _single("", "PodTemplate", "template"),
    _single("", "ReplicationController", "spec", "template"),
    _single("batch", "Job", "spec", "template", is_batch=True),
    _single("batch", "CronJob", "spec", "jobTemplate", "spec", "template", is_batch=True),
    *(_single("apps", name, "spec", "template") for name in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def main_container(pod_spec: Node, name: str, default: str = "") -> Node:
    """The container of that name, or else the `default` one, or else the first."""
    containers = pod_spec["containers"]
    if len(containers.items) == 1:
        return containers.items[0]
    return (name and containers.named(name)) or (default and containers.named(default)) or containers.first


def default_container(template: Node) -> str:
    return template.at("metadata", "annotations", DEFAULT_CONTAINER).text


def containers_of(pod_spec: Node) -> Sequence[Node]:
    """Init containers too."""
    fields = pod_spec.fields
    containers = fields.get("containers", ABSENT).items
    return [*containers, *fields["initContainers"].items] if "initContainers" in fields else containers
