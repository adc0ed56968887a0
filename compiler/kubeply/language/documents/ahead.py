"""Parses a large project's files on the other cores, while the first process is still loading its code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Node, Source
from kubeply.core.workers import Staged, WorkerDied, paused_collector, process_count, start_workers
from kubeply.language.documents.files import Files
from kubeply.syntax import parse_documents
from kubeply.syntax.packing import pack, unpack

_FILES_PER_JOB = 4  # parsing so many takes about as long as compiling a task


class Parsed(NamedTuple):
    """A file that has no fault of syntax."""

    source: Source
    documents: list[Node]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.source.name, self.source.text, pack(self.documents))


def _unpickled(name: str, text: str, packed: bytes) -> Parsed:
    source = Source(name, text)
    return Parsed(source, unpack(packed, source))


Take = Callable[[Parsed], None]


@contextmanager
def reading_ahead(files: Files, names: Sequence[str], jobs: int | None) -> Iterator[Callable[[Take], None]]:
    """Gives a function that waits for the files, and hands each on. Any that are not among them are read later."""

    def parse(name: str) -> Staged[Parsed | None]:
        faults: list[Finding] = []
        with suppress(CompileError):
            source = files.layer_texts[name]
            yield
            may_have_aliases = "&" in source.text and "*" in source.text
            if not may_have_aliases and (documents := parse_documents(source, faults)) and not faults:
                return Parsed(source, documents)
        return None

    def wait(take: Take) -> None:
        with suppress(WorkerDied):
            finish(lambda _, parsed: take(parsed) if parsed else None)

    processes = process_count(len(names) // _FILES_PER_JOB, jobs)
    with paused_collector(), start_workers(parse, names if processes > 1 else [], processes) as finish:
        yield wait
