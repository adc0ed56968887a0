"""The `kubeply` command: arguments, terminal output and exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Annotated

import typer

from kubeply import __version__
from kubeply.core.memory import keep_until_exit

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
        command = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), f"{name}_command")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    gc.disable()  # a command is short-lived, and makes next to no cycles
    keep_until_exit()
    _spare_pydantic_its_plugins()
    _stand_in_for_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        status = _run()
        sys.stdout.flush()
    except OSError as error:
        status = 1
        if not isinstance(error, BrokenPipeError):
            _complain(f"kubeply: error: {error.filename or 'the output'}: {error.strerror}")
    except Exception as error:
        if os.environ.get("KUBEPLY_TRACEBACK"):
            raise
        status = 70
        _complain(f"kubeply: internal error ({type(error).__name__}: {error})")
        _complain("  help: this is a bug; KUBEPLY_TRACEBACK=1 prints the details for a report")
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # freeing a large project's values one by one would only keep the user waiting


def _stand_in_for_closed_streams() -> None:
    """Messages to a closed stderr are dropped. A result that has nowhere to go fails, as it would on a full disk."""
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _spare_pydantic_its_plugins() -> None:
    """It has a variable for this, but heeds it only after imports that take 5% of a small build."""
    loader = sys.modules["pydantic.plugin._loader"] = ModuleType("pydantic.plugin._loader")
    vars(loader)["get_plugins"] = tuple


def _run() -> int:
    try:
        make_app("".join(sys.argv[1:2]))(prog_name="kubeply")
    except SystemExit as exit:
        return int(exit.code or 0)
    except KeyboardInterrupt:
        _complain("kubeply:1:1: error[interrupted]: stopped")
        return 130
    return 0


def _complain(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr)
