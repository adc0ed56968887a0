"""Kubernetes' types as a layer may write them: in part, unquoted, and with expressions, `null` and `$patch`.

A keyword of JSON Schema binds only values of its own type, so one flat schema can say "these keys, or an expression".
Editors give far better errors for that than for a choice between schemas.
"""

from __future__ import annotations

from typing import Any

from kubeply.core.scalars import BOOLEANS
from kubeply.kube.embedded import EMBEDDINGS
from kubeply.kube.schema import ANY, Type

Schema = dict[str, Any]

EXPRESSION = r"\$\{\{"
SCALARS = ["string", "number", "boolean", "null"]
_NUMBER = r"[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_BASED = "[-+]?0[xXoObB][0-9a-fA-F_]+"
# The types that a scalar may have, what text may stand for it, and how an editor should name that.
_SCALAR_FORMS = {
    "integer": (["integer", "string", "null"], rf"[-+]?[0-9][0-9_]*(\.0*)?([eE]\+?[0-9]+)?|{_BASED}", "a whole number"),
    "number": (["number", "string", "null"], f"{_NUMBER}|{_BASED}", "a number"),
    "quantity": (
        ["number", "string", "null"],
        f"{_NUMBER}([KMGTPE]i|[numkMGTPE])?",
        "a quantity, such as 500m or 8Gi,",
    ),
    "boolean": (["boolean", "string", "null"], "|".join(BOOLEANS), "true, false"),
}


def text_or_expression(pattern: str, expected: str) -> Schema:
    return {
        "pattern": f"^({pattern})$|{EXPRESSION}" if pattern else EXPRESSION,
        "patternErrorMessage": f"Expected {expected} or an expression.",
    }


def mapping(properties: Schema, others: Schema | bool = False) -> Schema:
    schema = {"type": ["object", "string", "null"], **text_or_expression("", "a mapping")}
    return schema | {"properties": properties, "additionalProperties": others}


def sequence(items: Schema) -> Schema:
    return {"type": ["array", "string", "null"], **text_or_expression("", "a list"), "items": items}


def described(schema: Schema, description: str) -> Schema:
    """Draft 7 ignores whatever stands beside a `$ref`."""
    return {"description": description, **({"allOf": [schema]} if "$ref" in schema else schema)}


class FieldSchemas:
    """Turns types into schemas, and collects the definitions that those refer to."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._references: dict[Type, Schema] = {}
        patch = "`replace` discards what lower layers gave. `delete` removes the list items that match."
        self.patch = {"$patch": self.define("patch", {"description": patch, "enum": ["replace", "delete"]})}
        self.text = self.define("text", {"type": SCALARS})
        self._replace = self.define("replace", {"required": ["$patch"]})

    def define(self, name: str, schema: Schema) -> Schema:
        self.definitions[name] = schema
        return {"$ref": f"#/definitions/{name}"}

    def of(self, type_: Type) -> Schema:
        if type_.form == "any":
            return {}
        if type_.form == "list":
            return self.list_of(type_.values or ANY)
        if type_.form == "mapping":
            return self._mapping(type_)
        if type_.form in _SCALAR_FORMS:
            types, pattern, expected = _SCALAR_FORMS[type_.form]
            return self.define(type_.form, {"type": types, **text_or_expression(pattern, expected)})
        if choices := type_.limits.get("enum"):
            return {"anyOf": [{"enum": [*choices, None]}, {"type": "string", "pattern": EXPRESSION}]}
        return self.text

    def list_of(self, item: Type) -> Schema:
        if item.form in ("mapping", "any"):
            return sequence(self.of(item))
        return sequence({"if": {"type": "object"}, "then": self._replace, "else": self.of(item)})

    def fields_of(self, type_: Type) -> Schema:
        fields = {key: self.of(child) for key, child in sorted(type_.fields.items())}
        for key, embedding in EMBEDDINGS.get(type_.name, {}).items():
            fields[key] = {"if": {"type": "object"}, "then": self.of(embedding.type), "else": self.text}
        return fields | self.patch

    def _mapping(self, type_: Type) -> Schema:
        if not type_.name:
            return self._body(type_)
        if type_ not in self._references:
            name, number = type_.name, 1
            while name in self.definitions:
                number += 1
                name = f"{type_.name}{number}"
            # Named before its fields are read, since a type may hold itself.
            self._references[type_] = self.define(name, {})
            self.definitions[name] = self._body(type_)
        return self._references[type_]

    def _body(self, type_: Type) -> Schema:
        return mapping(self.fields_of(type_), self.of(type_.values) if type_.values else False)
