"""Keeps a Secret's values out of diagnostics, which end up in CI logs and pull requests.

A message may be about a value, or only show a line that holds one, so both manifests and source text are searched.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Origin, Source, vars_behind, walk
from kubeply.syntax.events import Piece, pieces_of
from kubeply.syntax.manifests import documents_in

HIDDEN = "(hidden)"
# Whatever else a Secret has counts as its data, so that a misspelt or misplaced key gives nothing away.
_PUBLIC = frozenset(["apiversion", "kind", "metadata", "type", "immutable", "items", "$patch"])
_MENTION = r"(?i)kind\W+secret(?:list)?\b|stringdata"
_DATA_KEY = r"""(?i)\b(?:string)?data["']?\s*[:.\[=]|last-applied"""
_KEY = r"""(?:"[^"]*"|'[^']*'|[\w./-]+):(?=\s|$)|"[^"]*":"""
# A shorter text stands inside others by chance.
TELLING = 5


class _Secrets(NamedTuple):
    """In one document."""

    texts: list[str]
    columns: dict[int, int]  # for each line that holds a value: where its first key starts, or 0


def without_secrets(
    diagnostic: Diagnostic, shown: Origin, involved: Iterable[Origin], manifests: Sequence[Node]
) -> Diagnostic:
    """`shown` is the place that the diagnostic names, and `involved` are all that its finding does."""
    final = [_in_manifest(each) for each in manifests if each["kind"].text == "Secret"]
    texts: list[str] = []
    column = None
    for origin in (*involved, shown):
        written, column = _in_document(origin.source, origin.line), None
        known = [(written.texts, written.columns.get(origin.line))]
        known += [(its_texts, places.get((origin.source, origin.line))) for its_texts, places in final]
        for its_texts, its_column in known:
            if its_column is not None:
                column = its_column if column is None else min(column, its_column)
                if origin.column >= its_column:
                    texts += [*its_texts, *(text for _, var in vars_behind(origin) for text in _texts(var))]
    if column is None and not texts:
        return diagnostic
    line = diagnostic.source_line
    if column is not None:
        line = up_to_key(line, column) if column and shown.column <= column else ""
    is_key_secret = any(":" in text and f'["{text}"]' in diagnostic.field for text in texts)
    return replace(
        diagnostic,
        source_line=line,
        replacement="",
        field=diagnostic.field.partition("[")[0] if is_key_secret else diagnostic.field,
        message=masked(diagnostic.message, texts),
        help=masked(diagnostic.help, texts),
        notes=tuple(masked(note, texts) for note in diagnostic.notes),
    )


def safe_line(source: Source, number: int) -> str:
    """A line of a file, less any Secret's value."""
    line, column = source.line(number), _in_document(source, number).columns.get(number)
    if column is None:
        return line
    return up_to_key(line, column) if column else " " * (len(line) - len(line.lstrip(" "))) + HIDDEN


def up_to_key(line: str, column: int) -> str:
    key = re.match(_KEY, line[column - 1 : column + 300])
    return line[: column - 1] + (f"{key[0]} " if key else "") + HIDDEN


def masked(words: str, texts: Sequence[str]) -> str:
    def quoted(match: re.Match[str]) -> str:
        inner = match[1].removesuffix("...").strip('"').removeprefix("&")
        is_secret = any(inner == text or (len(inner) >= TELLING and inner in text) for text in texts)
        return HIDDEN if is_secret and not inner.startswith("vars.") else match[0]

    for text in sorted(set(texts), key=len, reverse=True):
        words = words.replace(f"`{text}`", HIDDEN).replace(f"`{text[:57]}...`", HIDDEN)
    words = re.sub("`([^`]+)`", quoted, words)
    for text in texts:
        if len(text) >= TELLING and text in words:
            words = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", HIDDEN, words)
            words = re.sub("`[^`]+`", partial(_hidden_with, text), words)
    return words


def _hidden_with(text: str, quoted: re.Match[str]) -> str:
    return HIDDEN if text in quoted[0] and len(text) > TELLING + 2 and not quoted[0].startswith("`vars.") else quoted[0]


def data_of(secret: Node) -> Iterator[tuple[str, Node]]:
    """Each with its key."""
    metadata = secret["metadata"]
    misplaced = [(key, value) for key, value in metadata.fields.items() if key.lower().endswith("data")]
    for key, value in (*secret.fields.items(), *misplaced):
        if key.lower() not in _PUBLIC:
            yield from value.fields.items() or ([(key, value)] if value else [])
    # Tools keep a copy of the whole object in an annotation.
    yield from (entry for entry in metadata["annotations"].fields.items() if re.search('[dD]ata":', entry[1].text))


def _texts(value: Node) -> list[str]:
    return [part.text for part in walk(value) if part.text] + list(value.fields)


@memoize
def _in_manifest(secret: Node) -> tuple[list[str], dict[tuple[Source, int], int]]:
    """A compiled Secret's values, which any layer or var may have set, and the first column of each on its line."""
    values = [part for _, value in data_of(secret) for part in walk(value)]
    values += [var for value in values for name, var in vars_behind(value.origin) if name.startswith("vars")]
    origins = sorted((value.origin for value in values), key=lambda origin: -origin.column)
    texts = [text for value in values for text in _texts(value)]
    return texts, {(origin.source, origin.line): origin.column for origin in origins}


def _in_document(source: Source, line: int) -> _Secrets:
    pieces = _pieces(source)
    if not pieces:
        return _Secrets([], {})
    return _in_piece(source, max(bisect_left(pieces, line, key=lambda piece: piece.lines_above) - 1, 0))


def _is_setting(source: Source) -> bool:
    return source.name == "--set"


@memoize
def _pieces(source: Source) -> list[Piece]:
    is_setting = (
        _is_setting(source) and "ConfigMap" not in source.text and re.match(r"\s*(objects|patches)", source.text)
    )
    return list(pieces_of(source.text)) if is_setting or re.search(_MENTION, source.text) else []


@memoize
def _in_piece(source: Source, index: int) -> _Secrets:
    piece = _pieces(source)[index]
    lines = piece.text.split("\n")
    if _is_setting(source):
        return _in_unreadable(lines)
    if not re.search(_MENTION, piece.text):
        return _Secrets([], {})
    try:
        documents = documents_in(Source(source.name, piece.text, is_data=True), [])
    except CompileError:
        documents = []
    nodes = [node for document in documents for node in walk(document)]
    found = _in_nodes(nodes, lines) if any(node.fields for node in documents) else _in_unreadable(lines)
    return _Secrets(found.texts, {piece.lines_above + line: column for line, column in found.columns.items()})


def _in_nodes(nodes: Sequence[Node], lines: Sequence[str]) -> _Secrets:
    secrets = [node for node in nodes if node["kind"].text.lower() == "secret"]
    secrets += [item for node in nodes if node["kind"].text == "SecretList" for item in node["items"]]
    secrets += [node for node in nodes if "stringData" in node and "kind" not in node and not node["type"].fields]
    starts = sorted({node.origin.line for node in nodes} | {len(lines) + 1})
    found = _Secrets([], {})
    for key, value in (entry for secret in secrets for entry in data_of(secret)):
        first, column = value.origin.line, value.origin.column
        last = max(part.origin.line for part in walk(value))
        found.columns.update(dict.fromkeys(range(first + 1, starts[bisect_right(starts, last)]), 0))
        found.columns[first] = min(column, found.columns.get(first, column))
        # With no space after its colon, a value is part of its key. One that starts with `!` is read as a tag.
        tags = re.findall(r":\s+(![^\s,}]+)", lines[first - 1][column - 1 : column + 1000])
        found.texts.extend([*_texts(value), *tags, *([] if value.is_set or tags else [key])])
    anchored = {node.text for node in nodes if node.text} & {*found.texts}
    for node in nodes:
        line = node.origin.line
        if node.text in anchored and line not in found.columns and "&" in lines[line - 1]:
            found.columns[line] = node.origin.column
    return found


def _in_unreadable(lines: Sequence[str]) -> _Secrets:
    """With no structure to go by, all that follows the first data key is hidden."""
    first = next((number for number, line in enumerate(lines, 1) if re.search(_DATA_KEY, line)), len(lines) + 1)
    found = _Secrets([], {})
    for number, line in enumerate(lines[first - 1 :], first):
        indent = len(line) - len(line.lstrip())
        found.columns[number] = indent + 1 if re.match(_KEY, line[indent:]) else 0
        rest = re.split(_DATA_KEY, line, maxsplit=1)[-1]
        value = re.split(r":\s|=", rest, maxsplit=1)[-1].strip().strip("*\"'")
        found.texts.extend([value] if value and not value.endswith(":") else [])
    return found
