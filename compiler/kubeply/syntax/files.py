"""Files to text, however an editor saved them."""

from __future__ import annotations

import json
import os
import stat
from functools import partial

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import Origin, Source


def read_source(path: str | os.PathLike[str], name: str, *, is_data: bool = False) -> Source:
    """`name` is the file as diagnostics show it."""
    return decode(read_bytes(path, name), name, is_data=is_data)


def read_bytes(path: str | os.PathLike[str], name: str, most: int = MAX_BYTES) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise CompileError(codes.FILE_ACCESS.error(Origin(Source(name)), "this is not a regular file"))
        if status.st_size > most:
            raise _too_large(name, most)
        return content_of(path)
    except OSError as error:
        raise unreadable(name, error) from None


def content_of(path: str | os.PathLike[str]) -> bytes:
    """Raises `OSError`. `open` would make twice the calls to the system, which are most of what a small file costs."""
    file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return b"".join(iter(partial(os.read, file, 1 << 16), b""))
    finally:
        os.close(file)


def unreadable(name: str, error: OSError) -> CompileError:
    return CompileError(codes.FILE_ACCESS.error(Origin(Source(name)), f"this file cannot be read: {error.strerror}"))


def _too_large(name: str, most: int) -> CompileError:
    message = f"this file is larger than {most >> 20} MiB"
    return CompileError(codes.LIMIT.error(Origin(Source(name)), message, help="split it"))


def decode(data: bytes, name: str, *, is_data: bool = False, most: int = MAX_BYTES) -> Source:
    if len(data) > most:
        raise _too_large(name, most)
    try:
        return Source(name, tidied(data.decode(json.detect_encoding(data))), is_data=is_data)
    except UnicodeDecodeError as error:
        raise CompileError(_wrongly_encoded(error, name)) from None


def tidied(text: str) -> str:
    """Text with line feeds for line ends, and without byte-order marks."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined leave a mark at the start of each, and not only of the first.
    return text if text.isascii() else text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _wrongly_encoded(error: UnicodeDecodeError, name: str) -> Finding:
    data = error.object
    before, whole = (tidied(part.decode(error.encoding, "replace")) for part in (data[: error.start], data))
    where = Origin(Source(name, whole), before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    message = f"this file is not valid {error.encoding.upper()} at the byte 0x{data[error.start]:02X}"
    note = "an older encoding, such as Windows-1252, does this, and so does UTF-16 joined to UTF-8"
    return codes.YAML_SYNTAX.error(where, message, note=note, help="save it as UTF-8")
