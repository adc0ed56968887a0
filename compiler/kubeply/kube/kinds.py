"""Where each kind of object keeps its roles and pods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar, cast

from kubeply.core.fields import Path, item_segments
from kubeply.core.nodes import ABSENT, Map, Node

PROBES = frozenset(["livenessProbe", "readinessProbe", "startupProbe"])
# What suits a pod that does the work, and not one that only launches it.
SIZE_KEYS = PROBES | {"resources", "ports"}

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
    counts: tuple[str, ...] = ()  # native fields that bring the role into being; none where it needs no count
    group_key: str = ""
    reserved: frozenset[str] = frozenset()  # taken only from what names this role
    is_possible: Callable[[Node], bool] = always  # whether the object's own fields leave a place for the role
    has_one_by_default: Callable[[Node], bool] = _never
    is_optional: bool = False  # the operator makes such a pod by itself where the object has none
    is_on_request: bool = False  # it exists only where the Task styles it, or `from` or `spec` holds it
    is_legacy: bool = False  # manifests may have it, but layers cannot name it


class HasTraits:
    """A trait is a record that one layer defines and asks for by its class, such as `Counting` or `Health`."""

    def __init__(self, traits: Iterable[object]) -> None:
        self._traits = {type(trait): trait for trait in traits}

    def trait(self, wanted: type[_Trait]) -> _Trait | None:
        return cast("_Trait | None", self._traits.get(wanted))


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
        self.role_names = [role.name for role in roles if role.name and not role.is_legacy]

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


def main_container(pod_spec: Node, name: str) -> Node:
    """The container of that name, or else the first."""
    containers = pod_spec["containers"]
    if len(containers.items) == 1:
        return containers.items[0]
    return (name and containers.named(name)) or containers.first


def _held_pods(manifest: Node, roles: Sequence[Role]) -> Iterator[Pod]:
    for role in roles:
        found = manifest.at(*role.holder)
        holders: Iterable[tuple[int | None, Node]] = enumerate(found.items) if role.group_key else [(None, found)]
        for index, holder in holders:
            if type(holder) is Map:
                template = holder.at(*role.template)
                spec = template["spec"]
                path: Path = (*role.holder, *role.template) if index is None else (*role.holder, index, *role.template)
                group = holder[role.group_key].text
                yield Pod(role.name, group, path, holder, template, spec, main_container(spec, role.main))


def _discovered_pods(node: Node, path: Path) -> Iterator[Pod]:
    """In a kind that kubeply does not know, a pod is a `spec` with `containers` under a key that ends in template."""
    for key, child in node.fields.items():
        spec = child["spec"]
        if key.endswith(("template", "Template")) and spec["containers"].items:
            yield Pod("", "", (*path, key), ABSENT, child, spec, spec["containers"].first)
        else:
            yield from _discovered_pods(child, (*path, key))
    if node.items:
        for segment, item in zip(item_segments(node), node.items, strict=True):
            yield from _discovered_pods(item, (*path, segment))


def containers_of(pod_spec: Node) -> list[Node]:
    """Init containers too."""
    return [*pod_spec["containers"].items, *pod_spec["initContainers"].items]


def manifests_in(documents: Iterable[Node]) -> Iterator[Node]:
    """The documents, with each `List` replaced by its items."""
    for document in documents:
        if document["kind"].text.endswith("List") and "items" in document.fields:
            yield from manifests_in(document["items"].items)
        else:
            yield document
