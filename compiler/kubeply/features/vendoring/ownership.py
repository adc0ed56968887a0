"""`vendor/` is shared with other tools and with people, so a folder is replaced only if `vendor` made all of it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, listing
from kubeply.core.nodes import Node, Origin
from kubeply.language.documents.files import VENDOR, Files
from kubeply.language.documents.vendored import RECORD, digest_of

EDITED = f"{VENDOR}/_edited"


def refuse_strangers(
    files: Files, folder: str, recorded: Collection[str], new: Mapping[str, bytes], at: Node | Origin
) -> None:
    """Raises `CompileError` unless each file in the folder is in its record, or is about to be written as it is."""
    path = files.path(folder)
    if os.path.islink(path) or os.path.isfile(path):
        message, help = f"`{folder}` is in the way: it is a link or a file", "move it"
        raise CompileError(codes.FILE_ACCESS.error(at, message, help=help))
    names = (name for name in _below(files, folder) if name != RECORD and name not in recorded)
    if strangers := [name for name in names if not _holds(files, f"{folder}/{name}", new.get(name))]:
        message = f"`{folder}/` is in the way: `vendor` has no record of writing {listing(strangers, 3)}"
        help = f"move {'those' if strangers[1:] else 'that'} out of the folder or, if nothing there is yours, delete it"
        raise CompileError(codes.FILE_ACCESS.error(at, message, help=help))


def edited_copies(
    files: Files, folder: str, recorded: Mapping[str, object], new: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The recorded files that were edited since, each under a new name outside the folder, so that no work is lost."""
    copies = {}
    for name in (name for name in _below(files, folder) if name in recorded):
        content = files.content(f"{folder}/{name}")
        if (digest := digest_of(content)) != recorded[name] and not _holds(files, f"{folder}/{name}", new.get(name)):
            copies[f"{EDITED}/{folder.rpartition('/')[2]}-{digest[:8]}/{name}"] = content
    return copies


def _below(files: Files, folder: str) -> Iterator[str]:
    for entry in files.listing(files.path(folder)):
        if entry.is_folder and not entry.is_link:
            yield from (f"{entry.name}/{name}" for name in _below(files, f"{folder}/{entry.name}"))
        elif entry.name != ".DS_Store":
            yield entry.name


def _holds(files: Files, name: str, content: bytes | None) -> bool:
    with suppress(CompileError):
        return content is not None and digest_of(files.content(name)) == digest_of(content)
    return False
