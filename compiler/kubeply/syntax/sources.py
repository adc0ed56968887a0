"""Where files come from: the disk, or memory laid over it. Every path here is absolute."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubeply.syntax.files import read_bytes


class Listed(NamedTuple):
    name: str
    is_folder: bool
    is_link: bool = False


class Disk:
    def listing(self, folder: str) -> list[Listed]:
        """In the order of their names. Raises `OSError`."""
        with os.scandir(folder) as entries:
            return sorted(
                Listed(entry.name, os.path.isdir(entry), True)
                if entry.is_symlink()
                else Listed(entry.name, entry.is_dir())
                for entry in entries
            )

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def matching(self, pattern: str, folder: str) -> list[str]:
        """The files that a glob names, from a folder."""
        paths = (os.path.join(folder, name) for name in glob.glob(pattern, root_dir=folder, recursive=True))
        return sorted(path for path in paths if not os.path.isdir(path))

    def read(self, path: str, name: str) -> bytes:
        """`name` is the file as diagnostics show it. Raises `Refusal`."""
        return read_bytes(path, name)


class Memory(Disk):
    """Files that are not saved, such as an editor's, in front of those that are. `contents` go by real path."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self.contents = contents

    def _below(self, folder: str) -> list[str]:
        start = os.path.realpath(folder) + os.sep
        return [path.removeprefix(start) for path in self.contents if path.startswith(start)]

    def listing(self, folder: str) -> list[Listed]:
        own = {name.partition(os.sep)[0]: os.sep in name for name in self._below(folder)}
        saved = {each.name: each for each in super().listing(folder)} if os.path.isdir(folder) or not own else {}
        return sorted(({name: Listed(name, is_folder) for name, is_folder in own.items()} | saved).values())

    def is_file(self, path: str) -> bool:
        return os.path.realpath(path) in self.contents or super().is_file(path)

    def is_folder(self, path: str) -> bool:
        return bool(self._below(path)) or super().is_folder(path)

    def matching(self, pattern: str, folder: str) -> list[str]:
        wanted = os.path.normpath(os.path.join(glob.escape(folder), pattern)).split(os.sep)
        own = (path for path in self.contents if _fits(path.split(os.sep), wanted))
        return sorted({*own, *map(os.path.normpath, super().matching(pattern, folder))})

    def read(self, path: str, name: str) -> bytes:
        content = self.contents.get(os.path.realpath(path))
        return super().read(path, name) if content is None else content


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:]) or _fits(parts[1:], pattern) or (len(parts) == len(pattern) == 1)
    return fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


DISK = Disk()
