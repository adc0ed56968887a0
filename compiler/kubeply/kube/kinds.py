"""Where each kind of object keeps its roles and pods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar, cast

from kubeply.core.fields import Path, item_segments, parse_field
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, without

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


class Role(NamedTuple):
    """One sort of pod in a kind. A kind without roles has one whose name is empty."""

    name: str
    holder: tuple[str, ...]  # from the object to the role's native fields or, with `group_key`, to a list of those
    template: tuple[str, ...]  # from the holder to the pod's `metadata` and `spec`
    main: str  # the main container's name
    counts: tuple[str, ...] = ()  # fields that bring the role into being, as layers write them
    group_key: str = ""
    reserved: frozenset[str] = frozenset()  # taken only from what names this role
    is_possible: Callable[[Node], bool] = always  # whether the object's own fields leave a place for the role
    has_one_by_default: Callable[[Node], bool] = _never
    is_optional: bool = False  # the operator makes such a pod by itself where the object has none
    is_on_request: bool = False  # it exists only where the Task styles it, or `from` or `spec` holds it
    is_legacy: bool = False  # manifests may have it, but layers cannot name it
    is_held: bool = False  # it exists wherever the object holds it, counted or not, and heeds `DEFAULT_CONTAINER`
    name_key: str = ""  # `holder` is a list, each of whose items is the role that this field names
    waits_for: Callable[[Node], Iterable[str]] = lambda holder: ()  # the roles that must precede it in that list
    shorthand: tuple[str, tuple[str, ...]] | None = None  # a key of `roles.ROLE`, and the native fields that it holds
    starts_as: str = ""  # the role whose template serves for this one too, until it has its own
    pod_spec: tuple[str, ...] | None = None  # from the holder to a bare PodSpec; `template` is then an implied pod
    pod_keys: frozenset[str] = frozenset()  # where the holder is that PodSpec too, the fields that are the pod's
    shares_holder: bool = False  # its native fields lie among those of the object, or of another role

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


class Kind(HasTraits):
    """Kinds hash by identity."""

    def __init__(
        self,
        group: str,
        name: str,
        roles: Sequence[Role] = (),
        operators: Sequence[str] = (),
        *,
        is_batch: bool = False,
        implied_main: str = "",
        is_described: bool = True,
        type_name: str = "",
        document: Node = ABSENT,
        traits: Iterable[object] = (),
    ) -> None:
        super().__init__(traits)
        self.group = group
        self.name = name
        self.roles = roles
        self.operators = operators  # any one of these serves it
        self.is_batch = is_batch  # it runs to completion
        self.implied_main = implied_main  # the main container of a pod that the object describes but does not hold
        self.is_described = is_described  # False where the catalogue knows no more than its name
        self.document = document  # the WorkloadKind, where the project describes it
        self.type_name = type_name or name  # what `type` and `when.type` call it
        self._named = {role.name: role for role in reversed(roles) if not role.is_legacy}
        named = (role.name for role in roles if role.name not in ("", ANY_NAME) and not role.is_legacy)
        self.role_names = list(dict.fromkeys(named))  # several sorts of pod may answer to one name
        self.free_role = next((role for role in roles if role.name == ANY_NAME), None)

    def role(self, name: str) -> Role | None:
        """The role that layers mean by this name."""
        if self.free_role:
            return self.free_role._replace(name=name)
        return self._named.get(name)

    def pods_in(self, manifest: Node) -> tuple[Pod, ...]:
        if not self.is_described:
            return tuple(_discovered_pods(manifest, ()))
        if flattened := self.trait(FlatPods):
            return tuple(flattened.read(manifest))
        return tuple(_held_pods(manifest, self.roles))


class Pod(NamedTuple):
    """A pod of an object, as it stands there."""

    role: str
    group: str  # its name among the role's groups
    path: Path  # from the object to `template`
    holder: Node  # the role's native fields, such as `replicas`
    template: Node  # has `metadata` and `spec`
    spec: Node
    main: Node


class FlatPods(NamedTuple):
    """The trait of a kind that spreads its pods' fields over its own, and holds no pod template."""

    read: Callable[[Node], Iterable[Pod]]  # the pods that the operator would build, from the manifest's own nodes


def _single(group: str, name: str, *template: str, is_batch: bool = False) -> Kind:
    return Kind(group, name, (Role("", (), template, "main"),), is_batch=is_batch)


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


@memoize
def _wrap_spec(pod_spec: Node, keys: frozenset[str]) -> Node:
    if keys:
        pod_spec = without(pod_spec, frozenset(pod_spec.fields.keys() - keys))
    return Map({"spec": pod_spec}, pod_spec.origin) if pod_spec.is_set else ABSENT


def _held_pods(manifest: Node, roles: Sequence[Role]) -> Iterator[Pod]:
    for role in roles:
        found = manifest.at(*role.holder)
        inner = role.template if role.pod_spec is None else role.pod_spec
        holders: Iterable[tuple[int | None, Node]] = enumerate(found.items) if role.list_key else [(None, found)]
        for index, holder in holders:
            if type(holder) is Map:
                template = holder.at(*inner) if role.pod_spec is None else _wrap_spec(holder.at(*inner), role.pod_keys)
                if role.shares_holder and not template.is_set:
                    continue
                spec = template["spec"]
                path: Path = (*role.holder, *inner) if index is None else (*role.holder, index, *inner)
                name = holder[role.name_key].text if role.name_key else role.name
                main = main_container(spec, role.main, default_container(template) if role.is_held else "")
                yield Pod(name, holder[role.group_key].text, path, holder, template, spec, main)


def _discovered_pods(node: Node, path: Path) -> Iterator[Pod]:
    """In a kind that kubeply does not know, a pod is a `spec` with `containers` under a key that ends in template."""
    for key, child in node.fields.items():
        if not (child.fields or child.items):
            continue
        spec = child["spec"]
        if key.endswith(("template", "Template")) and spec["containers"].items:
            yield Pod("", "", (*path, key), ABSENT, child, spec, spec["containers"].first)
        else:
            yield from _discovered_pods(child, (*path, key))
    if node.items and any(item.fields or item.items for item in node.items):
        for segment, item in zip(item_segments(node), node.items, strict=True):
            yield from _discovered_pods(item, (*path, segment))


def containers_of(pod_spec: Node) -> Sequence[Node]:
    """Init containers too."""
    fields = pod_spec.fields
    containers = fields.get("containers", ABSENT).items
    return [*containers, *fields["initContainers"].items] if "initContainers" in fields else containers
