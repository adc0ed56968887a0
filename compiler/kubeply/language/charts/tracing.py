"""Finds the given value behind a field of Helm's output: one that looks like it, and whose change changes it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import follow
from kubeply.core.generated import Generated
from kubeply.core.nodes import ABSENT, NOWHERE, Node, Origin, Scalar, Seq
from kubeply.language.charts.altering import Data, Steps, altered, marked, places, probed
from kubeply.language.charts.documents import Document, documents_of, objects_of
from kubeply.language.charts.helm import Release

_MOST_TRIES = 6
_MARK = "zq"


def cause_of(release: Release, values: Node, document: Document, at: Node | Origin) -> Origin | None:
    """`at` lies in the document, or was made from something that does."""
    objects = _objects(document)
    if not (found := _nearest(objects, at)):
        return None
    path, node = found
    data = json.loads(release.values)
    for steps, is_key in _candidates(values, data, path, node):
        output = probed(release, _changed(data, steps, is_key)) or ""
        again = [each for each in documents_of(output) if each[:2] == document[:2]]
        holder = follow(_objects(again[0]), path[:-1]) if again else ABSENT
        if holder.is_set and follow(holder, path[-1:]).plain() != node.plain():
            return follow(values, steps).origin
    return None


def _objects(document: Document) -> Node:
    with suppress(CompileError):
        return Seq(objects_of(Generated(document.template, document.text, NOWHERE), []), NOWHERE)
    return ABSENT


def _nodes(node: Node, path: Steps = ()) -> Iterator[tuple[Steps, Node]]:
    for step, child in node.fields.items() or enumerate(node.items):
        yield (*path, step), child
        yield from _nodes(child, (*path, step))


def _nearest(objects: Node, at: Node | Origin) -> tuple[Steps, Node] | None:
    """A list's item starts where its first key does, and a place inside text lies after the text's own."""
    origin = at.origin if isinstance(at, Node) else at

    def closeness(found: tuple[Steps, Node]) -> tuple[int, int, bool, int]:
        path, node = found
        return node.origin.line, node.origin.column, type(node) is type(at), len(path)

    before = (each for each in _nodes(objects) if closeness(each)[:2] <= (origin.line, origin.column))
    return max(before, key=closeness, default=None)


def _candidates(values: Node, data: Data, path: Steps, node: Node) -> list[tuple[Steps, bool]]:
    """The likeliest first, each with whether it is its key that may have been printed."""
    ranked, whole, given = [], node.plain(), list(places(data))
    leaves = sum(type(value) in (str, int, float) for _, value in given)
    for steps, value in given:
        text = follow(values, steps).text
        shared = next((n for n, (a, b) in enumerate(zip(steps[::-1], path[::-1], strict=False)) if a != b), len(steps))
        is_odd = bool(re.search(r"[^a-z0-9./-]", text))  # of the parts of an image or a name, the likely fault
        if (value == whole and isinstance(value, bool) == isinstance(whole, bool)) or (text and text == node.text):
            ranked.append(((4, shared, 0), steps, False))
        elif node.text and steps[-1] == node.text:
            ranked.append(((3, shared, 0), steps, True))
        elif text and text in node.text and not isinstance(value, bool):
            ranked.append(((2, is_odd, len(text)), steps, False))
        elif shared and isinstance(steps[-1], str) and bool(text) == (type(node) is Scalar):
            ranked.append(((1, shared, 0), steps, False))
        elif type(node) is Scalar and type(value) in (str, int, float) and leaves <= _MOST_TRIES:
            ranked.append(((0, 0, 0), steps, False))
    ranked.sort(key=lambda each: each[0], reverse=True)
    return [(steps, is_key) for _, steps, is_key in ranked[:_MOST_TRIES]]


def _changed(data: Data, steps: Steps, is_key: bool) -> Data:
    def renamed(mapping: Data) -> Data:
        return {key + _MARK if key == steps[-1] else key: child for key, child in mapping.items()}

    def other(value: Data) -> Data:
        if isinstance(value, str):
            return value + _MARK
        if isinstance(value, dict) and marked(value, _MARK) == value:
            return {**value, _MARK: _MARK}
        return not value if isinstance(value, bool) else marked(value, _MARK)

    return altered(data, steps[:-1], renamed) if is_key else altered(data, steps, other)
