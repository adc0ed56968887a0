"""Reads every document of a project and of its libraries, and indexes them by kind and name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, did_you_mean
from kubeply.core.nodes import Node, Origin, Source
from kubeply.core.reads import NotedDict, note, unrecorded
from kubeply.core.workers import Staged, in_step
from kubeply.language.documents.files import Files, library_of, qualified
from kubeply.language.documents.layers import MODELS, Layer, document_kind, not_a_document, read_document
from kubeply.language.documents.vendored import LIBRARY, LibraryDocument, read_declared, vendoring_fault
from kubeply.syntax import parse_documents
from kubeply.syntax.sources import DISK, Disk


class ReadFile(Struct, frozen=True):
    name: str
    layers: list[Layer]
    faults: list[Finding]
    others: list[Node]  # kubeply's documents that are no layers
    strangers: list[Node]  # documents of other kinds
    lost_text: str  # its text, if some of it could not be read


def read_file(source: Source, documents: Sequence[Node], faults: list[Finding]) -> ReadFile:
    """`faults` are those of parsing it."""
    if faults and any(fault.code == codes.YAML_SYNTAX.name for fault in faults):
        return ReadFile(source.name, [], faults, [], [], source.text)  # whatever else seems wrong may follow from that
    if not documents and not re.search(r"#\s*kind:", source.text) and not library_of(Origin(source)):
        help = "put its text back, or delete it"
        faults.append(codes.EMPTY_FILE.warning(Origin(source), "this file holds no document", help=help))
    layers, others, strangers = [], [], []
    for node in documents:
        if (kind := document_kind(node)) in MODELS:
            layers.append(read_document(kind, node, faults))
        elif kind:
            others.append(node)
        else:
            strangers.append(node)
    is_whole = not strangers and all(layer.name for layer in layers)
    return ReadFile(source.name, layers, faults, others, strangers, "" if is_whole else source.text)


class Documents:
    """A project's documents. `findings` holds the faults met in reading them."""

    def __init__(
        self,
        root: str,
        source: Disk = DISK,
        *,
        known: dict[str, ReadFile] | None = None,
        files: Files | None = None,
    ) -> None:
        """The files in `known` are not read, and the others join them."""
        self.files = files or Files(root, source)
        self._known = {} if known is None else known
        self.findings: list[Finding] = []
        self.clusters: dict[str, Layer] = {}
        self.profiles: dict[str, Layer] = NotedDict("Profile")  # PodTemplates too
        self.tasks: dict[str, Layer] = NotedDict("Task")  # a matrix is here once, under its expression
        # The PodTemplates named `default`, by namespace; a library's as `LIBRARY/NAMESPACE`.
        self.defaults: dict[str, Layer] = {}
        self.workload_kinds: list[Node] = []
        self.declared: dict[str, LibraryDocument] = {}  # the Library documents
        self.vendored: list[str] = []  # the names of those that were read
        self.lost: list[str] = []  # the text of the files that could not be read whole
        self.unread: set[str] = set()  # the names of the libraries that could not be
        self._read_folder("profiles")
        for library in list(self.declared.values()):
            if fault := vendoring_fault(library, self.files):
                self.findings.append(fault)
                self.unread.add(library.name)
                continue
            self.vendored.append(library.name)
            if self.files.source.is_folder(self.files.path(f"{library.folder}/profiles")):
                self._read_folder(f"{library.folder}/profiles")
        if all(layer.library for layer in self.clusters.values()) and not self.may_be_lost("Cluster"):
            help = "add a document with `apiVersion: kubeply/v1`, `kind: Cluster` and `metadata: {name: dev}`"
            where = Origin(Source("profiles"))
            self.findings.append(codes.MISSING_FIELD.error(where, "this project has no Cluster", help=help))

    def _read_folder(self, folder: str) -> None:
        names = self.files.layer_files(self.findings, folder)
        self._known |= {file.name: file for file in in_step([self._read(n) for n in names if n not in self._known])}
        files = [self._known[name] for name in names]
        named = {name for file in files for layer in file.layers for name in self.files_named_by(layer)}
        for file in files:
            self._add(file, is_named=file.name in named)

    def _read(self, name: str) -> Staged[ReadFile]:
        faults: list[Finding] = []
        try:
            source = self.files.layer_texts.get(name) or self.files.text(name)
            yield
            documents = parse_documents(source, faults)
            yield
        except CompileError as refusal:
            place = refusal.findings[0].at
            text = place.source.text if isinstance(place, Origin) else ""
            return ReadFile(name, [], list(refusal.findings), [], [], text)
        return read_file(source, documents, faults)

    def files_named_by(self, layer: Layer) -> Iterator[str]:
        for reference, may_be_folder in layer.file_references:
            with suppress(CompileError):  # reported when the layer is compiled
                yield from self.files.named_by(reference, globs=True, folders=may_be_folder)

    def _add(self, file: ReadFile, is_named: bool) -> None:
        layers = [layer for layer in file.layers if not (is_named and layer.kind == "PodTemplate")]
        if layers or not is_named:
            self.findings += file.faults
        if not is_named and file.lost_text:
            self.lost.append(file.lost_text.lower())
            self.findings += map(not_a_document, file.strangers)
        for layer in layers:
            if layer.name:
                self._index(layer)
        for node in file.others:
            if node["kind"].text == "WorkloadKind":
                self.workload_kinds.append(node)
            else:
                self._declare(node)

    def _declare(self, node: Node) -> None:
        name = node["metadata"]["name"]
        if (library := read_declared(node, self.findings)) is None:
            self.unread.add(name.text)
        elif needer := library_of(node.origin):
            if library.name not in self.declared:
                help = f"copy this document into the project's `profiles/`, and run `kubeply vendor {library.name}`"
                message = f"the library `{needer}` needs `{library.name}`, which the project does not declare"
                self.findings.append(LIBRARY.error(name, message, help=help))
                self.unread.add(library.name)
        elif (first := self.declared.setdefault(library.name, library)) is not library:
            message, also = f"there is already a Library named `{name.text}`", [("the first is", first.node)]
            self.findings.append(codes.DUPLICATE_NAME.error(name, message, help="rename one", also=also))

    def _index(self, layer: Layer) -> None:
        index, key = {"Cluster": self.clusters, "Task": self.tasks}.get(layer.kind, self.profiles), layer.name
        if layer.kind == "PodTemplate" and layer.node["metadata"]["name"].text == "default":
            namespace = layer.node["metadata"]["namespace"].text
            first = self.defaults.setdefault(f"{layer.library}/{namespace}".removeprefix("/"), layer)
            if not namespace:
                self.profiles.setdefault(key, layer)
        else:
            if layer.kind == "Task" and "${{" in key and key in index:
                key = f"{key} {layer.origin}"  # two matrices may share an expression, as long as the names differ
            first = index.setdefault(key, layer)
        if first is not layer:
            self.findings.append(duplicate_name(layer.name, layer, first))

    def layers(self, *words: str) -> list[Layer]:
        """With `words`, only those whose file may hold one of them, so that the others need not be parsed."""
        note("layers", *words)
        every = [*unrecorded(self.shared_layers), *dict.values(self.tasks)]
        if not words:
            return every
        texts = {each.origin.source.text for each in every}
        stems = [word.removesuffix(":") for word in (*words, "\\")]
        holding = {text for stem in stems for text in texts if stem in text and _may_hold(text, words)}
        return [each for each in every if each.origin.source.text in holding] if holding else []

    def shared_layers(self) -> list[Layer]:
        """All but the Tasks."""
        return list(
            dict.fromkeys(each for index in (self.clusters, self.defaults, self.profiles) for each in index.values())
        )

    def may_be_lost(self, name: str) -> bool:
        """Whether a name may belong to a document that could not be read, so that its absence is no new fault."""
        note("lost", name)
        library, slash, bare = name.rpartition("/")
        return (bool(slash) and library in self.unread) or any(bare.lower() in text for text in self.lost)

    def find(self, reference: Node, index: dict[str, Layer], what: str) -> Layer:
        """The document that a name refers to. A fault that was already reported raises an empty `CompileError`."""
        layer = index.get(name := qualified(reference))
        if layer and not layer.is_broken:
            return layer
        if layer or not reference.is_set or self.may_be_lost(name) or "${{" in name:
            raise CompileError
        elsewhere = [f"`{each}/{name}`" for each in self.vendored if f"{each}/{name}" in index]
        help = f"did you mean {elsewhere[0]}?" if elsewhere else did_you_mean(name, index, or_list="use one of")
        raise CompileError(
            codes.UNKNOWN_REFERENCE.error(reference, f"there is no {what} `{reference.text}`", help=help)
        )


def _may_hold(text: str, words: Sequence[str]) -> bool:
    """A word that ends in `:` is a key. An escape in a quoted string can spell any word."""
    found = (word for word in words if word.removesuffix(":") in text)
    return any(word[-1] != ":" or re.search(rf"{word[:-1]}['\"]?\s*:", text) for word in found) or (
        "\\" in text and bool(re.search(r"\\[xuU\n]", text))
    )


def duplicate_name(name: str, layer: Layer, first: Layer) -> Finding:
    message = f"there is already a {first.kind} named `{name}`"
    return codes.DUPLICATE_NAME.error(layer.origin, message, help="rename one", also=[("the first is", first.origin)])
