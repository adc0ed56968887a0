"""Finds objects by key. A key is plain text, so what a check asked and what a task offers can cross processes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from kubeply.checks.cluster.misses import Misses
from kubeply.checks.cluster.registry import Reference, references_of
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Kind, Pod
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

_Item = TypeVar("_Item", bound=Hashable)
# A space and a name in it. A space's first character tells what its names are: see the functions that make them.
Key = tuple[str, str]


class Question(NamedTuple):
    """What has all of these names in a space; or anything in it, with no names; or a name that `near` just misses."""

    space: str
    names: tuple[str, ...] = ()
    near: str = ""


def named(kind: str, namespace: str | None) -> str:
    """The space of objects' names, in one namespace or in any."""
    return f"={kind}" if namespace is None else f"={kind} {namespace}"


def labelled(namespace: str | None, of: str = "") -> str:
    """The space of pods' labels, or those `of` Services, each as `key=value`."""
    return f"#{of}" if namespace is None else f"#{of} {namespace}"


def mentioned(kind: str, namespace: str | None) -> str:
    """The space of the names by which objects refer to those of a kind."""
    return f">{kind}" if namespace is None else f">{kind} {namespace}"


def kind_name(node: Node) -> str:
    """`Service`, or `apps/Deployment`."""
    return _kind_name(node["apiVersion"].text, node["kind"].text)


def _kind_name(api_version: str, kind: str) -> str:
    group = api_version.rpartition("/")[0]
    return f"{group}/{kind}" if group else kind


def namespace_of(node: Node) -> str:
    """As `Manifest.namespace`."""
    return node["metadata"]["namespace"].text


def _name_keys(node: Node) -> tuple[Key, Key]:
    metadata = node["metadata"]
    anywhere, here = _name_spaces(node["apiVersion"].text, node["kind"].text, metadata["namespace"].text)
    name = metadata["name"].text
    return (anywhere, name), (here, name)


@memoize
def _name_spaces(api_version: str, kind: str, namespace: str) -> tuple[str, str]:
    kind = _kind_name(api_version, kind)
    return named(kind, None), named(kind, namespace)


def _label_keys(manifest: Manifest) -> list[Key]:
    if manifest.kind.name == "Service" and not manifest.kind.group:
        return _keys_of_pairs(manifest.namespace, "Service", *label_pairs(manifest.metadata["labels"]))
    pairs = [f"{key}={manifest.name.text}" for key in _name_labels(manifest.kind)]
    for pod in manifest.pods:
        if "metadata" in pod.template.fields:
            pairs += label_pairs(pod.template["metadata"]["labels"])
    return _keys_of_pairs(manifest.namespace, "", *pairs)


def _keys_of_pairs(namespace: str, of: str, *pairs: str) -> list[Key]:
    spaces = _label_spaces(namespace, of)
    return [(space, pair) for pair in dict.fromkeys(pairs) for space in spaces] if pairs else []


@memoize
def _label_spaces(namespace: str, of: str) -> tuple[str, str]:
    return labelled(namespace, of), labelled(None, of)


class NameLabels(Struct, frozen=True):
    """A kind's trait: the labels by which its controller marks each pod with the object's own name."""

    keys: tuple[str, ...]


@memoize
def _name_labels(kind: Kind) -> tuple[str, ...]:
    if (kind.group, kind.name) == ("batch", "Job"):
        return "job-name", "batch.kubernetes.io/job-name"
    return trait.keys if (trait := kind.trait(NameLabels)) else ()


def pod_labels(manifest: Manifest, pod: Pod) -> Mapping[str, str]:
    """Those of its template, and those that its controller is known to add."""
    own = labels_of(pod.template["metadata"]["labels"])
    return {**own, **dict.fromkeys(keys, manifest.name.text)} if (keys := _name_labels(manifest.kind)) else own


@memoize
def label_pairs(labels: Node) -> tuple[str, ...]:
    return tuple(f"{key}={value.text}" for key, value in labels.fields.items())


def _reference_keys(manifest: Manifest) -> Iterable[Key]:
    return map(_reference_key, references_of(manifest))


@memoize
def _reference_key(reference: Reference) -> Key:
    return mentioned(reference.kind, reference.namespace), reference.at.text


class Postings(Generic[_Item]):
    """Items by key, in the order in which they were added."""

    def __init__(self) -> None:
        self.spaces: defaultdict[str, dict[str, dict[_Item, None]]] = defaultdict(dict)
        self._misses: dict[str, Misses] = {}

    def add(self, item: _Item, keys: Iterable[Key]) -> None:
        for space, name in keys:
            self.spaces[space].setdefault(name, {})[item] = None

    def answer(self, question: Question) -> Iterable[_Item]:
        space, names, near = question
        if not (by_name := self.spaces.get(space)):
            return ()
        if len(names) == 1:
            return by_name.get(names[0], ())
        if names:
            fewest, *others = sorted((by_name.get(name, {}) for name in names), key=len)
            return (item for item in fewest if all(item in each for each in others))
        if not near:
            return (item for items in by_name.values() for item in items)
        if space not in self._misses:
            self._misses[space] = Misses(by_name)
        return (item for name in self._misses[space].of(near) for item in by_name[name])


class ObjectStore(Protocol):
    """Some of a cluster's objects."""

    @property
    def spaces(self) -> Set[str]:
        """Those in which it has any key."""

    def answer(self, question: Question) -> Iterable[Node]: ...

    def manifest(self, node: Node) -> Manifest | None:
        """For an object that it gave as an answer."""


class Index:
    """A store of objects that are at hand. It arranges them for a sort of question when one is first asked."""

    def __init__(self, objects: Iterable[Node | Manifest], target: Target) -> None:
        self.target = target
        self._manifests: dict[Node, Manifest | None] = {}
        for each in objects:
            if isinstance(each, Manifest):
                self._manifests[each.node] = each
            else:
                self._manifests[each] = None
        self._postings: dict[str, Postings[Node]] = {}

    @property
    def nodes(self) -> Sequence[Node]:
        return list(self._manifests)

    @cached_property
    def keys(self) -> Collection[Key]:
        """Every key under which it finds an object, in the order of the objects."""
        found: list[Key] = []
        for manifest in filter(None, map(self.manifest, self._manifests)):
            found += *_name_keys(manifest.node), *_label_keys(manifest), *_reference_keys(manifest)
        return dict.fromkeys(found)

    @cached_property
    def spaces(self) -> set[str]:
        return {space for space, _ in self.keys}

    def answer(self, question: Question) -> Iterable[Node]:
        sort = question.space[0]
        if (postings := self._postings.get(sort)) is None:
            postings = self._postings[sort] = self._arranged(sort)
        return postings.answer(question)

    def _arranged(self, sort: str) -> Postings[Node]:
        postings: Postings[Node] = Postings()
        for node in self._manifests:
            if sort == "=":
                postings.add(node, _name_keys(node))
            elif sort in _KEYS and node["kind"].text != "Node" and (manifest := self.manifest(node)):
                postings.add(node, _KEYS[sort](manifest))
        return postings

    def manifest(self, node: Node) -> Manifest | None:
        if node in self._manifests and self._manifests[node] is None:
            self._manifests[node] = Manifest(node, self.target)
        return self._manifests.get(node)


_KEYS: Mapping[str, Callable[[Manifest], Iterable[Key]]] = {"#": _label_keys, ">": _reference_keys}
