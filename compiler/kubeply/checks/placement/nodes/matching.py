"""What keeps a pod off a pool whatever its size: selectors, required affinity and taints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from kubeply.checks.placement.nodes.karpenter import values_allowed
from kubeply.checks.placement.nodes.pools import NODE_NAME, Fleet, Pool, Taint
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.labels import Requirement, equalities

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Sort(IntEnum):
    """Of obstacles, from the slightest to the one that most plainly says that a pod is not meant for a pool."""

    SIZE = 0
    TAINT = 1
    TOPOLOGY = 2
    DEVICE = 3
    SELECTOR = 4
    EMPTY = 5


class Obstacle(NamedTuple):
    sort: Sort
    what: Requirement | Taint | str  # the last is a resource's name


class NodeConstraints(NamedTuple):
    """All that a pod says of where it may run. Tasks share most of these nodes, and so share the answer."""

    selectors: tuple[Node, ...]  # mappings of labels
    affinities: tuple[Node, ...]  # NodeSelectors, all of which must hold
    tolerations: tuple[Node, ...]  # lists
    topology_keys: tuple[Node, ...] = ()  # labels that the node must have
    node_name: Node = ABSENT
    devices: frozenset[str] = frozenset()  # whose taints the cluster tolerates for it
    tolerates_all: bool = False


class Matches:
    """Each pool, with all its obstacles. They hash by identity."""

    def __init__(self, pools: Sequence[Pool], obstacles: Sequence[Sequence[Obstacle]]) -> None:
        self.pools = pools
        self.obstacles = obstacles
        suitable = (pool for pool, its in zip(pools, obstacles, strict=True) if not its)
        self.suitable = sorted(suitable, key=lambda pool: (-len(pool.allocatable), -pool.has("cpu")))  # largest first


@memoize
def matches(fleet: Fleet, choices: tuple[NodeConstraints, ...]) -> Matches:
    """A pool needs to suit only one of the choices."""
    demands = [_demands(constraints) for constraints in choices]
    named = [
        each for demand in demands for terms in demand for term in terms for each in term if each.key in fleet.per_node
    ]
    pools = fleet.around(frozenset(value for each in named for value in each.values)) if named else fleet.pools
    if len(demands) == 1:
        certain = [each for terms in demands[0] if len(terms) == 1 for each in terms[0]]
        pools = [pool.narrowed(certain) for pool in pools]
    pairs = list(zip(choices, demands, strict=True))
    return Matches(pools, [min((_obstacles(pool, *pair) for pair in pairs), key=distance) for pool in pools])


def distance(obstacles: Sequence[Obstacle]) -> list[Sort]:
    """Orders pools by how far each is from taking a pod."""
    return sorted((each.sort for each in obstacles), reverse=True)


Terms = Sequence[Sequence[Requirement]]  # one term must hold, with all its requirements


def _demands(constraints: NodeConstraints) -> list[Terms]:
    demands: list[Terms] = [[equalities(selector)] for selector in constraints.selectors if selector]
    if constraints.node_name.text:
        demands.append([[Requirement(NODE_NAME, "In", (constraints.node_name.text,), constraints.node_name)]])
    return demands + [terms for terms in map(terms_of, constraints.affinities) if terms]


@memoize
def terms_of(affinity: Node) -> Terms:
    """An empty term matches no node, so it counts for nothing beside others."""
    terms = ([*term["matchExpressions"], *term["matchFields"]] for term in affinity["nodeSelectorTerms"])
    return [[Requirement.of(each) for each in term] for term in terms if term]


def _obstacles(pool: Pool, constraints: NodeConstraints, demands: Sequence[Terms]) -> list[Obstacle]:
    found = [] if pool.count else [Obstacle(Sort.EMPTY, "")]
    for terms in demands:
        unmet = min(([each for each in term if not _can_meet(pool, each)] for term in terms), key=len)
        found += (Obstacle(Sort.SELECTOR, each) for each in unmet)
    for key in constraints.topology_keys:
        if key.text and not _can_meet(pool, wanted := Requirement(key.text, "Exists", (), key)):
            found.append(Obstacle(Sort.TOPOLOGY, wanted))
    for taint in () if constraints.tolerates_all else pool.taints:
        # A pod that names its node goes round the scheduler, and only the kubelet can object.
        is_waived = taint.effect == "NoSchedule" and (taint.key in constraints.devices or constraints.node_name.text)
        if not is_waived and not tolerates(constraints.tolerations, taint):
            found.append(Obstacle(Sort.TAINT, taint))
    return found


def _can_meet(pool: Pool, wanted: Requirement) -> bool:
    key = pool.reads(wanted.key)
    if key in pool.labels:
        return wanted.allows(pool.labels[key])
    if offered := pool.requirements.get(key):
        return bool(values_allowed([wanted, *offered]))
    return pool.is_open(key) or wanted.allows(None)


def tolerates(lists: Iterable[Node], taint: Taint) -> bool:
    for tolerations in lists:
        for each in tolerations.items:
            if each["effect"].text in ("", taint.effect) and each["key"].text in ("", taint.key):
                operator, value = each["operator"].text, each["value"].text
                if operator in ("Gt", "Lt"):
                    if Requirement(taint.key, operator, (value,), each).allows(taint.value):
                        return True
                elif operator == "Exists" or value == taint.value:
                    return True
    return False
