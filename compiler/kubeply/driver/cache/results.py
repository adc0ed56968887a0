"""Each task's results, with what was read to make them. One is used again while every read has the same answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from msgspec.msgpack import Decoder

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.memory import trimming
from kubeply.core.reads import Read, digest_of, is_repeatable, recorded
from kubeply.core.workers import Staged, in_step
from kubeply.driver.cache.answers import Answers, head_of
from kubeply.driver.cache.store import Store, encoded
from kubeply.language.project_index import Task

_Value = TypeVar("_Value")


class Spread(Protocol):
    """Does the work for each task, in any process, and `take`s each result in this one."""

    def __call__(
        self, work: Callable[[Task], Staged[_Value]], tasks: Sequence[Task], take: Callable[[Task, _Value], None], /
    ) -> None: ...


# A read that has no answer: the result holds a Secret's data.
CONFIDENTIAL = ("confidential",)


class Entry(NamedTuple, Generic[_Value]):
    value: _Value
    version: str = ""  # the digest of its key and of the answer to each read; empty for a launch, which is not kept
    reads: Sequence[Read] = ()
    is_repeatable: bool = True


class Encoded(Struct, frozen=True):
    """An entry on its way to the store. That is also the quickest form in which to send it to another process."""

    key: str
    data: bytes


# By sort and arguments, and then by task: its last entry.
Memory = dict[tuple[object, ...], dict[str, Entry[Any]]]


class Sort(Generic[_Value]):
    """A sort of result. `diagnostics` gives those that one holds."""

    def __init__(
        self, name: str, type_: Any, diagnostics: Callable[[_Value], Iterable[Diagnostic]] = lambda _: ()
    ) -> None:
        self.name = name
        self.diagnostics = diagnostics
        self._type = type_

    @cached_property
    def decoder(self) -> Decoder[tuple[_Value, str, list[Read]]]:
        return Decoder(tuple[self._type, str, list[Read]])  # type: ignore[name-defined]


def in_this_process(
    work: Callable[[Task], Staged[_Value]], tasks: Sequence[Task], take: Callable[[Task, _Value], None]
) -> None:
    for task in trimming(tasks):
        take(task, in_step([work(task)])[0])


class Cache:
    """Its results lie in `memory`, which an editor hands from one build to the next, and in `store`."""

    def __init__(
        self,
        answers: Answers,
        store: Store | None,
        memory: Memory,
        without_secrets: Callable[[Sequence[Diagnostic]], Sequence[Diagnostic]],
    ) -> None:
        self.answers = answers
        self.store = store
        self.memory = {key: dict(entries) for key, entries in memory.items()}
        self._without_secrets = without_secrets
        self._is_repeatable = True

    @property
    def is_repeatable(self) -> bool:
        """Whether all that was worked out so far follows from what `answers` has asked."""
        return self._is_repeatable and is_repeatable() and not self.answers.disk.has_changed

    def each(
        self,
        sort: Sort[_Value],
        arguments: tuple[object, ...],
        tasks: Sequence[Task],
        work: Callable[[Task], Staged[_Value]],
        spread: Spread = in_this_process,
        holds: Callable[[_Value], bool] = lambda value: True,
    ) -> dict[str, Entry[_Value]]:
        """By the tasks' keys. `work` is done for those that have no result, or one that no longer `holds`."""
        found = self.recall(sort, arguments, tasks, holds)

        def take(task: Task, made: Entry[_Value] | Encoded) -> None:
            found[task.key] = self.keep(sort, arguments, task, made)

        if stale := [task for task in tasks if task.key not in found]:
            spread(lambda task: self.entry(sort, arguments, task, work(task)), stale, take)
            self.flush()
        return {task.key: found[task.key] for task in tasks}

    def recall(
        self, sort: Sort[_Value], arguments: tuple[object, ...], tasks: Sequence[Task], holds: Callable[[_Value], bool]
    ) -> dict[str, Entry[_Value]]:
        found, wanted, memory = {}, {}, self.memory.setdefault((sort, arguments), {})
        for task in (task for task in tasks if task.is_as_written):
            key, entry = self._key(sort, arguments, task), memory.get(task.name)
            if entry and entry.version == self._version(key, entry.reads) and holds(entry.value):
                found[task.key] = entry
            else:
                wanted[key] = task
        for key, (value, version, reads) in self.store.get(wanted, sort.decoder).items() if self.store else ():
            if version == self._version(key, reads) and holds(value):
                task = wanted[key]
                found[task.key] = memory[task.name] = Entry(value, version, reads)
        return found

    def entry(
        self, sort: Sort[_Value], arguments: tuple[object, ...], task: Task, work: Staged[_Value]
    ) -> Staged[Entry[_Value] | Encoded]:
        """It is sealed by the process that did the work, which alone knows the files as it read them."""
        if not task.is_as_written:
            return Entry((yield from work))
        value, noted = yield from recorded(work)
        key, reads = self._key(sort, arguments, task), sorted(noted - {CONFIDENTIAL, ("task", "get", task.name)})
        version = self._version(key, reads)
        is_wanted = self.store and not self.store.is_read_only and self.is_repeatable and CONFIDENTIAL not in noted
        if is_wanted and self._may_store(list(sort.diagnostics(value))) and (data := encoded((value, version, reads))):
            return Encoded(key, data)
        return Entry(value, version, reads, self.is_repeatable)

    def keep(
        self, sort: Sort[_Value], arguments: tuple[object, ...], task: Task, made: Entry[_Value] | Encoded
    ) -> Entry[_Value]:
        entry = Entry(*sort.decoder.decode(made.data)) if isinstance(made, Encoded) else made
        if entry.version:
            self.memory.setdefault((sort, arguments), {})[task.name] = entry
            self._is_repeatable &= entry.is_repeatable
            # Asking here, too, makes this process know of every file that a worker read.
            if self.store and any(read[0] in ("file", "helm") for read in entry.reads):
                self._is_repeatable &= entry.version == self._version(self._key(sort, arguments, task), entry.reads)
        if self.store and isinstance(made, Encoded):
            self.store.add(made.key, made.data)
        return entry

    def flush(self) -> None:
        if self.store:
            self.store.flush()

    def _may_store(self, diagnostics: Sequence[Diagnostic]) -> bool:
        """An error may be the machine's, and a diagnostic may quote a line that holds a Secret's value."""
        is_clean = not any(each.severity == "error" for each in diagnostics)
        return is_clean and list(self._without_secrets(diagnostics)) == diagnostics

    def _key(self, sort: Sort[_Value], arguments: tuple[object, ...], task: Task) -> str:
        own = self.answers.source(task.origin.source)
        lacks_examples = task.is_launched and task.is_manual
        return f"{sort.name} {arguments} {head_of(task)} {lacks_examples} {own} {self.answers.platform}"

    def _version(self, key: str, reads: Sequence[Read]) -> str:
        return digest_of("".join([key, *map(self.answers.to, reads)]))
