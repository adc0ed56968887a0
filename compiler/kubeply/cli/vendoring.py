"""`vendor`."""

from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import visible

_LONGEST_WAIT = 24 * 60 * 60


def _seconds(seconds: float) -> float:
    if not 0 < seconds <= _LONGEST_WAIT:
        raise typer.BadParameter("it must be more than 0, and at most a day")
    return seconds


def vendor_command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Libraries. By default, all.")] = None,
    directory: Directory = None,
    update: Annotated[bool, typer.Option("--update", help="Take the commit that each ref names now.")] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", callback=_seconds, help="How long git may take for each library.")
    ] = 120,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Copy the project's libraries into vendor/, through git."""
    with Reporter(diagnostics) as reporter:
        libraries = reporter.project(directory).vendor(names or (), update=update, timeout=timeout)
    for each in libraries:
        was = f", was {each.previous[:12]}" if each.previous not in (None, each.commit) and each.previous else ""
        outcome = f"wrote vendor/{each.name}/" if each.is_changed else "unchanged"
        print(visible(f"{each.name}: {each.ref} at {each.commit[:12]}{was}: {outcome}"))
        for name in each.edits:
            print(visible(f"  an edited file was put back, and the edit is kept in {name}"))
    if any(each.is_changed for each in libraries):
        print("Next: `kubeply diff` shows what that changes. Then build, and commit vendor/ with golden/.")
    elif not libraries:
        print("this project declares no Library")
