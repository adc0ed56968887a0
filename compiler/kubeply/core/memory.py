"""What is remembered while a project is open, and forgotten with it.

The results are kept in `lru_cache`s and not in the project itself: finding the project on each call would cost more
than most of these functions save. Forgetting is always safe, since each is a pure function.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")
_is_exiting = False
_KEPT: list[object] = []
_CLEARERS: list[Callable[[], None]] = []
_MOST = 4096  # results of one function: enough for a batch of tasks to find again what it has worked out


def memoize(function: _Function, most: int | None = _MOST) -> _Function:
    """Remembers a pure function's recent results, so that what many tasks share is worked out once.

    A smaller `most` is for results so large that only the last few should be kept.
    """
    cached = lru_cache(maxsize=most)(function)
    _CLEARERS.append(cached.cache_clear)
    return cast(_Function, cached)


def interned(function: _Function) -> _Function:
    """As `memoize`, with no limit: for the few results whose identity other memoized functions are keyed by."""
    return memoize(function, None)


def memoize_briefly(function: _Function) -> _Function:
    """For what one task needs several times and no other ever will, so that its objects can be freed."""
    return memoize(function, 512)  # a worker takes the objects of a whole batch of tasks through each stage


def weakly(method: _Function) -> _Function:
    """An owner's method, for a part of that owner to call. A cycle would keep a whole project in memory."""
    reference: Any = weakref.WeakMethod(method)
    return cast(_Function, lambda *arguments: reference()(*arguments))


def forget() -> None:
    for clear in _CLEARERS:
        clear()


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
