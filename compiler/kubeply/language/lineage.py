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
    while (base := siblings.get(qualified(chain[-1].node["extends"]))) and base not in chain:
        chain.append(base)
    return chain[::-1]


def own_key(lineage: Sequence[Layer], key: str) -> Node:
    if len(lineage) == 1:
        return lineage[0].node[key]
    return reduce(merge_vars, (layer.node[key] for layer in lineage), ABSENT)


def own_flag(lineage: Sequence[Layer], key: str, default: bool) -> bool:
    for layer in reversed(lineage):
        if says_something(layer.node[key]):
            return bool(getattr(layer.model, key, default))
    return default
