"""A project's files: finding them, and keeping every path inside the project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, did_you_mean
from kubeply.core.nodes import Map, Node, Origin, Seq, Source
from kubeply.core.reads import Read, remember
from kubeply.syntax import decode
from kubeply.syntax.classify import sift
from kubeply.syntax.inputs import Input
from kubeply.syntax.manifests import manifest_files, manifests_in, may_be_json, objects_in
from kubeply.syntax.sources import DISK, Disk, Listed, NotedDisk

VENDOR = "vendor"
_LAYER_ENDINGS = (".yaml", ".yml")


def library_of(origin: Origin) -> str:
    """The name of the library in which something was written, if it is not the project's own."""
    name = origin.source.name
    return name.split("/", 2)[1] if name.startswith(f"{VENDOR}/") else ""


def qualified(name: Node) -> str:
    """The project's name for what a document names. Inside a library, a bare name is the library's own."""
    library = library_of(name.origin)
    return f"{library}/{name.text}" if library and name.text and "/" not in name.text else name.text


class Files:
    """Files are named by their path from the project's root, with `/` between the parts."""

    def __init__(self, root: str, source: Disk = DISK) -> None:
        self.root = os.path.realpath(root)
        self.source = NotedDisk(source, self.root)
        self._manifests: dict[str, tuple[tuple[list[Node], list[Finding]], set[Read]]] = {}
        self._without_nulls: dict[str, tuple[list[Node], set[Read]]] = {}
        self._folders: dict[str, tuple[tuple[dict[str, list[Node]], list[Finding]], set[Read]]] = {}
        self.data_names: set[str] = set()  # the files that were read as something other than layers
        self._contents: dict[str, tuple[bytes, set[Read]]] = {}
        self._names: dict[str, tuple[str | None, set[Read]]] = {}
        self._parsed_ahead: dict[str, tuple[Source, list[Node]]] = {}
        self._layer_files: tuple[list[str], list[Finding]] | None = None
        self.layer_texts: dict[str, Source] = {}

    def read_layers(self) -> None:
        """Reads `profiles/` now, so that whatever is parsed later is the project as it is at this moment."""
        faults: list[Finding] = []
        self._layer_files = self.layer_files(faults), faults
        for name in self._layer_files[0]:
            with suppress(CompileError):
                self.layer_texts[name] = self.text(name)

    def path(self, name: str) -> str:
        return os.path.join(self.root, name)

    def layer_files(self, findings: list[Finding], folder: str = "profiles") -> list[str]:
        if self._layer_files and folder == "profiles":
            findings += self._layer_files[1]
            return self._layer_files[0]
        return self.below(folder, findings, _LAYER_ENDINGS, (".", "_"))

    def below(
        self, folder: str, findings: list[Finding], endings: tuple[str, ...], skipped: tuple[str, ...]
    ) -> list[str]:
        """The files with these endings, at any depth, but for names that start as one of `skipped` does."""
        seen = {self.path(folder)}

        def walk(folder: str) -> Iterator[str]:
            try:
                entries = self.source.listing(self.path(folder))
            except OSError as error:
                message = f"this folder cannot be read: {error.strerror}"
                findings.append(codes.FILE_ACCESS.error(Origin(Source(folder)), message))
                return
            for entry in entries:
                name = f"{folder}/{entry.name}".removeprefix("./")
                if entry.name.startswith(skipped) or not (entry.is_folder or entry.name.lower().endswith(endings)):
                    continue
                if entry.is_link and (fault := self._escape(self.path(name), Origin(Source(name)), "this link")):
                    findings.append(fault._replace(help="copy what it points to"))
                elif not entry.is_folder:
                    yield name
                elif (real := self.source.real(self.path(name))) not in seen:
                    seen.add(real)
                    yield from walk(name)

        return sorted(walk(folder))

    def inside(self, path: str) -> str | None:
        """The name of a path once links are resolved, or None if it is outside the project."""
        return remember(self._names, path, lambda: self._name_of(path))

    def _name_of(self, path: str) -> str | None:
        real = self.source.real(path)
        if os.path.commonpath([real, self.root]) != self.root:
            return None
        return os.path.relpath(real, self.root).replace(os.sep, "/")

    def _escape(self, path: str, written: Origin, what: str) -> Finding | None:
        """The fault of a path that leads out of the project or, if it was written in a library, out of that."""
        name, library = self.inside(path), library_of(written)
        if name is not None and (not library or f"{name}/".startswith(f"{VENDOR}/{library}/")):
            return None
        home = "library" if library else "project"
        return codes.FILE_ACCESS.error(
            written, f"{what} leads out of the {home}", help=f"copy the file into the {home}"
        )

    def named_by(self, reference: Node, *, globs: bool = False, folders: bool = False) -> list[str]:
        """The files that a path in a document names. It is relative to the document's own file."""
        if not reference.text or "\0" in reference.text:
            raise CompileError(codes.WRONG_TYPE.error(reference, f"expected a file's path, not {describe(reference)}"))
        folder = self.path(os.path.dirname(reference.origin.source.name))
        paths = [os.path.join(folder, reference.text)]
        if fault := self._escape(paths[0], reference.origin, f"`{reference.text}`"):
            raise CompileError(fault)
        if folders and self.source.is_folder(paths[0]):
            faults: list[Finding] = []
            names = self._manifest_files(self.inside(paths[0]) or ".", faults)
            if faults:
                raise CompileError(*faults)
            return names
        if globs and not self.source.is_file(paths[0]) and not self.source.is_folder(paths[0]):
            paths = self.source.matching(reference.text, folder) or paths
        return [self._existing(path, reference) for path in paths]

    def file_or_folder(self, reference: Node) -> str:
        """The one that a path in a document names."""
        path = os.path.join(self.path(os.path.dirname(reference.origin.source.name)), reference.text)
        if fault := self._escape(path, reference.origin, f"`{reference.text}`"):
            raise CompileError(fault)
        return (self.inside(path) or ".") if self.source.is_folder(path) else self._existing(path, reference)

    def is_taken(self, name: str) -> bool:
        """Whether anything has this name, even a link to nothing."""
        folder, own = os.path.split(self.path(name))
        return any(entry.name == own for entry in self.listing(folder))

    def target_of(self, link: str) -> str:
        """Raises `CompileError` if it leads out of the project, or out of the library that holds it."""
        if fault := self._escape(self.path(link), Origin(Source(link)), "this link"):
            raise CompileError(fault._replace(help="copy what it points to"))
        return self.inside(self.path(link)) or "."

    def _manifest_files(self, top: str, findings: list[Finding]) -> list[str]:
        def list_folder(folder: str) -> Iterator[tuple[str, bool]]:
            for entry in self.source.listing(self.path(folder)):
                name = f"{folder}/{entry.name}".removeprefix("./")
                is_link = entry.is_link and not entry.name.startswith(".")
                if is_link and (fault := self._escape(self.path(name), Origin(Source(name)), "this link")):
                    findings.append(fault._replace(help="copy what it points to"))
                elif not (entry.is_link and entry.is_folder):
                    yield entry.name, entry.is_folder

        return list(manifest_files(top, findings, list_folder))

    def _existing(self, path: str, reference: Node) -> str:
        if fault := self._escape(path, reference.origin, f"`{reference.text}`"):
            raise CompileError(fault)
        folder, name = os.path.split(path)
        if not self.source.is_file(path):
            siblings = {each.name for each in self.listing(folder)} - {name}
            help = did_you_mean(name, siblings) or "a path is relative to the file that holds it"
            raise CompileError(
                codes.UNKNOWN_REFERENCE.error(reference, f"there is no file `{reference.text}`", help=help)
            )
        # The last part keeps its own name, even if it is a link: a ConfigMap's key is made from it.
        return os.path.normpath(f"{self.inside(folder)}/{name}").replace(os.sep, "/")

    def listing(self, path: str) -> list[Listed]:
        """Empty for a folder that is not there."""
        with suppress(OSError):
            return self.source.listing(path)
        return []

    def content(self, name: str) -> bytes:
        self.data_names.add(name)
        return remember(self._contents, name, lambda: self.source.read(self.path(name), name))

    def text(self, name: str, *, is_data: bool = False) -> Source:
        if is_data:
            self.data_names.add(name)
        return decode(self.source.read(self.path(name), name), name, is_data=is_data)

    def manifests_named_by(self, reference: Node, findings: list[Finding]) -> dict[str, list[Node]]:
        """By file, with their nulls. The path may be a glob or a folder."""
        path = os.path.join(self.path(os.path.dirname(reference.origin.source.name)), reference.text)
        is_folder = reference.text and "\0" not in reference.text and self.source.is_folder(path)
        if not is_folder or self._escape(path, reference.origin, ""):
            found = {name: self._objects(name) for name in self.named_by(reference, globs=True)}
            if any(found.values()):  # or else the caller has an error to give
                findings += _emptied(self.text(name, is_data=True) for name, objects in found.items() if not objects)
            return found
        folder = self.inside(path) or "."
        manifests, faults = remember(self._folders, folder, lambda: self._read_folder(folder))
        if any(fault.severity == "error" for fault in faults):
            raise CompileError(*faults)
        findings += faults
        return manifests

    def _read_folder(self, top: str) -> tuple[dict[str, list[Node]], list[Finding]]:
        """As `lint` reads one."""
        faults: list[Finding] = []
        inputs = []
        for name in self._manifest_files(top, faults):
            try:
                inputs.append(Input(self.text(name, is_data=True), is_named=False))
            except CompileError as refusal:
                faults += refusal.findings
        found = sift(inputs, faults, in_project=True)
        return found, [*faults, *_emptied(each.source for each in inputs if each.source.name not in found)]

    def manifests(self, name: str) -> list[Node]:
        """A file of plain manifests, with its `List`s unpacked and its nulls, which say nothing, left out."""
        return remember(self._without_nulls, name, lambda: list(map(_without_nulls, self._objects(name))))

    def _objects(self, name: str) -> list[Node]:
        manifests, faults = remember(self._manifests, name, lambda: self._parsed(name))
        if faults:
            raise CompileError(*faults)
        return manifests

    def unparsed(self, references: Iterable[Node]) -> list[Source]:
        """The YAML files of manifests that these paths name, and that are still to be parsed."""
        found: dict[str, Source] = {}
        for reference in references:
            with suppress(CompileError):  # reported when its task is compiled
                names = (name for name in self.named_by(reference, globs=True) if name not in self._manifests)
                found |= {name: self.text(name, is_data=True) for name in names if name not in found}
        return [each for each in found.values() if not may_be_json(each)]

    def add_parsed(self, source: Source, documents: list[Node]) -> None:
        """One of the `unparsed`, which has no fault of syntax."""
        self._parsed_ahead[source.name] = source, documents

    def _parsed(self, name: str) -> tuple[list[Node], list[Finding]]:
        faults: list[Finding] = []
        try:
            source = self.text(name, is_data=True)
            if (ahead := self._parsed_ahead.pop(name, None)) and ahead[0].text == source.text:
                return list(objects_in(ahead[1], faults)), faults
            return manifests_in(source, faults), faults
        except CompileError as refusal:
            return [], list(refusal.findings)


def _emptied(sources: Iterable[Source]) -> Iterator[Finding]:
    """What is commented out was meant to go, and so was a template of which Helm left only its `# Source`."""
    for source in sources:
        if not re.search(r"(?m)^(?!---)[ \t]*[^#\s]|#\s*(kind|Source):", source.text):
            help = "put its text back, or delete it"
            yield codes.EMPTY_FILE.warning(Origin(source), "this file holds no document", help=help)


def _without_nulls(node: Node) -> Node:
    if type(node) is Map:
        fields = {key: _without_nulls(child) for key, child in node.fields.items() if child.is_set}
        return node if fields == node.fields else Map(fields, node.origin)
    items = list(map(_without_nulls, node.items))
    return node if items == list(node.items) else Seq(items, node.origin)
