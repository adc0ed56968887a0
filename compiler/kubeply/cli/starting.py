"""`init` and `schema`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import visible

_NEXT_STEPS = {
    "kubeply build": "compile profiles/ into golden/, and commit both",
    "kubeply explain hello": "see which layer set each value",
    "kubeply import FILE...": "bring in the manifests that you already have",
}


def init_command(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The new project's folder. By default, this one.")
    ] = None,
    directory: Annotated[Path | None, typer.Option("-C", metavar="DIR", help="Start from this folder.")] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Add the schema and test files that a project lacks.")
    ] = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Start a small project that builds. No file is overwritten."""
    from kubeply.core.diagnostics import KubeplyError
    from kubeply.driver.root import find_root
    from kubeply.features.starter import init

    root = Path(directory or "", folder or "")
    if complete and folder is None and directory is None:
        with suppress(KubeplyError):
            root = Path(os.path.relpath(find_root()))
    had_attributes = (root / ".gitattributes").exists()
    with Reporter(diagnostics):
        names = init(root, complete=complete)
    for name in names:
        print(visible(f"{'added to' if name == '.gitattributes' and had_attributes else 'created'} {root / name}"))
    if not any(name.startswith("profiles/") for name in names):
        print("" if names else "this project lacks nothing\n", end="")
        return
    print("\nNext:")
    if root.resolve() != Path.cwd():
        print(visible(f"  cd {shlex.quote(f'./{root}' if str(root).startswith('-') else str(root))}"))
    for command, purpose in _NEXT_STEPS.items():
        print(f"  {command:<24}# {purpose}")


def schema_command(directory: Directory = None) -> None:
    """Print the JSON Schema of the documents, for editors. It is the same for every project."""
    from kubeply.features.editor_schema import schema_text

    print(schema_text(), end="")
