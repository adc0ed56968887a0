"""What kubeply says about bad input: the codes, what a stage finds, and what a user is told."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kubeply.core.nodes import Node, Origin

Severity = Literal["error", "warning"]

CODES: dict[str, Code] = {}


class Suggestion(str):
    """Help that asks whether a word was meant, and holds that word for an editor to put in."""

    replacement: str


def suggest(replacement: str | None) -> str:
    if not replacement:
        return ""
    help = Suggestion(f"did you mean `{replacement}`?")
    help.replacement = replacement
    return help


class Finding(NamedTuple):
    """A fault as a stage sees it. `at` is the value to change or, for what is missing, the value that lacks it."""

    severity: Severity
    code: str
    at: Node | Origin
    message: str
    help: str = ""
    note: str = ""
    also: tuple[tuple[str, Node | Origin], ...] = ()  # other places involved, each with a few words on its part
    field: str = ""  # where `at` is no part of a manifest, the field to name
    role: str = ""  # the pod to name, where several share `at`
    lacks: tuple[str, ...] = ()  # keys that `at` lacks, so that a line that removed one can take the blame
    is_unlisted: bool = False  # the value is not among those that kubeply knows, to which a newer release may add

    @property
    def replacement(self) -> str:
        """The word to write in place of a misspelt one, where `help` is a `Suggestion`."""
        return self.help.replacement if isinstance(self.help, Suggestion) else ""

    def unlisted(self) -> Finding:
        return self._replace(is_unlisted=True)


class Code:
    """A kind of fault. The docs page of codes is generated from these words, which are Markdown."""

    __slots__ = ("allowable", "effect", "fix", "name", "trigger", "versions")

    def __init__(
        self, name: str, *, trigger: str, effect: str, fix: str, versions: str = "all", allowable: bool = True
    ) -> None:
        if name in CODES:
            raise ValueError(f"the code {name} is declared twice")
        self.name = name
        self.trigger = trigger
        self.effect = effect
        self.fix = fix
        self.versions = versions
        self.allowable = allowable  # whether `allow` can accept it
        CODES[name] = self

    def error(
        self,
        at: Node | Origin,
        message: str,
        *,
        help: str = "",
        note: str = "",
        also: Iterable[tuple[str, Node | Origin]] = (),
        field: str = "",
        role: str = "",
        lacks: Iterable[str] = (),
    ) -> Finding:
        return Finding("error", self.name, at, message, help, note, tuple(also), field, role, tuple(lacks))

    def warning(
        self,
        at: Node | Origin,
        message: str,
        *,
        help: str = "",
        note: str = "",
        also: Iterable[tuple[str, Node | Origin]] = (),
        field: str = "",
        role: str = "",
        lacks: Iterable[str] = (),
    ) -> Finding:
        return Finding("warning", self.name, at, message, help, note, tuple(also), field, role, tuple(lacks))


class CompileError(Exception):
    """Raised where a stage cannot go on."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message if findings else "")
        self.findings = findings

    def __reduce__(self) -> tuple[type, tuple[Finding, ...]]:
        return type(self), self.findings


@dataclass(frozen=True)
class Diagnostic:
    """A fault as a user is told of it: plain data, at the line to change."""

    severity: Severity
    code: str
    message: str
    file: str
    line: int
    column: int
    field: str = ""
    source_line: str = ""
    notes: tuple[str, ...] = ()
    help: str = ""
    affects: tuple[str, ...] = ()  # each is CLUSTER/TASK
    replacement: str = ""  # what to write in place of the misspelt word, where the help suggests one

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}"


class KubeplyError(Exception):
    """What was asked could not be done. `diagnostics` says why, and may hold warnings too."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return type(self), (self.diagnostics,)


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is probably a slip for."""
    from kubeply.core.spelling import closest  # only bad input pays for the import

    return closest(name, frozenset(candidates))


def did_you_mean(name: str, candidates: Iterable[str], *, or_list: str = "") -> str:
    """Help for a misspelt name. With nothing near, `or_list` introduces the candidates."""
    choices = list(candidates)
    if guess := nearest(name, choices):
        return suggest(guess)
    return f"{or_list} {listing(sorted(choices))}" if or_list and choices else ""


def listing(names: Iterable[str], most: int = 16) -> str:
    shown = [f"`{name}`" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def describe(node: Node) -> str:
    """A value as a message names it."""
    if node.value is not None:
        text = node.text if len(node.text) <= 60 else node.text[:57] + "..."
        return f"`{text}`" if text else "an empty string"
    return {"Map": "a mapping", "Seq": "a list", "Null": "null"}.get(type(node).__name__, "nothing")
