"""Reads text as the bash script that KubeRay pastes it into would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_SPECIAL = re.compile(r"""[\n;&|<>()#$`'"\\]""")
_TOKENS = r"""(?sx)
    \\.
  | '[^']*'
  | (?P<quoted>"(?:\\.|[^"\\])*+")
  | (?P<expansion>\$\([^()]*+\)|\$\{[^{}]*+\}|\$\w+|`[^`]*+`)
  | (?P<nested>\$\()
  | (?P<operator>&&|\|\||[\n;&|<>()]|(?<!\S)\#)
  | (?P<unclosed>['"`])
"""


class Surprise(NamedTuple):
    sort: str  # operator, expansion or unclosed
    text: str


def surprises(text: str) -> Iterator[Surprise]:
    """Whatever bash would not pass on as plain words."""
    if not _SPECIAL.search(text):
        return
    for match in re.finditer(_TOKENS, text):
        if match.lastgroup == "quoted":
            if found := expansion_in(re.sub(r"(?s)\\.", "", match[0])):
                yield Surprise("expansion", found)
        elif match.lastgroup == "nested":
            yield Surprise("expansion", match[0])
            return
        elif match.lastgroup:
            yield Surprise(match.lastgroup, match[0])
            if match.lastgroup != "expansion":
                return


def expansion_in(text: str) -> str:
    """The first thing that bash would expand between double quotes."""
    match = re.search(r"\$\{\w*\}?|\$\w+|\$\(|`", text)
    return match[0] if match else ""


def shown(text: str) -> str:
    """A surprise as a message names it."""
    if text == "\n":
        return "a line break"
    return "a backtick" if "`" in text else f"`{' '.join(text.split())[:60]}`"
