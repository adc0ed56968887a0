"""Parses many files on the other cores, while the first process does something else or joins in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Node, Source
from kubeply.core.workers import Staged, WorkerDied, paused_collector, process_count, start_workers
from kubeply.syntax import parse_documents
from kubeply.syntax.packing import pack, unpack

_CHARACTERS_PER_JOB = 1600  # parsing so many takes about as long as compiling a task
_FILES_PER_PROCESS = 4


class Parsed(NamedTuple):
    """A file that has no fault of syntax."""

    source: Source
    documents: list[Node]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.source.name, self.source.text, self.source.is_data, pack(self.documents))


def _unpickled(name: str, text: str, is_data: bool, packed: bytes) -> Parsed:
    source = Source(name, text, is_data=is_data)
    return Parsed(source, unpack(packed, source))


Take = Callable[[Parsed], None]


@contextmanager
def reading_ahead(sources: Sequence[Source], jobs: int | None) -> Iterator[Callable[[Take], None]]:
    """Gives a function that waits for the files, and hands each on. Any that are not among them are read later."""

    def parse(source: Source) -> Staged[Parsed | None]:
        faults: list[Finding] = []
        with suppress(CompileError):
            yield
            may_have_aliases = "&" in source.text and "*" in source.text
            if not may_have_aliases and (documents := parse_documents(source, faults)) and not faults:
                return Parsed(source, documents)
        return None

    def wait(take: Take) -> None:
        with suppress(WorkerDied):
            finish(lambda _, parsed: take(parsed) if parsed else None)

    size = sum(len(each.text) for each in sources) // _CHARACTERS_PER_JOB
    processes = max(1, min(process_count(size, jobs), len(sources) // _FILES_PER_PROCESS))
    with paused_collector(), start_workers(parse, sources if processes > 1 else [], processes) as finish:
        yield wait
