"""What `lint` is given: files, folders and standard input, and which of their documents are manifests."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, Refusal, describe
from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import Map, Node, Origin, Seq, Source, node_of
from kubeply.syntax import decode, parse_documents, read_source
from kubeply.syntax.json import parse_json

NOT_A_MANIFEST = Code(
    "not-a-manifest",
    trigger="`lint` meets kubeply's own layers, a Helm template, or other YAML that is no Kubernetes object. In a "
    "folder this is one warning for all such files.",
    effect="Those files go unchecked.",
    fix="Check layers with `kubeply check`, pipe a chart through `helm template`, or name only the manifests.",
)

STDIN = "-"
_ENDINGS = (".yaml", ".yml", ".json")
# Each sort of file that is passed over: what it holds, and what to do about it.
LAYERS = "kubeply's own layers", "`kubeply check` compiles and checks layers; `lint` takes finished manifests"
TEMPLATES = "templates that are yet to be rendered", "lint what they render: `helm template CHART | kubeply lint -`"
OTHER = "no Kubernetes objects", "name only the manifests, or add `--allow not-a-manifest`"
Sort = tuple[str, str]


class Input(NamedTuple):
    source: Source
    is_named: bool = True  # rather than met in a folder


def read_inputs(paths: Iterable[str | os.PathLike[str]], findings: list[Finding]) -> list[Input]:
    """Each file once, however many paths lead to it."""
    files: dict[str, tuple[str, bool]] = {}
    for path in (os.fspath(each) for each in paths):
        if path != STDIN and os.path.isdir(path):
            for name in _files_below(path, findings):
                files.setdefault(os.path.realpath(name), (name, False))
        else:
            files[path if path == STDIN else os.path.realpath(path)] = path, True
    inputs = []
    for name, is_named in files.values():
        try:
            inputs.append(Input(_read(name) if is_named else read_source(name, name, is_data=True), is_named))
        except Refusal as refusal:
            findings += refusal.findings
    return inputs


def _files_below(top: str, findings: list[Finding]) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        message = f"this folder cannot be read: {error.strerror}"
        findings.append(codes.FILE_ACCESS.error(Origin(Source(error.filename)), message))

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_ENDINGS) and not name.startswith("."):
                yield os.path.join(folder, name).removeprefix("./")


def _read(path: str) -> Source:
    name = "<stdin>" if path == STDIN else path
    try:
        if path == STDIN:
            return decode(sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b"", name, is_data=True)
        if stat.S_ISFIFO(os.stat(path).st_mode):  # such as the shell's `<(helm template .)`
            with open(path, "rb") as pipe:
                return decode(pipe.read(MAX_BYTES + 1), name, is_data=True)
    except OSError as error:
        message = f"this file cannot be read: {error.strerror}"
        raise Refusal(codes.FILE_ACCESS.error(Origin(Source(name)), message)) from None
    return read_source(path, name, is_data=True)


def documents_in(source: Source, findings: list[Finding]) -> list[Node]:
    documents = parse_json(source, findings)
    return parse_documents(source, findings) if documents is None else documents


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


def _typed_by(holder: Node, item: Node) -> Node:
    """The API server leaves the kind out of the items of a `PodList`."""
    kind = holder["kind"].text.removesuffix("List")
    if not kind or type(item) is not Map or "kind" in item or "apiVersion" in item:
        return item
    head = {"apiVersion": holder["apiVersion"], "kind": node_of(kind, holder["kind"].origin)}
    return Map({**item.fields, **head}, item.origin)


def is_layer(document: Node) -> bool:
    return document["apiVersion"].text.startswith("kubeply/")


def is_meant_as_manifest(document: Node) -> bool:
    """Whether it is an object, even a faulty one, and not a chart's values or some tool's settings."""
    keys = {key.lower() for key in document.fields} & {"apiversion", "kind", "metadata", "spec"}
    return len(keys) >= 2 and not document["apiVersion"].text.startswith("kustomize.config.k8s.io/")


def template_mark(source: Source) -> Origin | None:
    """Where a Go or Jinja template's action stands as a line, a value or an item."""
    if match := re.search(r"(?m)(?:^[ \t]*+(?:- )?|: )(\{[{%])", source.text):
        before = source.text[: match.start(1)]
        return Origin(source, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    return None


def profile_folders(inputs: Iterable[Input]) -> tuple[str, ...]:
    """The `profiles/` folders of kubeply projects. Their PodTemplates and `from` files are not finished manifests."""
    folders = set()
    for source, is_named in inputs:
        above, profiles, _ = f"/{source.name}".rpartition("/profiles/")
        if profiles and not is_named and "kubeply/v1" in source.text:
            folders.add((above + profiles)[1:])
    return tuple(folders)


def passed_over(sort: Sort, places: list[Origin]) -> Finding:
    """One warning for all the files of one sort that folders held."""
    what, help = sort
    others = [place.source.name for place in places[1:]]
    subject = f"this file and {len(others):,} more hold" if others else "this file holds"
    note = "the others are " + ", ".join(others[:5]) + (", ..." if others[5:] else "") if others else ""
    message = f"{subject} {what}, and {'were' if others else 'was'} passed over"
    return NOT_A_MANIFEST.warning(places[0], message, help=help, note=note)
