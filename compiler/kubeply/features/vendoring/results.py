"""What `vendor` is about to do, and what it did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Vendored:
    """One library or chart, as `vendor` left it."""

    name: str
    ref: str  # a chart's version
    commit: str  # a chart's digest, which is empty if it was removed
    previous: str | None  # the one that was recorded before
    is_changed: bool  # whether anything was written or removed
    edits: tuple[str, ...] = ()  # where the files that had been edited are kept
    archive: str = ""  # a chart's path in the project


class Changes(NamedTuple):
    results: list[Vendored]
    written: dict[str, bytes]
    removed: list[str]
