"""What each ConfigMap of `configMaps` holds: its `files`, its `data`, and the mappings merged over either."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Source, node_of, with_field
from kubeply.core.reads import memoize_reads
from kubeply.kube.embedded import VERBATIM, Written
from kubeply.kube.schema import ANY
from kubeply.language.applied import Applied
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.documents.validation import unknown_key
from kubeply.language.evaluate.patches import removes, says_something
from kubeply.language.finish.structured import FileText, file_text, format_of
from kubeply.language.merge.edits import project
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import Place, place_of
from kubeply.syntax import decode

SCRIPT_UNFIT = Code(
    "script-unfit",
    trigger="A script in `configMaps` has Windows line ends, starts with a byte-order mark, or is UTF-16.",
    effect="Its first line names no program, or the shell reads a carriage return as part of each command.",
    fix="Save it as UTF-8 with LF line ends. Keep git from changing them with `*.sh text eol=lf` in `.gitattributes`.",
)

# What one section says of `configMaps`, and how it merges.
Assignment = tuple[Node, Place]
_projected = memoize(project)
_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")


class Entry(NamedTuple):
    """One key of a ConfigMap."""

    content: bytes
    node: Node  # its text, or else the path that names its file
    file: str = ""  # the file that it is, or that its mappings lie over


class Contents(NamedTuple):
    entries: Mapping[str, Entry]
    findings: Sequence[Finding]


def said_of_config_maps(sections: Sequence[Applied]) -> tuple[Assignment, ...]:
    """Lowest first."""
    patches = (applied for applied in sections if applied.patches.config_maps is not ABSENT)
    return tuple((applied.patches.config_maps, _place(applied.merge_rules)) for applied in patches)


@memoize
def _place(rules: tuple[Rule, ...]) -> Place:
    return place_of(ANY, tuple((rule.path[1:], rule) for rule in rules if rule.path[0] == "configMaps"))


def merged_config_maps(said: Sequence[Assignment], findings: list[Finding]) -> Node:
    """Each structured file is only a blank here: `contents_of` merges it, once the file below it is known."""
    merged = ABSENT
    for patch, place in said:
        merged, faults = merge(merged, _with_blanks(patch), place)
        findings += faults
    return merged


@memoize
def _with_blanks(patch: Node) -> Node:
    for name, node in patch.fields.items():
        for key, child in node["data"].fields.items():
            if _is_mapping(key, child):
                patch = with_field(patch, (name, "data", key), node_of("", child.origin))
    return patch


def _is_mapping(key: str, node: Node) -> bool:
    return type(node) is Map and not removes(node) and format_of(key) is not None


@memoize_reads
def contents_of(name: str, merged: Node, said: tuple[Assignment, ...], files: Files) -> Contents:
    """Raises `CompileError`."""
    if faults := list(_faults(merged)):
        raise CompileError(*faults)
    findings: list[Finding] = []
    found = {key: _of_text(child) for key, child in merged["data"].fields.items()}
    of_files = files_in(merged, files)
    for key in found | of_files:
        writes, file = writes_of(name, key, said), of_files.get(key)
        height = height_of(file.file, name, said, files) if file and writes else -1
        entry = _settled(key, writes, file, height, said, name, findings) if writes else file or found[key]
        if entry:
            found[key] = entry
            findings += _script_faults(key, entry)
    return Contents(found, findings)


def files_in(merged: Node, files: Files) -> dict[str, Entry]:
    """Raises `CompileError`."""
    of_files: dict[str, Entry] = {}
    for reference in entries(merged["files"]):
        for file in _named_by(reference, files):
            if (key := os.path.basename(file)) in of_files:
                raise _twice(key, reference, of_files[key].node)
            of_files[key] = Entry(files.content(file), reference, file)
    return of_files


@memoize_reads
def _named_by(reference: Node, files: Files) -> Sequence[str]:
    """Raises `CompileError`."""
    return files.named_by(reference, globs=True)


def _of_text(text: Node, file: str = "") -> Entry:
    return Entry(text.text.encode(errors="replace"), text, file)


def writes_of(name: str, key: str, said: Sequence[Assignment]) -> dict[int, Node]:
    """What still counts of all that the layers said of one key, by the index of each section."""
    writes: dict[int, Node] = {}
    for index, (patch, place) in enumerate(said):
        node, discard, replaced = _projected(patch, (name, "data", key), place)
        if discard is not None or replaced is not None:
            writes.clear()
        if says_something(node):
            writes[index] = node
    return writes


def height_of(file: str, name: str, said: Sequence[Assignment], files: Files) -> int:
    """A layer that lists a file again, in order to add another, does not lift it above the mappings between."""
    for index, (patch, _) in enumerate(said):
        for reference in entries(patch[name]["files"]):
            with suppress(CompileError):
                if file in _named_by(reference, files):
                    return index
    return -1


@memoize
def place_of_file(name: str, key: str, place: Place) -> Place:
    return place_of(VERBATIM, place.follow((name, "data")).pending_at(key), format_of(key))


def _settled(
    key: str,
    writes: Mapping[int, Node],
    file: Entry | None,
    height: int,
    said: Sequence[Assignment],
    name: str,
    findings: list[Finding],
) -> Entry | None:
    """A file lies under its own layer's mapping, and over all that is lower. None where the key is removed."""
    top, last = max(writes), writes[max(writes)]
    embedding = format_of(key)
    if file and type(last) is Scalar and (top <= height or not embedding):
        raise _twice(key, file.node, last)
    if file and (top < height or (top == height and removes(last))):
        return file
    if type(last) is not Map or not embedding or removes(last):
        return None if removes(last) else _of_text(last)
    document = ABSENT
    if file:
        writes = {index: node for index, node in writes.items() if index >= height}
        if type(own := writes.get(height, ABSENT)) is Scalar:
            raise _twice(key, file.node, own)
        writes = {index: node for index, node in writes.items() if index > height or not removes(node)}
        document = text_of_file(file)
    parts = [document, *writes.values()] if file else list(writes.values())
    for index, node in writes.items():
        document, faults = merge(document, node, place_of_file(name, key, said[index][1]))
        findings += faults
    document = document if type(document) is Map else Map({}, last.origin)
    text = file_text(document, embedding, parts)
    return _of_text(Scalar(text, text, Written.of(document, embedding)), file.file if file else "")


