"""The outlines of a project's files of Tasks, so that a command parses only those that it uses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.msgpack import Decoder

from kubeply.driver.cache.store import Store, encoded
from kubeply.language.documents.files import Files

if TYPE_CHECKING:
    from kubeply.language.documents.loading import ReadFile


class Outlines:
    """Making one loads none of the compiler, so that other processes can parse the `remaining` files meanwhile."""

    def __init__(self, files: Files, store: Store | None) -> None:
        """`files` has read its layers."""
        self._store = store
        self._texts = files.layer_texts
        self._keys = {name: f"outline {name} {files.source.answer(('file', 'read', name))}" for name in self._texts}
        found = store.get(self._keys.values(), Decoder(list[Any])) if store else {}
        self._found = {name: found[key] for name, key in self._keys.items() if key in found}
        self.remaining = [name for name in self._texts if name not in self._found]
        self._noted: set[str] = set()

    def files(self) -> dict[str, ReadFile]:
        from kubeply.language.documents.outlines import from_outline

        return {name: from_outline(its, self._texts[name]) for name, its in self._found.items()}

    def noted(self, file: ReadFile) -> ReadFile:
        """One of the `remaining`, once it has been read."""
        from kubeply.language.documents.outlines import outline_of

        if self._store and (outline := outline_of(file)) and (data := encoded(outline)):
            self._store.add(self._keys[file.name], data)
        self._noted.add(file.name)
        return file

    def keep(self, files: Mapping[str, ReadFile]) -> None:
        for name in self.remaining:
            if name not in self._noted:
                self.noted(files[name])
        if self._store:
            self._store.flush()
