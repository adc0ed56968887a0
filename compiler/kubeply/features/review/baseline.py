"""The golden files that a review compares with, and a quick way to read them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.memory import memoize
from kubeply.core.nodes import NOWHERE, Map, Node, Null, Scalar, Seq, Source
from kubeply.core.scalars import read_bare
from kubeply.driver.golden import Golden, is_own, slot_of
from kubeply.features.review.git import commit_of, golden_at
from kubeply.syntax import parse_documents
from kubeply.syntax.emit import emit

_ENTRY = re.compile(r"\n(?=[^ \n])")
_KEY = re.compile(r'("(?:[^"\\\n]|\\.)*"|[^\n]*?):(?: |(?=\n))')
_EMPTY: dict[str, Node] = {"{}": Map({}, NOWHERE), "[]": Seq([], NOWHERE), "null": Null(NOWHERE)}


class Baseline:
    def __init__(self, root: str, against: str | None) -> None:
        self.commit = "HEAD"  # the sources that these files are taken to come from
        if against is None:
            golden = Golden(root)
            contents = ((path, golden.read(path)) for path in golden.files if path.endswith(".yaml"))
            self.files = {path: content for path, content in contents if content is not None}
        else:
            self.commit = commit_of(root, against)
            self.files = golden_at(root, self.commit)
        own = sorted(path for path, content in self.files.items() if is_own(path, content))
        self.own = [path for path in own if not slot_of(path).is_application]
        self.applications = {path for path in own if slot_of(path).is_application}
        self._by_task = {slot_of(path)[:2]: path for path in self.own}

    def path_for(self, cluster: str, task: str, path: str) -> str | None:
        """Where a task's file was, which is elsewhere if its `folder` or `manual` has changed."""
        return path if path in self.files else self._by_task.get((cluster, task))

    def task_file(self, path: str) -> str:
        """The source that a file's header names."""
        header = self.files[path].partition(b"\n")[0].decode(errors="replace")
        return header.partition(f"{path} from ")[2].rstrip().removesuffix(". Do not edit.")

    def with_secrets(self) -> Iterator[Node]:
        """The objects of the files that may hold a Secret."""
        paths = (path for path in self.own if b"kind: Secret\n" in self.files[path])
        return (manifest for path in paths for manifest in self.manifests(path) or ())

    def manifests(self, path: str) -> list[Node] | None:
        """None if the file is not YAML."""
        text = self.files[path].decode(errors="replace")
        if (documents := _read_canonical(text)) is None:
            try:
                documents = parse_documents(Source(path, text), [])
            except CompileError:
                return None
        return [document for document in documents if document["kind"].text]


def _read_canonical(text: str) -> list[Node] | None:
    """Reads only what `emit` writes, several times faster than a YAML parser, since files share most of their blocks.

    It may misread anything else, so a result counts only if it is emitted as the very same text.
    """
    header, _, body = text.partition("\n")
    if header.startswith("#") and "  " * MAX_DEPTH not in body:
        with suppress(ValueError, RecursionError):
            texts = re.split(r"(?<=\n)---\n", body) if "\n---\n" in body else [body]
            documents = [_block(each[:-1]) for each in texts]
            if list(map(emit, documents)) == texts:
                return documents
    return None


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
