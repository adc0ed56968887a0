"""Commands, flags, codes and public names work in every later release. `promises.txt` may only ever grow."""

import runpy
from pathlib import Path

import typer

import kubeply
from kubeply.cli.app import make_app

ROOT = Path(__file__).parent.parent


def command_lines(command, path):
    yield path
    yield from (f"{path} {flag}" for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_lines(inner, f"{path} {name}")


def offered():
    yield from command_lines(typer.main.get_command(make_app()), "kubeply")
    yield from (f"code {code.name}" for code in runpy.run_path(str(ROOT / "scripts/generate_codes.py"))["every_code"]())
    yield from (f"python {name}" for name in kubeply.__all__ if getattr(kubeply, name))
    yield from (f"python Project.{name}" for name in vars(kubeply.Project) if not name.startswith("_"))


def test_what_is_promised_is_what_is_offered():
    promised, now = set((ROOT / "tests/promises.txt").read_text().splitlines()), set(offered())
    assert not promised - now, "these were released, and must keep working"
    assert not now - promised, "add these to tests/promises.txt"
