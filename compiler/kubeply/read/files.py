"""Files to text, however an editor saved them."""

from __future__ import annotations

import codecs
import os
import stat

from kubeply import codes
from kubeply.diagnostics import Refusal
from kubeply.limits import MAX_BYTES
from kubeply.nodes import Origin, Source

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_source(path: str | os.PathLike[str], name: str, *, is_data: bool = False) -> Source:
    """`name` is the file as diagnostics show it."""
    return decode(read_bytes(path, name), name, is_data=is_data)


def read_bytes(path: str | os.PathLike[str], name: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Refusal(codes.FILE_ACCESS.error(Origin(Source(name)), "this is not a regular file"))
        if status.st_size > MAX_BYTES:
            raise _too_large(name)
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        message = f"this file cannot be read: {error.strerror}"
        raise Refusal(codes.FILE_ACCESS.error(Origin(Source(name)), message)) from None


def _too_large(name: str) -> Refusal:
    return Refusal(codes.LIMIT.error(Origin(Source(name)), "this file is larger than 16 MiB", help="split it"))


def decode(data: bytes, name: str, *, is_data: bool = False) -> Source:
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        source = Source(name, data.decode(encoding, "replace"))
        where = Origin(source, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
        message = f"this file is not valid {encoding.upper()}"
        raise Refusal(codes.YAML_SYNTAX.error(where, message, help="save it as UTF-8")) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Source(name, text, is_data=is_data)


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, YAML's first character is ASCII, so a zero byte beside it gives UTF-16 away.
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"
