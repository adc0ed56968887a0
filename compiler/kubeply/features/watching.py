"""Waits for a project's files to change."""

from __future__ import annotations

import os
from collections.abc import Iterator
from threading import Event

from watchfiles import watch

# Nothing that a build reads lies in these, and much else changes there.
_UNREAD = ("golden", ".git", ".venv", "node_modules")


def saves(root: str, stop: Event | None = None) -> Iterator[None]:
    """Yields once as soon as it is watching, and then after each burst of changes. Ctrl-C raises as usual."""
    skipped = tuple(os.path.join(os.path.realpath(root), name, "") for name in _UNREAD)
    bursts = watch(
        os.path.realpath(root),
        watch_filter=lambda _, path: not f"{path}{os.sep}".startswith(skipped),
        stop_event=stop,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    for number, changes in enumerate(bursts):
        if changes or not number:
            yield
