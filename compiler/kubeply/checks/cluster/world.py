"""All that is known of a cluster, as one check sees it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from kubeply.checks.cluster.index import (
    Index,
    ObjectStore,
    Question,
    kind_name,
    labelled,
    mentioned,
    named,
    namespace_of,
    pod_labels,
)
from kubeply.checks.cluster.registry import references_of
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

__all__ = ["GAP", "Objects", "World", "namespace_of"]

# What a task offers when it does not compile: it may hold anything, so nothing is known to be absent.
GAP = Question("?")
_NOTHING = Index((), Target())
_Subject = TypeVar("_Subject", bound=Hashable)
_Result = TypeVar("_Result")


class Objects(tuple[Node, ...]):
    """Hashes by identity, so that what a memoized function makes of 5,000 Nodes is found again at once."""

    __slots__ = ()

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other


_NONE = Objects()


class World:
    """Stores of objects above an inventory. An object hides any of its kind, namespace and name in a lower store.

    A kind is spelt as `Service` or `apps/Deployment`. A namespace of None stands for any, and suits the kinds that have
    none. Every question is noted in `asked`, from which a build tells whose answers other tasks would change.
    """

    def __init__(
        self,
        store: ObjectStore,
        below: World | None = None,
        *,
        has_gaps: bool = False,
        doubtful: ObjectStore | None = None,
    ) -> None:
        """The lowest store is the inventory.

        `has_gaps` says that objects are missing from this store. `doubtful` holds objects that exist in some form, but
        whose contents prove nothing, as when two files define one differently.
        """
        self.doubtful = doubtful
        self.store = store
        self.below = below
        self._lowest: World = below._lowest if below else self
        self.inventory: ObjectStore = self._lowest.store
        self.has_gaps: bool = has_gaps or bool(below and below.has_gaps)
        self.asked: set[Question] = set()
        self._all: dict[Question, Objects] = {}
        self._recalled: dict[object, tuple[Any, set[Question], set[str]]] = {}

    @classmethod
    def of(cls, target: Target, objects: Iterable[Node | Manifest] = (), inventory: Iterable[Node] = ()) -> World:
        return cls(Index(objects, target), cls(Index(inventory, target)))

    def with_inventory(self, objects: Sequence[Node], target: Target) -> World:
        """The same stores over an inventory that also has these objects, in place of any that they repeat."""
        if self.below:
            return World(self.store, self.below.with_inventory(objects, target), has_gaps=self.has_gaps)
        added = World(Index(objects, target))
        kept = self.store.nodes if isinstance(self.store, Index) else ()
        return World(Index([*objects, *(node for node in kept if not added._hides(node))], target))

    def get(self, kind: str, name: str, namespace: str | None = None) -> Node:
        """The object, or `ABSENT`."""
        found = self._settled(_by_name(kind, namespace, name)) if name else _NONE
        return found[0] if found else ABSENT

    def all(self, kind: str, namespace: str | None = None) -> Objects:
        """It is the very same tuple for all the tasks that add no object of this kind."""
        return self._settled(_by_name(kind, namespace))

    def is_complete(self, kind: str, namespace: str | None = None) -> bool:
        """Whether the inventory has an object of this kind here, and so is taken to have them all."""
        if not self._lowest._every(_by_name(kind, namespace)):
            return False
        return kind == "Node" or self.is_whole()

    def is_whole(self) -> bool:
        """Whether every task compiled, so that what none of them holds is really not deployed."""
        self.asked.add(GAP)
        return not self.has_gaps

    def is_in_doubt(self, question: Question) -> bool:
        """Whether an object whose contents are not settled may be an answer."""
        return self.doubtful is not None and any(True for _ in self.doubtful.answer(question))

    def prepare(self) -> None:
        """Arranges the objects now, so that processes that are forked later share the work."""
        self._every(_by_name("Namespace", None))
        self._every(_by_name("Node", None))

    def is_deployed(self, node: Node) -> bool:
        """Whether the object is a task's or the input's, and not the inventory's."""
        return self.inventory.manifest(node) is None

    def manifest(self, node: Node) -> Manifest:
        """Of an object that was found here."""
        world: World | None = self
        while world:
            if manifest := world.store.manifest(node):
                return manifest
            world = world.below
        raise LookupError(node)

    def pods(self, labels: Mapping[str, str], namespace: str | None) -> Iterator[tuple[Manifest, Pod]]:
        """The pods whose templates have all these labels. With none, it is every pod that has any label."""
        pairs = tuple(f"{key}={value}" for key, value in labels.items())
        for node in _once(self.ask(Question(labelled(namespace), pairs))):
            manifest = self.manifest(node)
            for pod in manifest.pods:
                if labels.items() <= pod_labels(manifest, pod).items():
                    yield manifest, pod

    def selected(self, selector: Node, namespace: str | None) -> Iterator[tuple[Manifest, Pod]]:
        """The pods whose templates a LabelSelector matches."""
        for manifest, pod in self.pods(labels_of(selector["matchLabels"]), namespace):
            if selects(selector, pod_labels(manifest, pod)):
                yield manifest, pod

    def referrers(self, kind: str, name: str, namespace: str | None = None) -> Iterator[Node]:
        """The objects that name this one, by what `references` declares. It need not exist."""
        return self.ask(Question(mentioned(kind, namespace), (name,)))

    def neighbours(self, manifest: Manifest) -> Sequence[Node]:
        """What `pod_sets` needs: the autoscalers that name the object, and the objects that it names."""
        return _Neighbours(manifest, self)

    def ask(self, question: Question) -> Iterator[Node]:
        """Lazily, so take no more than is needed."""
        self.asked.add(question)
        return self._answer(question)

    def recall(self, work: Callable[[_Subject, World], _Result], subject: _Subject) -> _Result:
        """What `work` gives here. It is done once for all the tasks whose own objects have no part in it."""
        if self.below is None or self.doubtful or self.has_gaps:
            return work(subject, self)
        if (known := self.below._recalled.get((work, subject))) is None:
            bare = World(_NOTHING, self.below)
            result: _Result = work(subject, bare)
            known = self.below._recalled[work, subject] = result, bare.asked, {each.space for each in bare.asked}
        result, asked, spaces = known
        if not self.store.spaces.isdisjoint(spaces):
            return work(subject, self)
        self.asked |= asked
        return result

    def _answer(self, question: Question) -> Iterator[Node]:
        yield from self.store.answer(question)
        if self.below:
            for node in self.below._answer(question):
                if not self._hides(node):
                    yield node

    def _hides(self, node: Node) -> bool:
        name = node["metadata"]["name"].text
        same = Question(named(kind_name(node), namespace_of(node)), (name,))
        return bool(name) and any(True for _ in self.store.answer(same))

    def _settled(self, question: Question) -> Objects:
        self.asked.add(question)
        # Most questions are of kinds that a task has none of, and were answered for the task before it.
        if self.below and question.space not in self.store.spaces:
            found = self.below._all.get(question)
            return self.below._every(question) if found is None else found
        return self._every(question)

    def _every(self, question: Question) -> Objects:
        if (found := self._all.get(question)) is None:
            if any(True for _ in self.store.answer(question)):
                found = Objects(_once(self._answer(question)))
            else:
                found = self.below._every(question) if self.below else _NONE
            self._all[question] = found
        return found


class _Neighbours(Sequence[Node]):
    """Looked up only if the kind's count reads them, which few do."""

    def __init__(self, manifest: Manifest, world: World) -> None:
        self._manifest = manifest
        self._world = world

    @cached_property
    def _nodes(self) -> list[Node]:
        manifest, world = self._manifest, self._world
        found = [*world.referrers(kind_name(manifest.node), manifest.name.text, manifest.namespace)]
        found += (world.get(each.kind, each.at.text, each.namespace) for each in references_of(manifest))
        return [node for node in dict.fromkeys(found) if node.is_set]

    def __len__(self) -> int:
        return len(self._nodes)

    def __getitem__(self, index: Any) -> Any:
        return self._nodes[index]


@memoize
def _by_name(kind: str, namespace: str | None, *name: str) -> Question:
    return Question(named(kind, namespace), name)


def _once(nodes: Iterable[Node]) -> Iterator[Node]:
    seen = set()
    for node in nodes:
        if node not in seen:
            seen.add(node)
            yield node
