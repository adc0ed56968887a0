"""Containers that lie in none of the pods that an object's kind is known to have."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from kubeply.core.nodes import Node
from kubeply.kube.kinds import Kind, containers_of

_BESIDE_AN_IMAGE = frozenset(["command", "args", "env", "resources"])


class StrayContainer(Struct, frozen=True):
    at: Node  # its image, or else its name
    is_in_pod_spec: bool  # it is an item of `containers`


def stray_containers(kind: Kind, manifest: Node) -> list[StrayContainer]:
    pods = kind.pods_in(manifest)
    seen = {*(pod.spec for pod in pods), *(each for pod in pods for each in containers_of(pod.spec))}
    seen |= {each["image"] for each in seen if "image" in each}  # a lone container is gathered into a new node
    parts = (part for key, part in manifest.fields.items() if key not in ("metadata", "status"))
    return [found for part in parts for found in _search(part, seen, is_listed=False)]


def is_missed_by(kind: Kind, manifest: Node) -> bool:
    """Whether the object has containers, and the kind's roles find none."""
    return not any(pod.main.is_set for pod in kind.pods_in(manifest)) and bool(stray_containers(kind, manifest))


def _search(node: Node, seen: set[Node], is_listed: bool) -> Iterator[StrayContainer]:
    if node in seen or node["image"] in seen:
        return
    if node["image"].text and (is_listed or not _BESIDE_AN_IMAGE.isdisjoint(node.fields)):
        yield StrayContainer(node["image"], is_listed)
    elif is_listed and node["name"].text and len(node.fields) > 1:
        yield StrayContainer(node["name"], is_listed)  # a preset gives it its image
    for item in node.items:
        yield from _search(item, seen, is_listed)
    for key, child in node.fields.items():
        if child.fields or child.items:
            yield from _search(child, seen, key == "containers" and bool(child.items))
