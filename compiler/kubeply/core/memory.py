"""What is remembered while a project is open, and forgotten with it.

The results are kept in `lru_cache`s and not in the project itself: finding the project on each call would cost more
than most of these functions save. Forgetting is always safe, since each is a pure function.

To keep a cache in order of use costs a build about 4%. So most have no limit, and `make_room` empties the full ones.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_is_exiting = False
_CLEARERS: list[Callable[[], None]] = []
_GROWING: list[Any] = []
_FULL = 1000  # results of one function
_JOBS_BETWEEN_LOOKS = 16
_jobs_since_look = 0


def shared(function: _Function, most: int | None = None) -> _Function:
    """Remembers a pure function's recent results, so that what many tasks share is worked out once.

    `most` is for results so large that only the last few should be kept.
    """
    cached = _remembered(function, most)
    if most is None:
        _GROWING.append(cached)
    return cached


def interned(function: _Function) -> _Function:
    """As `shared`, but never emptied: for the few results whose identity other shared functions are keyed by."""
    return _remembered(function, None)


def _remembered(function: _Function, most: int | None) -> _Function:
    cached = lru_cache(maxsize=most)(function)
    _CLEARERS.append(cached.cache_clear)
    return cast(_Function, cached)


def make_room(jobs: int) -> None:
    """To be called before so many jobs are begun, so that none loses what it has worked out."""
    global _jobs_since_look
    _jobs_since_look += jobs
    if _jobs_since_look >= _JOBS_BETWEEN_LOOKS:
        _jobs_since_look = 0
        for cached in _GROWING:
            if cached.cache_info().currsize > _FULL:
                cached.cache_clear()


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
