"""Pods that can each run, but not all at once: gangs, replicas, and the extra pods of an update."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.checks.placement.admission.quotas import Quota
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.codes import GANG_DOES_NOT_FIT, ROLLOUT_HAS_NO_ROOM
from kubeply.checks.placement.judging.wording import counted, role_name, show_pair
from kubeply.checks.placement.nodes.packing import fits_together
from kubeply.checks.placement.nodes.pools import MAX_NODES
from kubeply.checks.placement.nodes.room import Room, ceiling_of, domains_for
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import Counting
from kubeply.kube.manifest import Manifest

_MOST_POOLS = 4
_WITHOUT_SURGE = "set `strategy.rollingUpdate.maxUnavailable: 1`, or `strategy: {type: Recreate}`"


class Shortfall(NamedTuple):
    words: str
    incoming: AdmissionRequest  # the one to have fewer of
    also: Sequence[tuple[str, Node]]
    help: str


class Crowd(NamedTuple):
    """A workload's pods, with what bounds their number. `rooms` is empty where nodes are not judged."""

    manifest: Manifest
    requests_to_admit: Sequence[AdmissionRequest]
    rooms: Sequence[Room]
    quotas: Sequence[Quota]

    def faults(self, gang: Sequence[int]) -> Iterator[Finding]:
        """The first that there is, since each implies the next."""
        manifest, least = self.manifest, [each.pods.least for each in self.requests_to_admit]
        surged = [each.pods.least + each.pods.surge for each in self.requests_to_admit]
        keeps_apart = any(each.pods.exclusive for each in self.requests_to_admit)
        is_rolled_out = manifest.kind.group == "apps" or (keeps_apart and not manifest.kind.is_batch)
        if sum(gang) > 1 and (short := self._shortfall(gang)):
            message = f"{counted(sum(gang), 'pod')} must start together, but {short.words}"
            at = short.incoming.sized_at(gang[self.requests_to_admit.index(short.incoming)]) or manifest.name
            yield GANG_DOES_NOT_FIT.warning(at, message, help=short.help, also=short.also)
        elif is_rolled_out and sum(least) > 1 and (short := self._shortfall(least)):
            message = f"this needs {counted(sum(least), 'pod')} at once, but {short.words}"
            at = short.incoming.counted_at or manifest.name
            yield ROLLOUT_HAS_NO_ROOM.warning(at, message, help=short.help, also=short.also)
        elif surged != least and (short := self._shortfall(surged, is_update=True)):
            counting = manifest.kind.trait(Counting)
            yield ROLLOUT_HAS_NO_ROOM.warning(
                manifest.spec["strategy"] or short.incoming.counted_at or manifest.name,
                f"an update starts new pods before it stops old ones, so it needs {sum(surged):,} at once, "
                f"but {short.words}",
                help=counting.without_surge if counting else _WITHOUT_SURGE,
                also=short.also,
            )

    def _shortfall(self, counts: Sequence[int], *, is_update: bool = False) -> Shortfall | None:
        return self._of_nodes(counts, is_update) or self._of_quota(counts)

    def _of_nodes(self, counts: Sequence[int], is_update: bool) -> Shortfall | None:
        members = [each for each in zip(self.requests_to_admit, self.rooms, counts, strict=False) if each[2]]
        total = sum(counts)
        if all(_goes_anywhere(each) and room.has_nodes(total) for each, room, _ in members):
            return None  # every pod can have a node to itself
        help = f"use fewer or smaller pods; if a pool can grow, say how far in its `{MAX_NODES}`"
        for incoming, room, count in members:
            ceiling = ceiling_of(incoming.pods, room, self.manifest.namespace, is_update=is_update)
            if count > ceiling.most:
                whose = f" of the {count:,} `{role_name(incoming.pod)}` pods" if len(members) > 1 else ""
                words = f"{_pools([room])} can hold only {ceiling.most:,.0f}{whose}"
                also = [(ceiling.why, ceiling.at)] if ceiling.why else []
                return Shortfall(words, incoming, also + _described([room]), help)
        if short := _of_domains(members):
            return short
        if len(members) > 1 and not fits_together(tuple((room, count) for _, room, count in members)):
            rooms = [room for _, room, _ in members]
            roles = " and ".join(f"{count:,} `{role_name(each.pod)}`" for each, _, count in members)
            incoming = max(members, key=lambda each: (each[2], each[0].counted_at.is_set, members.index(each)))[0]
            return Shortfall(f"{_pools(rooms)} cannot hold {roles} at once", incoming, _described(rooms), help)
        return None

    def _of_quota(self, counts: Sequence[int]) -> Shortfall | None:
        for quota in self.quotas:
            for cap in quota.caps:
                if (total := quota.needed(cap, counts)) > cap.most:
                    needed, most = show_pair(cap.resource, total, cap.most)
                    words = f"they take {needed} of `{cap.key}`, and the quota `{quota.name}` allows {most}"
                    shares = {
                        index: cap.use(each.sizes) * counts[index] for index, each in quota.requests_to_admit.items()
                    }
                    incoming = self.requests_to_admit[max(reversed(shares), key=shares.__getitem__)]
                    help = "use fewer or smaller pods, or raise the quota"
                    return Shortfall(words, incoming, [("the quota is set", cap.at)], help)
        return None


def _of_domains(members: Sequence[tuple[AdmissionRequest, Room, int]]) -> Shortfall | None:
    """Roles that each have domains enough may yet want the same ones."""
    needed: Counter[str] = Counter()
    domains: defaultdict[str, dict[object, float]] = defaultdict(dict)
    for incoming, room, count in members:
        if (own := incoming.pods.exclusive) and own.size and not own.spans_roles:
            key = own.key.text
            needed[key] += count // own.size
            domains[key] |= domains_for(own, room)
            if needed[key] > (most := sum(domains[key].values())):
                words = f"{needed[key]:,} groups each need a whole `{key}`, and the pools have {most:,.0f} that suit"
                return Shortfall(
                    words, incoming, [("that is asked for", own.key)], "use fewer groups, or a finer label"
                )
    return None


def _goes_anywhere(incoming: AdmissionRequest) -> bool:
    """Whether where its siblings are is nothing to it."""
    affinity = incoming.spec["affinity"]
    has_terms = affinity["podAffinity"] or affinity["podAntiAffinity"] or incoming.spec["topologySpreadConstraints"]
    return not (has_terms or incoming.pods.exclusive)


def _pools(rooms: Sequence[Room]) -> str:
    names = list(dict.fromkeys(f"`{place.pool.name}`" for room in rooms for place in room.open))
    if len(names) > _MOST_POOLS:
        return f"the {len(names):,} pools that suit them"
    return f"the pool {names[0]}" if len(names) == 1 else f"the pools {', '.join(names[:-1])} and {names[-1]}"


def _described(rooms: Sequence[Room]) -> list[tuple[str, Node]]:
    pools = list(dict.fromkeys(place.pool for room in rooms for place in room.open))[:_MOST_POOLS]
    return [
        (f"`{pool.name}` has its limits", pool.node["spec"]["limits"] or pool.node)
        if pool.is_unsized
        else (f"`{pool.name}` has {'up to ' * pool.is_elastic}{counted(pool.count, 'node')}, as described", pool.node)
        for pool in pools
    ]
