"""Documents that operators keep inside a string, which layers may write, and merge, as mappings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from kubeply.core.nodes import Node
from kubeply.kube.schema.model import Type


class Embedding(NamedTuple):
    type: Type
    read: Callable[[Node], Node]  # raises `Refusal`
    write: Callable[[Node], str]


# By the name of the type that has the field, and then the field. An operator's join these when it is loaded.
EMBEDDINGS: dict[str, Mapping[str, Embedding]] = {}


class Embeddings:
    """An operator's trait. They belong to its schema types, which every project shares."""

    def __init__(self, by_type: Mapping[str, Mapping[str, Embedding]]) -> None:
        self.by_type = by_type
        EMBEDDINGS.update(by_type)


def embedding_of(owner: Type, key: str) -> Embedding | None:
    return EMBEDDINGS[owner.name].get(key) if owner.name in EMBEDDINGS else None
