"""How many pods of one sort the pools can hold, with their size and the ways in which they keep apart or together."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kubeply.checks.placement.nodes.karpenter import values_allowed
from kubeply.checks.placement.nodes.matching import REQUIRED, Matches, Obstacle, Sort, distance
from kubeply.checks.placement.nodes.pools import HOSTNAME, Pool
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.counting import Exclusive, PodSet
from kubeply.kube.kinds import Pod
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.resources import is_extended

ONE = 1000
# What one pod takes of a node: its requests, its place among `pods`, and what a node has only one of.
Footprint = tuple[tuple[str, int], ...]
_ONE_A_NODE = "one per node: "


class PoolRoom(NamedTuple):
    """One pool, for one sort of pod."""

    pool: Pool
    obstacles: Sequence[Obstacle]
    per_node: float  # 0 where there are obstacles

    @property
    def seats(self) -> float:
        if not self.per_node or self.pool.is_unsized:
            return self.per_node
        return self.per_node * self.pool.count


class Room:
    """Every pool, for one sort of pod. Rooms hash by identity."""

    def __init__(self, matches: Matches, footprint: Footprint) -> None:
        self.matches = matches
        self.footprint = footprint
        self._unseen = iter(matches.suitable)
        self._nodes_found: float = 0
        self._has_unsized = False

    def has_nodes(self, count: int) -> bool:
        """Whether so many nodes can each take one such pod. Most workloads are settled by this, with no `places`."""
        while self._nodes_found < count and (pool := next(self._unseen, None)):
            if all(amount <= on_one_node(pool, name) for name, amount in self.footprint):
                if pool.is_unsized:  # its limits are for all its nodes together, so it vouches for one pod only
                    self._has_unsized = True
                else:
                    self._nodes_found += pool.count
        return self._nodes_found >= count or (count == 1 and self._has_unsized)

    @cached_property
    def places(self) -> list[PoolRoom]:
        places = []
        for pool, obstacles in zip(self.matches.pools, self.matches.obstacles, strict=True):
            if short := [name for name, amount in self.footprint if amount > on_one_node(pool, name)]:
                sorts = (
                    Sort.SIZE if on_one_node(pool, name) or not is_extended(name) else Sort.DEVICE for name in short
                )
                obstacles = [*obstacles, *map(Obstacle, sorts, short)]
            places.append(PoolRoom(pool, obstacles, 0 if obstacles else how_many(self.footprint, pool)))
        return places

    @cached_property
    def open(self) -> list[PoolRoom]:
        return [place for place in self.places if place.per_node]

    @cached_property
    def seats(self) -> float:
        return sum(place.seats for place in self.open)

    def nearest(self) -> list[PoolRoom]:
        """The pools that cannot take the pod, from the one that comes nearest."""

        def farness(place: PoolRoom) -> tuple[list[Sort], float]:
            shares = (on_one_node(place.pool, name) / amount for name, amount in self.footprint)
            return distance(place.obstacles), -min(shares)

        return sorted((place for place in self.places if place.obstacles), key=farness)


room_for = memoize(Room)


def supply(pool: Pool, name: str) -> float:
    return ONE if name.startswith(_ONE_A_NODE) and not pool.is_unsized else pool.has(name)


def on_one_node(pool: Pool, name: str) -> float:
    """The supply of a pool that makes nodes to fit is that of all its nodes."""
    return min(supply(pool, name), pool.largest.get(name, math.inf))


def how_many(footprint: Footprint, pool: Pool, used: Mapping[str, int] | None = None) -> float:
    """On one node, of which `used` is taken."""
    left = min((supply(pool, name) - (used.get(name, 0) if used else 0)) / amount for name, amount in footprint)
    return left if math.isinf(left) else math.floor(left)


def footprint_of(pod: Pod, requests: Mapping[str, int], namespace: str) -> Footprint:
    claims = [(_ONE_A_NODE + name, ONE) for name, _ in _kept_to_itself(pod, namespace)]
    return (*requests.items(), ("pods", ONE), *dict.fromkeys(claims))


def _kept_to_itself(pod: Pod, namespace: str) -> Iterator[tuple[str, Node]]:
    """What no two pods on a node can both have, with the value that claims it."""
    is_on_host = bool(pod.spec["hostNetwork"])
    for container in pod.spec["containers"].items:
        for port in container["ports"].items:
            if number := port["hostPort"] or (port["containerPort"] if is_on_host else ABSENT):
                address = " ".join(
                    filter(None, (f"{number.text}/{port['protocol'].text or 'TCP'}", port["hostIP"].text))
                )
                yield f"the host port {address}", number
    for term in _about_itself(pod, pod.spec["affinity"]["podAntiAffinity"][REQUIRED], namespace):
        if term["topologyKey"].text == HOSTNAME:
            yield f"anti-affinity to {term['labelSelector'].plain()}", term


def _about_itself(pod: Pod, terms: Iterable[Node], namespace: str) -> Iterator[Node]:
    """The terms that count the pod's own siblings."""
    for term in terms:
        spaces = [each.text for each in term["namespaces"]]
        is_here = not term["namespaceSelector"] and (not spaces or namespace in spaces)
        is_plain = "labelSelector" in term and not term["mismatchLabelKeys"]
        if is_here and is_plain and selects(term["labelSelector"], labels_of(pod.template["metadata"]["labels"])):
            yield term


