"""The values that expressions compute with, and their way to and from nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from decimal import Context
from fractions import Fraction
from typing import Any, overload

from kubeply.core import codes
from kubeply.core.diagnostics import Code
from kubeply.core.limits import MAX_BYTES, MAX_DEPTH, MAX_LOOP_TURNS, MAX_NODES
from kubeply.core.nodes import Map, Node, Null, Origin, Scalar, Seq, VarUse, measure

_BOOLEANS = {"true": True, "false": False}
# Characters and items that one expression or template may pass through its operators and filters.
_MAX_WORK = 8 * MAX_BYTES
# What handling one item, or running one step of a loop's body, costs against copying one character.
ITEM_WORK = 8


class Fault(Exception):
    """A fault in an expression. Whoever evaluates it knows the line."""

    def __init__(self, message: str, help: str = "", code: Code = codes.EXPRESSION) -> None:
        super().__init__(message)
        self.help = help
        self.code = code


class NotDefined:
    """Stands for a name that is not defined. To make text of it raises the fault."""

    __slots__ = ()


def too_large() -> Fault:
    return Fault("this value grows past a million items, 16 MiB or a nesting of 100", code=codes.LIMIT)


class Evaluation:
    """The one expression or template that is running: where it is, what it read, and how much it has done."""

    __slots__ = ("most_reads", "origin", "reads", "turns", "work")

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.reads: list[VarUse] = []
        self.most_reads = 1000
        self.turns = 0
        self.work = 0

    def turn(self, turns: int) -> None:
        self.turns += turns
        if self.turns > MAX_LOOP_TURNS:
            raise Fault("this takes more than a million loop iterations", code=codes.LIMIT)

    def spend(self, work: int) -> None:
        """For making one value of this size."""
        if work > MAX_BYTES:
            raise too_large()
        self.labour(work)

    def labour(self, work: int) -> None:
        self.work += work
        if self.work > _MAX_WORK:
            help = "move what does not change out of the loop, or loop over less"
            raise Fault("this takes too many steps, or goes through too much text", help, codes.LIMIT)

    def forget_repeated_reads(self) -> None:
        """A loop reads the same var again and again. The last reading of each is kept."""
        if len(self.reads) > self.most_reads:
            self.reads[:] = reversed(dict.fromkeys(reversed(self.reads)))
            self.most_reads = 1000 + 2 * len(self.reads)


RUNNING: ContextVar[Evaluation] = ContextVar("running")


class SpeltNumber:
    """A number that prints as it was written, and also equals that spelling."""

    text: str

    def __eq__(self, other: object) -> bool:
        return self.text == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return self.text != other if isinstance(other, str) else super().__ne__(other)

    def __hash__(self) -> int:
        return super().__hash__()


class _SpeltInt(SpeltNumber, int):
    pass


class _SpeltFloat(SpeltNumber, float):
    pass


class SpeltBoolean(str):
    """`True` or `FALSE`: a boolean that stays text wherever text is wanted, as a program's own flags need."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return self[0] == "T"

    def __eq__(self, other: object) -> bool:
        return bool(self) == bool(other) if isinstance(other, bool | SpeltBoolean) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()


class Rounded(float):
    """A quotient so large that a float loses its fraction. Further arithmetic goes on from `exactly`."""

    exactly: Fraction


class Items(Sequence[Any]):
    def __init__(self, node: Node) -> None:
        self.node = node

    def __len__(self) -> int:
        return len(self.node.items)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Items: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Items(Seq(self.node.items[index], self.node.origin))
        return value_of(self.node.items[index])

    def __iter__(self) -> Iterator[Any]:
        RUNNING.get().turn(len(self))
        return map(value_of, self.node.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Items | range) and len(self) == len(other) and list(self) == list(other)


