"""Values as JSON data, altered in order to learn from Helm what each one does."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from kubeply.language.charts.helm import Release, probe

Data = Any
Steps = tuple[str | int, ...]


def as_json(values: Data) -> str:
    return json.dumps(values, sort_keys=True)


def probed(release: Release, values: Data) -> str | None:
    return probe(release._replace(values=as_json(values)))


def children(data: Data) -> Iterator[tuple[str | int, Data]]:
    yield from data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()


def places(data: Data, path: Steps = ()) -> Iterator[tuple[Steps, Data]]:
    """Each value inside, before those inside it."""
    for step, child in children(data):
        yield (*path, step), child
        yield from places(child, (*path, step))


def altered(data: Data, path: Steps, change: Callable[[Data], Data]) -> Data:
    """A copy, with `change` applied to the value at a path that exists."""
    if not path:
        return change(data)
    copy = data.copy()
    copy[path[0]] = altered(data[path[0]], path[1:], change)
    return copy


def marked(data: Data, mark: str) -> Data:
    """With the mark after each line of text in it, and each number one more. Booleans switch features, so they stay."""
    if isinstance(data, dict):
        return {key: marked(child, mark) for key, child in data.items()}
    if isinstance(data, list):
        return [marked(item, mark) for item in data]
    if isinstance(data, str):
        return data + mark if data and "\n" not in data else data
    return data + 1 if type(data) in (int, float) else data
