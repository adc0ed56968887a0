"""The commands, as one typer application."""

from __future__ import annotations

from importlib import import_module
from typing import Annotated

import typer

from kubeply import __version__
from kubeply.cli.options import with_no_cache

# Each command's module, in the order of `--help`. It has a function or `typer.Typer` called NAME_command.
COMMANDS = {
    "build": "building",
    "check": "building",
    "render": "building",
    "explain": "inspecting",
    "fit": "fitting",
    "list": "inspecting",
    "params": "inspecting",
    "rules": "inspecting",
    "lint": "linting",
    "diff": "reviewing",
    "compare": "reviewing",
    "pin": "pinning",
    "vendor": "vendoring",
    "verify": "live",
    "status": "live",
    "pull": "live",
    "argocd": "argocd",
    "init": "starting",
    "import": "importing",
    "schema": "starting",
    "lsp": "editing",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kubeply {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compile layered profiles into Kubernetes manifests, and refuse what would go wrong."""


def make_app(first_argument: str = "") -> typer.Typer:
    """The application, with only the command that is being run where that is known, since each costs time to load."""
    app = typer.Typer(
        name="kubeply",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        command = getattr(import_module(f"{__package__}.{COMMANDS[name]}"), f"{name}_command")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(with_no_cache(command))
    return app
