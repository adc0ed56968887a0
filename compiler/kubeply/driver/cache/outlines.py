"""The outlines of a project's files of Tasks, so that a command parses only those that it uses."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Source
from kubeply.core.reads import digest_of
from kubeply.driver.cache.store import Store
from kubeply.language.documents.files import Files

if TYPE_CHECKING:
    from kubeply.language.documents.loading import ReadFile


class Outlines:
    """Making one loads none of the compiler, so that other processes can parse the remaining files meanwhile."""

    def __init__(self, files: Files, store: Store | None) -> None:
        self._store = store
        self.remaining = files.layer_files([])
        sources = {}
        for name in self.remaining if store else ():
            with suppress(CompileError):
                source = files.text(name)
                sources[_key(source)] = source
        self._found = {sources[key]: data for key, data in store.get(sources).items()} if store else {}
        self._names = {source.name for source in self._found}
        self.remaining = [name for name in self.remaining if name not in self._names]

    def files(self) -> dict[str, ReadFile]:
        from kubeply.language.documents.outlines import from_outline

        return {source.name: from_outline(json.loads(data), source) for source, data in self._found.items()}

    def keep(self, files: Mapping[str, ReadFile]) -> None:
        from kubeply.language.documents.outlines import outline_of

        if self._store:
            outlines = ((files[name], outline_of(files[name])) for name in self.remaining if name in files)
            self._store.put(
                {_key(file.layers[0].origin.source): json.dumps(its).encode() for file, its in outlines if its}
            )


def _key(source: Source) -> str:
    return f"outline {digest_of(source.text.encode(errors='surrogatepass'))} {source.name}"
