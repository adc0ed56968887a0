"""Puts several new files and folders into a project as one step, for `init`, `import` and `vendor`.

Everything is first written to a hidden folder, and then renamed into place, a new folder as a whole. Signals wait
until the renames are done. Only SIGKILL or a power cut can come between two, and the next run then finishes them.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Origin, Source
from kubeply.syntax.writing import UNFINISHED, lock_directory, write_files

_MOVES = "moves"  # each name to rename, and what it replaces; the file is there only once all of them are ready
# The hidden folder may have come with a clone, so what it lists is trusted with these names alone.
_FINISHED_LATER = ("profiles", "vendor", ".gitattributes")


def put_in_place(root: str | Path, files: Mapping[str, bytes], replacing: Collection[str] = ()) -> None:
    """Writes all or, raising `CompileError`, none. Nothing is overwritten but the folders that `replacing` names."""
    if not files:
        return
    top = Path(os.path.realpath(root))
    stage = top / UNFINISHED
    name = next(iter(files))
    try:
        with ExitStack() as turn, ExitStack() as undo:
            for folder in (each for each in (*reversed(top.parents), top) if not each.is_dir()):
                folder.mkdir()
                undo.callback(_quietly_remove, folder)
            turn.enter_context(lock_directory(str(top)))
            _finish(top)
            moves: dict[str, None] = {}
            for name in files:
                moves[_first_new(top, name, replacing)] = None
            undo.callback(shutil.rmtree, stage, ignore_errors=True)
            write_files(stage / "new", files)
            with _undisturbed():
                write_files(
                    stage, {_MOVES: os.fsencode("\0".join(f"{_identity(top / each)} {each}" for each in moves))}
                )
                for name in moves:
                    _move(top, name, undo)
                undo.pop_all()
                shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        message = f"`{name}` cannot be created, so nothing was changed: {error.strerror}"
        raise CompileError(codes.FILE_ACCESS.error(Origin(Source(name)), message)) from None


def finish_interrupted(root: str | Path) -> None:
    """Call this before reading a project that is about to be added to."""
    top = Path(os.path.realpath(root))
    if os.path.lexists(top / UNFINISHED):
        with lock_directory(str(top)):
            _finish(top)


def _finish(top: Path) -> None:
    stage = top / UNFINISHED
    with suppress(OSError):
        for entry in os.fsdecode((stage / _MOVES).read_bytes()).split("\0"):
            replaced, _, name = entry.partition(" ")
            staged, target = stage / "new" / name, top / name
            is_plain = all(str(path) == os.path.realpath(path) for path in (staged, target))
            folder = name.partition("/")[0]
            if is_plain and folder in _FINISHED_LATER and staged.exists() and _identity(target) in ("", replaced):
                _move(top, name, ExitStack())
    shutil.rmtree(stage, ignore_errors=True)


def _identity(path: Path) -> str:
    """Empty where there is nothing. It changes with any edit, and is never the same in a copy or a clone."""
    if not os.path.lexists(path):
        return ""
    found = (each.lstat() for each in (path, *sorted(path.rglob("*"))))
    return sha256(repr([(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]).encode()).hexdigest()


def _first_new(top: Path, name: str, replacing: Collection[str]) -> str:
    """The outermost part of a file's path that is to be made."""
    for part in map(str, (*reversed(PurePosixPath(name).parents[:-1]), name)):
        path = top / part
        if part in replacing or not os.path.lexists(path):
            return part
        if not path.resolve().is_relative_to(top):
            raise OSError(0, f"the link `{part}` leads out of the project")
        if part != name and not path.is_dir():
            raise OSError(0, f"`{part}` is not a folder")
    raise OSError(0, "it exists already")


def _move(top: Path, name: str, undo: ExitStack) -> None:
    target, staged, old = top / name, top / UNFINISHED / "new" / name, top / UNFINISHED / "old" / name
    if os.path.lexists(target):
        old.parent.mkdir(parents=True, exist_ok=True)
        if staged.is_file() and target.is_file():
            shutil.copymode(target, staged)
        os.rename(target, old)
        undo.callback(os.rename, old, target)
    os.rename(staged, target)
    undo.callback(os.rename, target, staged)


def _quietly_remove(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _undisturbed() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
