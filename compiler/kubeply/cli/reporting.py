"""Writes diagnostics to stderr, and turns failure into an exit status."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

import typer

from kubeply.cli.options import USES_CACHE, DiagnosticsFormat
from kubeply.cli.terminal import Painter, ProgressBar, count, visible
from kubeply.core.diagnostics import Diagnostic, KubeplyError
from kubeply.core.memory import never_freed

if TYPE_CHECKING:
    from kubeply.project import Project

_WIDEST_SOURCE_LINE = 160
_JSON_KEYS = ("severity", "code", "message", "file", "line", "column", "field", "help", "notes", "affects")


class Reporter:
    """Wraps a command's work. On leaving it writes the diagnostics, once, and exits with 1 if the work failed."""

    def __init__(self, format: DiagnosticsFormat = DiagnosticsFormat.text) -> None:
        self.format = format
        self.diagnostics: list[Diagnostic] = []
        self.root = ""
        self.progress = ProgressBar()

    def project(self, directory: Path | None, *, strict: bool = False, jobs: int | None = None) -> Project:
        from kubeply.project import Project

        project = Project(directory, strict=strict, jobs=jobs, on_progress=self.progress, cache=USES_CACHE.get())
        self.root = project.root
        return never_freed(project)

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics += diagnostics

    def __enter__(self) -> Reporter:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.progress.close()
        if isinstance(error, KubeplyError):
            self.add(error.diagnostics)
        elif isinstance(error, KeyboardInterrupt):
            self.add([Diagnostic("error", "interrupted", "stopped; no file is half-written", "kubeply", 1, 1)])
        elif isinstance(error, MemoryError):
            self.add([Diagnostic("error", "limit", "kubeply ran out of memory", "kubeply", 1, 1)])
        elif error is not None and not isinstance(error, typer.Exit):
            return
        self._write(has_failed=isinstance(error, KubeplyError))
        if error is not None and not isinstance(error, typer.Exit):
            raise typer.Exit(130 if isinstance(error, KeyboardInterrupt) else 1)

    def _write(self, has_failed: bool) -> None:
        if self.format is DiagnosticsFormat.json:
            records = [{key: getattr(each, key) for key in _JSON_KEYS} for each in self.diagnostics]
            print(json.dumps(records, indent=2), file=sys.stderr)
        elif self.format is DiagnosticsFormat.github:
            sys.stderr.writelines(_annotation(each, self.root) for each in self.diagnostics)
        elif self.diagnostics:
            paint = Painter(sys.stderr)
            sys.stderr.write("".join("\n".join(_lines(each, paint)) + "\n\n" for each in self.diagnostics))
            print(paint(_tally(self.diagnostics, has_failed), bold=True), file=sys.stderr)


def _tally(diagnostics: Sequence[Diagnostic], has_failed: bool) -> str:
    errors = sum(each.severity == "error" for each in diagnostics)
    counts = [
        count(number, noun) for number, noun in ((errors, "error"), (len(diagnostics) - errors, "warning")) if number
    ]
    return ", ".join(counts) + (", which --strict refuses" if has_failed and not errors else "")


def _lines(diagnostic: Diagnostic, paint: Painter) -> Iterator[str]:
    colour = "red" if diagnostic.severity == "error" else "yellow"
    place = paint(f"{diagnostic.file}:{diagnostic.line}:{diagnostic.column}:".replace("\n", "\\n"), bold=True)
    kind = paint(f"{diagnostic.severity}[{diagnostic.code}]:", colour, bold=True)
    message = paint(diagnostic.message.replace("\n", "\\n"), bold=True)
    yield f"{place} {kind} {message}"
    if diagnostic.source_line.strip():
        before, after = _around(diagnostic.source_line, diagnostic.column)
        token = re.match(r"[^\s:,]+(?=:(?:\s|$))|\"[^\"]*\"|'[^']*'|[^\s,\]}]*", after)
        number = f"{diagnostic.line:>4}"
        yield f"{paint(f'{number} |', 'blue')} {before}{after}"
        carets = paint("^" * max(1, len(token[0]) if token else 1), colour, bold=True)
        yield f"{paint(' ' * len(number) + ' |', 'blue')} {' ' * len(before)}{carets}"
    first, *others = diagnostic.affects or [""]
    affects = f"{first} and {len(others):,} more" if len(others) > 1 else " and ".join([first, *others])
    notes = (("note", note) for note in diagnostic.notes)
    for title, text in (("field", diagnostic.field), *notes, ("help", diagnostic.help), ("affects", affects)):
        if text:
            lead, *rest = text.split("\n")
            yield f"  {paint(title + ':', 'green' if title == 'help' else 'cyan')} {paint(lead)}"
            yield from (f"    {paint(line, {'+': 'green', '-': 'red'}.get(line[:1]))}" for line in rest)


def _around(line: str, column: int) -> tuple[str, str]:
    """The line before and from the column, cut to a width that can be read."""
    before, after = (visible(part).replace("\t", " ") for part in (line[: column - 1], line[column - 1 :]))
    if len(before) + len(after) > _WIDEST_SOURCE_LINE:
        half = _WIDEST_SOURCE_LINE // 2
        before = before if len(before) <= half else "..." + before[-half:]
        after = after if len(after) <= half else after[:half] + "..."
    return before, after


def _annotation(diagnostic: Diagnostic, root: str) -> str:
    """A GitHub Actions workflow command. GitHub wants the file's path from the top of the checkout."""

    def escaped(text: str, also: str = "") -> str:
        return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text)

    file = diagnostic.file
    if root and os.path.exists(path := os.path.join(root, file)):
        file = os.path.relpath(path, os.environ.get("GITHUB_WORKSPACE") or os.curdir)
    parts = [diagnostic.message, diagnostic.field, *diagnostic.notes, diagnostic.help and f"help: {diagnostic.help}"]
    place = f"file={escaped(file, ':,')},line={diagnostic.line},col={diagnostic.column},title={diagnostic.code}"
    return f"::{diagnostic.severity} {place}::{escaped(chr(10).join(filter(None, parts)))}\n"
