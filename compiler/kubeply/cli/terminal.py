"""Colour and progress, which appear only on a terminal."""

from __future__ import annotations

import os
import re
import sys
import time
from typing import TYPE_CHECKING, TextIO

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 0.5


def visible(text: str) -> str:
    """Users' text, with the characters that would steer a terminal spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class Painter:
    """Styles text for one stream."""

    def __init__(self, stream: TextIO) -> None:
        self.has_colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def __call__(self, text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
        text = visible(text)
        return typer.style(text, fg=colour, bold=bold or None, dim=dim or None) if self.has_colour and text else text


class ProgressBar:
    """Appears once work has taken long enough to wonder about."""

    def __init__(self) -> None:
        self.started = self.drawn = time.monotonic()
        self.bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now - self.started < _QUIET_SECONDS or now - self.drawn < 0.1 or not sys.stderr.isatty():
            return
        self.drawn = now
        if self.bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
            self.bar.add_task("Compiling", total=total)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=done, total=total, refresh=True)

    def close(self) -> None:
        if self.bar:
            self.bar.stop()
            self.bar = None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
