"""Selectors that just miss the pods or Services that they were meant for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from msgspec import Struct

from kubeply.checks.cluster.index import Question, kind_name, labelled, pod_labels
from kubeply.checks.cluster.misses import is_slip, just_misses
from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, node_of
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

SELECTS_NOTHING = Code(
    "selects-nothing",
    trigger="The selector of a Service, monitor, budget or NetworkPolicy matches no known object, "
    "but would with one value corrected or one of several keys dropped.",
    effect="The Service has no endpoints, nothing is scraped, or the budget or policy protects nothing.",
    fix="Make the selector and the labels agree.",
)

BUDGET = "policy/PodDisruptionBudget"
POD_MONITOR = "monitoring.coreos.com/PodMonitor"
SERVICE_MONITOR = "monitoring.coreos.com/ServiceMonitor"
_POLICY = "networking.k8s.io/NetworkPolicy"
# No selector is followed to more than this many objects, so that one which matches all of them costs little.
MOST_MATCHES = 50
# Kubernetes' controllers add these to pods, and others that have a domain.
_ADDED = ("controller-uid", "job-name", "pod-template-hash", "controller-revision-hash", "pod-template-generation")
_NAME = "app.kubernetes.io/name"  # a typed workload's pods have it, and people select by `app`


class Labelled(Struct, frozen=True):
    """A pod or a Service, as a selector sees it."""

    owner: Manifest
    labels: Mapping[str, str]
    at: Node


def selector_of(node: Node) -> Node:
    """The keys and values that an object's selector asks for."""
    spec = node["spec"]
    return (
        spec["selector"] if node["kind"].text == "Service" else (spec["podSelector"] or spec["selector"])["matchLabels"]
    )


def watched_namespaces(manifest: Manifest) -> list[str | None]:
    """A monitor may look beyond its own."""
    chosen = manifest.spec["namespaceSelector"]
    return [None] if chosen["any"] else [name.text for name in chosen["matchNames"]] or [manifest.namespace]


@references(["Service", BUDGET, POD_MONITOR, SERVICE_MONITOR, _POLICY])
def selector_mark(manifest: Manifest) -> Iterator[Reference]:
    """One of its selector's pairs, by which `selecting` finds the object. A long value is seldom shared."""
    if (selector := selector_of(manifest.node)).fields:
        kind = f"selector of {kind_name(manifest.node)}"
        yield Reference(kind, _longest_pair(selector), manifest.namespace, is_optional=True)


@memoize
def _longest_pair(selector: Node) -> Node:
    wanted = labels_of(selector)
    key = max(wanted, key=lambda key: (len(wanted[key]), key))
    return node_of(f"{key}={wanted[key]}")


def selecting(world: World, kind: str, labels: Mapping[str, str], namespace: str) -> Iterator[Node]:
    """The objects of a kind whose selectors' keys and values are all among these labels."""
    for key, value in labels.items():
        for other in islice(world.referrers(f"selector of {kind}", f"{key}={value}", namespace), MOST_MATCHES):
            if labels_of(selector_of(other)).items() <= labels.items():
                yield other


@cluster_check(["Service", BUDGET, POD_MONITOR, SERVICE_MONITOR, _POLICY])
def selector_matches(manifest: Manifest, world: World) -> Iterator[Finding]:
    selector = selector_of(manifest.node)
    wanted = labels_of(selector)
    if not wanted or manifest.spec["type"].text == "ExternalName":
        return
    of = "Service" if kind_name(manifest.node) == SERVICE_MONITOR else ""
    spaces = [labelled(namespace, of) for namespace in watched_namespaces(manifest)]
    for question in (_having(space, wanted) for space in spaces):
        if world.is_in_doubt(question):
            return
        for each in _found(world, [question], of):
            if wanted.items() <= each.labels.items():
                return
    near = (Question(space, near=f"{key}={value}") for space in spaces for key, value in wanted.items())
    fewer = (_having(space, wanted, key) for space in spaces for key in wanted if len(wanted) > 1)
    renamed = (_having(space, {_NAME: wanted["app"]}) for space in spaces if wanted.keys() == {"app"})
    candidates = [(each, _differing(wanted, each.labels)) for each in _found(world, chain(near, fewer, renamed), of)]
    if any(all(_may_be_added(key, each) for key in keys) for each, keys in candidates) or not world.is_whole():
        return
    for each, keys in candidates:
        if len(keys) == 1 and _is_meant(manifest, wanted, keys[0], each, world):
            yield _missed(manifest, selector, keys[0], each, of or "pod")
            return
    if of:
        yield from _names_the_pods(manifest, selector, world)


