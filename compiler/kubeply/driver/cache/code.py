"""kubeply's own code and data, and the libraries and programs that it stands on, as part of each key."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

from kubeply.core.reads import digest, digest_of
from kubeply.syntax.files import content_of

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_LIBRARIES = ("cel_expr", "deepmerge", "jinja2", "msgspec", "pydantic", "regex", "ruamel", "tzdata")


@cache
def code_stamp() -> str:
    """Quick to take, and different whenever `code_digest` is. Each installation has its own."""
    stats = ((each.path, each.stat()) for each in _files())
    return digest(_platform(), [(path, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in stats])


@cache
def code_digest() -> str:
    return digest(_platform(), sorted((each.name, digest_of(content_of(each))) for each in _files()))


@cache
def _files() -> list[os.DirEntry[str]]:
    """A checkout has the shipped templates at its top, and a wheel inside the package."""
    is_wheel = os.path.isdir(f"{_PACKAGE}/templates")
    return [*_below(_PACKAGE), *(() if is_wheel else _below(f"{_PACKAGE}/../../templates"))]


def _below(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry
        elif entry.name != "__pycache__":
            yield from _below(entry.path)


@cache
def _platform() -> list[object]:
    spec = find_spec("pydantic")
    installed = os.listdir(os.path.dirname(os.path.dirname(spec.origin))) if spec and spec.origin else []
    return [
        sys.platform,
        sys.version_info[:2],
        *sorted(name for name in installed if name.lower().startswith(_LIBRARIES)),
    ]


def helm_version() -> str:
    from kubeply.language.charts.helm import HelmError, find_helm

    try:
        return find_helm().version
    except HelmError as error:
        return str(error)
