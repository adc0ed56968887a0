"""A chart's files, read from a folder or an archive of the project."""

from __future__ import annotations

import io
import json
import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.generated import Generated
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Node
from kubeply.language.charts.codes import CHART
from kubeply.language.documents.files import Files
from kubeply.syntax import parse_documents
from kubeply.syntax.files import tidied

MOST_BYTES = 100 << 20  # once unpacked, which is Helm's own limit
MOST_FILES = 20_000
_DEEPEST_SUBCHART = 20
_ACTION = re.compile(r"\{\{(?:-?\s*/\*.*?(?:\*/|\Z)|(.*?)(?:\}\}|\Z))", re.DOTALL)
_KNOWN_DRAFT = re.compile(r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?")


class UnreadableChart(Exception):
    """Its text says why, in words that follow "this chart"."""


class Chart:
    """Two are equal if Helm would be given the same bytes. Raises `UnreadableChart`."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        """`files` are by their paths in the chart's folder. An archive is one file, whose name is empty."""
        self.files = files
        digest = sha256()
        for name in sorted(files):
            digest.update(b"%a %d " % (name, len(files[name])))
            digest.update(files[name])
        self.digest = digest.hexdigest()
        allowance = _Allowance()
        self.top = Package(allowance.unpacked(files[""]) if "" in files else files, allowance, 0)
        if not self.top.name:
            raise UnreadableChart("has no `Chart.yaml` with a `name`")

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chart) and other.digest == self.digest

    @cached_property
    def actions(self) -> str:
        """All that stands between `{{` and `}}` in it and its subcharts."""
        return "\n".join(actions_in(text) for package in self.top.tree() for text in package.templates)

    @cached_property
    def has_outer_references(self) -> bool:
        """Whether Helm would read a URL or another file in order to validate values."""
        return any(_refers_outside(package.schema_text) for package in self.top.tree())


def actions_in(text: str) -> str:
    return "\n".join(_ACTION.findall(text))


class Package:
    """A chart or a subchart, less what only Helm needs."""

    def __init__(self, files: Mapping[str, bytes], allowance: _Allowance, depth: int) -> None:
        if depth > _DEEPEST_SUBCHART:
            raise UnreadableChart(f"has subcharts more than {_DEEPEST_SUBCHART} deep")
        self.metadata = _document("Chart.yaml", files.get("Chart.yaml", b""))
        self.name = self.metadata["name"].text
        listing = (
            self.metadata if "dependencies" in self.metadata else _document("", files.get("requirements.yaml", b""))
        )
        self.dependencies = listing["dependencies"].items
        self._defaults = files.get("values.yaml", b"")
        self.schema_text = files.get("values.schema.json", b"")
        self.templates: list[str] = []  # with any other file that `tpl` may be given
        inner: dict[str, dict[str, bytes]] = {}
        for name, content in sorted(files.items()):
            folder, _, rest = name.partition("/")
            subchart, _, path = rest.partition("/")
            if folder == "charts" and (path or subchart.endswith(".tgz")) and not subchart.startswith(("_", ".")):
                inner.setdefault(subchart, {})[path] = content
            elif folder != "crds" and not name.endswith(".md") and b"{{" in content:
                self.templates.append(content.decode(errors="replace"))
        unpacked = (allowance.unpacked(each[""]) if "" in each else each for each in inner.values())
        self.packages = [Package(each, allowance, depth + 1) for each in unpacked]

    def tree(self) -> Iterator[Package]:
        yield self
        for package in self.packages:
            yield from package.tree()

    @cached_property
    def subcharts(self) -> dict[str, Package]:
        """By the key under which each takes its values."""
        found: dict[str, Package] = {}
        for package in self.packages:
            uses = [each for each in self.dependencies if each["name"].text == package.name]
            found |= dict.fromkeys([each["alias"].text or package.name for each in uses] or [package.name], package)
        return found

    @cached_property
    def defaults(self) -> Node:
        return _document(f"{self.name}/values.yaml", self._defaults)

    @cached_property
    def schema(self) -> Any:
        try:
            return json.loads(self.schema_text)
        except (ValueError, RecursionError):
            return {}


def _document(name: str, content: bytes) -> Node:
    """Its faults are left to Helm."""
    try:
        documents = parse_documents(Generated(name, tidied(content.decode(errors="replace")), NOWHERE), [])
    except CompileError:
        return ABSENT
    return documents[0] if documents else ABSENT