@memoize
def text_of_file(entry: Entry) -> Node:
    """Raises `CompileError` if it is no text."""
    source = decode(entry.content, entry.file, is_data=True)
    return Scalar(source.text, source.text, FileText(source))


def config_maps_value(sections: Sequence[Applied], files: Files, has_files: bool) -> Node:
    """For rules and `explain`. With `has_files`, what `files` gives stands under `data` too."""
    said = said_of_config_maps(sections)
    value = merged_config_maps(said, [])
    for name, merged in value.fields.items():
        with suppress(CompileError):
            for key, entry in contents_of(name, merged, said, files).entries.items():
                if not entry.file or isinstance(entry.node.origin, Written):
                    value = with_field(value, (name, "data", key), entry.node)
                elif has_files:
                    value = with_field(value, (name, "data", key), _as_value(entry))
    return value


def _as_value(entry: Entry) -> Node:
    try:
        return text_of_file(entry)
    except CompileError:
        return node_of(entry.content.hex(), entry.node.origin)


def _twice(key: str, at: Node, other: Node) -> CompileError:
    message, also = f"this ConfigMap gets `{key}` twice", [("the other is", other.origin)]
    return CompileError(codes.DUPLICATE_KEY.error(at, message, help="rename one", also=also))


def _faults(node: Node) -> Iterator[Finding]:
    if type(node) is not Map:
        yield codes.WRONG_TYPE.error(node, f"a ConfigMap takes `files` and `data`, not {describe(node)}")
    for key, child in node.fields.items():
        if key not in ("files", "data"):
            yield unknown_key(key, child, ("files", "data"))
        elif (type(child) is Map) != (key == "data"):
            wanted = "a mapping" if key == "data" else "a list of paths"
            yield codes.WRONG_TYPE.error(child, f"`{key}` takes {wanted}, not {describe(child)}")
    for key, child in node["data"].fields.items():
        if type(child) is not Scalar:
            help = "write it as a block of text, after `|`"
            note = "only a key that ends in `.yaml`, `.yml` or `.json` may hold a mapping" if type(child) is Map else ""
            yield codes.WRONG_TYPE.error(child, f"`{key}` takes text, not {describe(child)}", help=help, note=note)


def _script_faults(key: str, entry: Entry) -> Iterator[Finding]:
    content = entry.content
    is_shell = key.endswith((".sh", ".bash"))
    has_program = content[:10].replace(b"\0", b"").lstrip(b"".join(_MARKS)).startswith(b"#!")
    if not has_program and not is_shell:
        return
    if content.startswith(_MARKS[1:]):
        fault, help = "is saved as UTF-16", "save it as UTF-8"
    elif content.startswith(_MARKS[0]):
        fault, help = "starts with a byte-order mark", "save it as UTF-8 without one"
    elif content.partition(b"\n")[0].endswith(b"\r") or (is_shell and b"\r\n" in content):
        ending = os.path.splitext(key)[1]
        pattern = f"*{ending}" if ending else key
        fault = "has Windows line ends"
        help = f"save it with LF line ends, and keep them with `{pattern} text eol=lf` in `.gitattributes`"
    else:
        return
    also = [("the file is", Origin(Source(entry.file)))] if entry.file else []
    message = f"the script `{key}` {fault}, so Linux cannot run it as it is"
    yield SCRIPT_UNFIT.warning(entry.node.origin, message, help=help, also=also)
