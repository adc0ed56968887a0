"""Where files come from: the disk, or memory laid over it. Every path here is absolute."""

from __future__ import annotations

import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.core.reads import Read, digest, digest_of, note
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

    def real(self, path: str) -> str:
        """With its links resolved."""
        return os.path.realpath(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def matching(self, pattern: str, folder: str) -> list[str]:
        """The files that a glob names, from a folder."""
        paths = (os.path.join(folder, name) for name in glob.glob(pattern, root_dir=folder, recursive=True))
        return sorted(path for path in paths if not os.path.isdir(path))

    def read(self, path: str, name: str) -> bytes:
        """`name` is the file as diagnostics show it. Raises `CompileError`."""
        return read_bytes(path, name)


DISK = Disk()


class Memory(Disk):
    """Files that are not saved, such as an editor's, in front of those that are. `contents` go by real path."""

    def __init__(self, contents: Mapping[str, bytes], saved: Disk = DISK) -> None:
        self.contents = contents
        self.saved = saved

    def real(self, path: str) -> str:
        return self.saved.real(path)

    def _below(self, folder: str) -> list[str]:
        start = self.real(folder) + os.sep
        return [path.removeprefix(start) for path in self.contents if path.startswith(start)]

    def listing(self, folder: str) -> list[Listed]:
        own = {name.partition(os.sep)[0]: os.sep in name for name in self._below(folder)}
        saved = (
            {each.name: each for each in self.saved.listing(folder)} if self.saved.is_folder(folder) or not own else {}
        )
        return sorted(({name: Listed(name, is_folder) for name, is_folder in own.items()} | saved).values())

    def is_file(self, path: str) -> bool:
        return self.real(path) in self.contents or self.saved.is_file(path)

    def is_folder(self, path: str) -> bool:
        return bool(self._below(path)) or self.saved.is_folder(path)

    def matching(self, pattern: str, folder: str) -> list[str]:
        wanted = os.path.normpath(os.path.join(glob.escape(folder), pattern)).split(os.sep)
        own = (path for path in self.contents if _fits(path.split(os.sep), wanted))
        return sorted({*own, *map(os.path.normpath, self.saved.matching(pattern, folder))})

    def read(self, path: str, name: str) -> bytes:
        content = self.contents.get(self.real(path))
        return self.saved.read(path, name) if content is None else content


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:]) or _fits(parts[1:], pattern) or (len(parts) == len(pattern) == 1)
    return fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


class _Relay(Disk, ABC):
    """Puts each question to another source, as a method's name and its arguments."""

    @abstractmethod
    def _ask(self, *question: str) -> Any: ...

    def real(self, path: str) -> str:
        return str(self._ask("real", path))

    def listing(self, folder: str) -> list[Listed]:
        return list(self._ask("listing", folder))

    def is_file(self, path: str) -> bool:
        return bool(self._ask("is_file", path))

    def is_folder(self, path: str) -> bool:
        return bool(self._ask("is_folder", path))

    def matching(self, pattern: str, folder: str) -> list[str]:
        return list(self._ask("matching", pattern, folder))

    def read(self, path: str, name: str) -> bytes:
        return bytes(self._ask("read", path, name))


def _answer_of(source: Disk, question: tuple[str, ...]) -> Any:
    try:
        return getattr(source, question[0])(*question[1:])
    except (OSError, CompileError) as error:
        return error


class Snapshot(_Relay):
    """Gives each answer of another source again, so that all who ask see one moment, until it is told to `refresh`."""

    def __init__(self, source: Disk) -> None:
        self.source = source
        self._answers: dict[tuple[str, ...], Any] = {}

    def refresh(self) -> list[tuple[str, ...]]:
        """Asks everything again. Gives the questions whose answers changed, each as a method's name and arguments."""
        old, self._answers = self._answers, {question: _answer_of(self.source, question) for question in self._answers}
        return [question for question, answer in old.items() if _differ(answer, self._answers[question])]

    def _ask(self, *question: str) -> Any:
        if (answer := self._answers.get(question)) is None:
            answer = self._answers[question] = _answer_of(self.source, question)
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return answer


def _differ(old: object, new: object) -> bool:
    return str(old) != str(new) if isinstance(old, Exception) and isinstance(new, Exception) else old != new


class NotedDisk(_Relay):
    """Notes each question as a read, in words that hold wherever the project's folder lies."""

    def __init__(self, source: Disk, root: str) -> None:
        self.source = source
        self.root = root
        self._start = os.path.join(root, "")
        self.answers: dict[Read, str] = {}  # the digest of each, as it was first given
        self.has_changed = False  # an answer did, while the project was in use

    def answer(self, read: Read) -> str:
        if read not in self.answers:
            method, path = read[1], os.path.join(self.root, read[2])
            arguments = {"read": (path, ""), "matching": (*read[3:], path)}.get(method, (path,))
            self.answers[read] = self._digest(_answer_of(self.source, (method, *arguments)))
        return self.answers[read]

    def _relative(self, path: str) -> str:
        return "" if path == self.root else path.removeprefix(self._start)

    def _digest(self, answer: object) -> str:
        if isinstance(answer, bytes):
            return digest_of(answer)
        if isinstance(answer, Exception):
            return digest(getattr(answer, "errno", None) or type(answer).__name__)
        parts: list[Any] = answer if isinstance(answer, list) else [answer]
        if parts and isinstance(parts[0], Listed):
            return digest(*zip(*parts, strict=True))
        return digest(*(self._relative(each) if isinstance(each, str) else each for each in parts))

    def _ask(self, *question: str) -> Any:
        try:
            answer = getattr(self.source, question[0])(*question[1:])
        except (OSError, CompileError) as error:
            self._note(question, error)
            raise
        self._note(question, answer)
        return answer

    def _note(self, question: tuple[str, ...], answer: object) -> None:
        method, path = question[:2]
        place = (self._relative(question[2]), path) if method == "matching" else (self._relative(path),)
        note(*(read := ("file", method, *place)))
        self.has_changed |= self.answers.setdefault(read, now := self._digest(answer)) != now
