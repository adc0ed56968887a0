"""What each layer said of a file in `configMaps`, or of one key inside it."""

from __future__ import annotations

from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Path, follow
from kubeply.core.nodes import ABSENT, Map, Node, Scalar
from kubeply.language.documents.conditions import When
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.patches import discards, removes
from kubeply.language.finish.config_data import (
    files_in,
    height_of,
    merged_config_maps,
    said_of_config_maps,
    text_of_file,
)
from kubeply.language.finish.structured import format_of
from kubeply.language.plan import Plan

# A layer, the condition of its section, what it wrote, and whether that removes the value.
Assignment = tuple[Layer, When | None, Node, bool]


def said_of_file(plan: Plan, field: Path) -> list[Assignment]:
    """For a field that starts `configMaps.NAME.data.KEY`. Lowest first."""
    name, key, inner = str(field[1]), str(field[3]), field[4:]
    sections = [step for step in plan.applied if step.patches.config_maps is not ABSENT]
    writes = [(index, step.patches.config_maps.at(name, "data", key)) for index, step in enumerate(sections)]
    said, files = said_of_config_maps(sections), plan.documents.files
    with suppress(CompileError):
        if file := files_in(merged_config_maps(said, [])[name], files).get(key):
            writes.insert(0, (max(height_of(file.file, name, said, files), 0), text_of_file(file)))
    found: list[Assignment] = []
    for index, whole in sorted(writes, key=lambda write: write[0]):
        layer, when, document = sections[index].layer, sections[index].when, opened(whole, key)
        parents = [whole, *(follow(document, inner[:depth]) for depth in range(1, len(inner)))]
        node = follow(document, inner) if inner else whole if type(whole) is Map else document
        if node is not ABSENT:
            # Inside a file, `null` is a value like any other.
            found.append((layer, when, node, removes(node) and (not inner or type(node) is Map)))
        elif found and (causes := [each for each in parents if discards(each) or type(each) is Scalar]):
            found.append((layer, when, causes[0], True))
    return found


def opened(node: Node, key: str) -> Node:
    if type(node) is Scalar and (embedding := format_of(key)):
        with suppress(CompileError):
            return embedding.read(node)
    return node
