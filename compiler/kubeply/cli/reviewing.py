"""`diff` and `compare`."""

import json
import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kubeply.cli.options import (
    Cluster,
    Diagnostics,
    DiagnosticsFormat,
    Directory,
    Jobs,
    Strict,
    Tasks,
    complete_cluster,
)
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import Painter

if TYPE_CHECKING:
    from kubeply.features.review import Review
    from kubeply.features.review.wording import Line

_LABEL_WIDTH = len("immutable")
_COLOURS = {
    **dict.fromkeys(("old", "-", "removed", "deleted", "pruned", "recreated", "immutable"), "red"),
    **dict.fromkeys(("new", "+", "added", "created"), "green"),
    "place": "cyan",
}


class ReviewFormat(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


Format = Annotated[ReviewFormat, typer.Option(help="Markdown fits a pull-request comment.")]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if there are changes.")]


def diff_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare with golden/ at this git ref. REF... is where HEAD left it."),
    ] = None,
    format: Format = ReviewFormat.text,
    exit_code: ExitCode = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Show what the sources now change, risks first."""
    with Reporter(diagnostics) as reporter:
        review = reporter.project(directory, strict=strict, jobs=jobs).diff(
            tasks or (), cluster=cluster, against=against
        )
        reporter.add(review.diagnostics)
    _show(review, format, exit_code)


def compare_command(
    first: Annotated[str, typer.Argument(metavar="A", help="A cluster.", autocompletion=complete_cluster)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.", autocompletion=complete_cluster)],
    tasks: Tasks = None,
    directory: Directory = None,
    format: Format = ReviewFormat.text,
    exit_code: ExitCode = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Show how two clusters differ, and which lines make them."""
    with Reporter(diagnostics) as reporter:
        review = reporter.project(directory, strict=strict, jobs=jobs).compare(first, second, tasks or ())
        reporter.add(review.diagnostics)
    _show(review, format, exit_code)


def _show(review: "Review", format: ReviewFormat, exit_code: bool) -> None:
    if format is ReviewFormat.json:
        print(json.dumps(review.data, indent=2))
    elif format is ReviewFormat.markdown:
        sys.stdout.write(review.markdown)
    else:
        print("\n".join(_lines(review, Painter(sys.stdout))))
    if exit_code and review.changes:
        raise typer.Exit(1)


def _lines(review: "Review", paint: Painter) -> Iterator[str]:
    from kubeply.features.review.wording import headline, sections

    def painted(line: "Line") -> str:
        return "".join(
            paint(part)
            if isinstance(part, str)
            else paint(part.text.replace("\n", "\\n"), _COLOURS.get(part.role), bold=part.role == "field")
            for part in line
        )

    indent = " " * (_LABEL_WIDTH + 4)
    yield painted(headline(review))
    for title, entries in sections(review):
        yield "\n" + paint(title, bold=True)
        for label, head, details, diff in entries:
            yield f"  {paint(label.ljust(_LABEL_WIDTH), _COLOURS.get(label, 'yellow'), bold=True)}  {painted(head)}"
            yield from (indent + paint(line, _COLOURS.get(line[0]), dim=line[0] == " ") for line in diff)
            yield from (indent + painted(detail) for detail in details)
    yield from (paint(f"note: {note}", dim=True) for note in review.notes)
