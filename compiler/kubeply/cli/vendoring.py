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
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Libraries or charts. By default, all.")
    ] = None,
    directory: Directory = None,
    update: Annotated[
        bool, typer.Option("--update", help="Fetch each ref or version again, even if it has moved.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", callback=_seconds, help="How long each library or chart may take.")
    ] = 120,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Copy the project's libraries and charts into vendor/, through git and Helm."""
    with Reporter(diagnostics) as reporter:
        results = reporter.project(directory).vendor(names or (), update=update, timeout=timeout)
    for each in results:
        was = f", was {each.previous[:12]}" if each.previous not in (None, each.commit) and each.previous else ""
        outcome = f"wrote {each.archive or f'vendor/{each.name}/'}" if each.is_changed else "unchanged"
        state = (
            f"at {each.commit[:12]}{was}: {outcome}" if each.commit else f"is no longer used: removed {each.archive}"
        )
        print(visible(f"{each.name}: {each.ref} {state}"))
        for name in each.edits:
            print(visible(f"  a file had been edited, and the edit is kept in {name}"))
    if any(each.is_changed for each in results):
        print("Next: `kubeply diff` shows what that changes. Then build, and commit vendor/ with golden/.")
    elif not results:
        print("this project declares no Library, and no task has a published chart")
