"""A document's own keys, settled through `extends`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from kubeply.core.nodes import ABSENT, Node
from kubeply.language.documents.files import qualified
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.patches import says_something
from kubeply.language.evaluate.variables import merge_vars


def lineage_of(layer: Layer, siblings: dict[str, Layer]) -> list[Layer]:
    """The layer and those it extends, lowest first. A broken link is the stack's to report."""
    chain = [layer]
    if "extends" not in layer.head.fields:
        return chain
    while (name := qualified(chain[-1].head["extends"])) and (base := siblings.get(name)) and base not in chain:
        chain.append(base)
    return chain[::-1]


def own_key(lineage: Sequence[Layer], key: str) -> Node:
    """For a Task, `key` must be one that its outline holds."""
    if len(lineage) == 1:
        return lineage[0].head[key]
    return reduce(merge_vars, (layer.head[key] for layer in lineage), ABSENT)


def own_flag(lineage: Sequence[Layer], key: str, default: bool) -> bool:
    for layer in reversed(lineage):
        if key in layer.head.fields and says_something(node := layer.head[key]):
            is_plain = type(node.value) is bool and not layer.is_broken
            return bool(node.value if is_plain else getattr(layer.model, key, default))
    return default
