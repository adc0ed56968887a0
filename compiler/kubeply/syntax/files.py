"""Files to text, however an editor saved them."""

from __future__ import annotations

import codecs
import os
import stat

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal
from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import Origin, Source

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
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Refusal(_wrongly_encoded(data, error.start, encoding, name)) from None
    if "\r" in text:
        text = _with_line_feeds(text)
    if not text.isascii():
        # Files that were joined leave a byte-order mark at the start of each, and not only of the first.
        text = text.lstrip("\ufeff").replace("\n\ufeff", "\n")
    return Source(name, text, is_data=is_data)


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wrongly_encoded(data: bytes, position: int, encoding: str, name: str) -> Finding:
    before, whole = (
        _with_line_feeds(part.decode(encoding, "replace")).lstrip("\ufeff") for part in (data[:position], data)
    )
    where = Origin(Source(name, whole), before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    message = f"this file is not valid {encoding.upper()}"
    if encoding == "utf-8" and data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), position):
        message += ": from here on it is UTF-16"
    elif encoding == "utf-8" and (character := data[position : position + 1].decode("cp1252", "ignore")):
        shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
        message += f": it has an older encoding, such as Windows-1252, where this byte is {shown}"
    return codes.YAML_SYNTAX.error(where, message, help="save it as UTF-8")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, YAML's first character is ASCII, so the zero bytes beside it give UTF-16 and UTF-32 away.
    if data[:4].count(0) == 3 and len(data) >= 4:
        return "utf-32-be" if data[0] == 0 else "utf-32-le"
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"
