"""The most quota that a ClusterQueue could ever use: its own, and what its cohort would lend it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

from kubeply.checks.cluster import Objects, World
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.resources import thousandths
from kubeply.operators.kueue.queueing import COHORT

Key = tuple[str, str]  # a flavor and a resource
_DEEPEST = 64


def cohort_of(member: Node) -> str:
    """Of a ClusterQueue, or of a Cohort that has a parent. Older API versions spell both without `Name`."""
    spec = member["spec"]
    return (spec["cohortName"] or spec["cohort"] or spec["parentName"] or spec["parent"]).text


def cycle_above(member: Node, world: World) -> list[Node]:
    """The Cohorts that are each other's ancestors, if its parents lead to such a ring."""
    places: dict[Node, int] = {}
    while (member := world.get(COHORT, cohort_of(member))) and member not in places:
        places[member] = len(places)
    return list(places)[places[member] :] if member else []


@memoize
def quotas_of(member: Node) -> Mapping[Key, Node]:
    return {
        (flavor["name"].text, resource["name"].text): resource
        for group in member["spec"]["resourceGroups"]
        for flavor in group["flavors"]
        for resource in flavor["resources"]
    }


def _stated(member: Node, key: Key, field: str, default: float) -> float:
    text = quotas_of(member).get(key, ABSENT)[field].text
    return default if parse_quantity(text) is None else thousandths(text)


class Hierarchy:
    """`is_whole` is false where there may be members that are not in sight, which could lend any amount."""

    def __init__(self, queues: Objects, cohorts: Objects, is_whole: bool) -> None:
        self.is_whole = is_whole
        self.cohorts = {cohort["metadata"]["name"].text: cohort for cohort in cohorts}
        self.members: defaultdict[str, list[Node]] = defaultdict(list)
        for member in (*queues, *cohorts):
            self.members[cohort_of(member)].append(member)
        self._ceilings: dict[tuple[Node, Key], float] = {}

    def ceiling(self, queue: Node, key: Key) -> float:
        if key not in quotas_of(queue):
            return 0
        if (queue, key) not in self._ceilings:
            self._ceilings[queue, key] = self._reach(queue, "", key, 0)
        return self._ceilings[queue, key]

    def _reach(self, member: Node, name: str, key: Key, depth: int) -> float:
        """`name` is a cohort's, whose object is optional; a ClusterQueue has none."""
        if depth > _DEEPEST:
            return math.inf
        held = self._held(member, name, key, 0)
        if not (parent := cohort_of(member)):
            return held
        above = self._reach(self.cohorts.get(parent, ABSENT), parent, key, depth + 1)
        kept = held - self._lent(member, held, key) if held < math.inf else 0
        return min(kept + above, held + _stated(member, key, "borrowingLimit", math.inf))

    def _held(self, member: Node, name: str, key: Key, depth: int) -> float:
        """Its own quota, with what its members lend it."""
        if name and (not self.is_whole or depth > _DEEPEST):
            return math.inf
        held = _stated(member, key, "nominalQuota", 0)
        for each in self.members.get(name, ()) if name else ():
            its_name = each["metadata"]["name"].text if each["kind"].text == "Cohort" else ""
            held += self._lent(each, self._held(each, its_name, key, depth + 1), key)
        return held

    @staticmethod
    def _lent(member: Node, held: float, key: Key) -> float:
        return min(held, _stated(member, key, "lendingLimit", math.inf))


hierarchy_of = memoize(Hierarchy)
