"""Helm's output, cut into documents, each with the template that made it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.generated import Generated, InGenerated
from kubeply.core.nodes import Node
from kubeply.syntax import parse_documents
from kubeply.syntax.events import pieces_of
from kubeply.syntax.manifests import objects_in

_SOURCE = re.compile(r"(?:---\n)?# Source: (.+)\n")


class Document(NamedTuple):
    template: str
    number: int  # among that template's
    text: str

    @property
    def is_definition(self) -> bool:
        return "\nkind: CustomResourceDefinition\n" in self.text


def documents_of(output: str) -> Iterator[Document]:
    """A file in `crds/` is named once, however many documents it has."""
    template, counts = "", Counter[str]()
    for piece in pieces_of(output):
        if named := _SOURCE.match(piece.text):
            template = named[1]
        counts[template] += 1
        yield Document(template, counts[template], piece.text)


def objects_of(source: Generated, findings: list[Finding]) -> list[Node]:
    """Raises `CompileError`."""
    return list(objects_in(parse_documents(source, findings, partial(InGenerated, source)), findings))
