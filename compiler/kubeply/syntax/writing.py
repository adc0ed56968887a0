"""Writes files so that a full disk, an interrupt or a kill never leaves part of one."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Origin, Source

# Neither Argo CD nor kubeply reads a file with this ending, so what a killed process leaves does no harm.
UNFINISHED = ".kubeply-unfinished"
_WORTH_A_THREAD = 500  # files
_Argument = TypeVar("_Argument")


def write_files(root: str | os.PathLike[str], changes: Mapping[str, bytes | None], *, only_new: bool = False) -> None:
    """Makes every change or, raising `CompileError`, none. Names are paths from `root`, and None removes a file.

    Folders are made as needed. A file keeps its mode, and a link is written through unless it leads out of `root`.
    With `only_new`, a file that exists is an error.
    """
    top = os.path.realpath(root)
    contents: dict[str, bytes] = {}
    modes: dict[str, int] = {}
    names: dict[str, str] = {}
    name = ""
    try:
        with ExitStack() as undo:
            for name, content in changes.items():
                path = os.path.realpath(os.path.join(top, name))
                if os.path.commonpath([path, top]) != top:
                    raise OSError(errno.EXDEV, "a link on the way to it leads out of the project")
                if only_new and os.path.lexists(os.path.join(top, name)):
                    raise OSError(errno.EEXIST, "it exists already")
                names[path] = name
                if content is not None:
                    _make_folder(os.path.dirname(path), undo)
                    contents[path] = content
                with suppress(FileNotFoundError):
                    modes[path] = stat.S_IMODE(os.stat(path).st_mode)
                undo.callback(_restore, path, _content(path), modes)
            try:
                replace_files(contents, modes)
            except OSError as error:
                name = names.get(error.filename, name)
                raise
            for path, name in names.items():
                if changes[name] is None and path in modes:
                    os.unlink(path)
            undo.pop_all()
    except OSError as error:
        message = f"`{name}` cannot be written, so nothing was changed: {error.strerror}"
        raise CompileError(codes.FILE_ACCESS.error(Origin(Source(name)), message)) from None


def replace_files(contents: Mapping[str, bytes], modes: Mapping[str, int] | None = None) -> None:
    """Writes every file aside, and only then renames them. An `OSError` names the file that was meant."""
    suffix = f".{os.getpid()}{UNFINISHED}"
    meant = {f"{os.path.dirname(path)}/.{number}{suffix}": path for number, path in enumerate(contents)}
    asides = list(meant)
    try:
        _each(_create, asides, list(contents.values()))
        for aside, path in meant.items() if modes else ():
            if modes and path in modes:
                os.chmod(aside, modes[path])
        _each(os.replace, asides, list(contents))
    except BaseException as error:
        for aside in asides:
            with suppress(OSError):
                os.unlink(aside)
        if isinstance(error, OSError):
            error.filename = meant.get(error.filename, error.filename)
        raise


@contextmanager
def lock_directory(folder: str) -> Iterator[None]:
    """Waits until no other process is writing there. The lock is on the folder, so it leaves no file behind."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network file systems have no locks
                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                fcntl.flock(handle, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, handle, fcntl.LOCK_UN)  # a forked worker may still hold the handle
        yield


def _content(path: str) -> bytes | None:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read()
    return None


def _make_folder(folder: str, undo: ExitStack) -> None:
    if not os.path.isdir(folder):
        _make_folder(os.path.dirname(folder), undo)
        os.mkdir(folder)
        undo.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _restore(path: str, content: bytes | None, modes: Mapping[str, int]) -> None:
    with suppress(OSError):
        if content is None:
            os.unlink(path)
        elif _content(path) != content:
            replace_files({path: content}, modes)


def _each(action: Callable[[str, _Argument], None], paths: list[str], arguments: list[_Argument]) -> None:
    """The time goes to the kernel, so two threads halve it. Each takes one end, and so mostly its own folders."""

    def run(part: slice) -> None:
        for path, argument in zip(paths[part], arguments[part], strict=True):
            action(path, argument)

    if len(paths) < _WORTH_A_THREAD:
        return run(slice(None))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run, slice(len(paths) // 2, None))
        run(slice(len(paths) // 2))
        return other.result()


def _create(path: str, content: bytes) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content:
            content = content[os.write(file, content) :]
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(file)
