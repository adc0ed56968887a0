"""Every operator, filter and test that expressions have. Each is strict about types, and counts its work."""

from __future__ import annotations

import json
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from jinja2 import Undefined

from kubeply.core import codes
from kubeply.core.nodes import measure
from kubeply.core.quantity import parse_quantity
from kubeply.language.evaluate.operands import (
    ITEM_WORK,
    RUNNING,
    Fault,
    Items,
    Rounded,
    SpeltBoolean,
    SpeltNumber,
    collected,
    go_through,
    text_of,
    to_node,
    what,
)

Number = int | float

LARGEST = 10**100
_LARGEST_WITH_FRACTION = 10**15  # past this, a float's last digit is a unit or more
_DECIMAL = r"[-+]?([0-9]{1,100}\.?[0-9]{0,100}|\.[0-9]{1,100})([eE][-+]?[0-9]{1,3})?"
_FRACTION_WORK = 8 * ITEM_WORK
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def exact(value: Any) -> Fraction | int:
    """Arithmetic is on decimals as they are written, so that 0.1 * 3 is 0.3."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        help = "join text with `~`; read a number from text with `| int` or `| float`, or from `8Gi` with `| quantity`"
        raise Fault(f"{what(value)} cannot be used in arithmetic", help if isinstance(value, str) else "")
    if isinstance(value, SpeltNumber) and re.match(r"[-+]?0[0-9]", value.text):
        raise Fault(f"`{value.text}` could be octal or decimal", "remove the leading zero, or use `| int` for decimal")
    if isinstance(value, int):
        return int(value)
    RUNNING.get().labour(_FRACTION_WORK)
    if isinstance(value, Rounded):
        return value.exactly
    is_long = (
        isinstance(value, SpeltNumber) and abs(value) >= _LARGEST_WITH_FRACTION and re.fullmatch(_DECIMAL, value.text)
    )
    return Fraction(text_of(value) if is_long else repr(float(value)))


def _number(result: Any) -> Number:
    if isinstance(result, complex):
        raise Fault("this has no real result")
    if abs(result) > LARGEST:
        raise _too_many_digits()
    if result == int(result):
        return int(result)
    if abs(result) < _LARGEST_WITH_FRACTION:
        return float(result)
    rounded = Rounded(result)
    rounded.exactly = Fraction(result)
    return rounded


def _too_many_digits() -> Fault:
    return Fault("this number has more than 100 digits", code=codes.LIMIT)


def calculate(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "+" and isinstance(left, Items | range) and isinstance(right, Items | range):
        return collected([*sequence(left), *sequence(right)])
    a, b = exact(left), exact(right)
    if symbol == "**" and a not in (-1, 0, 1):
        digits = abs(float(b)) * math.log10(max(abs(a.numerator), a.denominator))
        if digits > 1000:
            raise _too_many_digits()
        RUNNING.get().labour(int(digits))
    if symbol in ("/", "**"):
        RUNNING.get().labour(_FRACTION_WORK)
        a = Fraction(a)
    try:
        return _number(_OPERATORS[symbol](a, b))
    except ZeroDivisionError:
        raise Fault("this divides by zero") from None


def boolean(value: Any) -> bool:
    if isinstance(value, bool | SpeltBoolean):
        return bool(value)
    raise Fault(f"a condition must be true or false, not {what(value)}", "compare it, as in `vars.size == 'large'`")


def concatenate(*values: Any) -> str:
    return _join(values)


def sequence(value: Any) -> Sequence[Any]:
    """What a loop or a filter goes through: a list's items, or a mapping's keys."""
    if isinstance(value, str) or not isinstance(value, Sequence | Mapping):
        raise Fault(f"expected a list or a mapping, not {what(value)}")
    if isinstance(value, range):
        RUNNING.get().turn(len(value))
        return value
    if isinstance(value, Items):
        go_through(value)
    return list(value)


def whole(value: Any) -> int:
    if (number := exact(value)).denominator != 1:
        raise Fault(f"expected a whole number, not {what(value)}")
    return int(number)


def number_range(*bounds: Any) -> range:
    numbers = range(*map(whole, bounds))
    if numbers[10**6 :]:
        raise Fault("this range has more than a million numbers", code=codes.LIMIT)
    return numbers


def _text(value: Any) -> str:
    text = text_of(value)
    RUNNING.get().spend(len(text))
    return text


def _join(values: Any, separator: Any = "") -> str:
    parts, between = [text_of(value) for value in sequence(values)], text_of(separator)
    RUNNING.get().spend(sum(map(len, parts)) + len(between) * len(parts))
    return between.join(parts)


def _replace(value: Any, old: Any, new: Any) -> str:
    text, old, new = _text(value), text_of(old), text_of(new)
    RUNNING.get().spend(len(text) + text.count(old) * len(new))
    return text.replace(old, new)


def _is_defined(value: Any) -> bool:
    return value is not None and not isinstance(value, Undefined)


def _default(value: Any, fallback: Any = "", if_empty: Any = False) -> Any:
    return value if _is_defined(value) and (value or not boolean(if_empty)) else fallback


def _length(value: Any) -> int:
    return len(value if isinstance(value, Sequence | Mapping) else sequence(value))


def _float(value: Any) -> Number:
    text = _text(value).strip()
    if re.fullmatch(_DECIMAL, text):
        return _number(Fraction(text))
    if isinstance(value, SpeltNumber):
        return _number(exact(value))
    raise Fault(f"{what(value)} is not a number")


def _quantity(value: Any) -> Number:
    if (amount := parse_quantity(_text(value))) is None:
        raise Fault(f"{what(value)} is not a quantity")
    return _number(amount)


def _round(value: Any, digits: Any = 0, method: Any = "common") -> Number:
    if method not in ("common", "ceil", "floor") or abs(whole(digits)) > 100:
        raise Fault("`round` takes a number of digits, and then `common`, `ceil` or `floor`")
    scale = Fraction(10) ** whole(digits)
    scaled = exact(value) * scale
    nearest = math.floor(abs(scaled) + Fraction(1, 2)) * (-1 if scaled < 0 else 1)
    return _number({"ceil": math.ceil(scaled), "floor": math.floor(scaled), "common": nearest}[method] / scale)


def _end(index: int) -> Callable[[Any], Any]:
    def pick(value: Any) -> Any:
        if not (items := sequence(value)):
            raise Fault("this list is empty")
        return items[index]

    return pick


def _pairs(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise Fault(f"expected a mapping, not {what(value)}")
    return collected([[key, value[key]] for key in value])


def _flags(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise Fault(f"`flags` takes a mapping, not {what(value)}")
    arguments = []
    for key in value:
        setting = value[key]
        if not key or key.startswith("-"):
            raise Fault(f"`flags` would make `--{key}` of this key", "write the flag's name, without its dashes")
        for item in setting if isinstance(setting, Items) else [setting]:
            if isinstance(item, Mapping | Items):
                raise Fault(f"`flags` cannot write {what(item)} under `{key}`", "make it text first, as with `tojson`")
            if item is not None and item is not False:
                arguments.append(_text(f"--{key}" if item is True else f"--{key}={text_of(item)}"))
    return collected(arguments)


def _json(value: Any) -> str:
    count, characters, _ = measure(to_node(value, RUNNING.get().origin))
    RUNNING.get().spend(characters + count)
    return json.dumps(_data(value), ensure_ascii=False)


def _data(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _data(value[key]) for key in value}
    if isinstance(value, SpeltBoolean):
        return bool(value)
    return [_data(item) for item in value] if isinstance(value, Items | range) else value


def _sha256(value: Any) -> str:
    from hashlib import sha256

    return sha256(_text(value).encode()).hexdigest()


def _base64(value: Any) -> str:
    from base64 import b64encode

    return b64encode(_text(value).encode()).decode()


def _shell_quote(value: Any) -> str:
    from shlex import quote

    return quote(_text(value))


FILTERS: dict[str, Callable[..., Any]] = {
    "abs": lambda value: _number(abs(exact(value))),
    "b64encode": _base64,
    "default": _default,
    "first": _end(0),
    "flags": _flags,
    "float": _float,
    "int": lambda value: int(exact(_float(value))),
    "items": _pairs,
    "join": _join,
    "last": _end(-1),
    "length": _length,
    "list": lambda value: collected(sequence(value)),
    "lower": lambda value: _text(value).lower(),
    "max": lambda value: max(sequence(value), key=exact),
    "min": lambda value: min(sequence(value), key=exact),
    "quantity": _quantity,
    "quote": _shell_quote,
    "replace": _replace,
    "reverse": lambda value: collected(sequence(value)[::-1]),
    "round": _round,
    "sha256": _sha256,
    "sort": lambda value: collected(sorted(sequence(value))),
    "split": lambda value, separator=None: collected(_text(value).split(separator)),
    "string": _text,
    "sum": lambda value: _number(sum(map(exact, sequence(value)))),
    "tojson": _json,
    "trim": lambda value: _text(value).strip(),
    "unique": lambda value: collected(list({text_of(item): item for item in sequence(value)}.values())),
    "upper": lambda value: _text(value).upper(),
}


def _is_a(*types: type) -> Callable[[Any], bool]:
    def test(value: Any) -> bool:
        what(value)
        return isinstance(value, types) and (bool in types or not isinstance(value, bool | SpeltBoolean))

    return test


TESTS: dict[str, Callable[..., bool]] = {
    "boolean": _is_a(bool, SpeltBoolean),
    "defined": _is_defined,
    "divisibleby": lambda value, divisor: calculate("%", value, divisor) == 0,
    "endingwith": lambda value, end: text_of(value).endswith(_text(end)),
    "even": lambda value: whole(value) % 2 == 0,
    "mapping": _is_a(Mapping),
    "none": _is_a(type(None)),
    "number": _is_a(int, float),
    "odd": lambda value: whole(value) % 2 == 1,
    "sequence": _is_a(Items, range),
    "startingwith": lambda value, start: text_of(value).startswith(_text(start)),
    "string": _is_a(str),
    "undefined": lambda value: not _is_defined(value),
}
