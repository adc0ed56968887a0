"""Records what a piece of work reads, at the place where it reads it, so that its result can be used again.

A read is a tuple of text that says what was asked, such as `("Profile", "get", "gpu")`. `driver/cache/answers.py` asks
it again. Whatever keeps the result of a read from one task to the next must do so with `remember` or `memoize_reads`,
or the second task would seem to have read nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar, copy_context
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar, cast

from kubeply.core.memory import memoize
from kubeply.core.workers import Staged

Read = tuple[str, ...]
_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_READS: ContextVar[set[Read] | None] = ContextVar("reads", default=None)
_is_repeatable = True


def digest(*parts: object) -> str:
    """Of plain data, in which nothing is a set."""
    return digest_of(repr(parts))


def digest_of(content: bytes | str) -> str:
    return sha256(content.encode(errors="surrogatepass") if isinstance(content, str) else content).hexdigest()[:32]


def note(*read: str) -> None:
    if (reads := _READS.get()) is not None:
        reads.add(read)


def note_chance() -> None:
    """A time limit was met, or a program failed to start. Nothing more from this process is then stored."""
    global _is_repeatable
    _is_repeatable = False


def is_repeatable() -> bool:
    return _is_repeatable


def recorded(work: Staged[_Value]) -> Staged[tuple[_Value, set[Read]]]:
    """The work, with what it read. Other work may run at each of its pauses."""
    reads: set[Read] = set()
    context = copy_context()
    context.run(_READS.set, reads)
    try:
        while True:
            context.run(next, work)
            yield
    except StopIteration as done:
        return done.value, reads


def unrecorded(work: Callable[[], _Value]) -> _Value:
    """For work whose result the caller notes as one read."""
    token = _READS.set(None)
    try:
        return work()
    finally:
        _READS.reset(token)


def _with_reads(work: Callable[[], _Value]) -> tuple[_Value, set[Read]]:
    reads: set[Read] = set()
    token = _READS.set(reads)
    try:
        return work(), reads
    finally:
        _READS.reset(token)
        _replay(reads)


def _replay(reads: set[Read]) -> None:
    if (own := _READS.get()) is not None:
        own |= reads


def remember(memo: dict[_Key, tuple[_Value, set[Read]]], key: _Key, work: Callable[[], _Value]) -> _Value:
    """Does the work once. Each caller has then read all that it did."""
    if (known := memo.get(key)) is None:
        known = memo[key] = _with_reads(work)
    _replay(known[1])
    return known[0]


def memoize_reads(function: _Function) -> _Function:
    """As `memoize`, for a function that reads the project."""
    memoized: Callable[..., tuple[Any, set[Read]]] = memoize(
        lambda *arguments: _with_reads(partial(function, *arguments))
    )

    def replaying(*arguments: Any) -> Any:
        value, reads = memoized(*arguments)
        _replay(reads)
        return value

    return cast(_Function, replaying)


class NotedDict(dict[str, _Value]):
    """Notes each look into it, under its label."""

    def __init__(self, label: str, *items: tuple[str, _Value]) -> None:
        super().__init__(items)
        self.label = label

    def get(self, key: str, default: Any = None) -> Any:
        note(self.label, "get", key)
        return super().get(key, default)

    def __getitem__(self, key: str) -> _Value:
        note(self.label, "get", key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        note(self.label, "has", str(key))
        return super().__contains__(key)

    def __iter__(self) -> Iterator[str]:
        note(self.label, "keys")
        return super().__iter__()

    def keys(self) -> Any:
        note(self.label, "keys")
        return super().keys()

    def values(self) -> Any:
        note(self.label, "items")
        return super().values()

    def items(self) -> Any:
        note(self.label, "items")
        return super().items()