def spread_constraints(spec: Node) -> list[Node]:
    return [
        each for each in spec["topologySpreadConstraints"].items if each["whenUnsatisfiable"].text == "DoNotSchedule"
    ]


class Ceiling(NamedTuple):
    """The most pods of one sort that can run at once and, where it is not their size, what holds them to that."""

    most: float
    why: str = ""
    at: Node = ABSENT


def ceiling_of(pods: PodSet, room: Room, namespace: str, *, is_update: bool = False) -> Ceiling:
    """In an update, terms that tell one revision from the next do not hold the new pods back."""
    pod, ceilings = pods.pod, [Ceiling(room.seats)]
    if (own := pods.exclusive) and own.size:
        why = f"each group of {own.size:,} needs a whole `{own.key.text}` to itself"
        ceilings.append(Ceiling(sum(domains_for(own, room).values()) * own.size, why, own.key))
    affinity = pod.spec["affinity"]
    if all(place.per_node == 1 for place in room.open):
        for what, at in _kept_to_itself(pod, namespace):
            why = "anti-affinity keeps them to one per node" if at.fields else f"only one on a node can have {what}"
            ceilings[0] = Ceiling(math.inf if is_update and at["matchLabelKeys"] else room.seats, why, at)
    for term in _about_itself(pod, affinity["podAntiAffinity"][REQUIRED], namespace):
        key = term["topologyKey"].text
        if key != HOSTNAME and not (is_update and term["matchLabelKeys"]) and (domains := _domains(room.open, key)):
            ceilings.append(Ceiling(len(domains), f"anti-affinity keeps them to one for each `{key}`", term))
    for term in () if is_update else _about_itself(pod, affinity["podAffinity"][REQUIRED], namespace):
        key = term["topologyKey"].text
        each = [place.per_node for place in room.open] if key == HOSTNAME else _domains(room.open, key).values()
        ceilings.append(Ceiling(max(each, default=math.inf), f"their affinity keeps them all to one `{key}`", term))
    for term in () if is_update else _about_itself(pod, spread_constraints(pod.spec), namespace):
        why = f"they must be spread evenly over `{term['topologyKey'].text}`"
        ceilings.append(Ceiling(_when_spread(term, room), why, term))
    return min(ceilings, key=lambda ceiling: ceiling.most)


def _domains(places: Iterable[PoolRoom], key: str) -> dict[str, float]:
    """The seats for each value of a label. It is empty if any pool's value is not known."""
    seats: defaultdict[str, float] = defaultdict(float)
    for place in places:
        if not (values := _values_of(place.pool, key)):
            return {}
        for value in values:
            seats[value] += place.seats
    return seats


def _values_of(pool: Pool, key: str) -> list[str]:
    """Those that its nodes may have, if they can be listed."""
    if (key := pool.reads(key)) in pool.labels:
        return [pool.labels[key]]
    offered = pool.requirements.get(key, ())
    is_listed = any(each.operator == "In" for each in offered)
    return list(dict.fromkeys(filter(None, values_allowed(offered)))) if is_listed else []


def domains_for(group: Exclusive, room: Room) -> dict[object, float]:
    """The domains that can hold a whole group, each with how many there are of it."""
    if group.key.text == HOSTNAME:
        return {place.pool: place.pool.count for place in room.open if place.per_node >= group.size}
    if not (seats := _domains(room.open, group.key.text)):
        return {None: math.inf}
    return {value: 1 for value, its in seats.items() if its >= group.size}


def _when_spread(term: Node, room: Room) -> float:
    """No domain may have `maxSkew` more than the emptiest, and nodes that cannot take the pod may count as one."""
    key, skew = term["topologyKey"].text, term["maxSkew"].integer or 1
    ignored = {Sort.EMPTY, Sort.TOPOLOGY}
    ignored |= {Sort.SELECTOR} if term["nodeAffinityPolicy"].text != "Ignore" else set()
    ignored |= {Sort.TAINT} if term["nodeTaintsPolicy"].text == "Honor" else set()
    counted = [place for place in room.places if ignored.isdisjoint(each.sort for each in place.obstacles)]
    if key == HOSTNAME:
        domains = [(place.per_node, place.pool.count) for place in counted]
        certain = [place.per_node for place in counted if not place.pool.is_elastic]
    elif seats := _domains(counted, key):
        domains = [(each, 1) for each in seats.values()]
        certain = [seats[place.pool.labels[key]] for place in counted if not place.pool.is_elastic]
    else:
        return math.inf
    is_short = sum(count for _, count in domains) < (term["minDomains"].integer or 0)
    emptiest = 0 if is_short else min(certain, default=math.inf)
    return sum(min(each, emptiest + skew) * count for each, count in domains if each)
