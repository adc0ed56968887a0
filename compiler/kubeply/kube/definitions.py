"""A cluster's CustomResourceDefinitions. They may run to megabytes, so a file is parsed only when it may be needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node


class DefinitionFile(Struct, frozen=True):
    text: str | None  # None where it is parsed already
    read: Callable[[], Sequence[Node]]  # raises `CompileError`


class Definitions:
    """They hash by identity. Of two for one kind, the later counts."""

    def __init__(self, files: Iterable[DefinitionFile] = ()) -> None:
        self.files = list(files)

    @classmethod
    def of(cls, crds: Definitions | Sequence[Node]) -> Definitions:
        if isinstance(crds, Definitions):
            return crds
        return cls([DefinitionFile(None, lambda: crds)]) if crds else _NONE

    def __bool__(self) -> bool:
        return bool(self.files)

    def __add__(self, other: Definitions) -> Definitions:
        return Definitions([*self.files, *other.files]) if self and other else self or other

    def __iter__(self) -> Iterator[Node]:
        """Parses every file. The faults of one are left to whatever uses its group."""
        for file in self.files:
            with suppress(CompileError):
                yield from file.read()

    def of_group(self, group: str) -> list[Node]:
        """Raises `CompileError`."""
        # A custom resource's group has a dot in it.
        files = (file for file in self.files if file.text is None or ("." in group and group in file.text))
        return [crd for file in files for crd in file.read() if crd["spec"]["group"].text == group]


_NONE = Definitions()
