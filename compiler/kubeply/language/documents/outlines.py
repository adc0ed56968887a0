"""A file of Tasks in outline: the few keys by which a project knows each one. The rest is parsed only if it is used."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kubeply.core.nodes import Map, Node, Origin, Scalar, Seq, Source, walk, with_field
from kubeply.language.documents.files import library_of
from kubeply.language.documents.layers import Layer, read_document
from kubeply.language.documents.loading import ReadFile
from kubeply.syntax import parse_documents

_HEAD = ("type", "from", "extends", "clusters", "manual", "conveniences")
Outline = list[Any]  # JSON data


class OutlinedTask(Layer):
    """It becomes the whole layer when anything but its outline is asked of it."""

    def __init__(self, outline: Outline, source: Source, parse: Callable[[], Node]) -> None:
        self.name, line, column, self.has_chart, head, references = outline
        self.kind, self.is_broken, self.origin = "Task", False, Origin(source, line, column)
        self.library = library_of(self.origin)
        self.head = Map({key: _node(each, source) for key, each in head.items()}, self.origin)
        self.file_references = [(_node(each, source), may_be_folder) for each, may_be_folder in references]
        self._parse = parse

    def __getattr__(self, name: str) -> Any:
        if "node" not in vars(self) and not name.startswith("_"):
            # Nodes go by identity, so those that were handed out must be the document's own.
            node = self._parse()
            node = with_field(node, ("metadata", "name"), node["metadata"]["name"].moved(self.origin))
            whole = read_document("Task", Map({**node.fields, **self.head.fields}, node.origin), [])
            vars(self).update(vars(whole) | vars(self))
        return object.__getattribute__(self, name)


def outline_of(file: ReadFile) -> Outline | None:
    """None unless it holds only sound Tasks, each of which is one task."""
    if file.faults or file.others or file.strangers or not file.layers:
        return None
    found = []
    for layer in file.layers:
        head = {key: layer.node[key] for key in _HEAD if key in layer.node.fields}
        has_nulls = not all(each.is_set for node in head.values() for each in walk(node))
        if layer.kind != "Task" or layer.is_broken or has_nulls or "matrix" in layer.node.fields or "${{" in layer.name:
            return None
        references = [(_data(node), may_be_folder) for node, may_be_folder in layer.file_references]
        place = layer.origin.line, layer.origin.column
        found.append([layer.name, *place, layer.has_chart, {key: _data(head[key]) for key in head}, references])
    return found


def from_outline(outline: Outline, source: Source) -> ReadFile:
    documents: list[Node] = []

    def parse(index: int) -> Node:
        if not documents:
            documents.extend(parse_documents(source, []))
        return documents[index]

    tasks: list[Layer] = [OutlinedTask(each, source, partial(parse, index)) for index, each in enumerate(outline)]
    return ReadFile(source.name, tasks, [], [], [], "")


def _data(node: Node) -> Outline:
    inner = {key: _data(each) for key, each in node.fields.items()} if type(node) is Map else list(map(_data, node))
    return [node.origin.line, node.origin.column, node.text, node.value if isinstance(node, Scalar) else inner]


def _node(data: Outline, source: Source) -> Node:
    line, column, text, value = data
    origin = Origin(source, line, column)
    if isinstance(value, dict):
        return Map({key: _node(each, source) for key, each in value.items()}, origin)
    return (
        Seq([_node(each, source) for each in value], origin) if isinstance(value, list) else Scalar(text, value, origin)
    )
