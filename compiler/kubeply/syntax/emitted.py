"""Reads back what `emit` wrote, several times faster than a YAML parser, since files share most of their blocks."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from kubeply.core.limits import MAX_DEPTH
from kubeply.core.memory import memoize
from kubeply.core.nodes import NOWHERE, Map, Node, Null, Scalar, Seq, Source
from kubeply.core.scalars import read_bare
from kubeply.syntax.emit import emit
from kubeply.syntax.yaml import parse_documents

_ENTRY = re.compile(r"\n(?=[^ \n])")
_KEY = re.compile(r'("(?:[^"\\\n]|\\.)*"|[^\n]*?):(?: |(?=\n))')
_EMPTY: dict[str, Node] = {"{}": Map({}, NOWHERE), "[]": Seq([], NOWHERE), "null": Null(NOWHERE)}


def read_emitted(source: Source) -> list[Node]:
    """The documents, which may not know their lines. Raises `CompileError`.

    The quick way may misread other YAML, so its result counts only if that is emitted as the very same text.
    """
    body = source.text.partition("\n")[2] if source.text.startswith("#") else source.text
    if "  " * MAX_DEPTH not in body:
        with suppress(ValueError, RecursionError):
            texts = re.split(r"(?<=\n)---\n", body) if "\n---\n" in body else [body]
            documents = [_block(each[:-1]) for each in texts]
            if list(map(emit, documents)) == texts:
                return documents
    return parse_documents(source, [])


def _block(text: str) -> Node:
    entries = _ENTRY.split(text)
    return Seq(list(map(_item, entries)), NOWHERE) if text[:2] == "- " else Map(dict(map(_field, entries)), NOWHERE)


@memoize
def _item(entry: str) -> Node:
    text = entry[2:]
    is_quoted_whole = text[:1] == '"' and not re.match(r'"(?:[^"\\\n]|\\.)*":', text)
    if text[:1] != "|" and not is_quoted_whole and (text[:2] == "- " or _KEY.match(text)):
        return _block(text.replace("\n  ", "\n"))
    return _scalar(text)


@memoize
def _field(entry: str) -> tuple[str, Node]:
    if not (match := _KEY.match(entry)):
        raise ValueError(entry)
    key, rest = match[1], entry[match.end() :]
    value = _block(rest.replace("\n  ", "\n")[1:]) if rest[:1] == "\n" else _scalar(rest)
    return json.loads(key) if key[:1] == '"' else key, value


def _scalar(text: str) -> Node:
    if text[:1] == '"':
        text = json.loads(text)
    elif text[:1] == "|":
        style, _, lines = text.replace("\n  ", "\n").partition("\n")
        text = lines if style == "|-" else lines + "\n"
    else:
        return _EMPTY[text] if text in _EMPTY else Scalar(text, read_bare(text), NOWHERE)
    return Scalar(text, text, NOWHERE)
