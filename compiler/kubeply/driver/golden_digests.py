"""Reads a large `golden/` on another core, while the first process is still compiling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.workers import Staged, WorkerDied, process_count, start_workers
from kubeply.driver.golden import Digests, Golden

_FILES_PER_JOB = 16  # reading so many takes about as long as a small task on one cluster


@contextmanager
def hashing_ahead(root: str, jobs: int | None, is_wanted: bool = True) -> Iterator[Callable[[], Digests]]:
    """Gives a function that waits for the digests. `Golden` reads any file that they leave out, and says its faults."""
    paths: list[str] = []
    with suppress(CompileError, OSError):
        paths += (golden := Golden(root)).files if is_wanted else ()

    def work(part: Sequence[str]) -> Staged[Digests]:
        yield
        with suppress(CompileError):
            return {path: (golden.files[path].inode(), golden.digest(path)) for path in part}
        return {}

    def wait() -> Digests:
        found: Digests = {}
        with suppress(WorkerDied):
            finish(lambda _, digests: found.update(digests))
        return found

    parts = [paths[start : start + _FILES_PER_JOB] for start in range(0, len(paths), _FILES_PER_JOB)]
    processes = min(2, process_count(len(parts), jobs))
    with start_workers(work, parts if processes > 1 else [], processes) as finish:
        yield wait
