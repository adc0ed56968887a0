"""Finds the overrides that may hold for one task, without testing those of every other task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kubeply.core.memory import memoize
from kubeply.language.documents.layers import Layer, Section

_FEW = 4


def sections_for(layer: Layer, task: str) -> Sequence[Section]:
    """The layer's sections in order, less some that only name other tasks."""
    if len(layer.sections) <= _FEW:
        return layer.sections
    general, by_task = _indexed(layer)
    return [layer.sections[index] for index in sorted([*general, *by_task.get(task, ())])]


@memoize
def _indexed(layer: Layer) -> tuple[list[int], Mapping[str, list[int]]]:
    general: list[int] = []
    by_task: defaultdict[str, list[int]] = defaultdict(list)
    for index, section in enumerate(layer.sections):
        names = section.when.task.names if section.when and section.when.task else ()
        for indexes in [by_task[name] for name in names] or [general]:
            indexes.append(index)
    return general, by_task


@memoize
def tests_type(layer: Layer) -> bool:
    return any(section.when and section.when.type for section in layer.sections)
