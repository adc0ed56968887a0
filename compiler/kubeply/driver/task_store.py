"""The objects of many tasks, found by their keys. A task is merged only when one of its objects is wanted."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property

from msgspec import Struct

from kubeply.checks.cluster.index import Index, Key, Postings, Question
from kubeply.checks.cluster.world import GAP
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.reads import digest, unrecorded
from kubeply.kube.manifest import Manifest

# A set of questions, as compressed JSON. Many tasks ask just the same, which is then read once and answered once.
Asked = bytes


@memoize
def asked_of(questions: frozenset[Question]) -> Asked:
    return zlib.compress(json.dumps(sorted(questions)).encode(), 1)


@memoize
def questions_in(asked: Asked) -> frozenset[Question]:
    listed = json.loads(zlib.decompress(asked)) if asked else ()
    return frozenset(Question(space, tuple(names), near) for space, names, near in listed)


class Keys(Struct, array_like=True, frozen=True):
    """Those under which a task's objects are found. Many tasks have the same spaces, so those are one text."""

    spaces: str = "[]"  # as JSON
    names: tuple[str, ...] = ()

    def within(self, spaces: frozenset[str] | None) -> Iterable[Key]:
        """With None, all."""
        if spaces is None:
            return zip(_spaces_in(self.spaces), self.names, strict=True)
        return [(space, self.names[position]) for position, space in _positions(self.spaces, spaces)]


@memoize
def _text_of(spaces: tuple[str, ...]) -> str:
    return json.dumps(spaces, separators=(",", ":"))


@memoize
def _spaces_in(text: str) -> list[str]:
    return list(json.loads(text))


@memoize
def _positions(text: str, spaces: frozenset[str]) -> tuple[tuple[int, str], ...]:
    return tuple(each for each in enumerate(_spaces_in(text)) if each[1] in spaces)


def keys_in(index: Index) -> Keys:
    spaces, names = zip(*index.keys, strict=True) if index.keys else ((), ())
    return Keys(_text_of(spaces), names)


ANYTHING = Keys(_text_of((GAP.space,)), ("",))


def keys_of(manifests: Sequence[Manifest] | None) -> Keys:
    if manifests is None:
        return ANYTHING
    return keys_in(Index(manifests, manifests[0].target)) if manifests else Keys()


class Holding(Struct, array_like=True):
    """What one task gives a cluster, as far as the others need to know."""

    keys: Keys
    version: str = ""  # it changes whenever its objects may have


class TaskStore:
    def __init__(self, holdings: Mapping[str, Holding], make: Callable[[str], Sequence[Manifest] | None]) -> None:
        self._holdings = holdings
        self._make = make
        self._indexes: dict[str, Index | None] = {}
        self._manifests: dict[Node, Manifest] = {}
        self._versions: dict[Question | Asked, int] = {}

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

    def version_of(self, asked: Asked) -> int:
        """It changes whenever the answer to one of these may have."""
        if asked not in self._versions:
            answered = (each for each in (questions_in(asked) if self.spaces else ()) if each.space in self.spaces)
            self._versions[asked] = sum(map(self._version, answered)) % (1 << 62)
        return self._versions[asked]

    def _version(self, question: Question) -> int:
        if question not in self._versions:
            versions = [self._holdings[name].version for name in dict.fromkeys(self._every_posting.answer(question))]
            self._versions[question] = int(digest(*question, versions), 16) if versions else 0
        return self._versions[question]

    @cached_property
    def _every_posting(self) -> Postings[str]:
        return self.postings(None)

    def postings(self, spaces: frozenset[str] | None) -> Postings[str]:
        postings: Postings[str] = Postings()
        texts = {each.keys.spaces for each in self._holdings.values()}
        wanted = texts if spaces is None else {text for text in texts if _positions(text, spaces)}
        for name in (
            sorted(name for name, each in self._holdings.items() if each.keys.spaces in wanted) if wanted else ()
        ):
            postings.add(name, self._holdings[name].keys.within(spaces))
        return postings

    def load(self, name: str) -> None:
        """Makes a task's objects now, if it is one of these."""
        if name in self._holdings:
            self._index(name)

    def _index(self, name: str) -> Index | None:
        if name not in self._indexes:
            manifests = unrecorded(lambda: self._make(name)) or ()  # whoever asked is held to `version_of`
            self._manifests |= {manifest.node: manifest for manifest in manifests}
            self._indexes[name] = Index(manifests, manifests[0].target) if manifests else None
        return self._indexes[name]
