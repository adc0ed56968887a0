"""What is remembered while a project is open, and forgotten with it.

The results are kept in `lru_cache`s and not in the project itself: finding the project on each call would cost more
than most of these functions save. Forgetting is always safe, since each is a pure function.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import inf
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")
_is_exiting = False
_KEPT: list[object] = []
_MEMOS: list[_Memo] = []
_MANY = 128  # results of one function
_BATCH = 64  # objects or tasks


class _Memo:
    def __init__(self, cached: Any, many: float) -> None:
        self.cached = cached
        self.many = many  # how many results `trim` leaves alone
        self.size = 0  # at the last `trim`


def _remembering(function: _Function, most: int | None, many: float) -> _Function:
    _MEMOS.append(memo := _Memo(lru_cache(most)(function), many))
    return cast(_Function, memo.cached)


def memoize(function: _Function, most: int | None = None) -> _Function:
    """Remembers a pure function's results until `trim`, so that what many tasks share is worked out once.

    `most` is for results so large that only the last few should be kept.
    """
    return _remembering(function, most, _MANY)


def interned(function: _Function) -> _Function:
    """As `memoize`, but never trimmed: for the few results whose identity other memoized functions are keyed by."""
    return _remembering(function, None, inf)


def memoize_briefly(function: _Function) -> _Function:
    """For what one task needs several times and no other ever will, so that its objects can be freed."""
    return _remembering(function, None, -1)


def trim() -> None:
    """Call it between batches of work. It costs less than evicting results one by one.

    A function that had many results and has gained more is taken to hold those of tasks that are done. One that has
    stopped growing, as over an inventory's nodes, keeps them.
    """
    for memo in _MEMOS:
        size = memo.cached.cache_info().currsize
        if size > memo.size > memo.many:
            memo.cached.cache_clear()
            size = 0
        memo.size = size


def trimming(items: Iterable[_Value]) -> Iterator[_Value]:
    """For a long loop that has no batches of its own."""
    for number, item in enumerate(items, 1):
        yield item
        if number % _BATCH == 0:
            trim()


def weakly(method: _Function) -> _Function:
    """An owner's method, for a part of that owner to call. A cycle would keep a whole project in memory."""
    reference: Any = weakref.WeakMethod(method)
    return cast(_Function, lambda *arguments: reference()(*arguments))


def forget() -> None:
    for memo in _MEMOS:
        memo.cached.cache_clear()
        memo.size = 0


def forget_with(owner: object) -> None:
    """What is remembered goes when `owner` does."""
    weakref.finalize(owner, _forget_unless_exiting).atexit = False


@contextmanager
def forgetting() -> Iterator[None]:
    """For work that has no project to own what it remembers."""
    try:
        yield
    finally:
        _forget_unless_exiting()


def _forget_unless_exiting() -> None:
    if not _is_exiting:
        forget()


def keep_until_exit() -> None:
    """For a process that is about to end, where freeing values one by one would only keep the user waiting."""
    global _is_exiting
    _is_exiting = True


def never_freed(value: _Value) -> _Value:
    """For the one project of a command. It is freed as usual unless the process is about to end."""
    if _is_exiting:
        _KEPT.append(value)
    return value
