"""The arguments that several commands take."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


class DiagnosticsFormat(StrEnum):
    text = "text"
    json = "json"
    github = "github"


def _names(what: str, context: typer.Context, start: str) -> list[str]:
    from kubeply import KubeplyError, Project

    try:
        return [name for name in getattr(Project(context.params.get("directory")), what) if name.startswith(start)]
    except KubeplyError:
        return []


def complete_task(context: typer.Context, incomplete: str) -> list[str]:
    return _names("tasks", context, incomplete)


def complete_cluster(context: typer.Context, incomplete: str) -> list[str]:
    return _names("clusters", context, incomplete)


Directory = Annotated[
    Path | None,
    typer.Option("-C", metavar="DIR", help="The project. By default, the nearest folder upward with a profiles/."),
]
Tasks = Annotated[
    list[str] | None,
    typer.Argument(metavar="[TASK]...", help="Names or globs. By default, all.", autocompletion=complete_task),
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="NAME", help="Only this cluster.", autocompletion=complete_cluster)
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
Diagnostics = Annotated[
    DiagnosticsFormat, typer.Option("--diagnostics", help="The format of errors and warnings, on stderr.")
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, metavar="N", help="Processes to use. By default, one per core on large builds."
    ),
]


USES_CACHE = ContextVar("uses_cache", default=True)
_NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]


def with_no_cache(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `--no-cache` to a command that reads a project."""

    @wraps(command)
    def run(no_cache: bool, **arguments: Any) -> None:
        token = USES_CACHE.set(not no_cache)
        try:
            command(**arguments)
        finally:
            USES_CACHE.reset(token)

    signature = inspect.signature(command)
    if "directory" not in signature.parameters:
        return command
    option = inspect.Parameter("no_cache", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=False, annotation=_NoCache)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "no_cache": _NoCache}
    return run
