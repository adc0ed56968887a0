"""Containers in an object of an undescribed kind that lie in no pod that kubeply can see."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.schema.tables import KUBERNETES

_BESIDE_AN_IMAGE = frozenset(["command", "args", "env", "resources"])


class StrayContainer(NamedTuple):
    image: Node
    is_in_pod_spec: bool  # in an item of `containers`, which a WorkloadKind could describe


def stray_containers(manifest: Manifest) -> list[StrayContainer]:
    if manifest.kind.is_described or _is_built_in(manifest.kind):
        return []
    seen = {pod.spec for pod in manifest.pods}
    parts = (part for key, part in manifest.node.fields.items() if key not in ("metadata", "status"))
    return [found for part in parts for found in _search(part, seen, is_listed=False)]


@memoize
def _is_built_in(kind: Kind) -> bool:
    """A ConfigMap's keys may be called anything."""
    own = (api for api in every_api() if api.owner == KUBERNETES and api.kind == kind.name) if kind.group else ()
    return not kind.group or any(api.api_version.startswith(f"{kind.group}/") for api in own)


def _search(node: Node, seen: set[Node], is_listed: bool) -> Iterator[StrayContainer]:
    if node in seen:
        return
    if node["image"].text and (is_listed or not _BESIDE_AN_IMAGE.isdisjoint(node.fields)):
        yield StrayContainer(node["image"], is_listed)
    for item in node.items:
        yield from _search(item, seen, is_listed)
    for key, child in node.fields.items():
        if child.fields or child.items:
            yield from _search(child, seen, key == "containers" and bool(child.items))
