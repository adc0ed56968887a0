"""What a cluster holds for the pods of one namespace. It is looked up once for all the tasks there."""

from __future__ import annotations

from msgspec import Struct

from kubeply.checks.cluster import Objects, World
from kubeply.core.nodes import Node

NODE_POOL = "karpenter.sh/NodePool"
RUNTIME_CLASS = "node.k8s.io/RuntimeClass"


class NamespaceState(Struct, frozen=True):
    name: str  # the namespace's
    namespace: Node  # its object, if that is in sight
    ranges: Objects
    quotas: Objects
    nodes: Objects
    node_pools: Objects
    knows_nodes: bool  # the inventory has them all
    knows_pools: bool  # it has either every Node or every NodePool
    knows_volumes: bool  # some PersistentVolume is in sight, and may tie a pod to its nodes
    is_bare: bool  # there is nothing here to judge a pod against


def namespace_state(namespace: str, world: World) -> NamespaceState:
    return world.recall(_look_up, namespace)


def _look_up(name: str, world: World) -> NamespaceState:
    namespace = world.get("Namespace", name)
    found = world.all("LimitRange", name), world.all("ResourceQuota", name), world.all("Node"), world.all(NODE_POOL)
    knows_nodes = world.is_complete("Node")
    is_marked = namespace["metadata"]["labels"] or namespace["metadata"]["annotations"]
    is_bare = not (any(found) or is_marked or world.all(RUNTIME_CLASS))
    knows_pools = knows_nodes or world.is_complete(NODE_POOL)
    knows_volumes = knows_pools and bool(world.all("PersistentVolume"))
    return NamespaceState(name, namespace, *found, knows_nodes, knows_pools, knows_volumes, is_bare)
