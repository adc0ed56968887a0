"""Regular expressions that users and CRDs supply, matched in linear time where their syntax allows."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property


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
        """None for what it lacks, such as look-around, and for `\\<` and `\\>`, which it takes for a word's edges."""
        from pydantic_core import SchemaError, SchemaValidator, core_schema

        if "\\<" in self.text or "\\>" in self.text:
            return None
        pattern = rf"\A(?:{self.text})\z" if self._is_whole else self.text
        try:
            return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
        except (SchemaError, UnicodeError):
            return None
