"""Documents that are kept inside a string, which layers may write, and merge, as mappings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Self

from msgspec import Struct

from kubeply.core.nodes import Node, Origin
from kubeply.kube.schema.model import Type

# What a config file holds: values of no known type, of which `null` is one.
VERBATIM = Type("any")
VERBATIM.values = VERBATIM


class Embedding(Struct, frozen=True):
    type: Type
    read: Callable[[Node], Node]  # raises `CompileError`
    write: Callable[[Node], str]
    merges_text: bool = True  # or else higher text replaces the document whole

    def document_of(self, text: Node) -> Node:
        """Raises `CompileError`."""
        return text.origin.document if isinstance(text.origin, Written) else self.read(text)


class Written(Origin, kw_only=True):
    """The origin of text that was written from a merged document, whose values still know their own lines."""

    document: Node
    embedding: Embedding

    @classmethod
    def of(cls, document: Node, embedding: Embedding) -> Self:
        origin = document.origin
        return cls(origin.source, origin.line, origin.column, origin.via, document=document, embedding=embedding)


# By the name of the type that has the field, and then the field. An operator's join these when it is loaded.
EMBEDDINGS: dict[str, Mapping[str, Embedding]] = {}


class Embeddings:
    """An operator's trait. They belong to its schema types, which every project shares."""

    def __init__(self, by_type: Mapping[str, Mapping[str, Embedding]]) -> None:
        self.by_type = by_type
        EMBEDDINGS.update(by_type)


def embedding_of(owner: Type, key: str) -> Embedding | None:
    return EMBEDDINGS[owner.name].get(key) if owner.name in EMBEDDINGS else None
