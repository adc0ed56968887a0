"""Spells a pattern so that the `regex` library gives it the meaning that its author's dialect does."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""(?sx)
      (?P<quoted>   \\Q.*?(?:\\E|\Z) )
    | (?P<set>      \[ \^? \]? (?: \[:\^?[a-z]+:\] | \\. | [^]\\] )*+ \] )
    | (?P<escape>   \\[pPxN]\{[^{}]*\} | \\. )
    | (?P<flags>    \(\?[a-zA-Z-]+[:)] )
    | (?P<repeat>   \{ (?:(?P<least>[0-9]+)(?:,[0-9]*)? | ,[0-9]*) \} )
    | .
    """
)
_IN_SET = re.compile(r"(?s)\[:(\^?)([a-z]+):\]|\\x\{[^{}]*\}|\\.|\[")
# Each class of ASCII characters, as pairs of a first and a last.
_NAMED = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_GO_CLASSES = {"d": _NAMED["digit"], "s": "\t\n\f\r  ", "w": _NAMED["word"]}
# The library writes a counted repeat out, so `(a{9999}){9999}` would fill the memory before any clock had started.
_LARGEST = 100_000


def translate(text: str, *, is_go: bool) -> str:
    """Go's syntax or Python's, either with `[[:alpha:]]` and `\\p{L}`. Raises `ValueError` if it is too large."""
    parts = []
    # For each open group: its size so far, and whether `$` ends a line there.
    sizes, multiline, last = [0], [False], 0
    for token in _TOKEN.finditer(text):
        part, kind, size = token[0], token.lastgroup, 1
        if kind == "flags":
            on, _, off = part.partition("-")
            is_multiline = "m" not in off and ("m" in on or multiline[-1])
            if part.endswith(":"):
                sizes.append(0)
                multiline.append(False)
            multiline[-1] = is_multiline
            # Go's `U` only says which match is preferred, and not whether there is one.
            part = part.replace("U", "").replace("-)", ")").replace("-:", ":").replace("(?)", "") if is_go else part
        elif part == "(":
            sizes.append(0)
            multiline.append(multiline[-1])
        elif part == ")" and len(sizes) > 1:
            size = sizes.pop()
            multiline.pop()
        elif kind == "repeat" and (token["least"] or not is_go):
            size = last * max(int(token["least"] or 0) - 1, 0)
        elif part.startswith("{"):  # the library would take `{e}` to allow errors in the match
            part = re.escape(part)
        elif kind == "quoted":
            part = re.escape(part[2:].removesuffix("\\E"))
        elif kind == "set":
            part = "[" + _IN_SET.sub(lambda match: _in_set(match, is_go), part[1:])
        elif kind == "escape":
            part = _escape(part, is_go)
        elif part == "$" and is_go and not multiline[-1]:
            part = r"\Z"
        parts.append(part)
        last = size
        sizes[-1] += size
        if sizes[-1] > _LARGEST:
            raise ValueError(f"its repeats add up to more than {_LARGEST:,} characters")
    return "".join(parts)


def _escape(part: str, is_go: bool) -> str:
    if part.startswith("\\x{"):
        return f"\\U{int(part[3:-1], 16):08x}"
    if is_go and part[1].lower() in _GO_CLASSES:
        return f"[{_ranges(_GO_CLASSES[part[1].lower()], part[1].isupper())}]"
    if is_go and part in (r"\b", r"\B"):
        return f"(?a:{part})"
    return r"\Z" if part == r"\z" else part


def _in_set(match: re.Match[str], is_go: bool) -> str:
    if match[2]:
        if match[2] not in _NAMED:
            raise ValueError(f"there is no class `{match[0]}`")
        return _ranges(_NAMED[match[2]], bool(match[1]))
    part = match[0]
    if is_go and part[1:].lower() in _GO_CLASSES:
        return _ranges(_GO_CLASSES[part[1].lower()], part[1].isupper())
    return r"\[" if part == "[" else _escape(part, is_go) if part.startswith("\\x") else part


def _ranges(ends: str, is_negated: bool) -> str:
    points = [ord(end) for end in ends]
    if is_negated:
        points = [0, *(point + (1 if number % 2 else -1) for number, point in enumerate(points)), 0x10FFFF]
    pairs = zip(points[::2], points[1::2], strict=True)
    return "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in pairs if first <= last)
