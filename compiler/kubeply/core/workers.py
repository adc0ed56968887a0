"""Runs many jobs on every core. Workers are forked, so they start with the project already read."""

from __future__ import annotations

import gc
import os
import pickle
import select
import signal
import struct
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, NoReturn, TypeVar, cast

from kubeply.core.memory import trim

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
# Work that pauses after each of its stages, and returns its result.
Staged = Generator[None, None, _Result]

# Fewer jobs than this for each process do not repay starting it.
_JOBS_PER_PROCESS = 60
_MOST_PROCESSES = 16  # a container may see far more cores than it may use
_BATCH = 24
_MOST_BATCHES = 512  # their numbers must fit in a pipe's buffer
_NUMBER = struct.Struct("I")
_LENGTH = struct.Struct("Q")
_PIPE_SIZE = 1 << 20


class WorkerDied(Exception):
    """A process ended before its work was done."""


@contextmanager
def paused_collector() -> Iterator[None]:
    """Nodes form no cycles, so the collector would only walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def in_step(works: Sequence[Staged[_Result]]) -> list[_Result]:
    """Takes all the works through one stage before the next. Its code then stays in the processor's caches."""
    all_of_them = side_by_side(works)
    try:
        while True:
            next(all_of_them)
    except StopIteration as done:
        return cast("list[_Result]", done.value)


def side_by_side(works: Sequence[Staged[_Result]]) -> Staged[list[_Result]]:
    """The works as one, each of whose stages is a stage of them all."""
    results: dict[int, _Result] = {}
    running = dict(enumerate(works))
    while running:
        for number, work in running.items():
            try:
                next(work)
            except StopIteration as done:
                results[number] = done.value
        if results:
            running = {number: work for number, work in running.items() if number not in results}
        yield
    return [results[number] for number in range(len(works))]


def process_count(jobs: int, wanted: int | None) -> int:
    # A fork copies one thread only, and any lock that another holds would stay locked in the copy.
    if not hasattr(os, "fork") or threading.active_count() > 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(wanted, jobs) if wanted else min(cores, _MOST_PROCESSES, jobs // _JOBS_PER_PROCESS))


def run_all(
    work: Callable[[_Job], Staged[_Result]],
    jobs: Sequence[_Job],
    processes: int,
    take: Callable[[_Job, _Result], None],
    on_progress: Callable[[int, int], None] | None = None,
) -> None:
    """This process `take`s each result as it comes, in any order, so that the others need not stand idle for that."""
    with start_workers(work, jobs, processes, on_progress) as finish:
        finish(take)


@contextmanager
def start_workers(
    work: Callable[[_Job], Staged[_Result]],
    jobs: Sequence[_Job],
    processes: int,
    on_progress: Callable[[int, int], None] | None = None,
) -> Iterator[Callable[[Callable[[_Job, _Result], None]], None]]:
    """As `run_all`, but only the other processes start. This one joins in when it calls for the results."""
    batches = _batches(len(jobs), processes)

    def run(number: int) -> list[_Result]:
        trim()
        return in_step([work(job) for job in jobs[batches[number]]])

    def finish(numbers: Iterable[int], pipes: Sequence[int], take: Callable[[_Job, _Result], None]) -> None:
        inbox, done = _Inbox(pipes), 0
        own = chain.from_iterable([(number, run(number)), *inbox.arrived()] for number in numbers)
        for number, results in chain(own, inbox.remaining()):
            for job, result in zip(jobs[batches[number]], results, strict=True):
                take(job, result)
            done += len(results)
            if on_progress:
                on_progress(done, len(jobs))

    if processes == 1:
        yield partial(finish, range(len(batches)), ())
    else:
        with _forked(processes - 1, len(batches), run) as (queue, pipes):
            yield partial(finish, _claimed(queue), pipes)


def _batches(jobs: int, processes: int) -> list[slice]:
    """They shrink towards the end, so that no process waits long for another's last."""
    batches, start, least = [], 0, 1 + jobs // _MOST_BATCHES
    while start < jobs:
        stop = min(jobs, start + max(least, min(_BATCH, (jobs - start) // (2 * processes))))
        batches.append(slice(start, stop))
        start = stop
    return batches


def _claimed(queue: int) -> Iterator[int]:
    """The numbers of batches, each of which goes to whichever process reads it first."""
    while data := os.read(queue, _NUMBER.size):
        yield _NUMBER.unpack(data)[0]


class _Inbox:
    """A worker sends each batch's number and results, and at last None or what it raised. Each has its length first."""

    def __init__(self, pipes: Sequence[int]) -> None:
        self._open = {pipe: bytearray() for pipe in pipes}

    def arrived(self, timeout: float | None = 0) -> Iterator[tuple[int, Any]]:
        for pipe in select.select(self._open, [], [], timeout)[0] if self._open else ():
            if not (data := os.read(pipe, _PIPE_SIZE)):
                raise WorkerDied
            (unread := self._open[pipe]).extend(data)
            while len(unread) >= _LENGTH.size and len(unread) >= (end := _LENGTH.size + _LENGTH.unpack_from(unread)[0]):
                message = pickle.loads(unread[_LENGTH.size : end])
                del unread[:end]
                if isinstance(message, BaseException):
                    raise message
                if message is None:
                    del self._open[pipe]
                else:
                    yield message

    def remaining(self) -> Iterator[tuple[int, Any]]:
        while self._open:
            yield from self.arrived(None)


@contextmanager
def _forked(count: int, batches: int, run: Callable[[int], object]) -> Iterator[tuple[int, list[int]]]:
    queue, filler = os.pipe()
    os.write(filler, b"".join(map(_NUMBER.pack, range(batches))))
    os.close(filler)
    children: dict[int, int] = {}
    try:
        with _holding_interrupts(), suppress(OSError):  # where no more may start, those that did share the work
            for _ in range(count):
                reader, writer = os.pipe()
                if (pid := os.fork()) == 0:
                    _serve(queue, writer, [reader, *children.values()], run)
                children[pid] = reader
                os.close(writer)
        yield queue, list(children.values())
    finally:
        os.close(queue)
        for pid, reader in children.items():
            os.close(reader)
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Ctrl-C is the parent's to answer, once it knows all its workers. They never leave this block, so never see it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(queue: int, writer: int, unused: list[int], run: Callable[[int], object]) -> NoReturn:
    unsent = bytearray()

    def send(message: object, is_last: bool) -> None:
        """Only the last waits for the parent, which is busy too."""
        unsent.extend(_LENGTH.pack(len(data := pickle.dumps(message, pickle.HIGHEST_PROTOCOL))))
        unsent.extend(data)
        os.set_blocking(writer, is_last)
        with suppress(BlockingIOError):
            while unsent:
                del unsent[: os.write(writer, unsent)]

    try:
        for pipe in unused:
            os.close(pipe)
        with suppress(OSError, AttributeError):  # only Linux can
            import fcntl

            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        try:
            for number in _claimed(queue):
                send((number, run(number)), is_last=False)  # it fails once the parent has gone
        except Exception as error:
            send(error, is_last=True)
        else:
            send(None, is_last=True)
    finally:
        os._exit(0)
