"""When one name just misses another, and an index that finds such names without comparing them all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

_LONGEST = 253  # no object's name is longer
_WORDS = re.compile(r"[-_.]")


def just_misses(name: str, other: str) -> bool:
    """Whether one is a typing slip for the other, or is the other with a `-suffix`."""
    return name != other and (is_twin(name, other) or is_slip(name, other))


def is_twin(name: str, other: str) -> bool:
    return name in stems(other) or other in stems(name)


def is_slip(name: str, other: str) -> bool:
    """One letter added, lost, changed or swapped, in a word that is long enough not to be a variant's own mark."""
    if _folded(name) == _folded(other):
        return re.findall(r"\d+", name) == re.findall(r"\d+", other)
    words, others = _WORDS.split(name.lower()), _WORDS.split(other.lower())
    if len(words) != len(others):
        return False
    differing = [(word, its) for word, its in zip(words, others, strict=True) if word != its]
    return len(differing) == 1 and _is_mistyped(*differing[0])


def _is_mistyped(word: str, other: str) -> bool:
    longest, starts_alike = max(len(word), len(other)), word[:1] == other[:1]
    while word and other and word[0] == other[0]:
        word, other = word[1:], other[1:]
    while word and other and word[-1] == other[-1]:
        word, other = word[:-1], other[:-1]
    if not (word + other).isalpha():  # `llama2` and `llama3` are two things
        return False
    if len(word) == len(other) == 1:  # and so are `cpu` and `gpu`
        return longest >= (4 if starts_alike else 5)
    if len(word) == len(other) == 2:
        return word == other[::-1] and longest >= 3
    return len(word + other) == 1 and longest >= 4


def _folded(name: str) -> str:
    return _WORDS.sub("", name.lower())


def stems(name: str) -> list[str]:
    """The name less each `-suffix` that it may be taken to have."""
    return [name[:index] for index, letter in enumerate(name[:_LONGEST]) if letter == "-" and index]


def _shortened(name: str) -> Iterator[str]:
    """Two names that are one slip apart have one of these in common."""
    folded = _folded(name)
    yield folded
    for index, letter in enumerate(folded):
        if letter.isalpha():
            yield folded[:index] + folded[index + 1 :]


class Misses:
    """Names, arranged so that looking for those that one just misses takes no longer when there are more."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_form: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            for form in self._forms(name):
                self._by_form[form].append(name)

    @staticmethod
    def _forms(name: str) -> set[str]:
        return {*_shortened(name)} | {f"{stem} -" for stem in stems(name)} if len(name) <= _LONGEST else set()

    def of(self, name: str) -> list[str]:
        forms = [*_shortened(name[:_LONGEST]), f"{name} -", *map(_folded, stems(name))]
        found = {other for form in forms for other in self._by_form.get(form, ())}
        return sorted(other for other in found if just_misses(name, other))
