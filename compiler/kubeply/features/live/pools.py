"""A live cluster's Nodes, folded into one Node for each pool."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from kubeply.checks.common import whole_number
from kubeply.checks.placement.nodes.pools import (
    LEFT_OUT,
    MAX_NODES,
    TOLERATES_DEVICES,
    ZONE,
    allocatable_of,
    fold,
    left_out_of,
    likeness,
    pool_name,
    taints_of,
)
from kubeply.core.nodes import Node, node_of, with_field


def pools_of(nodes: Sequence[Node], before: Sequence[Node]) -> list[dict[str, Any]]:
    """No earlier pool is dropped or made smaller: the cluster may only have scaled down for the night."""
    nodes = sorted(nodes, key=lambda node: node["metadata"]["name"].text)
    left_out = {key for pool in before for key in left_out_of(pool)}
    pools = list(before)
    places = {likeness(pool): index for index, pool in enumerate(pools)}
    for members, per_node in fold(nodes, left_out | _echoes_of_names(nodes)):
        pool = _pool(members, per_node)
        if (index := places.get(likeness(pool))) is None:
            name = _free_name(members[0], {each["metadata"]["name"].text for each in pools})
            pools.append(with_field(pool, ("metadata", "name"), node_of(name)))
        elif _size(pool) > _size(pools[index]):
            where = "metadata", "annotations", MAX_NODES
            pools[index] = with_field(pools[index], where, pool.at(*where))
    return [pool.plain() for pool in sorted(pools, key=lambda pool: pool["metadata"]["name"].text)]


def _echoes_of_names(nodes: Sequence[Node]) -> set[str]:
    """Labels that only repeat the node's name, and are all that tells some nodes apart."""
    labels = [(key, value.text == node["metadata"]["name"].text) for node in nodes for key, value in _labels(node)]
    echoes = {key for key, is_echo in labels if is_echo} - {key for key, is_echo in labels if not is_echo}
    return echoes if echoes and len(fold(nodes, echoes)) < len(fold(nodes)) else set()


def _labels(node: Node) -> list[tuple[str, Node]]:
    return sorted(node["metadata"]["labels"].fields.items())


def _size(node: Node) -> int:
    return whole_number(node["metadata"]["annotations"][MAX_NODES].text) or 0


def _pool(members: Sequence[Node], per_node: frozenset[str]) -> Node:
    first = members[0]
    annotations = {MAX_NODES: str(max(len(members), *map(_size, members)))}
    if per_node:
        annotations[LEFT_OUT] = ",".join(sorted(per_node))
    for member in members:
        if says := member["metadata"]["annotations"][TOLERATES_DEVICES].text:
            annotations[TOLERATES_DEVICES] = says
    labels = {key: value.text for key, value in _labels(first) if key not in per_node}
    taints = [
        {key: value for key, value in taint._asdict().items() if value} for taint in taints_of(first["spec"]["taints"])
    ]
    return node_of(
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": "", **({"labels": labels} if labels else {}), "annotations": annotations},
            **({"spec": {"taints": taints}} if taints else {}),
            "status": {"allocatable": dict(allocatable_of(first).fields)},
        }
    )


def _free_name(node: Node, taken: set[str]) -> str:
    stem = _as_name(pool_name(node)) or "pool"
    zone = _as_name(node["metadata"]["labels"][ZONE].text)
    preferred = [name for name in (stem, zone and f"{stem}-{zone}") if name and name not in taken]
    return preferred[0] if preferred else next(name for number in count(2) if (name := f"{stem}-{number}") not in taken)


def _as_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")
