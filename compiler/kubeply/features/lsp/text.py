"""What stands at a place in a file that may be half typed. Lines and columns count from 0, in characters."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from kubeply.core.limits import MAX_DEPTH

Keys = tuple[str | int, ...]

_CURSOR = "kubeplycursor"
_MOST_REPAIRS = 5
_CLOSERS = {"[": "]", "{": "}"}


class Token(NamedTuple):
    """A scalar. A key's `path` ends with that key."""

    path: Keys
    is_key: bool
    text: str
    start: tuple[int, int]
    end: tuple[int, int]


def lines_of(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))


class Document:
    """The YAML document that holds a line, less any lines that keep it from being read."""

    def __init__(self, lines: Sequence[str], line: int) -> None:
        breaks = [number for number, text in enumerate(lines) if re.match(r"---(?:\s|$)", text)]
        self.first = max((number for number in breaks if number <= line), default=0)
        self.last = min((number for number in breaks if number > line), default=len(lines)) - 1
        self.lines = lines
        own = list(lines[self.first : self.last + 1])
        for _ in range(_MOST_REPAIRS):
            self.tokens, faulty = _tokens("\n".join(own), self.first)
            if not (faulty := [number for number in faulty if number < len(own) and own[number]]):
                break
            own[faulty[0]] = ""
        self.values = {token.path: token.text for token in self.tokens if not token.is_key}
        self.kind = self.text("kind")
        self.is_layer = self.text("apiVersion").startswith("kubeply/") or self.kind == "PodTemplate"

    def text(self, *path: str | int) -> str:
        return self.values.get(path, "")

    def names(self, *path: str | int) -> list[str]:
        """Those of a key that takes a name or a list of names."""
        return [text for at, text in self.values.items() if text and path in (at, at[:-1])]

    def token_at(self, line: int, column: int) -> Token | None:
        return next((token for token in self.tokens if token.text and token.start <= (line, column) <= token.end), None)

    def being_typed(self, line: int, column: int) -> Token | None:
        """The key or value that ends at the cursor, even if there is none yet. Its `text` is what is typed so far."""
        typed = self.lines[line][:column]
        above = list(self.lines[self.first : line])
        if "${{" in typed.rpartition("}}")[2]:
            return Token((), False, typed, (line, 0), (line, column))
        for _ in range(_MOST_REPAIRS):
            start = "\n".join([*above, typed]) + _CURSOR
            is_bare = not re.search(r"[\[{:\"']|^\s*-", typed)
            tokens, faulty = _tokens(start + (":" if is_bare else _closing(start)), self.first)
            if token := next((token for token in tokens if _CURSOR in token.text), None):
                path = token.path[:-1] if token.is_key else token.path
                return token._replace(path=path, text=token.text.partition(_CURSOR)[0])
            if (number := next((number for number in faulty if number < len(above) and above[number]), None)) is None:
                break
            above[number] = ""
        return None


def _closing(text: str) -> str:
    """What ends the quotes and brackets that are open."""
    closers = []
    for mark in re.findall(r"""(?m)(?<!\w)(?:"[^"\n]*"?|'[^'\n]*'?)|(?:^|\s)#.*|[\[\]{}]""", text):
        if mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
        elif mark in _CLOSERS.values():
            del closers[-1:]
        elif mark[0] in "\"'" and mark.endswith(_CURSOR):
            closers.append(mark[0])
    return "".join(reversed(closers))


def _tokens(text: str, first: int) -> tuple[list[Token], list[int]]:
    """The scalars up to any fault, and the lines that may hold that fault, the likeliest first."""
    tokens: list[Token] = []
    try:
        tokens.extend(_scalars(YAML(typ="safe", pure=True).parse(text), first))
    except (YAMLError, ValueError, AssertionError) as error:
        context, problem = (getattr(error, name, None) for name in ("context_mark", "problem_mark"))
        is_in_block = "block" in str(getattr(error, "context", ""))
        marks = (problem,) if is_in_block else (context, problem)
        numbers = [mark.line for mark in marks if mark]
        # A word with no colon yet runs on into the next line, where the parser then stumbles.
        lines = text.split("\n")
        above = [
            number - 1
            for number in numbers
            if 0 < number <= len(lines) and re.fullmatch(r"\s*[\w.-]+\s*", lines[number - 1])
        ]
        return tokens, above + numbers
    return tokens, []


def _scalars(stream: Iterator[Any], first: int) -> Iterator[Token]:
    # For each collection that is open: a list's next index, a mapping's key, or None while a key is awaited.
    steps: list[str | int | None] = []
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            steps.append(None if isinstance(event, events.MappingStartEvent) else 0)
            if len(steps) > MAX_DEPTH:
                return
            continue
        if isinstance(event, events.CollectionEndEvent):
            steps.pop()
        elif not isinstance(event, events.ScalarEvent | events.AliasEvent):
            continue
        text, is_key = getattr(event, "value", ""), bool(steps) and steps[-1] is None
        if is_key:
            steps[-1] = text
        if isinstance(event, events.ScalarEvent):
            start, end = ((mark.line + first, mark.column) for mark in (event.start_mark, event.end_mark))
            yield Token(tuple(step for step in steps if step is not None), is_key, text, start, end)
        if steps and not is_key:
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