class Fields(Mapping[str, Any]):
    """A mapping, which iterates by key. Inside `vars`, `resolve` evaluates each value when it is first needed."""

    def __init__(self, node: Node, name: str = "", resolve: Callable[[Node, str], Node] | None = None) -> None:
        self.node = node
        self.name = name
        self.resolve = resolve

    def __len__(self) -> int:
        RUNNING.get().labour(len(self.node.fields))
        return sum(child.is_set for child in self.node.fields.values())

    def __iter__(self) -> Iterator[str]:
        RUNNING.get().turn(len(self.node.fields))
        return iter(sorted(key for key, child in self.node.fields.items() if child.is_set))

    def __contains__(self, key: object) -> bool:
        return text_of(key) in self.node

    def __getitem__(self, key: str) -> Any:
        child, name = self.node.fields[key], f"{self.name}.{key}"
        if type(child) is Map:
            return Fields(child, name, self.resolve)
        return value_of(self._resolved(child, name))

    def evaluated(self) -> Node:
        return self._resolved(self.node, self.name)

    def _resolved(self, node: Node, name: str) -> Node:
        if not self.resolve:
            return node
        RUNNING.get().forget_repeated_reads()
        return self.resolve(node, name)


def value_of(node: Node) -> Any:
    value = node.value
    if type(value) is str:
        return value
    if value is None:
        return Fields(node) if type(node) is Map else Items(node) if type(node) is Seq else None
    if type(value) is bool:
        text = node.text
        return _BOOLEANS.get(text, SpeltBoolean(text) if text.lower() in _BOOLEANS else text)
    if not math.isfinite(float(value)):
        return node.text
    number = _SpeltInt(value) if type(value) is int else _SpeltFloat(value)
    number.text = node.text
    return number


def truth_of(node: Node) -> bool | None:
    """What a condition's result says. None if it is no boolean."""
    return node.value if type(node.value) is bool and node.text.lower() in _BOOLEANS else None


def to_node(value: Any, origin: Origin) -> Node:
    if isinstance(value, str):
        return Scalar(text_of(value), bool(value) if type(value) is SpeltBoolean else value, origin)
    if isinstance(value, int | float):
        plain = value if type(value) is bool else int(value) if isinstance(value, int) else float(value)
        return Scalar(text_of(value), plain, origin)
    if value is None:
        return Null(origin)
    if isinstance(value, Items | Fields):
        whole = value.node if isinstance(value, Items) else value.evaluated()
        RUNNING.get().labour(len(whole.items or whole.fields) * ITEM_WORK)  # the copy is measured afresh
        return whole.moved(origin)
    node: Node
    if isinstance(value, dict):
        node = Map({text_of(key): to_node(child, origin) for key, child in value.items()}, origin)
    elif isinstance(value, list | tuple | range):
        RUNNING.get().spend(len(value) * 16)
        node = Seq([to_node(item, origin) for item in value], origin)
    else:
        raise Fault(f"{what(value)} cannot be a value")
    return within_limits(node)


def within_limits(node: Node) -> Node:
    count, characters, depth = measure(node)
    if count > MAX_NODES or characters > MAX_BYTES or depth > MAX_DEPTH:
        raise too_large()
    return node


def go_through(value: Any) -> None:
    """Counts the work of looking at all of a value, as comparing or sorting does."""
    if isinstance(value, Items | Fields):
        count, characters, _ = measure(value.node)
        RUNNING.get().labour(count * ITEM_WORK + characters)
    elif isinstance(value, str | range):
        RUNNING.get().labour(len(value))


def collected(value: Any) -> Any:
    """A Python list or dict as a value, which is then known to hold nothing undefined and to be within the limits."""
    return value_of(to_node(value, RUNNING.get().origin))


def text_of(value: Any) -> str:
    """A value as it prints inside a longer string."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, SpeltNumber):
        return value.text
    if isinstance(value, Rounded):
        return f"{Context(prec=120).divide(*value.exactly.as_integer_ratio()):.6f}".rstrip("0").rstrip(".")
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, int | float):
        return str(value).lower()
    help = "give it a `default`" if value is None else "use `join` or `tojson`, or make it the whole value"
    raise Fault(f"{what(value)} cannot be part of a string", help)


def what(value: Any) -> str:
    """A value as a message names it. One that is undefined raises its own fault instead."""
    if isinstance(value, NotDefined):
        str(value)
    if isinstance(value, str):
        return f"`{value}`" if type(value) is SpeltBoolean else f"the text `{value[:40]}`"
    if isinstance(value, int | float):
        return f"`{text_of(value)}`" if isinstance(value, bool) else f"the number {text_of(value)}"
    if isinstance(value, Sequence | Mapping):
        return "a list" if isinstance(value, Sequence) else "a mapping"
    return "null" if value is None else "this"
