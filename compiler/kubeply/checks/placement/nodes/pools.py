"""Nodes that are alike, as pools, so that later work grows with the pools and not with the nodes."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kubeply.checks.cluster import Objects
from kubeply.checks.common import is_true, whole_number
from kubeply.checks.placement.nodes.karpenter import canonical, is_well_known, largest_node
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.labels import Requirement, equalities, labels_of
from kubeply.kube.resources import thousandths

MAX_NODES = "kubeply.dev/max-nodes"
LEFT_OUT = "kubeply.dev/per-node-labels"
TOLERATES_DEVICES = "kubeply.dev/extended-resource-toleration"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
NODE_NAME = "metadata.name"  # matched as if it were a label; no label's key is spelt so in practice

_MANAGED_CLOUDS = ("cloud.google.com/gke-", "eks.amazonaws.com/", "kubernetes.azure.com/")
_NAMING_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/nodepool",
)
_PER_NODE = r"(?:hostname|instance-?id|node-?name|node-?id|/node|topology-host|gfd\.timestamp|nodeclaim)$"
# Every kubelet reports these, so a Node that lacks one was written by hand and says nothing of it.
_ALWAYS_LABELS = frozenset(
    [HOSTNAME, *(f"{stage}kubernetes.io/{key}" for stage in ("", "beta.") for key in ("os", "arch"))]
)
_ALWAYS_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods")
# Taints that tell of a node's state today, and not of what it is for.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
    "node.cilium.io/agent-not-ready",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "cloud.google.com/impending-node-termination",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
)
_MANY = 32


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{'=' * bool(self.value)}{self.value}:{self.effect}"


@dataclass(eq=False)
class Pool:
    name: str
    node: Node  # the first Node, or the NodePool
    labels: Mapping[str, str]
    taints: Sequence[Taint]
    allocatable: Mapping[str, float]  # of one node, in thousandths; for an unsized pool, of all that it may make
    count: float
    unjudged: Collection[str] = _ALWAYS_LABELS  # labels that it may have, with any value
    per_node: Collection[str] = ()  # labels whose value differs from node to node
    members: Mapping[str, Node] = field(default_factory=dict)  # its real nodes, by each value of those and by name
    is_elastic: bool = False  # it may have fewer nodes than `count`
    is_unsized: bool = False  # it makes nodes to fit, of any size up to `largest`
    requirements: Mapping[str, Sequence[Requirement]] = field(default_factory=dict)  # on the nodes that it makes
    largest: Mapping[str, float] = field(default_factory=dict)  # the most that those let one node have

    def has(self, resource: str) -> float:
        return self.allocatable.get(resource, math.inf if self.is_unsized else 0)

    def is_open(self, key: str) -> bool:
        """Whether a label that it does not state may yet be there."""
        return key in self.unjudged or (self.is_unsized and is_well_known(key))

    def reads(self, key: str) -> str:
        """The label that this one stands for here."""
        return canonical(key) if self.is_unsized else key

    def narrowed(self, wanted: Sequence[Requirement]) -> Pool:
        """The pool for a pod whose own selectors may keep it to smaller machines."""
        if not (self.is_unsized and largest_node(wanted)):
            return self
        own = (each for its in self.requirements.values() for each in its)
        return replace(self, largest={**self.largest, **largest_node([*own, *wanted])})


class Fleet:
    """A cluster's pools. Fleets hash by identity."""

    def __init__(self, nodes: Sequence[Node], node_pools: Sequence[Node]) -> None:
        standing = [node for node in nodes if MAX_NODES in node["metadata"]["annotations"]]
        real = [node for node in nodes if MAX_NODES not in node["metadata"]["annotations"]]
        self.pools = [*map(_stand_in, standing), *(_real_pool(*each) for each in fold(real))]
        self.pools += map(_made_to_fit, node_pools)
        _name_apart(self.pools)
        self.pools.sort(key=lambda pool: pool.name)
        self.per_node = frozenset([HOSTNAME, NODE_NAME, *(key for pool in self.pools for key in pool.per_node)])
        self.resources = frozenset(name for pool in self.pools for name in pool.allocatable)
        keys = (key for pool in self.pools for key in (*pool.labels, *pool.per_node, *pool.requirements))
        says_so = (is_true(node["metadata"]["annotations"][TOLERATES_DEVICES]) for node in nodes)
        self.tolerates_devices = any(key.startswith(_MANAGED_CLOUDS) for key in keys) or any(says_so)

    def around(self, values: frozenset[str]) -> Sequence[Pool]:
        """The pools, with each node that one of these values names set apart, and per-node labels put back."""
        pools: list[Pool] = []
        for pool in self.pools:
            named = list(dict.fromkeys(pool.members[value] for value in sorted(values) if value in pool.members))
            pools += (_as_member(pool, node, node["metadata"]["name"].text, 1) for node in named)
            other = next((node for node in pool.members.values() if node not in named), None)
            if other:  # the nodes that are not named all answer alike
                pools.append(_as_member(pool, other, pool.name, pool.count - len(named)))
            elif not named:
                pools.append(pool)
        return pools


