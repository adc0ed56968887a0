"""Kubernetes quantities: their value, and the spelling that the API server writes back."""

import math
import re
from fractions import Fraction

from kubeply.core.memory import memoize

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
_QUANTITY = re.compile(
    r"([-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))(?:([KMGTPE]i)|[eE]([-+]?[0-9]{1,3})|([numkMGTPE]?))"
)
_NANO = 10**9


@memoize
def parse_quantity(text: str) -> Fraction | int | None:
    """The amount in base units (cores, bytes), or None if Kubernetes would refuse the text."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    number, binary, exponent, suffix = match.groups()
    power = int(exponent) if exponent else _DECIMAL[suffix or ""]
    amount = Fraction(number) * (1024 ** _BINARY.index(binary) if binary else Fraction(10) ** power)
    # Kubernetes keeps nine decimal places, and rounds away from zero.
    amount = Fraction(math.ceil(abs(amount) * _NANO), _NANO) * (-1 if amount < 0 else 1)
    return amount.numerator if amount.denominator == 1 else amount


@memoize
def canonical_quantity(text: str) -> str | None:
    """`0.5` is `500m` and `1.5Gi` is `1536Mi`: whole digits, and the largest suffix of the same family."""
    match = _QUANTITY.fullmatch(text)
    amount = parse_quantity(text)
    if not match or amount is None:
        return None
    return format_quantity(amount, binary=bool(match[2]), exponent=bool(match[3]))


def format_quantity(amount: Fraction | int, *, binary: bool = False, exponent: bool = False) -> str:
    if amount == 0:
        return "0"
    if binary and amount.denominator == 1 and abs(amount.numerator) >= 1024:
        digits, step = int(amount), 0
        while digits % 1024 == 0 and step < len(_BINARY) - 1:
            digits, step = digits // 1024, step + 1
        return f"{digits}{_BINARY[step]}"
    digits, power = int(amount * _NANO), -9
    while digits % 1000 == 0 and (exponent or power < _DECIMAL["E"]):
        digits, power = digits // 1000, power + 3
    if exponent:
        return f"{digits}e{power}" if power else str(digits)
    return str(digits) + next(suffix for suffix, its_power in _DECIMAL.items() if its_power == power)


def suggest_quantity(text: str) -> str | None:
    """What someone who wrote `8GB`, `8 gi` or `0,5` probably meant."""
    match = re.fullmatch(r"([0-9.,]+)\s*(?:([kmgtp])i?b?|cores?|cpus?|b)?", text.strip(), re.IGNORECASE)
    if not match:
        return None
    guess = match[1].replace(",", ".") + (f"{match[2].upper()}i" if match[2] else "")
    return guess if guess != text and parse_quantity(guess) is not None else None
