"""The live objects that each workload owns, however many others stand between it and its pods."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.features.live.listing import Listing, Query
from kubeply.kube.catalogue import Catalogue, Operator
from kubeply.kube.live_pods import LivePods, Observed
from kubeply.kube.manifest import Manifest

_MADE_BY_KUBERNETES = {"Deployment": ["apps/ReplicaSet"], "CronJob": ["batch/Job"]}
# Where a controller is not known, these may stand below it and have failed to make any pod.
_USUAL = ("apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "batch/Job")
_PLAIN = LivePods()


@memoize
def _live_pods_of(operator: Operator) -> LivePods:
    observed = operator.trait(Observed)
    return import_module(observed.module).LIVE_PODS if observed else _PLAIN


def live_pods_of(group: str, catalogue: Catalogue) -> LivePods:
    return next(map(_live_pods_of, catalogue.operators_of(group)), _PLAIN)


def is_custom(manifest: Manifest) -> bool:
    return "." in manifest.kind.group


def uid_of(live: Node) -> str:
    return live["metadata"]["uid"].text


def time_of(event: Node) -> str:
    times = event["series"]["lastObservedTime"], event["lastTimestamp"], event["eventTime"]
    return (next(filter(None, times), None) or event["metadata"]["creationTimestamp"]).text[:19]


class Owned:
    """`workloads` are the live ones. Only their namespaces are listed."""

    def __init__(self, listing: Listing, workloads: Sequence[Manifest]) -> None:
        self.listing = listing
        namespaces = dict.fromkeys(each.namespace for each in workloads)
        basics = [Query("v1", kind, namespace) for namespace in namespaces for kind in ("Pod", "Event")]
        self._fetch([*basics, *(query for each in workloads for query in _made_by(each))])
        self.needed = set(listing.denied)
        # A pod's owner may be of any kind, and so may that one's.
        searched = {each.namespace for each in workloads if is_custom(each)}
        owners = [pod for namespace in searched for pod in self._of_kind("Pod", namespace)]
        while queries := self._fetch(query for each in owners for query in _owners_of(each)):
            owners = [each for query in queries for each in listing.all(query)]
        self._children: defaultdict[str, dict[str, Node]] = defaultdict(dict)
        self._events: defaultdict[object, list[Node]] = defaultdict(list)
        for query, live in listing.everything():
            for owner in live["metadata"]["ownerReferences"]:
                self._children[owner["uid"].text][uid_of(live)] = live
            if query.key[:2] == ("", "Event"):
                about = live["involvedObject"]
                self._events[about["uid"].text or (about["kind"].text, query.namespace, about["name"].text)].append(
                    live
                )

    def _fetch(self, queries: Iterable[Query]) -> list[Query]:
        new = list({query.key: query for query in queries if not self.listing.has_asked(query)}.values())
        self.listing.fetch(new)
        return new

    def _of_kind(self, kind: str, namespace: str) -> Iterator[Node]:
        return (live for query, live in self.listing.everything() if query.key == ("", kind, namespace))

    def children(self, live: Node) -> list[Node]:
        return [each for each in self._children[uid_of(live)].values() if not each["metadata"]["deletionTimestamp"]]

    def below(self, tops: Iterable[Node]) -> list[Node]:
        """These, and all that they own."""
        found = {uid_of(top): top for top in tops}
        pending = list(found.values())
        for live in pending:
            for child in self.children(live):
                if uid_of(child) not in found:
                    found[uid_of(child)] = child
                    pending.append(child)
        return list(found.values())

    def events(self, live: Node) -> list[Node]:
        """The latest first."""
        named = live["kind"].text, live["metadata"]["namespace"].text, live["metadata"]["name"].text
        return sorted([*self._events[uid_of(live)], *self._events[named]], key=time_of, reverse=True)


def _made_by(workload: Manifest) -> Iterator[Query]:
    catalogue = workload.target.catalogue
    made = [kind for operator in catalogue.operators() for kind in _live_pods_of(operator).makes(workload)]
    if not is_custom(workload):
        made += _MADE_BY_KUBERNETES.get(workload.kind.name, ())
    elif live_pods_of(workload.kind.group, catalogue) is _PLAIN:
        made += _USUAL
    for group, _, kind in (each.rpartition("/") for each in made):
        yield Query(f"{group}/", kind, workload.namespace)


def _owners_of(live: Node) -> Iterator[Query]:
    for owner in live["metadata"]["ownerReferences"]:
        group, kind = owner["apiVersion"].text.rpartition("/")[0], owner["kind"].text
        # Anyone who can make a pod writes these, and kubectl reads a comma as a list of kinds.
        is_plain = re.fullmatch(r"[A-Za-z0-9]+ [a-z0-9][-a-z0-9.]*[a-z0-9]", f"{kind} {group}")
        if is_plain and kind.lower() not in ("secret", "secrets"):
            yield Query(f"{group}/", kind, live["metadata"]["namespace"].text)
