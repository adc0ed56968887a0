"""Finds the keys that a chart never reads. The text of its templates gives suspects, and Helm gives the verdict."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from kubeply.checks.cluster.misses import is_slip
from kubeply.core.diagnostics import nearest
from kubeply.language.charts.altering import Data, Steps, altered, children, marked, places, probed
from kubeply.language.charts.expected import Expected
from kubeply.language.charts.helm import Release
from kubeply.language.charts.package import actions_in

_MOST_RUNS = 12  # of Helm. What is still in doubt after these is not reported.
_SHORTEST_SLIP = 4


class Unused(NamedTuple):
    path: Steps
    nearest: str  # the known key that it is most like, if any
    is_sure: bool  # or else its parent may belong to a feature that is off, and be passed on whole when it is on


@lru_cache(maxsize=256)
def unused_keys(release: Release) -> tuple[Unused, ...]:
    """A pure function, as a rendering is."""
    values = json.loads(release.values)
    reads = _Reads(release)
    suspects = list(reads.suspects(values, Expected.of(release.chart.top), (), ()))
    if not suspects:
        return ()
    trial = _Trial(release, values)
    read = trial.printed([each.path for each in suspects])
    # A mapping that is gone through key by key takes any key, even one whose entry is switched off.
    open_ended = {path[:-1] for path in read}
    suspects = [
        each for each in suspects if each.path not in read and (each.is_sure or each.path[:-1] not in open_ended)
    ]
    live = trial.live(list(dict.fromkeys(each.path[:-1] for each in suspects if not each.is_sure)))
    idle = set(trial.idle([each.path for each in suspects if each.is_sure or each.path[:-1] in live]))
    return tuple(each for each in suspects if each.path in idle and idle.isdisjoint(_above(each.path)))


def _above(path: Steps) -> Iterator[Steps]:
    return (path[:length] for length in range(1, len(path)))


class _Reads:
    """What the text of the templates shows, those inside values included."""

    def __init__(self, release: Release) -> None:
        texts = (value for _, value in places(json.loads(release.values)) if isinstance(value, str))
        self.actions = "\n".join((release.chart.actions, *map(actions_in, texts)))
        self.words = set(re.findall(r"\w+", self.actions))
        chains = re.findall(r"\bValues\b((?:\.\w+)*)", self.actions)
        self.whole = {tuple(chain.removesuffix(".AsMap").split(".")[1:]) for chain in chains}
        self.names: dict[Steps, set[str]] = {}  # the keys that are read by name, under each path
        for path in self.whole:
            for length, key in enumerate(path):
                self.names.setdefault(path[:length], set()).add(key)

    def holds(self, key: str) -> bool:
        return key in self.words or (not key.isidentifier() and key in self.actions)

    def is_closed(self, path: Steps) -> bool:
        """Whether a mapping is read by the names of its keys, and is never handed on whole."""
        return path in self.names and self.whole.isdisjoint(((), *_above(path), path))

    def suspects(self, data: Data, expected: Expected, path: Steps, inner: Steps) -> Iterator[Unused]:
        """`inner` is the path as the templates spell it, which starts again at each subchart."""
        inner = () if expected.package else inner
        named = self.names.get(inner, set())
        known = expected.keys() | named
        for step, child in children(data):
            below = expected.child(step) if isinstance(step, str) else expected.item()
            if isinstance(step, str) and not below and step not in named:
                slips = [key for key in sorted(known) if is_slip(step, key)]
                guess = slips[0] if slips else nearest(step, known) or ""
                is_near = slips and len(step) >= _SHORTEST_SLIP
                if is_near or self.is_closed(inner) or (expected.package and not self.holds(step)):
                    yield Unused((*path, step), guess, is_sure=True)
                elif not self.holds(step) and (not known or any(map(self.holds, known))):
                    yield Unused((*path, step), guess, is_sure=False)
            yield from self.suspects(child, below, (*path, step), (*inner, step))


class _Trial:
    """Renders the chart with altered values. Many are altered at once, and told apart by marks or by halving."""

    def __init__(self, release: Release, values: Data) -> None:
        self.release = release
        self.values = values
        self.runs = 0

    def run(self, values: Data) -> str | None:
        self.runs += 1
        return probed(self.release, values)

    def _shown(self, paths: Sequence[Steps], values: Data) -> set[Steps]:
        marks = set(re.findall("zq([0-9]+)qz", (self.run(values) or "").lower()))
        return {path for number, path in enumerate(paths) if str(number) in marks}

    def printed(self, paths: Sequence[Steps]) -> set[Steps]:
        """Those whose key or text is in the output, with the mappings above them."""
        marks = {path: f"zq{number}qz" for number, path in enumerate(paths)}

        def renamed(data: Data, path: Steps, mark: str) -> Data:
            if isinstance(data, dict):
                pairs = ((key, child, marks.get((*path, key), "")) for key, child in data.items())
                return {key + own: renamed(child, (*path, key), own or mark) for key, child, own in pairs}
            if isinstance(data, list):
                return [renamed(item, (*path, index), mark) for index, item in enumerate(data)]
            return marked(data, mark) if mark and isinstance(data, str) else data

        shown = self._shown(paths, renamed(self.values, (), ""))
        return shown | {above for path in shown for above in _above(path) if above in marks}

    def live(self, parents: Sequence[Steps]) -> set[Steps]:
        """Those in which another text or number, given or default, changes the output."""
        shown = self._shown(parents, self.stirred(parents)) if parents else set()
        rest = [path for path in parents if path not in shown]
        if not rest or self.is_same(self.stirred(rest)):
            return shown
        # Some runs are kept for the suspects themselves.
        alone = (path for path in rest if self.runs < _MOST_RUNS - 4)
        return shown | {path for path in alone if not rest[1:] or not self.is_same(self.stirred([path]))}

    def stirred(self, parents: Sequence[Steps]) -> Data:
        values = self.values
        for number, path in enumerate(parents):
            expected = Expected.of(self.release.chart.top)
            for step in path:
                expected = expected.child(step) if isinstance(step, str) else Expected()
            values = altered(values, path, partial(_stirred, expected.default().plain(), f"zq{number}qz"))
        return values

    def without(self, paths: Sequence[Steps]) -> Data:
        gone = set(paths)

        def kept(data: Data, path: Steps) -> Data:
            rest = ((step, kept(child, (*path, step))) for step, child in children(data) if (*path, step) not in gone)
            return (
                dict(rest) if isinstance(data, dict) else [item for _, item in rest] if isinstance(data, list) else data
            )

        return kept(self.values, ())

    def idle(self, paths: Sequence[Steps]) -> Iterator[Steps]:
        pending = [paths] if paths else []
        while pending and self.runs < _MOST_RUNS:
            if self.is_same(self.without(some := pending.pop(0))):
                yield from some
            elif some[1:]:
                pending += (some[: len(some) // 2], some[len(some) // 2 :])

    def is_same(self, values: Data) -> bool:
        changed = self._changed_lines(self.run(values))
        return changed is not None and (not changed or changed <= self.noise)

    @cached_property
    def lines(self) -> list[str]:
        return (self.run(self.values) or "").split("\n")

    @cached_property
    def noise(self) -> set[int]:
        """The lines that any key at all changes: they hash all the values, or are random."""
        subcharts = self.release.chart.top.subcharts.keys() & self.values.keys()
        inner = {key: {**self.values[key], "zqqz": 1} for key in subcharts if isinstance(self.values[key], dict)}
        output = self.run({**self.values, **inner, "zqqz": 1})
        return set() if "zqqz" in (output or "") else self._changed_lines(output) or set()

    def _changed_lines(self, output: str | None) -> set[int] | None:
        """None where Helm failed, or lines came or went."""
        if output is None or len(lines := output.split("\n")) != len(self.lines):
            return None
        return {number for number, line in enumerate(lines) if line != self.lines[number]}


def _stirred(default: Data, mark: str, given: Data) -> Data:
    def joined(low: Data, high: Data) -> Data:
        if not (isinstance(low, dict) and isinstance(high, dict)):
            return high
        return low | {key: joined(low.get(key), child) for key, child in high.items()}

    return marked(joined(default, given), mark)
