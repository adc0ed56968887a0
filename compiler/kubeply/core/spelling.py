"""Finds the name that a misspelt one was meant to be, without comparing it to every name of a large project."""

from __future__ import annotations

from collections import Counter, defaultdict
from difflib import get_close_matches

from kubeply.core.memory import memoize

_SHORTLIST = 20
_MOST_COMPARED = 100
_MOST_VOTES = 1000


def closest(name: str, candidates: frozenset[str]) -> str | None:
    return _closest(_folded(name[:100]), _index(candidates))


def _folded(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def _fragments(name: str) -> set[str]:
    padded = f"^{name}$"
    return {padded[start : start + size] for size in (2, 3) for start in range(len(padded) - size + 1)}


class _Spellings:
    def __init__(self, candidates: frozenset[str]) -> None:
        self.by_folded = {_folded(candidate): candidate for candidate in sorted(candidates, reverse=True)}
        self.by_fragment: defaultdict[str, list[str]] = defaultdict(list)
        for name in self.by_folded if len(self.by_folded) > _MOST_COMPARED else ():
            for fragment in _fragments(name):
                self.by_fragment[fragment].append(name)

    def shortlist(self, name: str) -> list[str]:
        """The names that share most of this one's rarer fragments."""
        if name in self.by_folded:
            return [name]
        if not self.by_fragment:
            return list(self.by_folded)
        votes: Counter[str] = Counter()
        room = _MOST_VOTES
        for names in sorted((self.by_fragment.get(each, []) for each in sorted(_fragments(name))), key=len):
            if len(names) > room and votes:
                break
            votes.update(names[:room])
            room = max(room - len(names), 0)
        return [each for each, _ in votes.most_common(_SHORTLIST)]


_index = memoize(_Spellings, 32)


@memoize
def _closest(folded: str, index: _Spellings) -> str | None:
    close = get_close_matches(folded, index.shortlist(folded), n=1, cutoff=0.7)
    return index.by_folded[close[0]] if close else None
