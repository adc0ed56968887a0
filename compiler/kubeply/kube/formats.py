"""The string formats that the API server holds a custom resource to. It ignores any other `format`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from kubeply.kube.addresses import address_of, range_of


class Format(NamedTuple):
    wanted: str  # as a message names it
    accepts: Callable[[str], object]


def format_named(name: str) -> Format | None:
    return _FORMATS.get(name.replace("-", ""))


def _matching(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text, re.ASCII)


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _is_date(text: str) -> bool:
    # Go has a year 0, which is a leap year.
    is_spelt_right = re.fullmatch(r"\d{4}-\d\d-\d\d", text, re.ASCII)
    return bool(is_spelt_right) and _parses(date.fromisoformat, re.sub("^0000", "2000", text))


def _is_date_time(text: str) -> bool:
    day, time, *_ = [*text.lower().split("t"), ""]
    clock = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)"
    return _is_date(day) and re.fullmatch(clock, time, re.ASCII) is not None


_GO_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_GO_UNITS["h"] = 60 * _GO_UNITS["m"]
_UNITS = _GO_UNITS | {"hr": _GO_UNITS["h"], "d": 24 * _GO_UNITS["h"], "w": 168 * _GO_UNITS["h"]}
_UNITS["wk"] = _UNITS["w"]
_UNIT_WORDS = {"nano": "ns", "micro": "us", "milli": "ms", "sec": "s", "min": "m", "hour": "h", "day": "d", "week": "w"}
_GO_SPAN = r"([0-9]{1,19}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)"


def go_duration(text: str) -> int | None:
    """The nanoseconds of a duration as Go writes it, such as `1h30m`."""
    if not re.fullmatch(rf"[-+]?(?:0|(?:{_GO_SPAN})++)", text):
        return None
    total = sum(int(Decimal(number) * _GO_UNITS[unit]) for number, unit in re.findall(_GO_SPAN, text))
    return -total if text[0] == "-" else total


def nanoseconds(text: str) -> int | None:
    """A duration as Go writes it, or in words (`3 days`)."""
    if (total := go_duration(text)) is not None:
        return total
    spans = []
    for number, word in re.findall(r"(?<![0-9])([0-9]{1,19})\s*+([a-zµ]+)", text.lower()):
        unit = next((short for start, short in _UNIT_WORDS.items() if word.startswith(start)), word)
        if unit in _UNITS:
            spans.append(int(number) * _UNITS[unit])
    return sum(spans) if spans else None


def _is_hostname(text: str) -> bool:
    if len(text.encode(errors="replace")) > 255:
        return False
    if any(len(label.encode(errors="replace")) > 63 for label in text.split(".")):
        return False
    # Any letter will do, and so will a symbol, though not in the last label. A lone label has a dash only in
    # second place, which is the server's own oddity.
    classes = {"L": "a", "S": "0"}
    plain = "".join(classes.get(unicodedata.category(character)[0], character) for character in text)
    return re.fullmatch(r"[a0-9]-?[a0-9]*|(?:[a0-9](?:[-a0-9]*[a0-9])?\.)+a{2,}", plain) is not None


def is_request_uri(text: str) -> bool:
    """Whether it has a scheme or is an absolute path, as Go's `ParseRequestURI` asks."""
    if text == "*":
        return True
    parts = re.fullmatch(r"(?:([A-Za-z][-+.A-Za-z0-9]*):|(?=/))([^?]*)(?:\?.*)?", text)
    if not parts or re.search(r"[\x00-\x1f\x7f]", text):
        return False
    scheme, rest = parts.groups()
    if not rest.startswith("/"):
        return True
    if scheme and rest.startswith("//"):
        user, _, host = rest[2:].partition("/")[0].rpartition("@")
        port = host.rpartition("]")[2].rpartition(":")[2] if ":" in host.rpartition("]")[2] else ""
        if re.search(r"[ #\\^`{|}]", user + host) or not re.fullmatch("[0-9]*", port):
            return False
    return not re.search("%(?![0-9A-Fa-f]{2})", rest)


