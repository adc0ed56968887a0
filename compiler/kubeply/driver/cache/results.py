"""Each task's results, with what was read to make them. One is used again while every read has the same answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ConfigDict, TypeAdapter

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.reads import Read, digest_of, is_repeatable, recorded
from kubeply.core.workers import Staged, in_step
from kubeply.driver.cache.answers import Answers, head_of
from kubeply.driver.cache.store import Store
from kubeply.language.project_index import Task

_Value = TypeVar("_Value")
Spread = Callable[[Callable[[Task], Staged[Any]], Sequence[Task]], Mapping[str, Any]]
# A read that has no answer: the result holds a Secret's data.
CONFIDENTIAL = ("confidential",)


class Entry(NamedTuple, Generic[_Value]):
    value: _Value
    version: str = ""  # the digest of its key and of the answer to each read; empty for a launch, which is not kept
    reads: Sequence[Read] = ()
    is_repeatable: bool = True
    stored: tuple[str, bytes] | None = None  # its key and its data, on the way to the store


# By sort, arguments and task: its last entry.
Memory = dict[tuple[object, ...], Entry[Any]]


class Sort(Generic[_Value]):
    """A sort of result. `diagnostics` gives those that one holds."""

    def __init__(
        self, name: str, type_: Any, diagnostics: Callable[[_Value], Iterable[Diagnostic]] = lambda _: ()
    ) -> None:
        self.name = name
        self.diagnostics = diagnostics
        self._type = type_

    @cached_property
    def json(self) -> TypeAdapter[tuple[_Value, str, list[Read]]]:
        return TypeAdapter(tuple[self._type, str, list[Read]], config=ConfigDict(ser_json_inf_nan="constants"))  # type: ignore[name-defined]


def in_this_process(work: Callable[[Task], Staged[Any]], tasks: Sequence[Task]) -> Mapping[str, Any]:
    return {task.key: in_step([work(task)])[0] for task in tasks}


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
        self.memory = memory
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
        if stale := [task for task in tasks if task.key not in found]:
            made = spread(lambda task: self.entry(sort, arguments, task, work(task)), stale)
            self.keep(sort, arguments, [(task, made[task.key]) for task in stale])
            found |= made
        return {task.key: found[task.key] for task in tasks}

    def recall(
        self, sort: Sort[_Value], arguments: tuple[object, ...], tasks: Sequence[Task], holds: Callable[[_Value], bool]
    ) -> dict[str, Entry[_Value]]:
        found, wanted = {}, {}
        for task in (task for task in tasks if task.is_as_written):
            key, entry = self._key(sort, arguments, task), self.memory.get((sort, arguments, task.name))
            if entry and entry.version == self._version(key, entry.reads) and holds(entry.value):
                found[task.key] = entry
            else:
                wanted[key] = task
        for key, data in self.store.get(wanted).items() if self.store else ():
            with suppress(ValueError):
                entry = Entry(*sort.json.validate_json(data))
                if entry.version == self._version(key, entry.reads) and holds(entry.value):
                    found[wanted[key].key] = self.memory[sort, arguments, wanted[key].name] = entry
        return found

    def entry(
        self, sort: Sort[_Value], arguments: tuple[object, ...], task: Task, work: Staged[_Value]
    ) -> Staged[Entry[_Value]]:
        """It is sealed by the process that did the work, which alone knows the files as it read them."""
        if not task.is_as_written:
            return Entry((yield from work))
        value, noted = yield from recorded(work)
        key, reads = self._key(sort, arguments, task), sorted(noted - {CONFIDENTIAL, ("task", "get", task.name)})
        entry = Entry(value, self._version(key, reads), reads, self.is_repeatable)
        if (
            self.store
            and entry.is_repeatable
            and CONFIDENTIAL not in noted
            and self._may_store(list(sort.diagnostics(value)))
        ):
            with suppress(ValueError):  # text that is not Unicode
                return entry._replace(stored=(key, sort.json.dump_json((value, entry.version, reads))))
        return entry

    def keep(
        self, sort: Sort[_Value], arguments: tuple[object, ...], made: Sequence[tuple[Task, Entry[_Value]]]
    ) -> None:
        for task, entry in (each for each in made if each[1].version):
            self.memory[sort, arguments, task.name] = Entry(entry.value, entry.version, entry.reads)
            self._is_repeatable &= entry.is_repeatable
            # Asking here, too, makes this process know of every file that a worker read.
            if self.store and any(read[0] in ("file", "helm") for read in entry.reads):
                self._is_repeatable &= entry.version == self._version(self._key(sort, arguments, task), entry.reads)
        if self.store:
            self.store.put(dict(entry.stored for _, entry in made if entry.stored))

    def _may_store(self, diagnostics: Sequence[Diagnostic]) -> bool:
        """An error may be the machine's, and a diagnostic may quote a line that holds a Secret's value."""
        is_clean = not any(each.severity == "error" for each in diagnostics)
        return is_clean and list(self._without_secrets(diagnostics)) == diagnostics

    def _key(self, sort: Sort[_Value], arguments: tuple[object, ...], task: Task) -> str:
        own = self.answers.source(task.origin.source)
        return f"{sort.name} {arguments} {head_of(task)} {task.is_launched} {own} {self.answers.platform}"

    def _version(self, key: str, reads: Sequence[Read]) -> str:
        return digest_of("".join([key, *map(self.answers.to, reads)]).encode(errors="surrogatepass"))
