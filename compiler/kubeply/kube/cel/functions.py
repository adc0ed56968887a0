"""The functions that Kubernetes adds to CEL.

The library takes no new types, so a URL, address, quantity, version or format is text in one canonical spelling.
The API server has checked a rule's types, so no rule can tell the difference.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import timedelta
from fractions import Fraction
from functools import partial
from itertools import islice, pairwise
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from kubeply.core.quantity import parse_quantity
from kubeply.kube.addresses import address_of, range_of
from kubeply.kube.formats import format_named, go_duration, is_request_uri

# Marks an error that Kubernetes' own function raises too.
REFUSED = "refused: "
_INEXACT = " "  # which `Fraction` passes over


def _refusal(text: str, wanted: str) -> ValueError:
    return ValueError(f"{REFUSED}`{text[:80]}` is not {wanted}")


def _succeeds(function: Callable[..., object]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            function(*arguments)
        except ValueError:
            return False
        return True

    return test


def _extreme(choose: Callable[[list[Any]], object], items: list[Any]) -> object:
    if not items:
        raise ValueError(f"{REFUSED}it asks for the least or greatest item of an empty list")
    return choose(items)


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    import regex  # type: ignore[import-untyped]

    from kubeply.core.pattern_syntax import translate

    found: list[Any] = []
    for match in regex.finditer(translate(pattern, is_go=True), text, regex.VERSION0):
        # Go passes over an empty match that touches the one before.
        if match[0] or not found or found[-1].end() != match.start():
            found.append(match)
    return [match[0] for match in islice(found, most if most >= 0 else None)]


def _url(text: str) -> str:
    if not is_request_uri(text):
        raise _refusal(text, "a URL")
    return text


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _host_and_port(url: str) -> tuple[str, str]:
    name, colon, port = _host(url).rpartition(":")
    if not colon or "]" in port:
        name, port = _host(url), ""
    return name.strip("[]"), port


def _ip(text: str) -> Any:
    address = address_of(text)
    if not address or getattr(address, "ipv4_mapped", None):
        raise _refusal(text, "a plain IP address")
    return address


def _cidr(text: str) -> Any:
    found = range_of(text)
    if not found or getattr(found.ip, "ipv4_mapped", None):
        raise _refusal(text, "a range of addresses")
    return found


def _holds_range(outer: str, inner: str) -> bool:
    wide, narrow = _cidr(outer).network, _cidr(inner).network
    return bool(wide.version == narrow.version and narrow.subnet_of(wide))


def _is_link_local_multicast(text: str) -> bool:
    packed: bytes = _ip(text).packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else packed[0] == 0xFF and packed[1] & 0xF == 2


def _is_global_unicast(text: str) -> bool:
    ip = _ip(text)
    return not (ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local or text == "255.255.255.255")


def _quantity(text: str) -> str:
    # Kubernetes reads a sign, a point or a suffix with no digits as zero.
    amount = 0 if text and re.fullmatch(r"[-+]?\.?(?:[KMGT]i|[numkMGTPE])?", text) else parse_quantity(text)
    if amount is None:
        raise _refusal(text, "a quantity")
    return str(amount)


def _written_quantity(text: str) -> str:
    """Ends in `_INEXACT` unless Kubernetes holds it as an integer, which goes by its spelling: `1000m` is none."""
    amount = _quantity(text)
    parts = re.fullmatch(r"[-+]?0*([0-9]*)\.?([0-9]*)(?:([KMGTPE])i|[eE]([-+]?[0-9]+)|([numkMGTPE]?))", text)
    whole, decimals, binary, exponent, suffix = parts.groups("") if parts else ("",) * 5
    digits = max(len(whole), 1) + len(decimals)
    if binary:
        is_integer = not decimals and digits + 3 * " KMGTPE".index(binary) < 15
    else:
        is_integer = digits <= 18 and int(exponent or 3 * "num kMGTPE".index(suffix or " ") - 9) >= len(decimals)
    return amount + _INEXACT * (not is_integer)


def _sum(quantity: str, other: str | int, sign: int = 1) -> str:
    left, right = Fraction(quantity), Fraction(other)
    is_inexact = (left and quantity.endswith(_INEXACT)) or (right and str(other).endswith(_INEXACT))
    return str(left + sign * right) + _INEXACT * bool(is_inexact)


def _duration(text: str) -> str:
    """In a spelling that the library reads as Go reads the original."""
    length = go_duration(text)
    if length is None or not -(2**63) <= length < 2**63:
        raise _refusal(text, "a duration")
    return f"{length}ns"


def _integer(quantity: str) -> int:
    amount = Fraction(quantity)
    if quantity.endswith(_INEXACT) or abs(amount) >= 2**63:
        raise _refusal(f"{float(amount):g}", "a whole number of 64 bits")
    return amount.numerator


_NUMBER = "(0|[1-9][0-9]*)"
_STAGE = "(?:0|[1-9][0-9]*|[0-9]*[-A-Za-z][-A-Za-z0-9]*)"
_SEMVER = rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_STAGE}(?:\.{_STAGE})*))?(?:\+[-A-Za-z0-9]+(?:\.[-A-Za-z0-9]+)*)?"


def _semver(text: str, mends: bool = False) -> str:
    if mends:
        parts = [re.sub("^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3])
    if not re.fullmatch(_SEMVER, text):
        raise _refusal(text, "a semantic version")
    return "v" + text.partition("+")[0]


def _rank(text: str) -> Any:
    """Of a quantity or a version."""
    if not text.startswith("v"):
        return Fraction(text)
    release, _, stage = text[1:].partition("-")
    stages = [(0, int(part)) if part.isdigit() else (1, part) for part in stage.split(".")]
    return *map(int, release.split(".")), not stage, stages


def _compare(left: str, right: str) -> int:
    return int(_rank(left) > _rank(right)) - int(_rank(left) < _rank(right))


_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_NAMES = {
    "dns1123Label": rf"(?=.{{1,63}}\Z){_LABEL}",
    "dns1123Subdomain": rf"(?=.{{1,253}}\Z){_SUBDOMAIN}",
    "dns1035Label": rf"(?=[a-z].{{0,62}}\Z){_LABEL}",
}
_PATTERNS = _NAMES | {
    "qualifiedName": rf"(?:(?=[^/]{{1,253}}/){_SUBDOMAIN}/)?{_WORD}",
    "labelValue": f"(?:{_WORD})?",
}
_FORMATS = [*_PATTERNS, *(f"{name}Prefix" for name in _NAMES), "byte", "uri", "uuid", "date", "datetime"]


def _validate(name: str, text: str) -> list[list[str]]:
    if name.endswith("Prefix"):
        name, text = name.removesuffix("Prefix"), re.sub(r".-\Z", "a", text)
    known = format_named(name)
    is_valid = known.accepts(text) if known else re.fullmatch(_PATTERNS[name], text)
    return [] if is_valid else [[f"must be a valid {name}"]]


# By name and parameters. A method's name starts with a dot, and its first parameter is what it is called on.
FUNCTIONS: dict[str, Callable[..., object]] = {
    ".isSorted list": lambda items: all(first <= second for first, second in pairwise(items)),
    ".sum list": lambda items: sum(items[1:], items[0]) if items else 0,
    ".min list": partial(_extreme, min),
    ".max list": partial(_extreme, max),
    ".firstPlaceOf list any": lambda items, item: items.index(item) if item in items else -1,
    ".lastPlaceOf list any": lambda items, item: max((n for n, each in enumerate(items) if each == item), default=-1),
    ".firstPlaceOf string string": str.find,
    ".firstPlaceOf string string int": str.find,
    ".lastPlaceOf string string": str.rfind,
    ".lastPlaceOf string string int": lambda text, part, start: text.rfind(part, 0, start + len(part)),
    ".find string string": lambda text, pattern: "".join(_find_all(text, pattern, 1)),
    ".findAll string string": _find_all,
    ".findAll string string int": _find_all,
    "goDuration string": _duration,
    "seconds duration": lambda length: f"{length.total_seconds():f}".rstrip("0").removesuffix(".") + "s",
    ".milliseconds duration": lambda length: int(length / timedelta(milliseconds=1)),
    ".milliseconds timestamp": lambda time: time.microsecond // 1000,
    ".milliseconds timestamp string": lambda time, zone: time.microsecond // 1000,
    "url string": _url,
    "isURL string": is_request_uri,
    ".getScheme string": lambda url: urlsplit(url).scheme,
    ".getHost string": _host,
    ".getHostname string": lambda url: _host_and_port(url)[0],
    ".getPort string": lambda url: _host_and_port(url)[1],
    ".getEscapedPath string": lambda url: re.sub("^[^/].*", "", quote(urlsplit(url).path, "/%!$&'()*+,;=:@[]")),
    ".getQuery string": lambda url: parse_qs(urlsplit(url).query, keep_blank_values=True),
    "ip string": lambda text: str(_ip(text)),
    "isIP string": _succeeds(_ip),
    "ip.isCanonical string": lambda text: str(_ip(text)) == text,
    ".family string": lambda ip: _ip(ip).version,
    ".isUnspecified string": lambda ip: _ip(ip).is_unspecified,
    ".isLoopback string": lambda ip: _ip(ip).is_loopback,
    ".isLinkLocalUnicast string": lambda ip: _ip(ip).is_link_local,
    ".isLinkLocalMulticast string": _is_link_local_multicast,
    ".isGlobalUnicast string": _is_global_unicast,
    "cidr string": lambda text: str(_cidr(text)),
    "isCIDR string": _succeeds(_cidr),
    ".containsIP string string": lambda cidr, ip: _ip(ip) in _cidr(cidr).network,
    ".containsCIDR string string": _holds_range,
    ".ip string": lambda cidr: str(_cidr(cidr).ip),
    ".masked string": lambda cidr: str(_cidr(cidr).network),
    ".prefixLength string": lambda cidr: _cidr(cidr).network.prefixlen,
    "quantity string": _quantity,
    "writtenQuantity string": _written_quantity,
    "isQuantity string": _succeeds(_quantity),
    "sign string": lambda quantity: _compare(quantity, "0"),
    ".sign string": lambda quantity: _compare(quantity, "0"),
    ".isInteger string": _succeeds(_integer),
    ".asInteger string": _integer,
    ".asApproximateFloat string": lambda quantity: float(Fraction(quantity)),
    ".add string any": _sum,
    ".sub string any": partial(_sum, sign=-1),
    ".compareTo string string": _compare,
    ".isGreaterThan string string": lambda left, right: _compare(left, right) > 0,
    ".isLessThan string string": lambda left, right: _compare(left, right) < 0,
    "semver string": _semver,
    "semver string bool": _semver,
    "isSemver string": _succeeds(_semver),
    "isSemver string bool": _succeeds(_semver),
    ".major string": lambda version: _rank(version)[0],
    ".minor string": lambda version: _rank(version)[1],
    ".patch string": lambda version: _rank(version)[2],
    "format.named string": lambda name: [name] if name in _FORMATS else [],
    ".validate string string": _validate,
    **{f"format.{name}": partial(str, name) for name in _FORMATS},
}
