"""Most workloads are far from any limit. This says so quickly, and leaves every doubt to the full assessment."""

from __future__ import annotations

from collections.abc import Mapping

from kubeply.checks.cluster import World
from kubeply.checks.placement.admission.meshes import injection_into
from kubeply.checks.placement.namespaces import NamespaceState
from kubeply.checks.placement.nodes.matching import NodeConstraints, matches
from kubeply.checks.placement.nodes.pools import Fleet, Pool, fleet_of
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.counting import pod_sets
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import requests_of

# A pod with any of these has more to it than a selector, tolerations and its containers' sizes.
_INTRICATE = frozenset(
    ["affinity", "hostNetwork", "nodeName", "overhead", "resources", "runtimeClassName", "topologySpreadConstraints"]
)


def has_ample_room(manifest: Manifest, setting: NamespaceState, world: World) -> bool:
    """Whether nothing bounds the namespace, and each sort of pod has a pool with a node for all the pods."""
    marks = setting.namespace["metadata"]
    if setting.ranges or setting.quotas or setting.knows_volumes or marks["labels"] or marks["annotations"]:
        return False
    if not setting.knows_nodes or manifest.kind.name == "DaemonSet":
        return False
    sets = pod_sets(manifest, world.neighbours(manifest))
    nodes = sum([max(each.least + each.surge, each.gang, 1) for each in sets])
    fleet = fleet_of(setting.nodes, setting.node_pools)
    for each in sets:
        spec = each.pod.spec
        if not _INTRICATE.isdisjoint(spec.fields) or each.exclusive or injection_into(each.pod, setting.namespace):
            return False
        sizes = []
        for container in containers_of(spec):
            if "ports" in container.fields and any("hostPort" in port.fields for port in container["ports"].items):
                return False
            sizes.append(container["resources"])
        if not _has_pool(_suitable(fleet, spec["nodeSelector"], spec["tolerations"]), nodes, _most(*sizes)):
            return False
    return True


def _has_pool(pools: list[Pool], nodes: int, most: Mapping[str, int]) -> bool:
    for pool in pools:
        if pool.count >= nodes and not [name for name in most if most[name] > pool.allocatable.get(name, 0)]:
            return True
    return False


@memoize
def _most(*sizes: Node) -> Mapping[str, int]:
    """What a pod's containers ask for all at once, which is no less than the scheduler counts."""
    most = {"pods": 1000}
    for resources in sizes:
        for name, amount in requests_of(resources).items():
            most[name] = most.get(name, 0) + max(amount, 0)
    return most


@memoize
def _suitable(fleet: Fleet, selector: Node, tolerations: Node) -> list[Pool]:
    suitable = matches(fleet, (NodeConstraints((selector,), (), (tolerations,)),)).suitable
    return [pool for pool in suitable if not pool.is_unsized]
