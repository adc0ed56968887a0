"""The shape of a value, as the union of every version that kubeply knows."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal

from msgspec import Struct

from kubeply.core.nodes import ABSENT
from kubeply.core.versions import Version

Form = Literal["any", "string", "integer", "number", "boolean", "int-or-string", "quantity", "mapping", "list"]

# The keywords of an OpenAPI schema that narrow a value, and that kubeply checks.
LIMITS = (
    "enum",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "pattern",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)


class Field(Struct, frozen=True):
    """A mapping's field as one version has it."""

    type: Type
    is_required: bool = False
    gate: str = ""  # a feature gate that is off by default, and without which the field is dropped
    is_unenforced: bool = False  # required only by the CRDs that embed it, since the API server does without


# Each change to a field, oldest first: the version that made it, and the field from then on, or None if it is gone.
History = tuple[tuple[Version, Field | None], ...]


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
        format: str = "",
        limits: Mapping[str, Any] = MappingProxyType({}),
        history: Mapping[str, History] = MappingProxyType({}),
        owner: str = "",
        takes_null: bool = False,
    ) -> None:
        self.form = form
        self.name = name  # a mapping's short name, such as `PodSpec` or `WorkerGroupSpec`
        self.fields = fields
        self.values = values  # a list's items, or a mapping's values under keys that `fields` lacks
        self.keys = keys  # the fields that identify a list's items
        self.is_set = is_set  # a list of scalars that Kubernetes merges as a set
        self.format = format  # `int32`, or `byte` for base64
        self.limits = limits  # by the keywords in `LIMITS`
        self.history = history  # of each field that is required or has changed
        self.owner = owner  # whose versions `history` counts in: `kubernetes` or an operator
        self.takes_null = takes_null  # by a CRD's `nullable`, or as an item that has a default
        self.keywords = ABSENT  # the CRD's own schema, where that asks more of this value than a Type can say

    def __repr__(self) -> str:
        return f"<Type {self.name or self.form}>"

    def child(self, key: str) -> Type:
        return self.fields.get(key) or self.values or ANY

    def field_at(self, key: str, version: Version) -> Field | None:
        """The field as that version of the owner has it."""
        if key not in self.history:
            return Field(self.fields[key]) if key in self.fields else None
        return next((field for since, field in reversed(self.history[key]) if since <= version), None)


ANY = Type("any")
STRING = Type("string")
