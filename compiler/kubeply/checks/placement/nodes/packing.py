"""Whether pods of several sorts fit on the pools at once. It says no only where that is proved."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from kubeply.checks.placement.nodes.pools import Pool
from kubeply.checks.placement.nodes.room import Room, how_many, supply
from kubeply.core.memory import memoize

# The search places pods one by one, but for the most numerous sort. Past these limits, only totals are compared.
_MOST_PLACED = 24
_MOST_STEPS = 2000
Gang = tuple[tuple[Room, int], ...]


@memoize
def fits_together(gang: Gang) -> bool:
    *others, last = sorted(gang, key=lambda each: each[1])
    total = sum(count for _, count in gang)
    if any(_is_short(gang, room) for room, _ in gang):
        return False
    if total - last[1] > _MOST_PLACED:
        return True
    return _Search(*last).places([room for room, count in others for _ in range(count)])


def _nodes(pool: Pool) -> float:
    """A pool that makes nodes to fit is, to this module, one node as large as its limits."""
    return 1 if pool.is_unsized else pool.count


def _is_short(gang: Gang, lead: Room) -> bool:
    """Of some resource: for the pods that can only go where `lead` can, or for all of them."""
    own = {place.pool for place in lead.open}
    confined = [(room, count) for room, count in gang if all(place.pool in own for place in room.open)]
    for group in (confined, gang):
        pools = {place.pool for room, _ in group for place in room.open}
        for name, amount in lead.footprint:
            asked = [(dict(room.footprint).get(name, 0), count) for room, count in group]
            supplies = [(supply(pool, name), _nodes(pool)) for pool in pools if supply(pool, name)]
            if any(math.isinf(each) for each, _ in supplies):
                continue
            if sum(each * count for each, count in asked) > sum(each * nodes for each, nodes in supplies):
                return True
            slots = sum(each // amount * nodes for each, nodes in supplies if each >= amount)
            if sum(each // amount * count for each, count in asked) > slots:
                return True
    return False


class _Search:
    def __init__(self, last: Room, count: int) -> None:
        self.last = last
        self.count = count
        self.in_use: list[tuple[Pool, Counter[str]]] = []
        self.steps = 0

    def places(self, pods: Sequence[Room]) -> bool:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            return True
        if self._seats_left() < self.count:
            return False
        if not pods:
            return True
        room, taken = pods[0], Counter(dict(pods[0].footprint))
        pools = [place.pool for place in room.open]
        for pool, used in self._distinct(each for each in self.in_use if each[0] in pools):
            if how_many(room.footprint, pool, used) >= 1:
                used.update(taken)
                if self.places(pods[1:]):
                    return True
                used.subtract(taken)
        for pool in pools:
            if sum(each is pool for each, _ in self.in_use) < _nodes(pool):
                self.in_use.append((pool, taken.copy()))
                if self.places(pods[1:]):
                    return True
                self.in_use.pop()
        return False

    @staticmethod
    def _distinct(nodes: Iterable[tuple[Pool, Counter[str]]]) -> list[tuple[Pool, Counter[str]]]:
        return list({(pool, frozenset((+used).items())): (pool, used) for pool, used in nodes}.values())

    def _seats_left(self) -> float:
        seats = 0.0
        for place in self.last.open:
            partly = [used for pool, used in self.in_use if pool is place.pool]
            seats += sum(how_many(self.last.footprint, place.pool, used) for used in partly)
            if untouched := _nodes(place.pool) - len(partly):
                seats += untouched * place.per_node
        return seats
