"""`import`."""

from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="Manifests, PodTemplates, Flyte's settings or Ray launcher files. - is stdin."
    ),
]
WithSecrets = Annotated[bool, typer.Option("--with-secrets", help="Copy Secrets that hold data, too.")]


def import_command(
    files: Files,
    directory: Directory = None,
    with_secrets: WithSecrets = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Turn existing configuration into layers."""
    from kubeply.features.importing import import_files

    with Reporter(diagnostics) as reporter:
        imported = import_files(files, directory, with_secrets=with_secrets)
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
