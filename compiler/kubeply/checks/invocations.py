"""The programs that a container runs and their arguments, read from `command` and `args` or from a shell's script."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin

SHELLS = frozenset(["sh", "bash", "dash", "ash", "zsh"])

# A word, with its quotes, escapes, `$(...)` and an array's `=(...)`; a comment; or what ends a command.
_TOKEN = r"""(?sx)
    (?P<word> (?!\#) (?:
        \\. | '[^']*+' | "(?:\\.|[^"\\])*+" | [$=]\((?:[^()]|\([^()]*+\))*+\) | [<>]& | [^\s;&|()]
    )++ ) |
    \#[^\n]* |
    (?P<end> [\n;&|()] )
"""
_HERE_DOCUMENT = r"""(?ms)<<-?\s*["']?(\w+)["']?.*?(?:^[ \t]*\1$|\Z)"""
_LONGEST_SCRIPT = 100_000


class Word(Struct, frozen=True):
    text: str  # as the program gets it, but with its variables left in
    item: Node  # of `command` or `args`
    line: int = 0  # counted within the item

    @property
    def at(self) -> Node | Origin:
        """Its own line, where the item is a block that was written as it is."""
        origin = self.item.origin
        if self.item.text.count("\n") > 1:
            number = origin.line + 1 + self.line
            column = origin.source.line(number).find(self.text.strip())
            if column >= 0 and origin.source.line(number).strip() == self.item.text.split("\n")[self.line].strip():
                return Origin(origin.source, number, column + 1, origin.via)
        return self.item


class Invocation(NamedTuple):
    words: Sequence[Word]
    in_shell: bool


def invocations(container: Node) -> Sequence[Invocation]:
    return _invocations(container.fields.get("command", ABSENT), container.fields.get("args", ABSENT))


@memoize
def _invocations(command: Node, args: Node) -> Sequence[Invocation]:
    items = [*command.items, *args.items]
    for index, item in enumerate(items[:-1]):
        is_shell = any(each.text.rpartition("/")[2] in SHELLS for each in items[max(index - 3, 0) : index])
        if is_shell and re.fullmatch(r"-[a-z]*c[a-z]*", item.text):
            script = next((each for each in items[index + 1 :] if each.text != "--"), ABSENT)
            return [Invocation(words, in_shell=True) for words in _commands(script) if words]
    return [Invocation([Word(item.text, item) for item in items], in_shell=False)] if items else []


def _commands(script: Node) -> Iterator[list[Word]]:
    text = re.sub(_HERE_DOCUMENT, lambda found: "\n" * found[0].count("\n"), script.text[:_LONGEST_SCRIPT])
    words: list[Word] = []
    line = read = 0
    for token in re.finditer(_TOKEN, text):
        if token["end"]:
            yield words
            words = []
        elif token["word"] and (written := re.sub(r"^(?:\\\n)+", "", token["word"])):
            start = token.end() - len(written)
            line, read = line + text.count("\n", read, start), start
            words.append(Word(re.sub(r"""\\\n|\\(.)|["']""", r"\1", written), script, line))
    yield words


def option(words: Sequence[Word], name: str) -> tuple[Word, str] | None:
    """The last `--name VALUE` or `--name=VALUE`, in which `-` and `_` are alike."""
    for index in reversed(range(len(words))):
        flag, equals, value = words[index].text.partition("=")
        if flag.replace("_", "-") == f"--{name}":
            return words[index], value if equals else "".join(each.text for each in words[index + 1 : index + 2])
    return None
