"""Where on its line a diagnostic lies, and the edit that takes its "did you mean"."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from kubeply.core.diagnostics import Diagnostic

_VALUE = r""""[^"]*"|'[^']*'|[^\s,\]}#\[{|>][^,\]}#]*?(?=\s*(?:[,\]}#]|:\s|:$|$))"""
_ENTRY = re.compile(rf"(?:{_VALUE})(?::\s+(?:{_VALUE}))?|\S")
_WORDS = (r"\w+", r"[\w-]+", r"[\w.-]+", r"[\w./-]+", r"""[^\s,\[\]{}"'!]*[^\s,\[\]{}"':]""")


def span_of(diagnostic: Diagnostic, line: str) -> tuple[int, int]:
    """A key with its value, or an item."""
    start = min(diagnostic.column - 1, len(line))
    entry = _ENTRY.match(line, start)
    return entry.span() if entry else (start, len(line))


def quick_fix(diagnostic: Diagnostic, line: str) -> tuple[int, int, str] | None:
    """The columns of the misspelt word, and what to put there."""
    if not (meant := diagnostic.replacement):
        return None
    start = max(diagnostic.column - 1, 0)
    words = [word for pattern in _WORDS for word in re.compile(pattern).finditer(line, start) if word[0] != meant]

    def likeness(word: re.Match[str]) -> tuple[float, int]:
        return SequenceMatcher(None, word[0].lower(), meant.lower()).ratio(), -word.start()

    best = max(words, key=likeness, default=None)
    return (*best.span(), meant) if best and likeness(best)[0] >= 0.6 else None
