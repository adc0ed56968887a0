"""The manifests that a command line names: files, folders, pipes and standard input."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Iterable
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Source
from kubeply.syntax.files import decode, read_bytes, unreadable
from kubeply.syntax.manifests import manifest_files

STDIN = "-"
STDIN_NAME = "<stdin>"
# Each document in a stream has the far smaller limits of `core.limits`.
MAX_STREAM_BYTES = 256 * 1024 * 1024


class Input(NamedTuple):
    source: Source
    is_named: bool = True  # rather than met in a folder


def read_inputs(paths: Iterable[str | os.PathLike[str]], findings: list[Finding]) -> list[Input]:
    """Each file once, however many paths lead to it."""
    files: dict[str, tuple[str, bool]] = {}
    for path in (os.fspath(each) for each in paths):
        if path != STDIN and os.path.isdir(path):
            for name in manifest_files(path, findings):
                files.setdefault(os.path.realpath(name), (name, False))
        else:
            files[path if path == STDIN else os.path.realpath(path)] = path, True
    inputs = []
    for path, is_named in files.values():
        name = STDIN_NAME if path == STDIN else path
        try:
            source = decode(_content(path, is_named), name, is_data=True, most=MAX_STREAM_BYTES)
            inputs.append(Input(source, is_named))
        except OSError as error:
            findings += unreadable(name, error).findings
        except CompileError as refusal:
            findings += refusal.findings
    return inputs


def _content(path: str, is_named: bool) -> bytes:
    if path == STDIN:
        if sys.stdin is None:
            raise OSError(errno.EBADF, "standard input is closed")
        return sys.stdin.buffer.read(MAX_STREAM_BYTES + 1)
    if is_named and stat.S_ISFIFO(os.stat(path).st_mode):  # such as the shell's `<(helm template .)`
        with open(path, "rb") as pipe:
            return pipe.read(MAX_STREAM_BYTES + 1)
    return read_bytes(path, path, MAX_STREAM_BYTES)