def _names_the_pods(monitor: Manifest, selector: Node, world: World) -> Iterator[Finding]:
    """A ServiceMonitor goes by a Service's own labels, which are easily taken for those that the Service selects by."""
    wanted = labels_of(selector)
    for namespace in watched_namespaces(monitor):
        for owner, pod in islice(world.pods(wanted, namespace), 1):
            for service in islice(selecting(world, "Service", pod_labels(owner, pod), owner.namespace), 1):
                yield SELECTS_NOTHING.warning(
                    selector,
                    f"this ServiceMonitor selects no known Service: `{label(service)}` lacks these labels",
                    help="its pods have them; add them to the Service's `metadata.labels`",
                    also=[("the Service is", service["metadata"]["name"])],
                )
                return


def _having(space: str, wanted: Mapping[str, str], but: str = "") -> Question:
    return Question(space, tuple(f"{key}={value}" for key, value in wanted.items() if key != but))


def _found(world: World, questions: Iterable[Question], of: str) -> Iterator[Labelled]:
    for question in questions:
        for node in islice(world.ask(question), MOST_MATCHES):
            owner = world.manifest(node)
            if of:
                yield Labelled(owner, labels_of(owner.metadata["labels"]), owner.metadata["labels"])
            for pod in () if of else owner.pods:
                yield Labelled(owner, pod_labels(owner, pod), pod.template["metadata"]["labels"] or owner.name)


def _differing(wanted: Mapping[str, str], labels: Mapping[str, str]) -> list[str]:
    return [key for key, value in wanted.items() if labels.get(key) != value]


def _may_be_added(key: str, candidate: Labelled) -> bool:
    """Whether a controller may give the pod this label."""
    kind = candidate.owner.kind
    if key in candidate.labels or not candidate.owner.pods:
        return False
    if not kind.is_described or kind.layout.is_mapped:
        return True
    return "/" in key if "." in kind.group else key in _ADDED or (".kubernetes.io/" in key and key[:4] != "app.")


def _is_meant(manifest: Manifest, wanted: Mapping[str, str], key: str, candidate: Labelled, world: World) -> bool:
    value = candidate.labels.get(key)
    if value is not None and is_slip(wanted[key], value):
        return True
    is_near = value is not None and just_misses(wanted[key], value)
    if len(wanted) == 1 and not is_near and not _misspelt_key(key, wanted[key], candidate):
        return False
    if value is not None and not is_near and candidate.owner.kind.is_batch:
        return False  # a chart's hook, say
    # Pods that have one already are another component, or a database's that mark their own leader as they run.
    if value is not None or candidate.owner.kind.name == "StatefulSet":
        return not any(selecting(world, kind_name(manifest.node), candidate.labels, manifest.namespace))
    return True


def _misspelt_key(key: str, value: str, candidate: Labelled) -> str:
    if key == "app" and key not in candidate.labels and candidate.labels.get(_NAME) == value:
        return _NAME
    return next((its for its, held in candidate.labels.items() if held == value and just_misses(key, its)), "")


def _missed(manifest: Manifest, selector: Node, key: str, candidate: Labelled, noun: str) -> Finding:
    whose = (
        f"`{label(candidate.owner.node)}` has" if noun != "pod" else f"the pods of `{label(candidate.owner.node)}` have"
    )
    if key in candidate.labels:
        reason, help = f"`{key}: {candidate.labels[key]}`", f"write `{key}: {candidate.labels[key]}` here"
    elif other := _misspelt_key(key, selector[key].text, candidate):
        reason, help = f"no label `{key}`", suggest(other)
    else:
        reason, help = f"no label `{key}`", f"drop `{key}` here, or add that label"
    return SELECTS_NOTHING.warning(
        selector[key],
        f"this {manifest.kind.name} selects no known {noun}: {whose} {reason}",
        help=help,
        also=[("the labels are", candidate.at)],
    )
