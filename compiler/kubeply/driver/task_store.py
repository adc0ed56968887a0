"""The objects of many tasks, found by their keys. A task is merged only when one of its objects is wanted."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import PlainSerializer, PlainValidator

from kubeply.checks.cluster.index import Index, Key, Postings, Question
from kubeply.checks.cluster.world import GAP
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.reads import digest, unrecorded
from kubeply.kube.manifest import Manifest

ANYTHING = ((GAP.space, ""),)


@memoize
def _written(asked: frozenset[Question]) -> str:
    return json.dumps(sorted(asked))


@memoize
def _read(text: str) -> frozenset[Question]:
    return frozenset(Question(space, tuple(names), near) for space, names, near in json.loads(text))


# Many tasks ask just the same. As one text, that is read once, and answered once.
Asked = Annotated[frozenset[Question], PlainValidator(_read), PlainSerializer(_written)]


class Holding(NamedTuple):
    """What one task gives a cluster, as far as the others need to know."""

    keys: tuple[Key, ...]
    version: str  # it changes whenever its objects may have


def keys_of(manifests: Sequence[Manifest] | None) -> tuple[Key, ...]:
    if manifests is None:
        return ANYTHING
    return tuple(sorted(Index(manifests, manifests[0].target).keys)) if manifests else ()


class TaskStore:
    def __init__(self, holdings: Mapping[str, Holding], make: Callable[[str], Sequence[Manifest] | None]) -> None:
        self._holdings = holdings
        self._make = make
        self._indexes: dict[str, Index | None] = {}
        self._manifests: dict[Node, Manifest] = {}
        self._versions: dict[Question | frozenset[Question], int] = {}

    @property
    def spaces(self) -> Set[str]:
        return self._every_posting.spaces.keys()

    def answer(self, question: Question) -> Iterator[Node]:
        seen = set()
        for name in self._every_posting.answer(question):
            if name not in seen and (index := self._index(name)):
                seen.add(name)
                yield from index.answer(question)

    def manifest(self, node: Node) -> Manifest | None:
        return self._manifests.get(node)

    def version_of(self, asked: frozenset[Question]) -> int:
        """It changes whenever the answer to one of these may have."""
        if asked not in self._versions:
            self._versions[asked] = sum(self._version(each) for each in asked if each.space in self.spaces) % (1 << 62)
        return self._versions[asked]

    def _version(self, question: Question) -> int:
        if question not in self._versions:
            versions = [self._holdings[name].version for name in dict.fromkeys(self._every_posting.answer(question))]
            self._versions[question] = int(digest(*question, versions), 16) if versions else 0
        return self._versions[question]

    @cached_property
    def _every_posting(self) -> Postings[str]:
        return self.postings(None)

    def postings(self, spaces: Collection[str] | None) -> Postings[str]:
        postings: Postings[str] = Postings()
        for name, (keys, _) in self._holdings.items():
            postings.add(name, keys if spaces is None else [key for key in keys if key[0] in spaces])
        return postings

    def _index(self, name: str) -> Index | None:
        if name not in self._indexes:
            manifests = unrecorded(lambda: self._make(name)) or ()  # whoever asked is held to `version_of`
            self._manifests |= {manifest.node: manifest for manifest in manifests}
            self._indexes[name] = Index(manifests, manifests[0].target) if manifests else None
        return self._indexes[name]