def _is_isbn(text: str, *lengths: int) -> bool:
    digits = re.sub(r"[\s-]", "", text)
    if len(digits) not in lengths or not re.fullmatch("[0-9]{9}[0-9X]|[0-9]{13}", digits):
        return False
    weights, modulus = (range(1, 11), 11) if len(digits) == 10 else ([1, 3] * 7, 10)
    return sum(weights[place] * "0123456789X".index(digit) for place, digit in enumerate(digits)) % modulus == 0


def _is_card(text: str) -> bool:
    digits = [int(digit) for digit in reversed(re.findall("[0-9]", text))]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return 13 <= len(digits) <= 16 and total % 10 == 0


def _uuid(version: str = "[0-9a-f]", variant: str = "[0-9a-f]") -> Callable[[str], object]:
    return _matching(f"(?i)H{{8}}-?H{{4}}-?{version}H{{3}}-?{variant}H{{3}}-?H{{12}}".replace("H", "[0-9a-f]"))


_BASE64 = "(?:H{4})*(?:H{2}==|H{3}=|H{4})".replace("H", "[A-Za-z0-9+/]")
_MAC = r"(?i)H{2}([-:])H{2}(?:\1H{2}){4}(?:(?:\1H{2}){2}|(?:\1H{2}){14})?|H{4}(?:\.H{4}){2}(?:\.H{4}|(?:\.H{4}){7})?"
_MAC += "|H{12}|H{16}|H{40}"
_BYTE = r"\s*(?:0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])\s*"
_FORMATS = {
    "bsonobjectid": Format("24 hexadecimal digits", _matching("[0-9a-fA-F]{24}")),
    "byte": Format("base64, on one line", _matching(_BASE64)),
    "cidr": Format("a range of addresses, such as `10.0.0.0/8`", lambda text: range_of(text, lenient=True)),
    "creditcard": Format("a card number", _is_card),
    "date": Format("a date, such as `2030-01-31`", _is_date),
    "datetime": Format("a date and time, such as `2030-01-31T12:00:00Z`", _is_date_time),
    "duration": Format("a duration, such as `90s` or `1h30m`", lambda text: nanoseconds(text) is not None),
    "email": Format("an email address", lambda text: re.search(r"[^\s@]@\s*[^\s@]", text)),
    "hexcolor": Format("a colour, such as `#ff8800`", _matching("#?(?:[0-9a-fA-F]{3}){1,2}")),
    "hostname": Format("a host name", _is_hostname),
    "ipv4": Format("an IPv4 address", lambda text: "." in text and address_of(text, lenient=True)),
    "ipv6": Format("an IPv6 address", lambda text: ":" in text and address_of(text, lenient=True)),
    "isbn": Format("an ISBN", lambda text: _is_isbn(text, 10, 13)),
    "isbn10": Format("an ISBN of 10 digits", lambda text: _is_isbn(text, 10)),
    "isbn13": Format("an ISBN of 13 digits", lambda text: _is_isbn(text, 13)),
    "mac": Format("a MAC address", _matching(_MAC.replace("H", "[0-9a-f]"))),
    "rgbcolor": Format("a colour, such as `rgb(255,136,0)`", _matching(rf"rgb\({_BYTE},{_BYTE},{_BYTE}\)")),
    "ssn": Format("a social security number", _matching(r"\d{3}[- ]\d\d[- ]\d{4}")),
    "uri": Format("a URI with a scheme, or a path that starts with `/`", is_request_uri),
    "uuid": Format("a UUID", _uuid()),
    "uuid3": Format("a UUID of version 3", _uuid("3")),
    "uuid4": Format("a UUID of version 4", _uuid("4", "[89ab]")),
    "uuid5": Format("a UUID of version 5", _uuid("5", "[89ab]")),
}
