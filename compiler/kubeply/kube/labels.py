"""Label selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node

_SPELLINGS = {"In": "{} in ({})", "NotIn": "{} not in ({})", "DoesNotExist": "no {}", "Gt": "{} > {}", "Lt": "{} < {}"}


class Requirement(Struct, frozen=True):
    """One demand on a label: of a pod, a node or a namespace, or a quota's scope."""

    key: str
    operator: str
    values: tuple[str, ...]
    at: Node

    @classmethod
    def of(cls, expression: Node, key: str = "key") -> Requirement:
        values = tuple(value.text for value in expression["values"])
        return cls(expression[key].text, expression["operator"].text, values, expression)

    def allows(self, value: str | None) -> bool:
        """None stands for no such label."""
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        if self.operator not in ("Gt", "Lt", "Gte", "Lte"):
            return True  # the schema check reports it
        own, edge = label_number(value or ""), label_number("".join(self.values[:1]))
        if own is None or edge is None:
            return False
        return {"Gt": own > edge, "Lt": own < edge, "Gte": own >= edge, "Lte": own <= edge}[self.operator]

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return _SPELLINGS.get(self.operator, "{}").format(self.key, ", ".join(self.values))


def label_number(text: str) -> int | None:
    """A label's value, as `Gt` and `Lt` read it."""
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,19}", text) else None


@memoize
def labels_of(mapping: Node) -> Mapping[str, str]:
    return {key: value.text for key, value in mapping.fields.items()}


@memoize
def equalities(mapping: Node) -> Sequence[Requirement]:
    """Of a `matchLabels`, a `nodeSelector` or a Service's `selector`."""
    return [Requirement(key, "In", (value.text,), value) for key, value in mapping.fields.items() if value.is_set]


@memoize
def requirements_of(selector: Node) -> Sequence[Requirement]:
    """Of a LabelSelector."""
    return [*equalities(selector["matchLabels"]), *map(Requirement.of, selector["matchExpressions"])]


def selects(selector: Node, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches. An empty one matches everything; what an absent one means is the caller's."""
    return all(each.allows(labels.get(each.key)) for each in requirements_of(selector))