@memoize
def fleet_of(nodes: Objects, node_pools: Objects) -> Fleet:
    return Fleet(nodes, node_pools)


def fold(nodes: Sequence[Node], left_out: Collection[str] = ()) -> list[tuple[list[Node], frozenset[str]]]:
    """Nodes with the same taints, allocatable and labels, but for the per-node ones, whose keys come with them."""
    groups: defaultdict[Hashable, list[Node]] = defaultdict(list)
    for node in nodes:
        own = _per_node_keys(node, left_out)
        groups[own, likeness(node, own)].append(node)
    if len(groups) > _MANY:
        pairs = {(key, value.text) for node in nodes for key, value in node["metadata"]["labels"].fields.items()}
        carriers = Counter(key for node in nodes for key in node["metadata"]["labels"].fields)
        unique = [key for key, count in Counter(key for key, _ in pairs).items() if _MANY < count == carriers[key]]
        if further := {key for key in unique if key not in left_out and not _is_per_node(key)}:
            return fold(nodes, {*left_out, *further})
    return [(members, _per_node_keys(members[0], left_out)) for members in groups.values()]


def likeness(node: Node, left_out: Collection[str] = ()) -> Hashable:
    """What is equal for two nodes of one pool."""
    labels = node["metadata"]["labels"].fields
    return (
        frozenset([(key, value.text) for key, value in labels.items() if key not in left_out]),
        frozenset(taints_of(node["spec"]["taints"])),
        frozenset([(name, amount.text) for name, amount in allocatable_of(node).fields.items()]),
    )


def _per_node_keys(node: Node, known: Collection[str] = ()) -> frozenset[str]:
    return frozenset([key for key in node["metadata"]["labels"].fields if key in known or _is_per_node(key)])


@memoize
def _is_per_node(key: str) -> bool:
    return bool(re.search(_PER_NODE, key))


def left_out_of(node: Node) -> list[str]:
    return node["metadata"]["annotations"][LEFT_OUT].text.replace(",", " ").split()


def taints_of(taints: Node) -> list[Taint]:
    """Those that keep pods off for good."""
    found = (Taint(each["key"].text, each["value"].text, each["effect"].text) for each in taints.items)
    return [
        each
        for each in found
        if each.effect in ("NoSchedule", "NoExecute") and not each.key.startswith(_PASSING_TAINTS)
    ]


def allocatable_of(node: Node) -> Node:
    return node["status"]["allocatable"] or node["status"]["capacity"]


def _allocatable(node: Node) -> dict[str, float]:
    return dict.fromkeys(_ALWAYS_RESOURCES, math.inf) | _amounts(allocatable_of(node))


def _amounts(stated: Node) -> dict[str, float]:
    """What is no quantity proves nothing."""
    return {
        name: math.inf if parse_quantity(node.text) is None else thousandths(node.text)
        for name, node in stated.fields.items()
    }


