"""Reads every document of a project, and indexes them by kind and name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, did_you_mean
from kubeply.core.nodes import Node, Origin, Source
from kubeply.core.workers import Staged, in_step
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import Layer, document_kind, not_a_document, read_document
from kubeply.syntax import parse_documents, read_source


class _File(NamedTuple):
    name: str
    layers: list[Layer]
    faults: list[Finding]
    strangers: list[Node]  # documents of other kinds
    lost_text: str  # its text, if some of it could not be read


class Library:
    """A project's documents. `findings` holds the faults met in reading them."""

    def __init__(self, root: str) -> None:
        self.files = Files(root)
        self.findings: list[Finding] = []
        self.clusters: dict[str, Layer] = {}
        self.profiles: dict[str, Layer] = {}  # PodTemplates too
        self.tasks: dict[str, Layer] = {}  # a matrix is here once, under its expression
        self.defaults: dict[str, Layer] = {}  # the PodTemplates named `default`, by namespace
        self._lost: list[str] = []
        files = in_step([self._read(name) for name in self.files.layer_files(self.findings)])
        named = {name for file in files for layer in file.layers for name in self._files_named_by(layer)}
        for file in files:
            self._add(file, is_named=file.name in named)
        if not self.clusters and not self.may_be_lost("Cluster"):
            help = "add a document with `apiVersion: kubeply/v1`, `kind: Cluster` and `metadata: {name: dev}`"
            where = Origin(Source("profiles"))
            self.findings.append(codes.MISSING_FIELD.error(where, "this project has no Cluster", help=help))

    def _read(self, name: str) -> Staged[_File]:
        faults: list[Finding] = []
        try:
            source = read_source(self.files.path(name), name)
            yield
            documents = parse_documents(source, faults)
            yield
        except Refusal as refusal:
            place = refusal.findings[0].at
            return _File(name, [], list(refusal.findings), [], place.source.text if isinstance(place, Origin) else "")
        if faults and any(fault.code == codes.YAML_SYNTAX.name for fault in faults):
            return _File(name, [], faults, [], source.text)  # whatever else seems wrong with it may follow from that
        layers, strangers = [], []
        for node in documents:
            if kind := document_kind(node):
                layers.append(read_document(kind, node, faults))
            else:
                strangers.append(node)
        is_whole = not strangers and all(layer.name for layer in layers)
        return _File(name, layers, faults, strangers, "" if is_whole else source.text)

    def _files_named_by(self, layer: Layer) -> Iterator[str]:
        references = [*entries(layer.node["from"]), *entries(layer.node["crds"])]
        for section in layer.sections:
            for config_map in section.body["configMaps"].fields.values():
                references += entries(config_map["files"])
        for reference in references:
            with suppress(Refusal):  # reported when the layer is compiled
                yield from self.files.named_by(reference, globs=True)

    def _add(self, file: _File, is_named: bool) -> None:
        layers = [layer for layer in file.layers if not (is_named and layer.kind == "PodTemplate")]
        if layers or not is_named:
            self.findings += file.faults
        if not is_named and file.lost_text:
            self._lost.append(file.lost_text.lower())
            self.findings += map(not_a_document, file.strangers)
        for layer in layers:
            if layer.name:
                self._index(layer)

    def _index(self, layer: Layer) -> None:
        index, key = {"Cluster": self.clusters, "Task": self.tasks}.get(layer.kind, self.profiles), layer.name
        if layer.kind == "PodTemplate" and layer.name == "default":
            index, key = self.defaults, layer.node["metadata"]["namespace"].text
            if not key:
                self.profiles.setdefault("default", layer)
        elif layer.kind == "Task" and "${{" in key and key in index:
            key = f"{key} {layer.origin}"  # two matrices may share an expression, as long as the names differ
        if (first := index.setdefault(key, layer)) is not layer:
            self.findings.append(duplicate_name(layer.name, layer, first))

    def layers(self) -> list[Layer]:
        indexes = (self.clusters, self.defaults, self.profiles, self.tasks)
        return list(dict.fromkeys(layer for index in indexes for layer in index.values()))

    def may_be_lost(self, name: str) -> bool:
        """Whether a name may belong to a document that could not be read, so that its absence is no new fault."""
        return any(name.lower() in text for text in self._lost)

    def find(self, reference: Node, index: dict[str, Layer], what: str) -> Layer:
        """The document that a name refers to. A fault that was already reported raises an empty `Refusal`."""
        layer = index.get(reference.text)
        if layer and not layer.is_broken:
            return layer
        if layer or not reference.is_set or self.may_be_lost(reference.text) or "${{" in reference.text:
            raise Refusal
        help = did_you_mean(reference.text, index, or_list="use one of")
        raise Refusal(codes.UNKNOWN_REFERENCE.error(reference, f"there is no {what} `{reference.text}`", help=help))


def duplicate_name(name: str, layer: Layer, first: Layer) -> Finding:
    message = f"there is already a {first.kind} named `{name}`"
    return codes.DUPLICATE_NAME.error(layer.origin, message, help="rename one", also=[("the first is", first.origin)])
