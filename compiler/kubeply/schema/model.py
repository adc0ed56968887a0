"""The shape of a value, as the union of every version that kubeply knows."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal

Form = Literal["any", "string", "integer", "number", "boolean", "int-or-string", "quantity", "mapping", "list"]


class Type:
    """Types hash by identity: one definition is one `Type`, wherever it is used."""

    def __init__(
        self,
        form: Form,
        name: str = "",
        *,
        fields: Mapping[str, Type] = MappingProxyType({}),
        values: Type | None = None,
        keys: tuple[str, ...] = (),
        is_set: bool = False,
    ) -> None:
        self.form = form
        self.name = name  # a mapping's short name, such as `PodSpec` or `WorkerGroupSpec`
        self.fields = fields
        self.values = values  # a list's items, or a mapping's values under keys that `fields` lacks
        self.keys = keys  # the fields that identify a list's items
        self.is_set = is_set  # a list of scalars that Kubernetes merges as a set

    def __repr__(self) -> str:
        return f"<Type {self.name or self.form}>"

    def child(self, key: str) -> Type:
        return self.fields.get(key) or self.values or ANY


ANY = Type("any")
