"""The kinds that one project knows. Layers below `operators` ask here, and name no operator themselves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from kubeply.core.memory import interned
from kubeply.core.nodes import Node
from kubeply.core.reads import note, unrecorded
from kubeply.kube.kinds import BUILT_IN_KINDS, UNDESCRIBED, HasTraits, Kind, Pod, group_of
from kubeply.kube.stray_containers import is_missed_by


class Operator(HasTraits):
    """All that kubeply knows of one operator."""

    def __init__(self, kinds: Sequence[Kind] = (), *, traits: Iterable[object] = ()) -> None:
        super().__init__(traits)
        self.kinds = kinds


class OperatorEntry(Struct, frozen=True):
    """What must be known of an operator before its code is loaded."""

    names: tuple[str, ...]  # its keys in a Cluster's `operators`
    groups: tuple[str, ...]  # the API groups of its kinds
    load: Callable[[], Operator]
    marks: tuple[str, ...] = ()  # domains of the labels and annotations by which it acts on objects of other groups


class Catalogue:
    """Catalogues hash by identity."""

    def __init__(self, entries: Sequence[OperatorEntry] = (), listed: Collection[str] = ()) -> None:
        # Those that some Cluster lists come first, so that a search through them all seldom loads another.
        self.entries = sorted(entries, key=lambda entry: not any(name in listed for name in entry.names))
        self.operator_names = [name for entry in entries for name in entry.names]
        # The names that the project gives to roles that take any. Only a name that no kind fixes pays for the search.
        self.free_roles: Callable[[], Iterable[frozenset[str]]] = tuple
        self._own = list(BUILT_IN_KINDS)
        self._kinds = {(kind.group, kind.name): kind for kind in BUILT_IN_KINDS}
        self._operators: dict[OperatorEntry, Operator] = {}

    def describe(self, kind: Kind) -> None:
        """Adds a kind of the project's own."""
        self._own.append(kind)
        self._kinds[kind.group, kind.name] = kind

    def operator(self, entry: OperatorEntry) -> Operator:
        if entry not in self._operators:
            self._operators[entry] = entry.load()
        return self._operators[entry]

    def operators(self) -> Iterator[Operator]:
        """Loads each one as it is reached."""
        return map(self.operator, self.entries)

    def operators_of(self, group: str) -> list[Operator]:
        return [self.operator(entry) for entry in self.entries if group in entry.groups]

    def kinds(self) -> Iterator[Kind]:
        """Every described kind. Operators are loaded as they are reached, so stop early where that will do."""
        yield from self._own
        for operator in self.operators():
            yield from (kind for kind in operator.kinds if kind.is_described)

    def kind(self, group: str, name: str) -> Kind:
        """One that is not described has no roles."""
        if (kind := self._kinds.get((group, name))) is None:
            shipped = (kind for operator in self.operators_of(group) for kind in operator.kinds)
            found = next((kind for kind in shipped if (kind.group, kind.name) == (group, name)), None)
            kind = self._kinds[group, name] = found or Kind(group, name, UNDESCRIBED)
        return kind

    def kind_of(self, manifest: Node) -> Kind:
        """An object that has containers, none of which its WorkloadKind finds, counts as undescribed."""
        kind = self.kind(group_of(manifest["apiVersion"].text), manifest["kind"].text)
        if kind.document.is_set and is_missed_by(kind, manifest):
            return _undescribed(kind)
        return kind

    def pods_of(self, manifest: Node) -> tuple[Pod, ...]:
        return self.kind_of(manifest).pods_in(manifest)

    def has_role(self, name: object) -> bool:
        is_fixed = any(name in kind.role_names for kind in self.kinds())
        note("role", str(name))
        return is_fixed or unrecorded(lambda: any(name in names for names in self.free_roles()))

    def role_names(self) -> frozenset[str]:
        """Loads every operator."""
        note("roles")
        fixed = frozenset(name for kind in self.kinds() for name in kind.role_names)
        return unrecorded(lambda: fixed.union(*self.free_roles()))


@interned
def _undescribed(kind: Kind) -> Kind:
    return Kind(kind.group, kind.name, UNDESCRIBED)


# Kubernetes' own kinds alone.
BUILT_IN = Catalogue()
