"""Libraries: their documents, and whether the copy in `vendor/` is the one that each asks for."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from kubeply.core.diagnostics import Code, CompileError, Finding
from kubeply.core.nodes import Node
from kubeply.language.documents.files import VENDOR, Files
from kubeply.language.documents.layers import IDENTITY, name_faults
from kubeply.language.documents.models import LibraryModel
from kubeply.language.documents.validation import validate

LIBRARY = Code(
    "library",
    trigger="A library is not vendored, does not match its Library document, was edited, or needs an undeclared one.",
    effect="The build would use other profiles than the project says.",
    fix="Run `kubeply vendor`, and commit `vendor/`. Make changes in the library's own repository.",
    allowable=False,
)

RECORD = "kubeply-vendor.json"


class LibraryDocument(Struct, frozen=True):
    """A Library document."""

    name: str
    node: Node
    model: LibraryModel

    @property
    def folder(self) -> str:
        return f"{VENDOR}/{self.name}"


def read_declared(node: Node, findings: list[Finding]) -> LibraryDocument | None:
    known = len(findings)
    findings += name_faults("Library", node)
    model = validate(LibraryModel, node, findings, IDENTITY)
    return LibraryDocument(node["metadata"]["name"].text, node, model) if model and len(findings) == known else None


def record_of(library: LibraryDocument, commit: str, contents: Mapping[str, bytes]) -> dict[str, Any]:
    """What `RECORD` holds for these files, which go by their paths inside the library's folder."""
    files = {name: digest_of(contents[name]) for name in sorted(contents)}
    digest = digest_of(json.dumps(files).encode())
    return {**library.model.model_dump(), "commit": commit, "digest": digest, "files": files}


def digest_of(content: bytes) -> str:
    from hashlib import sha256

    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # git may check text out with other line ends


def recorded(library: LibraryDocument, files: Files) -> dict[str, Any] | None:
    """None where there is no record that can be read."""
    try:
        record = json.loads(files.content(f"{library.folder}/{RECORD}"))
    except (CompileError, ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and isinstance(record.get("files"), dict) else None


def vendoring_fault(library: LibraryDocument, files: Files) -> Finding | None:
    where, help = library.node["metadata"]["name"], f"run `kubeply vendor {library.name}`"
    if (record := recorded(library, files)) is None:
        return LIBRARY.error(where, f"the library `{library.name}` is not vendored", help=help)
    for key, value in library.model.model_dump().items():
        if record.get(key) != value:
            message = f"`{library.folder}/` was made with another `{key}`, `{record.get(key)}`"
            return LIBRARY.error(library.node[key] or where, message, help=help)
    faults: list[Finding] = []
    start = f"{library.folder}/"
    names = {name.removeprefix(start) for name in files.below(library.folder, faults, ("",), (".DS_Store",))}
    if faults:
        return faults[0]._replace(help=help)
    try:
        now = record_of(library, "", {name: files.content(start + name) for name in names - {RECORD}})
    except CompileError as refusal:
        return refusal.findings[0]
    if now["digest"] == record.get("digest"):
        return None
    edited = (
        name
        for name in sorted({*record["files"], *now["files"]})
        if record["files"].get(name) != now["files"].get(name)
    )
    return LIBRARY.error(
        where,
        f"`{start}{next(edited, RECORD)}` is not as it was vendored",
        help=f"{help} to put it back, and make the change in the library's own repository",
    )
