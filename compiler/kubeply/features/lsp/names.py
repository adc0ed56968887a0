"""Where each name is defined, and where it is used."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node, Origin, Source, walk
from kubeply.driver.compiler import Compiler
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import qualified
from kubeply.language.documents.layers import Layer

VAR = re.compile(r"""\bvars(?:\.(\w+)|\[["']([^"']+)["']\])""")


class Mention(NamedTuple):
    """One place at which a name is written. Its line and columns count from 0."""

    kind: str  # `Profile`, `Cluster`, `Task`, `tag`, `type`, `var` or `file`
    name: str
    file: str
    line: int
    start: int
    end: int
    defines: bool = False
    layer: Layer | None = None

    def means(self, other: Mention) -> bool:
        """Either may be a glob."""
        if self.kind != other.kind:
            return False
        is_glob = self.kind in ("Cluster", "Task", "tag")
        return self.name == other.name or (
            is_glob and (fnmatchcase(self.name, other.name) or fnmatchcase(other.name, self.name))
        )


def mentions_at(compiler: Compiler, file: str, line: int, column: int) -> list[Mention]:
    """Several only where a glob names several files."""
    layers = (layer for layer in compiler.project_index.documents.layers() if layer.node.origin.source.name == file)
    found = [*(each for layer in layers for each in _in_layer(layer, compiler)), *_in_templates(compiler)]
    here = [each for each in found if (each.file, each.line) == (file, line) and each.start <= column <= each.end]
    return here or [each for each in found if each.file == file and each.kind == "type"][:1] * file.endswith(".j2")


def every_mention(compiler: Compiler, wanted: list[Mention]) -> list[Mention]:
    found = [
        each
        for layer in compiler.project_index.documents.layers()
        for each in _in_layer(layer, compiler, wanted[0].kind)
    ]
    found += _in_templates(compiler)
    found += (Mention("file", each.name, each.name, 0, 0, 0, defines=True) for each in wanted if each.kind == "file")
    return list(dict.fromkeys(each for each in found if any(map(each.means, wanted))))


def _in_layer(layer: Layer, compiler: Compiler, only: str = "") -> Iterator[Mention]:
    def at(kind: str, name: str, node: Node, defines: bool = False, written: str = "") -> Mention:
        origin, written = node.origin, written or node.text
        start = origin.source.line(origin.line).find(written, origin.column - 1)
        start = origin.column - 1 if start < 0 else start
        return Mention(kind, name, origin.source.name, origin.line - 1, start, start + len(written), defines, layer)

    node, kind = layer.node, layer.kind.replace("PodTemplate", "Profile")
    yield at(kind, layer.name, _value(node["metadata"]["name"]), defines=True)
    for name in (*layer.uses, *entries(node["overlays"]), *(name for _, name in layer.role_uses)):
        yield at("Profile", qualified(name), _value(name))
    yield from (at(kind, qualified(name), _value(name)) for name in entries(node["extends"]))
    yield from (at("tag", name.text, _value(name), defines=True) for name in entries(node["tags"]))
    for name in entries(node["type"]):
        yield at("type", compiler.pipeline.templates.full_name(name), _value(name))
    tests = [("Cluster", node["clusters"]), ("tag", node["clusters"]["tag"])]
    for when in (section.when.node for section in layer.sections if section.when):
        tests += [("Cluster", when["cluster"]), ("Task", when["task"]), ("tag", when["tag"]), ("type", when["type"])]
    yield from (at(what, name.text.lstrip("!"), _value(name)) for what, names in tests for name in entries(names))
    for reference, may_be_folder in layer.file_references if only in ("", "file") else ():
        with suppress(CompileError):
            names = compiler.project_index.documents.files.named_by(reference, globs=True, folders=may_be_folder)
            yield from (at("file", name, _value(reference)) for name in names)
    if only in ("", "var"):
        for body in (node, *node["overrides"].items):
            for var, stated in (item for key in ("params", "vars", "matrix") for item in body[key].fields.items()):
                yield at("var", var, stated, defines=True, written=var)
        yield from (each._replace(layer=layer) for each in _vars_in_expressions(node))


def _value(node: Node) -> Node:
    """A value's origin is at its key, which may hold the same text."""
    origin = node.origin
    key = re.match(r"""[\w"']+: """, origin.source.line(origin.line)[origin.column - 1 :])
    return node.moved(Origin(origin.source, origin.line, origin.column + key.end())) if key else node


def _vars_in_expressions(document: Node) -> Iterator[Mention]:
    texts = [node for node in walk(document) if "${{" in node.text]
    numbers = {node.origin.line + offset for node in texts for offset in range(node.text.count("\n") + 2)}
    for number in sorted(numbers):
        source = document.origin.source
        for expression in re.finditer(r"\$\{\{.*?(?:\}\}|$)", source.line(number)):
            yield from _vars_in(source, number, *expression.span())


def _vars_in(source: Source, number: int, start: int, end: int) -> Iterator[Mention]:
    for match in VAR.finditer(source.line(number), start, end):
        yield Mention("var", match[1] or match[2], source.name, number - 1, *match.span())


def _in_templates(compiler: Compiler) -> Iterator[Mention]:
    for name, path in compiler.pipeline.templates.paths.items():
        yield Mention("type", name, os.path.normpath(path), 0, 0, 0, defines=True)
        with suppress(CompileError):
            source = Source(path) if os.path.isabs(path) else compiler.project_index.documents.files.text(path)
            for number in range(1, source.text.count("\n") + 2):
                yield from _vars_in(source, number, 0, len(source.line(number)))
