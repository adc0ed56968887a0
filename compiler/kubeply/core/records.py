"""`Record` is `typing.NamedTuple`, less the compiling of each field's annotation, which costs 4% of a small build."""

from __future__ import annotations

from collections import namedtuple
from typing import TYPE_CHECKING, Any

__all__ = ["Record"]


class _RecordMaker(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        fields = body["__annotations__"]
        defaults = [body.pop(field) for field in fields if field in body]
        record = namedtuple(name, fields, defaults=defaults)  # type: ignore[misc]
        for key, member in body.items():
            setattr(record, key, member)
        return record


if TYPE_CHECKING:
    from typing import NamedTuple as Record
else:
    Record = type.__new__(_RecordMaker, "Record", (), {})
