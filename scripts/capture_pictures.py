"""Draws docs/images/ from what kubeply really prints in a pseudo-terminal. Run it after changing that output."""

import os
import pty
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from io import StringIO
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
FONTS = "ui-monospace, SFMono-Regular, Menlo, Consolas, DejaVu Sans Mono, monospace"
THEME = TerminalTheme(
    background=(30, 33, 39),
    foreground=(220, 223, 228),
    normal=[
        (30, 33, 39),
        (244, 112, 103),
        (140, 205, 120),
        (229, 192, 123),
        (97, 175, 239),
        (198, 120, 221),
        (86, 192, 204),
        (220, 223, 228),
    ],
)


def run_in_terminal(command: str, folder: Path, status: int) -> str:
    reader, terminal = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm-256color"}
    arguments = [sys.executable, "-m", *shlex.split(command)]
    with subprocess.Popen(arguments, cwd=folder, env=env, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        output = b""
        with suppress(OSError):  # on Linux, a terminal that is closed ends in an error
            while chunk := os.read(reader, 65536):
                output += chunk
    os.close(reader)
    if process.returncode != status:
        sys.exit(f"`{command}` exited with {process.returncode}, not {status}:\n{output.decode()}")
    return output.decode().replace("\r\n", "\n").rstrip()


def draw(name: str, command: str, folder: Path, status: int) -> None:
    text = Text.assemble(("$ ", "green"), command, "\n", Text.from_ansi(run_in_terminal(command, folder, status)))
    width = max(map(len, text.plain.split("\n"))) + 1
    console = Console(file=StringIO(), record=True, width=width, color_system="truecolor")
    console.print(text)
    svg = console.export_svg(title="", theme=THEME, unique_id=name)
    # rich would load its font from the web, which a README's pictures may not do.
    svg = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    path = ROOT / "docs/images" / f"{name}.svg"
    path.parent.mkdir(exist_ok=True)
    path.write_text(re.sub(r"font-family: [^;]+;", f"font-family: {FONTS};", svg), encoding="utf-8")
    print(f"wrote {path.relative_to(ROOT)}")


def write_first_incident(folder: Path) -> None:
    """The files that docs/incidents.md shows before its first command."""
    page = (ROOT / "docs/incidents.md").read_text(encoding="utf-8").partition("```console")[0]
    (folder / "profiles").mkdir()
    for content, name in re.findall(r"(?s)```yaml\n(# (\S+)\n.*?)```", page):
        (folder / name).write_text(content, encoding="utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_first_incident(Path(scratch))
        draw("diagnostic", "kubeply build", Path(scratch), status=1)
    draw("explain", "kubeply explain train-detector container.resources.limits.memory --cluster prod", ROOT, status=0)


if __name__ == "__main__":
    main()