def _refers_outside(schema: bytes) -> bool:
    found = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        for key, value in pairs:
            if key in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(value, str):
                found.append(not value.startswith("#"))
            elif key == "$schema" and isinstance(value, str):
                found.append(not _KNOWN_DRAFT.fullmatch(value))

    try:
        json.loads(schema.decode("utf-8-sig", "replace"), object_pairs_hook=note)
    except (ValueError, RecursionError):
        return b"$" in schema or b"\\u" in schema
    return any(found)


class _Allowance:
    """What a chart and the archives in it may still hold."""

    def __init__(self) -> None:
        self.size = self.count = 0

    def take(self, size: int) -> None:
        self.size += size
        self.count += 1
        if self.size > MOST_BYTES or self.count > MOST_FILES:
            raise UnreadableChart(f"holds more than {MOST_BYTES >> 20} MiB or {MOST_FILES:,} files")

    def unpacked(self, archive: bytes) -> dict[str, bytes]:
        """In memory only, and named as Helm names them: without the outer folder."""
        files = {}
        try:
            plain = zlib.decompressobj(wbits=31).decompress(archive, 2 * MOST_BYTES - self.size)
            with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as members:
                for member in members:
                    self.take(member.size)
                    if member.isfile() and (content := members.extractfile(member)):
                        name = member.name.replace("\\", "/").partition("/")[2]
                        files[posixpath.normpath(name)] = content.read()
        except (tarfile.TarError, zlib.error):
            raise UnreadableChart("is not an archive that `helm package` made, or holds one that is damaged") from None
        return files


def chart_at(path: Node, files: Files) -> Chart:
    """The folder or archive that a `path` names. Raises `CompileError`."""
    name = files.file_or_folder(path)
    if not files.source.is_folder(files.path(name)):
        return chart_in_archive(name, path, files)
    if not files.source.is_file(files.path(f"{name}/Chart.yaml")):
        help = "name the folder that holds `Chart.yaml`; a path is relative to the file that holds it"
        raise CompileError(codes.UNKNOWN_REFERENCE.error(path, f"`{path.text}` is not a chart", help=help))
    allowance = _Allowance()
    contents = []
    try:
        for inner in _files_below(name, "", files, _ignored(name, files), [name], allowance):
            contents.append((inner, files.content(posixpath.normpath(f"{name}/{inner}"))))
            allowance.take(len(contents[-1][1]))
        return _chart(tuple(contents))
    except UnreadableChart as error:
        raise CompileError(CHART.error(path, f"this chart {error}")) from None


def chart_in_archive(name: str, stated: Node, files: Files) -> Chart:
    try:
        return _chart((("", files.content(name)),))
    except UnreadableChart as error:
        raise CompileError(CHART.error(stated, f"this chart {error}")) from None


@memoize
def _chart(contents: tuple[tuple[str, bytes], ...]) -> Chart:
    return Chart(dict(contents))


def _files_below(
    top: str, folder: str, files: Files, ignored: Sequence[str], way: list[str], allowance: _Allowance
) -> Iterator[str]:
    """Links are followed, as Helm follows them. `way` holds the real folders above, so that a circle ends."""
    allowance.take(0)
    for entry in files.listing(files.path(f"{top}/{folder}")):
        inner = folder + entry.name
        if entry.name == ".git" or any(_is_ignored(inner, entry.is_folder, pattern) for pattern in ignored):
            continue
        name = posixpath.normpath(f"{top}/{inner}")
        real = files.target_of(name) if entry.is_link else posixpath.normpath(f"{way[-1]}/{entry.name}")
        if not entry.is_folder:
            yield inner
        elif real in way:
            raise UnreadableChart(f"has a link, `{inner}`, that leads back to itself")
        else:
            yield from _files_below(top, f"{inner}/", files, ignored, [*way, real], allowance)


def _ignored(folder: str, files: Files) -> list[str]:
    """Only patterns that surely hide a file, so that it is not read. Helm applies the whole list again."""
    name = posixpath.normpath(f"{folder}/.helmignore")
    if not files.source.is_file(files.path(name)):
        return []
    files.target_of(name)
    lines = [line.strip() for line in os.fsdecode(files.content(name)).splitlines()]
    if any(line.startswith("!") for line in lines):
        return []
    return [line for line in lines if re.fullmatch(r"[^#\[\\][^\[\\]*", line)]


def _is_ignored(name: str, is_folder: bool, pattern: str) -> bool:
    if name == ".helmignore" or (pattern.endswith("/") and not is_folder):
        return False
    pattern = pattern.removesuffix("/")
    parts, wanted = name.split("/"), pattern.removeprefix("/").split("/")
    parts = parts if "/" in pattern else parts[-1:]
    return len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))
