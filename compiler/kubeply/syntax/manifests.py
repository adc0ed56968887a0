"""The one reader of plain manifests: which files of a folder hold them, and which objects a file holds."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Map, Node, Origin, Seq, Source, node_of
from kubeply.syntax.yaml import parse_documents

# The names in a folder, each with whether it is a folder itself. It may raise `OSError`.
Lister = Callable[[str], Iterable[tuple[str, bool]]]

_ENDINGS = (".yaml", ".yml", ".json")


def manifests_in(source: Source, findings: list[Finding]) -> list[Node]:
    """The objects of a YAML or JSON stream. Faults that leave them readable join `findings`; others are raised."""
    return list(objects_in(documents_in(source, findings), findings))


def documents_in(source: Source, findings: list[Finding]) -> list[Node]:
    """The first half of `manifests_in`, for a caller that must see whether they are manifests at all."""
    if may_be_json(source):
        from kubeply.syntax.json import parse_json

        if (documents := parse_json(source, findings)) is not None:
            return documents
    return parse_documents(source, findings)


def may_be_json(source: Source) -> bool:
    return source.text.lstrip().startswith(("{", "["))


def objects_in(documents: Iterable[Node], findings: list[Finding]) -> Iterator[Node]:
    """The documents, with each `List` replaced by its items."""
    for document in documents:
        kind, items = document["kind"], document["items"]
        if not (kind.text.endswith("List") and "items" in document.fields):
            yield document
        elif items.is_set and type(items) is not Seq:
            findings.append(codes.WRONG_TYPE.error(items, f"`items` takes a list, not {describe(items)}"))
        else:
            yield from objects_in((_typed_by(document, item) for item in items), findings)


def _typed_by(listing: Node, item: Node) -> Node:
    """The API server leaves the kind out of the items of a `PodList`."""
    kind = listing["kind"].text.removesuffix("List")
    if not kind or type(item) is not Map:
        return item
    head = {"apiVersion": listing["apiVersion"], "kind": node_of(kind, listing["kind"].origin)}
    lacking = {key: value for key, value in head.items() if value.is_set and key not in item}
    return Map({**item.fields, **lacking}, item.origin)


def list_on_disk(folder: str) -> list[tuple[str, bool]]:
    """Links to folders are left out, so that a walk ends."""
    with os.scandir(folder) as entries:
        found = ((each, each.is_dir(follow_symlinks=False)) for each in entries)
        return [(each.name, is_folder) for each, is_folder in found if is_folder or not os.path.isdir(each)]


def manifest_files(folder: str, findings: list[Finding], list_folder: Lister = list_on_disk) -> Iterator[str]:
    """The YAML and JSON files at any depth, by name, a folder's own first. Hidden names are passed over."""
    try:
        entries = sorted((is_folder, name) for name, is_folder in list_folder(folder) if not name.startswith("."))
    except OSError as error:
        message = f"this folder cannot be read: {error.strerror}"
        findings.append(codes.FILE_ACCESS.error(Origin(Source(folder)), message))
        return
    for is_folder, name in entries:
        path = posixpath.join(folder, name).removeprefix("./")
        if is_folder:
            yield from manifest_files(path, findings, list_folder)
        elif name.lower().endswith(_ENDINGS):
            yield path
