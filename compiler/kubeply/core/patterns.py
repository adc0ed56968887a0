"""Regular expressions that users and CRDs supply. They are matched within a limit of time."""

from __future__ import annotations

import time
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.core.nodes import NOWHERE, Node, Origin

# Seconds of CPU time. Every match gets the first two, and a pattern's slow matches share the reserve, so that many
# slow values cost little more than one.
_PER_MATCH = 0.02
_PER_CHARACTER = 1e-6
_RESERVE = 1.0


class Pattern:
    def __init__(self, text: str, *, is_go: bool, origin: Origin = NOWHERE) -> None:
        """Raises `ValueError`. Go's patterns may match any part of a value, and a user's must match the whole."""
        self.text = text
        self._origin = origin
        self._matcher = _matcher(text, is_go)

    def matches(self, text: str, at: Node | Origin | None = None) -> bool:
        """Raises `CompileError`, about the value `at`, if the time runs out before the answer is known."""
        try:
            return self._matcher.matches(text)
        except (TimeoutError, MemoryError):
            message = f"the pattern `{self.text}` takes too long on this value, so it cannot be checked"
            help = "rewrite the pattern so that text can match it in only one way: `a+`, not `(a+)+`"
            also = [("the pattern is", self._origin)] if at is not None else []
            raise CompileError(
                codes.LIMIT.error(self._origin if at is None else at, message, help=help, also=also)
            ) from None


class _Matcher:
    def __init__(self, text: str, is_go: bool) -> None:
        compiled = _compile(text, is_go=is_go)
        self._match = compiled.search if is_go else compiled.fullmatch
        self._reserve = _RESERVE

    @memoize  # reading the clock costs more than most matches do
    def matches(self, text: str) -> bool:
        allowed, start = _PER_MATCH + _PER_CHARACTER * len(text), time.process_time()
        try:
            return self._match(text, timeout=allowed + self._reserve) is not None
        finally:
            self._reserve = max(0.0, self._reserve - max(0.0, time.process_time() - start - allowed))


_matcher = memoize(_Matcher)  # clusters that state the same pattern share its answers


def whole_pattern(node: Node) -> Pattern:
    """A user's pattern, which a whole value must match. Raises `CompileError` if it is none."""
    try:
        return Pattern(node.text, is_go=False, origin=node.origin)
    except ValueError as error:
        raise CompileError(codes.INVALID_VALUE.error(node, f"this is not a regular expression: {error}")) from None


@memoize
def crd_pattern(text: str) -> Pattern | None:
    """A schema's pattern, as the API server reads it. None if it is no pattern: the server refuses such a CRD."""
    try:
        return Pattern(text, is_go=True)
    except ValueError:
        return None


def _compile(text: str, *, is_go: bool) -> Any:
    import regex  # type: ignore[import-untyped]

    from kubeply.core.pattern_syntax import translate

    try:
        return regex.compile(translate(text, is_go=is_go), regex.VERSION0, cache_pattern=False)
    except (regex.error, OverflowError, RecursionError, KeyError) as error:
        raise ValueError(getattr(error, "msg", error)) from None
