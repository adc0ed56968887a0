"""Regular expressions that users and CRDs supply, matched in linear time where their syntax allows."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

# What the linear matcher accepts with another meaning: word edges, operations on sets, and possessive repeats.
_READ_OTHERWISE = re.compile(r"\\[<>]|\[(?:\\.|[^]\\])*(?:--|&&|~~)|[*+?}]\+")


class Pattern:
    """Python's matcher backtracks: `([a-z]+/?)+:1` would take years to refuse a long name. pydantic's does not."""

    def __init__(self, compiled: re.Pattern[str], *, is_whole: bool) -> None:
        self.text = compiled.pattern
        self._is_whole = is_whole
        self._has_ascii_classes = bool(compiled.flags & re.ASCII)
        self._backtracking = compiled.fullmatch if is_whole else compiled.search

    def matches(self, text: str) -> bool:
        # The linear matcher's `\w`, `\d` and `\s` are always Unicode's.
        if self._linear and (text.isascii() or not self._has_ascii_classes):
            return self._linear(text)
        return bool(self._backtracking(text))

    @cached_property
    def _linear(self) -> Callable[[str], bool] | None:
        """None for what it lacks, such as look-around, or would misread."""
        from pydantic_core import SchemaError, SchemaValidator, core_schema

        if _READ_OTHERWISE.search(self.text):
            return None
        pattern = rf"\A(?:{self.text})\z" if self._is_whole else self.text
        try:
            return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
        except (SchemaError, UnicodeError):
            return None
