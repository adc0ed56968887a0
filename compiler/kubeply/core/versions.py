"""Versions of Kubernetes and of operators, as tuples that compare in release order."""

import re

Version = tuple[int, ...]

_VERSION = re.compile(r"[vV]?([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6}))?(?:[-+][0-9A-Za-z.+-]*|(?:rc|a|b)\.?[0-9]+)?")


def parse_version(text: str) -> Version | None:
    """`v1.8.0-rc.0` is (1, 8, 0). `1.8` is (1, 8), which compares below (1, 8, 0): test against two parts."""
    match = _VERSION.fullmatch(text.strip())
    return tuple(int(part) for part in match.groups() if part is not None) if match else None


def show_version(version: Version) -> str:
    return ".".join(map(str, version))
