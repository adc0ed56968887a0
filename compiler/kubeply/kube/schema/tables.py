"""Reads the generated tables in `data/`, one file at a time, and builds Types from them when they are first asked for.

A table maps a type's id, such as `v1.PodSpec`, to its fields. A field is one of:

- a type: `string`, `[]Container`, `{}quantity`, `meta/v1.ObjectMeta`, with `!` after it if the field is required;
- a mapping with such a `type` and more facts: `keys`, `set`, `items`, `gate`, `unenforced`, `name`, and any limits;
- a list of changes, each a version and the field from that version on, or null where it is gone.
"""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

from kubeply.core.versions import Version
from kubeply.kube.schema.model import ANY, LIMITS, STRING, Field, History, Type

KUBERNETES = "kubernetes"

_SCALARS = {
    "any": ANY,
    "string": STRING,
    "base64": Type("string", format="byte"),
    "int32": Type("integer", format="int32"),
    "integer": Type("integer"),
    "number": Type("number"),
    "boolean": Type("boolean"),
    "int-or-string": Type("int-or-string"),
    "quantity": Type("quantity"),
}
_built: dict[str, Type] = {}


@cache
def table(name: str) -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), "data", f"{name}.json"), "rb") as file:
        content: dict[str, Any] = json.load(file)
    return content


@cache
def version_of(text: str) -> Version:
    """A version as the tables write it. The empty one comes before all others."""
    return tuple(map(int, text.split("."))) if text else ()


def type_by_id(type_id: str) -> Type:
    """The mapping whose id is `TABLE/VERSION.Name`. `Name#2` is another type of the same name."""
    if type_id in _built:
        return _built[type_id]
    table_name, _, local_id = type_id.partition("/")
    home, _, name = type_id.rpartition(".")
    content = table(table_name)
    fields: dict[str, Type] = {}
    history: dict[str, History] = {}
    owner = content.get("operator", KUBERNETES)
    # Noted before its fields are read, since a type may hold itself.
    built = _built[type_id] = Type("mapping", name.partition("#")[0], fields=fields, history=history, owner=owner)
    for key, written in content["types"][local_id].items():
        if type(written) is str and written[-1] != "!":
            fields[key] = _type_named(written, home)
            continue
        changes = written if type(written) is list else [("", written)]
        history[key] = tuple((version_of(since), field_of(facts, home)) for since, facts in changes)
        types = [field.type for _, field in history[key] if field]
        fields[key] = next((each for each in types if each.form == "int-or-string"), types[-1])
    return built


def field_of(facts: str | dict[str, Any] | None, home: str) -> Field | None:
    if facts is None:
        return None
    if isinstance(facts, str):
        return Field(_type_named(facts.rstrip("!"), home), facts[-1] == "!")
    return Field(_type_of(facts, home), facts["type"][-1] == "!", facts.get("gate", ""), "unenforced" in facts)


def _type_of(facts: dict[str, Any], home: str) -> Type:
    plain = _type_named(facts["type"].rstrip("!"), home)
    if facts.keys() <= {"type", "gate", "unenforced"}:
        return plain
    return Type(
        plain.form,
        facts.get("name", ""),
        values=_type_of(facts["items"], home) if "items" in facts else plain.values,
        keys=tuple(facts.get("keys", ())),
        is_set="set" in facts,
        format=plain.format,
        limits={keyword: facts[keyword] for keyword in LIMITS if keyword in facts},
    )


def _type_named(text: str, home: str) -> Type:
    if text in _SCALARS:
        return _SCALARS[text]
    if text[0] in "[{":
        return _collection(text[0] == "[", _type_named(text[2:], home))
    return type_by_id(text if "/" in text else f"{home}.{text}")


@cache
def _collection(is_list: bool, values: Type) -> Type:
    return Type("list" if is_list else "mapping", values=values)


@cache
def named_type(name: str) -> Type:
    """A type by its short Go name, such as `PodSpec` or `WorkerGroupSpec`. Kubernetes' core types win a clash."""
    for table_name in table("index")["tables"]:
        types = table(table_name)["types"]
        found = f"v1.{name}" if f"v1.{name}" in types else next((key for key in types if key.endswith(f".{name}")), "")
        if found:
            return type_by_id(f"{table_name}/{found}")
    raise KeyError(f"no schema has a type named {name}")
