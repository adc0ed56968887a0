"""Containers that a manifest describes outside any pod, and that its operator then adds to one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core.nodes import Map, Node, Seq, with_field
from kubeply.kube.kinds import Kind, Pod


class LooseContainer(NamedTuple):
    """A mapping with some of a container's fields, such as `image` and `env`, among others of the operator's."""

    path: tuple[str, ...]  # from the object
    name: str  # what the operator calls the container
    roles: tuple[str, ...] = ()  # of the pods that get it; none where layers can name no such pod


class LooseContainers(NamedTuple):
    """A kind's trait. Rules on `pod.containers[*]` judge the fields that each states; `images` and renames reach it."""

    places: Sequence[LooseContainer]


def loose_containers(kind: Kind, manifest: Node) -> list[tuple[LooseContainer, Node]]:
    """Those that this object has."""
    trait = kind.trait(LooseContainers)
    return [(each, node) for each in (trait.places if trait else ()) if type(node := manifest.at(*each.path)) is Map]


def with_containers(pod: Pod, containers: Sequence[Node] = (), init_containers: Sequence[Node] = ()) -> Pod:
    """The pod once an operator has added these after its own."""
    if not (containers or init_containers):
        return pod
    spec = pod.spec
    for key, added in (("containers", containers), ("initContainers", init_containers)):
        if added:
            spec = with_field(spec, [key], Seq([*spec[key].items, *added], (spec[key] or spec).origin))
    return pod._replace(template=with_field(pod.template, ["spec"], spec), spec=spec)
