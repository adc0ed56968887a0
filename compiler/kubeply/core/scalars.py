"""What an unquoted scalar means to kubectl, whose parser follows YAML 1.1 with Go's number syntax."""

import math
import re

from kubeply.core.nodes import Value

NULLS = frozenset(["", "~", "null", "Null", "NULL"])
BOOLEANS = {
    spelling: meaning
    for meaning, words in {True: ("y", "yes", "on", "true"), False: ("n", "no", "off", "false")}.items()
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = {
    sign + spelling: float(sign + "inf") for sign in ("", "+", "-") for spelling in (".inf", ".Inf", ".INF")
} | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_WORDS: dict[str, Value] = {**BOOLEANS, **_NOT_FINITE}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400


def read_bare(text: str) -> Value:
    """The value of a scalar written without quotes. Nulls are the caller's to recognise."""
    if text in _WORDS:
        return _WORDS[text]
    if text[:1] not in "0123456789+-." or len(text) > _LONGEST_NUMBER:
        return text
    digits = text if text.startswith(".") else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if match[1] else 0)
        # kubectl rounds a larger one to a float, but an expression or an embedded document must not lose digits.
        if -(2**63) <= whole < 2**64 or (digits.lstrip("+-")[0] != "0" and math.isfinite(float(digits))):
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text
