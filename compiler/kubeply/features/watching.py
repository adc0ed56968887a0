"""Waits for a project's files to change."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from threading import Event

from watchfiles import watch

# Much changes in these, and a build seldom reads any of it.
_SELDOM_READ = ("golden", ".git")


def saves(root: str, stop: Event | None = None, reads: Callable[[], Iterable[str]] = tuple) -> Iterator[None]:
    """Yields once as soon as it is watching, and then after each burst of changes. Ctrl-C raises as usual.

    `reads` gives the names of the files that the last build read.
    """
    top = os.path.realpath(root)
    skipped = tuple(os.path.join(top, name, "") for name in _SELDOM_READ)

    def may_matter(path: str) -> bool:
        return not f"{path}{os.sep}".startswith(skipped) or os.path.relpath(path, top).replace(os.sep, "/") in reads()

    bursts = watch(
        top,
        watch_filter=lambda _, path: may_matter(path),
        stop_event=stop,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    for number, changes in enumerate(bursts):
        if changes or not number:
            yield
