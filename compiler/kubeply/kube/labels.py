"""Label selectors."""

from __future__ import annotations

from collections.abc import Mapping

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node


@memoize
def labels_of(mapping: Node) -> Mapping[str, str]:
    return {key: value.text for key, value in mapping.fields.items()}


def selects(selector: Node, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches. An empty one matches everything; what an absent one means is the caller's."""
    if any(labels.get(key) != value.text for key, value in selector["matchLabels"].fields.items()):
        return False
    return all(_holds(each, labels.get(each["key"].text)) for each in selector["matchExpressions"])


def _holds(expression: Node, value: str | None) -> bool:
    operator = expression["operator"].text
    if operator in ("In", "NotIn"):
        return any(each.text == value for each in expression["values"]) == (operator == "In")
    return (value is not None) == (operator == "Exists")
