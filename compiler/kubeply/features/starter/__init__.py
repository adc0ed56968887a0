"""A new project: the files of `files/`, and the editor schema that they name."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from kubeply.build.report import failure
from kubeply.core import codes
from kubeply.core.nodes import Origin, Source
from kubeply.features.editor_schema import schema_text

SCHEMA_FILE = "kubeply.schema.json"
# Each file here ends in this, so that no tool takes it for part of kubeply itself.
_SUFFIX = ".in"


def init(directory: str | os.PathLike[str] = ".") -> list[str]:
    """Writes a small project, and returns its files' names. It writes all of them or, raising `KubeplyError`, none."""
    root = Path(directory)
    if os.path.lexists(root / "profiles"):
        help = "name a new folder, or add to this project with `kubeply import`"
        raise failure(codes.FILE_ACCESS.error(_place(root / "profiles"), "there is already a project here", help=help))
    contents = _contents()
    if taken := [root / name for name in contents if os.path.lexists(root / name)]:
        message, help = "this file exists, and `init` overwrites nothing", "move it away, or name a new folder"
        raise failure(*(codes.FILE_ACCESS.error(_place(path), message, help=help) for path in taken))
    with ExitStack() as undo:
        for name, content in contents.items():
            try:
                _create(root / name, content, undo)
            except OSError as error:
                message = f"this cannot be created: {error.strerror}"
                raise failure(codes.FILE_ACCESS.error(_place(error.filename or root / name), message)) from None
        undo.pop_all()
    return list(contents)


def _contents() -> dict[str, bytes]:
    folder = Path(__file__).with_name("files")
    contents = {SCHEMA_FILE: schema_text().encode()}
    for path in folder.rglob(f"*{_SUFFIX}"):
        contents[path.relative_to(folder).as_posix().removesuffix(_SUFFIX)] = path.read_bytes()
    return dict(sorted(contents.items()))


def _create(path: Path, content: bytes, undo: ExitStack) -> None:
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(_remove, folder)
    with path.open("xb") as file:
        undo.callback(_remove, path)
        file.write(content)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def _place(path: str | Path) -> Origin:
    return Origin(Source(str(path)))
