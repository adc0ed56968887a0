"""The lines in which two texts differ, in time that grows no faster than the texts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import NamedTuple

# difflib finds the tidiest difference, but may compare every line with every other many times over.
_MOST_FOR_DIFFLIB = 200


class DiffLine(NamedTuple):
    sign: str  # `-`, `+`, a space for context, or `@` for the head of a hunk
    number: int  # from 1: in the new text for `+`, and otherwise in the old
    text: str


def line_diff(old: Sequence[str], new: Sequence[str]) -> Iterator[DiffLine]:
    """As a unified diff, with one line of context."""
    for group in _Matcher(old, new).get_grouped_opcodes(1):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield DiffLine("@", 0, f"@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@")
        for action, old_start, old_end, new_start, new_end in group:
            is_equal = action == "equal"
            yield from (DiffLine(" " if is_equal else "-", at + 1, old[at]) for at in range(old_start, old_end))
            yield from (DiffLine("+", at + 1, new[at]) for at in range(new_start, new_start if is_equal else new_end))


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Matcher(SequenceMatcher[str]):
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self.old, self.new
        head = _run(old, new, 0, 0)
        tail = _run(old[head:][::-1], new[head:][::-1], 0, 0)
        was, now = old[head : len(old) - tail], new[head : len(new) - tail]
        is_short = max(len(was), len(now)) <= _MOST_FOR_DIFFLIB
        middle = SequenceMatcher(None, was, now).get_matching_blocks() if is_short else _greedy_blocks(was, now)
        blocks = [(0, 0, head), *((head + a, head + b, size) for a, b, size in middle)]
        blocks.append((len(old) - tail, len(new) - tail, tail))
        return [*(Match(*block) for block in blocks if block[2]), Match(len(old), len(new), 0)]


def _run(old: Sequence[str], new: Sequence[str], a: int, b: int) -> int:
    most = min(len(old) - a, len(new) - b)
    return next((size for size in range(most) if old[a + size] != new[b + size]), most)


def _greedy_blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    """After each difference, goes on from the nearest line that both texts have."""
    a = b = 0
    while found := _next_in_common(old, new, a, b):
        a, b = found
        yield Match(a, b, size := _run(old, new, a, b))
        a, b = a + size, b + size


def _next_in_common(old: Sequence[str], new: Sequence[str], a: int, b: int) -> tuple[int, int] | None:
    in_old: dict[str, int] = {}
    in_new: dict[str, int] = {}
    for step in range(max(len(old) - a, len(new) - b)):
        was, now = old[a + step : a + step + 1], new[b + step : b + step + 1]
        if was and was == now:
            return a + step, b + step
        for line in was:
            in_old.setdefault(line, a + step)
        for line in now:
            in_new.setdefault(line, b + step)
        for line in (*was, *now):
            if line in in_old and line in in_new:
                return in_old[line], in_new[line]
    return None
