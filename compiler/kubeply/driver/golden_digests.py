"""Reads a large `golden/` on another core, while the first process is still compiling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.workers import Staged, WorkerDied, process_count, start_workers
from kubeply.driver.golden import Golden

_FILES_PER_JOB = 16  # reading so many takes about as long as a small task on one cluster


@contextmanager
def hashing_ahead(root: str, jobs: int | None, is_wanted: bool = True) -> Iterator[Callable[[], Golden | None]]:
    """Gives a function that waits for `golden/` with its digests. Any fault is met again by whoever then reads it."""
    golden = None
    with suppress(CompileError, OSError):
        golden = Golden(root) if is_wanted else None
    if golden is None:
        yield lambda: None
        return

    def work(part: Sequence[str]) -> Staged[list[str | None]]:
        yield
        with suppress(CompileError):
            return list(map(golden.digest, part))
        return []

    def wait() -> Golden:
        with suppress(WorkerDied):
            finish(lambda part, digests: golden.digests.update(zip(part, digests, strict=False)))
        return golden

    paths = list(golden.files)
    parts = [paths[start : start + _FILES_PER_JOB] for start in range(0, len(paths), _FILES_PER_JOB)]
    processes = min(2, process_count(len(parts), jobs))
    with start_workers(work, parts if processes > 1 else [], processes) as finish:
        yield wait
