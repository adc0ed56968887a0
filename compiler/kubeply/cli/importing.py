"""`import`."""

from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[FILE]...", help="Manifests, PodTemplates, Flyte's settings or Ray launcher files. - is stdin."
    ),
]
Environments = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="CLUSTER=PATH", help="One environment's manifests: a file, a folder or a pipe."),
]
Folder = Annotated[
    str | None, typer.Option(metavar="NAME", help="Put the tasks in this folder, and so in their own Application.")
]
WithSecrets = Annotated[bool, typer.Option("--with-secrets", help="Copy Secrets that hold data, too.")]


def _environments(arguments: list[str]) -> dict[str, list[str]]:
    environments: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not (name and path):
            raise typer.BadParameter(f"{argument!r} is not of the form CLUSTER=PATH", param_hint="--env")
        environments.setdefault(name, []).append(path)
    return environments


def import_command(
    files: Files = None,
    directory: Directory = None,
    env: Environments = None,
    folder: Folder = None,
    with_secrets: WithSecrets = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Turn existing configuration into layers."""
    from kubeply.features.importing import import_environments, import_files

    if not files and not env:
        raise typer.BadParameter("name the files to import, or each environment with --env", param_hint="FILE")
    environments = _environments([*env, *(files or ())]) if env else {}  # one --env serves for those after it too
    with Reporter(diagnostics) as reporter:
        if environments:
            imported = import_environments(environments, directory, with_secrets=with_secrets, folder=folder)
        else:
            imported = import_files(files or (), directory, with_secrets=with_secrets, folder=folder)
        reporter.add(imported.diagnostics)
    for path in imported.written:
        print(visible(f"wrote {path}"))
    for remark in imported.remarks:
        print(visible(f"note: {remark}"))
    typed = sum(type is not None for type in imported.tasks.values())
    if imported.tasks:
        print(f"imported {count(len(imported.tasks), 'task')}, {typed:,} of them typed")
    elif not imported.written:
        print("nothing to write")
