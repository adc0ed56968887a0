"""`diff` and `compare`."""

import json
import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kubeply.cli.live import Context, Timeout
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
    **dict.fromkeys(("old", "-", "removed", "deleted", "pruned", "recreated", "immutable", "crd-version"), "red"),
    **dict.fromkeys(("new", "+", "added", "created"), "green"),
    "place": "cyan",
}


class ReviewFormat(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


Format = Annotated[ReviewFormat, typer.Option(help="Markdown fits a pull-request comment.")]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if there are changes.")]
Full = Annotated[bool, typer.Option("--full", help="Show each change to a chart or to plain manifests in full.")]


def diff_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare with golden/ at this git ref. REF... is its merge base with HEAD."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Compare with the cluster itself, through kubectl.")] = False,
    context: Context = None,
    timeout: Timeout = 60,
    format: Format = ReviewFormat.text,
    exit_code: ExitCode = False,
    full: Full = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Show what the sources now change, risks first."""
    if context is not None and not live:
        raise typer.BadParameter("it needs --live", param_hint="--context")
    with Reporter(diagnostics) as reporter:
        review = reporter.project(directory, strict=strict, jobs=jobs).diff(
            tasks or None, cluster=cluster, against=against, live=live, context=context, timeout=timeout
        )
        reporter.add(review.diagnostics)
    _show(review, format, exit_code, full)


def compare_command(
    first: Annotated[str, typer.Argument(metavar="A", help="A cluster.", autocompletion=complete_cluster)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.", autocompletion=complete_cluster)],
    tasks: Tasks = None,
    directory: Directory = None,
    format: Format = ReviewFormat.text,
    exit_code: ExitCode = False,
    full: Full = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Show how two clusters differ, and which lines make them."""
    with Reporter(diagnostics) as reporter:
        review = reporter.project(directory, strict=strict, jobs=jobs).compare(first, second, tasks or None)
        reporter.add(review.diagnostics)
    _show(review, format, exit_code, full)


def _show(review: "Review", format: ReviewFormat, exit_code: bool, is_full: bool) -> None:
    if format is ReviewFormat.json:
        print(json.dumps(review.data, indent=2))
    elif format is ReviewFormat.markdown:
        from kubeply.features.review.markdown import markdown

        sys.stdout.write(markdown(review, is_full))
    else:
        print("\n".join(_lines(review, Painter(sys.stdout), is_full)))
    if exit_code and review.changes:
        raise typer.Exit(1)


def _lines(review: "Review", paint: Painter, is_full: bool) -> Iterator[str]:
    from kubeply.features.review.outline import sections
    from kubeply.features.review.wording import headline

    def painted(line: "Line") -> str:
        return "".join(
            paint(part)
            if isinstance(part, str)
            else paint(part.text.replace("\n", "\\n"), _COLOURS.get(part.role), bold=part.role == "field")
            for part in line
        )

    found = list(sections(review, is_full))
    width = max([_LABEL_WIDTH, *(len(item.label) for section in found for item in section.items)])
    indent = " " * (width + 4)
    yield painted(headline(review))
    for section in found:
        yield "\n" + paint(section.title, bold=True)
        for label, head, details, diff in section.items:
            yield f"  {paint(label.ljust(width), _COLOURS.get(label, 'yellow'), bold=True)}  {painted(head)}"
            yield from (indent + paint(line, _COLOURS.get(line[0]), dim=line[0] == " ") for line in diff)
            yield from (indent + painted(detail) for detail in details)
    yield from (paint(f"note: {note}", dim=True) for note in review.notes)
