"""A project's files: finding them, and keeping every path inside the project."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe, did_you_mean
from kubeply.core.nodes import Map, Node, Origin, Seq, Source
from kubeply.kube.kinds import manifests_in
from kubeply.syntax import parse_documents, read_bytes, read_source


class Files:
    """Files are named by their path from the project's root, with `/` between the parts."""

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self._manifests: dict[str, tuple[list[Node], list[Finding]]] = {}
        self._contents: dict[str, bytes] = {}

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def layer_files(self, findings: list[Finding]) -> list[str]:
        return sorted(self._yaml_below("profiles", {self.path("profiles")}, findings))

    def _yaml_below(self, folder: str, seen: set[str], findings: list[Finding]) -> Iterator[str]:
        try:
            entries = sorted(os.scandir(self.path(folder)), key=lambda entry: entry.name)
        except OSError as error:
            message = f"this folder cannot be read: {error.strerror}"
            findings.append(codes.FILE_ACCESS.error(Origin(Source(folder)), message))
            return
        for entry in entries:
            name = f"{folder}/{entry.name}"
            is_yaml = entry.name.lower().endswith((".yaml", ".yml"))
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            if entry.name.startswith((".", "_")) or not (is_yaml or is_folder):
                continue
            if entry.is_symlink() and self.inside(entry.path) is None:
                message = "this link leads out of the project"
                findings.append(codes.FILE_ACCESS.error(Origin(Source(name)), message, help="copy what it points to"))
            elif not is_folder:
                yield name
            elif (real := os.path.realpath(entry.path)) not in seen:
                seen.add(real)
                yield from self._yaml_below(name, seen, findings)

    def inside(self, path: str) -> str | None:
        """The name of a path once links are resolved, or None if it is outside the project."""
        real = os.path.realpath(path)
        if os.path.commonpath([real, self.root]) != self.root:
            return None
        return os.path.relpath(real, self.root).replace(os.sep, "/")

    def named_by(self, reference: Node, *, globs: bool = False) -> list[str]:
        """The files that a path in a document names. It is relative to the document's own file."""
        if not reference.text or "\0" in reference.text:
            raise Refusal(codes.WRONG_TYPE.error(reference, f"expected a file's path, not {describe(reference)}"))
        folder = self.path(os.path.dirname(reference.origin.source.name))
        paths = [os.path.join(folder, reference.text)]
        if globs and self.inside(paths[0]) is not None and not os.path.lexists(paths[0]):
            found = sorted(glob.glob(reference.text, root_dir=folder, recursive=True))
            paths = [path for name in found if not os.path.isdir(path := os.path.join(folder, name))] or paths
        return [self._existing(path, reference) for path in paths]

    def _existing(self, path: str, reference: Node) -> str:
        if self.inside(path) is None:
            message = f"`{reference.text}` leads out of the project"
            raise Refusal(codes.FILE_ACCESS.error(reference, message, help="copy the file into the project"))
        if not os.path.isfile(path):
            folder, name = os.path.split(path)
            siblings = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
            help = did_you_mean(name, set(siblings) - {name}) or "a path is relative to the file that holds it"
            raise Refusal(codes.UNKNOWN_REFERENCE.error(reference, f"there is no file `{reference.text}`", help=help))
        # The last part keeps its own name, even if it is a link: a ConfigMap's key is made from it.
        folder, name = os.path.split(path)
        return os.path.normpath(f"{self.inside(folder)}/{name}").replace(os.sep, "/")

    def content(self, name: str) -> bytes:
        if name not in self._contents:
            self._contents[name] = read_bytes(self.path(name), name)
        return self._contents[name]

    def manifests(self, name: str) -> list[Node]:
        """A file of plain manifests, with its `List`s unpacked and its nulls, which say nothing, left out."""
        if name not in self._manifests:
            faults: list[Finding] = []
            try:
                documents = parse_documents(read_source(self.path(name), name, is_data=True), faults)
            except Refusal as refusal:
                documents, faults = [], list(refusal.findings)
            self._manifests[name] = [_without_nulls(node) for node in manifests_in(documents)], faults
        manifests, faults = self._manifests[name]
        if faults:
            raise Refusal(*faults)
        return manifests


def _without_nulls(node: Node) -> Node:
    if type(node) is Map:
        return Map({key: _without_nulls(child) for key, child in node.fields.items() if child.is_set}, node.origin)
    return Seq([_without_nulls(item) for item in node.items], node.origin) if type(node) is Seq else node
