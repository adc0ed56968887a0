"""Immutable YAML values that know where they were written.

Nodes hash by identity and are never changed, so tasks share them and any pure function of nodes can be memoized.
Every node answers every question (`node["a"]["b"].text`), so code that reads unchecked input needs no guards.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from kubeply.core.memory import memoize

Value = str | int | float | bool


class Source:
    """A file, or something that stands for one, such as a `--set` argument."""

    __slots__ = ("_lines", "is_data", "is_shipped", "name", "text")

    def __init__(self, name: str, text: str = "", *, is_data: bool = False, is_shipped: bool = False) -> None:
        self.name = name
        self.text = text
        self.is_data = is_data  # plain manifests, in which nothing is special
        self.is_shipped = is_shipped  # part of kubeply, so never the line that a user must change
        self._lines: list[str] | None = None

    def line(self, number: int) -> str:
        if self._lines is None:
            self._lines = self.text.split("\n")
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""


class Origin(Struct, eq=False, gc=False):
    """Where a value was written, counted from 1: at its key, if it has one. `via` holds the vars behind it."""

    source: Source
    line: int = 1
    column: int = 1
    via: tuple[VarUse, ...] = ()
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.source.name if self.source.is_shipped else f"{self.source.name}:{self.line}"

    def same_place(self, other: Origin) -> bool:
        return self.source is other.source and self.line == other.line and self.column == other.column


# A var that an expression read: its name, such as `vars.size`, and its evaluated value.
VarUse = tuple[str, "Node"]

NOWHERE = Origin(Source("kubeply", is_shipped=True))
COMMAND_LINE = Origin(Source("kubeply"))


class Node:
    """Any value. A plain `Node` is only ever `ABSENT`. The commonest sorts are Structs, which are made in C."""

    __slots__ = ()

    origin: Origin = NOWHERE
    fields: Mapping[str, Node] = {}
    items: Sequence[Node] = ()
    text: str = ""
    value: Value | None = None
    is_set: bool = False  # neither absent nor null

    def __getitem__(self, key: str) -> Node:
        return ABSENT

    def __contains__(self, key: str) -> bool:
        return key in self.fields and self.fields[key].is_set

    def __iter__(self) -> Iterator[Node]:
        return iter(self.items)

    def __bool__(self) -> bool:
        """False for what Kubernetes treats as unset: absent, null, false, 0, and anything empty."""
        return False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.plain()!r} at {self.origin}>"

    @property
    def integer(self) -> int | None:
        return self.value if type(self.value) is int else None

    @property
    def first(self) -> Node:
        return self.items[0] if self.items else ABSENT

    def at(self, *keys: str) -> Node:
        node = self
        for key in keys:
            node = node.fields.get(key, ABSENT)
        return node

    def named(self, name: str, key: str = "name") -> Node:
        """The first item of this list whose `key` is `name`."""
        for item in self.items:
            if item.fields.get(key, ABSENT).text == name:
                return item
        return ABSENT

    def plain(self) -> Any:
        """The value as JSON data."""
        return self.value

    def moved(self, origin: Origin) -> Node:
        """The same value, written somewhere else."""
        return self


class Null(Node):
    """`null`, or (`is_blank`) a key with nothing after it."""

    __slots__ = ("is_blank", "origin")

    def __init__(self, origin: Origin, is_blank: bool = False) -> None:
        self.origin = origin
        self.is_blank = is_blank

    def moved(self, origin: Origin) -> Null:
        return Null(origin, self.is_blank)


class Scalar(Node, Struct, eq=False, gc=False):
    """`text` is the spelling. `value` is what kubectl would read, until a field's type says otherwise."""

    text: str
    value: Value
    origin: Origin
    is_set = True
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.value)

    def moved(self, origin: Origin) -> Scalar:
        return Scalar(self.text, self.value, origin)


class Map(Node, Struct, eq=False, gc=False):
    fields: Mapping[str, Node]
    origin: Origin
    is_set = True
    __hash__ = object.__hash__

    def __getitem__(self, key: str) -> Node:
        return self.fields.get(key, ABSENT)

    def __bool__(self) -> bool:
        return bool(self.fields)

    def plain(self) -> dict[str, Any]:
        return {key: child.plain() for key, child in self.fields.items()}

    def moved(self, origin: Origin) -> Map:
        return Map(self.fields, origin)


class Seq(Node, Struct, eq=False, gc=False):
    items: Sequence[Node]
    origin: Origin
    is_set = True
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.items)

    def plain(self) -> list[Any]:
        return [item.plain() for item in self.items]

    def moved(self, origin: Origin) -> Seq:
        return Seq(self.items, origin)


ABSENT = Node()


def node_of(data: Any, origin: Origin = NOWHERE) -> Node:
    """JSON data, which may have nodes inside it, as a node."""
    if isinstance(data, str):
        return Scalar(data, data, origin)
    if isinstance(data, Node):
        return data
    if isinstance(data, dict):
        return Map({key: node_of(child, origin) for key, child in data.items()}, origin)
    if isinstance(data, list | tuple):
        return Seq([node_of(item, origin) for item in data], origin)
    if data is None:
        return Null(origin)
    return Scalar(str(data).lower(), data, origin)


def with_field(node: Node, keys: Sequence[str], value: Node) -> Node:
    """A copy of `node` that has `value` under `keys`. `ABSENT` removes what is there."""
    if not keys:
        return value
    key = keys[0]
    old = node.fields.get(key, ABSENT)
    child = with_field(old, keys[1:], value) if len(keys) > 1 else value
    if child is old:
        return node
    fields = {**node.fields, key: child}
    if child is ABSENT:
        del fields[key]
    return Map(fields, node.origin if node.is_set else value.origin)


def without(node: Node, keys: frozenset[str]) -> Node:
    """A mapping less some of its keys."""
    if keys.isdisjoint(node.fields):
        return node
    return Map({key: child for key, child in node.fields.items() if key not in keys}, node.origin)


def walk(node: Node) -> Iterator[Node]:
    """The node and all that is inside it."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.fields.values()
        pending += node.items


@memoize
def measure(node: Node) -> tuple[int, int, int]:
    """The values, characters and depth of a node once written out, however much of it is shared."""
    count, characters, depth = 1, len(node.text) + sum(map(len, node.fields)), 0
    for child in node.fields.values() or node.items:
        if type(child) is Scalar:
            count += 1
            characters += len(child.text)
        else:
            its_count, its_characters, its_depth = measure(child)
            count += its_count
            characters += its_characters
            if its_depth > depth:
                depth = its_depth
    return count, characters, depth + 1


def vars_behind(origin: Origin) -> Iterator[tuple[str, Node]]:
    """Each var that went into a value, and each that went into those."""
    seen = set()
    pending = list(origin.via)
    for name, value in pending:
        if name not in seen:
            seen.add(name)
            pending += value.origin.via
            yield name, value