def pool_name(node: Node) -> str:
    """What its owners would call the node's pool."""
    labels = labels_of(node["metadata"]["labels"])
    others = (key for key in labels if re.search(r"(?:^|[/.])(?:node-?)?(?:pool|group)(?:-name)?$", key))
    return next(filter(None, (labels.get(key) for key in (*_NAMING_LABELS, *others))), node["metadata"]["name"].text)


def _stand_in(node: Node) -> Pool:
    metadata = node["metadata"]
    count = whole_number(metadata["annotations"][MAX_NODES].text)
    per_node = {HOSTNAME, NODE_NAME, *left_out_of(node), *_per_node_keys(node)}
    labels = {key: value for key, value in labels_of(metadata["labels"]).items() if key not in per_node}
    most = math.inf if count is None else count
    pool = Pool(metadata["name"].text, node, labels, taints_of(node["spec"]["taints"]), _allocatable(node), most)
    return replace(pool, unjudged=_ALWAYS_LABELS | per_node, per_node=per_node, is_elastic=True)


def _real_pool(nodes: list[Node], per_node: frozenset[str]) -> Pool:
    first = nodes[0]
    labels = {key: value for key, value in labels_of(first["metadata"]["labels"]).items() if key not in per_node}
    members = {node["metadata"]["labels"][key].text: node for key in per_node for node in nodes}
    members |= {node["metadata"]["name"].text: node for node in nodes}
    pool = Pool(pool_name(first), first, labels, taints_of(first["spec"]["taints"]), _allocatable(first), len(nodes))
    return replace(pool, unjudged=_ALWAYS_LABELS | per_node, per_node=per_node, members=members)


def _as_member(pool: Pool, node: Node, name: str, count: float) -> Pool:
    labels = {**labels_of(node["metadata"]["labels"]), NODE_NAME: node["metadata"]["name"].text}
    return replace(pool, name=name, node=node, labels=labels, count=count)


def _made_to_fit(node_pool: Node) -> Pool:
    name, template = node_pool["metadata"]["name"].text, node_pool["spec"]["template"]
    requirements: defaultdict[str, list[Requirement]] = defaultdict(list)
    for each in (*map(Requirement.of, template["spec"]["requirements"]), *equalities(template["metadata"]["labels"])):
        requirements[canonical(each.key)].append(each)
    limits = _amounts(node_pool["spec"]["limits"])
    largest = largest_node(each for its in requirements.values() for each in its)
    for resource, most in largest.items() if 0 < limits.get("nodes", math.inf) < math.inf else ():
        limits[resource] = min(limits.get(resource, math.inf), most * limits["nodes"] / 1000)
    labels = {canonical(key): value for key, value in labels_of(template["metadata"]["labels"]).items()}
    return Pool(
        name,
        node_pool,
        {**labels, "karpenter.sh/nodepool": name},
        taints_of(template["spec"]["taints"]),
        limits,
        0 if limits.get("nodes") == 0 else math.inf,
        unjudged={NODE_NAME},
        is_elastic=True,
        is_unsized=True,
        requirements=dict(requirements),
        largest=largest,
    )


def _name_apart(pools: Iterable[Pool]) -> None:
    """Pools of one name, as in several zones, are told apart by their zone or else by a node's name."""
    by_name: defaultdict[str, list[Pool]] = defaultdict(list)
    for pool in pools:
        by_name[pool.name].append(pool)
    for alike in (each for each in by_name.values() if len(each) > 1):
        zones = [pool.labels.get(ZONE, "") for pool in alike]
        are_apart = all(zones) and len(set(zones)) == len(zones)
        for pool, zone in zip(alike, zones, strict=True):
            own = pool.node["metadata"]["name"].text
            pool.name = f"{pool.name} ({zone})" if are_apart else own if pool.name in own else f"{pool.name} ({own})"
