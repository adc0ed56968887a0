"""Python values as nodes, so that a launch from Python is layered and blamed as one from files is."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterator, KeysView, Mapping, Sequence, ValuesView
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.limits import MAX_DEPTH, MAX_NODES
from kubeply.core.nodes import Map, Node, Null, Origin, Scalar, Seq, Source
from kubeply.core.scalars import read_bare
from kubeply.syntax.emit import quote


class Argument(Source):
    """An argument of a Python call. Its text has a line for each value, and `keys` says which, as in `vars["lr"]`."""

    __slots__ = ("keys",)
    keys: list[str]


class _InArgument(Origin):
    def __str__(self) -> str:
        return key_at(self) or super().__str__()


def key_at(origin: Origin) -> str:
    """The argument and key that gave a value, if Python gave it."""
    source = origin.source
    return source.keys[origin.line - 1] if isinstance(source, Argument) and origin.line <= len(source.keys) else ""


def read_argument(name: str, value: object, *, is_literal: bool = False, is_data: bool = False) -> Node:
    """In a literal, no expression or `$patch` has a meaning. Data is plain manifests. Raises `CompileError`."""
    reader = _Reader(Argument(name, is_data=is_data), is_literal)
    try:
        return reader.node(value, name, "", 0)
    finally:
        reader.source.text = "\n".join(reader.lines)


class _Reader:
    def __init__(self, source: Argument, is_literal: bool) -> None:
        self.source = source
        self.source.keys = []
        self.lines: list[str] = []
        self.is_literal = is_literal

    def node(self, value: object, path: str, lead: str, depth: int) -> Node:
        self.source.keys.append(path)
        self.lines.append(lead)
        origin = _InArgument(self.source, len(self.lines))
        if depth > MAX_DEPTH or origin.line > MAX_NODES:
            message = "this holds itself, or more than a million values, or is nested more than 100 deep"
            raise CompileError(codes.LIMIT.error(_InArgument(self.source), message))
        value = _plain(value)
        if isinstance(value, Mapping):
            return self.mapping(value, origin, path, depth + 1)
        if isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray):
            return Seq([self.node(item, f"{path}[{n}]", "- ", depth + 1) for n, item in enumerate(value)], origin)
        if value is None:
            return Null(origin)
        scalar = self.scalar(value, origin)
        self.lines[-1] += quote(scalar.text) if type(scalar.value) is str else scalar.text
        return scalar

    def mapping(self, value: Mapping[Any, Any], origin: Origin, path: str, depth: int) -> Node:
        fields: dict[str, Node] = {}
        for given, child in value.items():
            if not isinstance(key := _plain(given), str | int | float):
                raise CompileError(codes.WRONG_TYPE.error(origin, f"a `{type(given).__name__}` cannot be a key"))
            text = key if isinstance(key, str) else str(key).lower()
            shown = f'"{text}"' if isinstance(key, str) else key
            node = self.node(child, f"{path}[{shown}]", f"{quote(text) if isinstance(key, str) else text}: ", depth)
            if text in fields:
                raise CompileError(codes.DUPLICATE_KEY.error(node.origin, f"`{text}` is set twice in this mapping"))
            is_plain_key = self.is_literal and text == "$patch"
            fields[text] = node.moved(Origin(Source(self.source.name, is_data=True))) if is_plain_key else node
        return Map(fields, origin)

    def scalar(self, value: object, origin: Origin) -> Scalar:
        if isinstance(value, str):
            text = str.__str__(value).replace("${{", "$${{") if self.is_literal else str.__str__(value)
            return Scalar(text, text, origin)
        if isinstance(value, bool):
            return Scalar(str(value).lower(), value, origin)
        if isinstance(value, int) and value.bit_length() < 1000:
            return Scalar(str(int(value)), int(value), origin)
        if isinstance(value, float):
            return Scalar(repr(float(value)), float(value), origin)
        if isinstance(value, Decimal):
            return Scalar(str(value), read_bare(str(value)), origin)
        help = "give a number, a boolean, text, a path, `None`, or a list or mapping of those"
        if isinstance(value, set | frozenset):
            help = "a set has no order, so give `sorted(...)` of it"
        raise CompileError(codes.WRONG_TYPE.error(origin, f"a `{type(value).__name__}` cannot be a value", help=help))


def _plain(value: Any) -> object:
    """One level of another library's object, as built-in data."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int | float | Mapping | list | tuple | type):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.date):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Iterator | KeysView | ValuesView):
        return list(islice(value, MAX_NODES + 1))
    if hasattr(value, "tolist") and hasattr(value, "ndim"):  # the numbers and arrays of NumPy and its like
        if value.ndim:
            return list(value)
        is_float = getattr(value.dtype, "kind", "") == "f"
        return float(str(value)) if is_float else value.tolist()  # widened, a float32's 0.1 is 0.10000000149
    if hasattr(value, "to_dict"):
        # The Kubernetes client's `to_dict` gives Python's names, such as `api_version`, and this maps them back.
        names = getattr(value, "attribute_map", None)
        if not isinstance(names, Mapping):
            return value.to_dict()
        return {key: field for name, key in names.items() if (field := getattr(value, name, None)) is not None}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if hasattr(value, "__fields__") and hasattr(value, "dict"):  # pydantic 1, on which Hera's models stand
        return value.dict(by_alias=True, exclude_none=True)
    return value
