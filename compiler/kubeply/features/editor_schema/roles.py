"""The schema of `roles`: for one type, and for a layer that may reach any."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kubeply.features.editor_schema.field_schemas import FieldSchemas, Schema, described, mapping
from kubeply.kube.kinds import ANY_NAME, Kind, Role
from kubeply.kube.schema import ANY, Type
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.schema.tables import type_by_id
from kubeply.operators.workflows.roles import ENTRY_KEYS


def versions_of(kind: Kind) -> list[Type]:
    """The kind's type at each `apiVersion` that a shipped template can give it."""
    apis = [api for api in every_api() if api.kind == kind.name and api.api_version.rpartition("/")[0] == kind.group]
    return [type_by_id(api.type_id) for api in apis[: len(kind.operators) or 1] if api.type_id]


def _at(type_: Type, keys: Iterable[str]) -> Type:
    for key in keys:
        type_ = type_.child(key)
    return type_


def _slips_for(names: Iterable[str]) -> list[str]:
    """Each with two neighbouring letters swapped, or one left out of its middle."""
    long = [name for name in names if len(name) > 4]
    swapped = {name[:at] + name[at + 1] + name[at] + name[at + 2 :] for name in long for at in range(len(name) - 1)}
    shortened = {name[:at] + name[at + 1 :] for name in long for at in range(1, len(name) - 1)}
    return sorted((swapped | shortened).difference(long))


class RoleSchemas:
    """`styling` holds the keys that every role and group has."""

    def __init__(self, values: FieldSchemas, styling: Schema) -> None:
        self.values = values
        self.styling = styling
        groups = described(mapping(values.patch, mapping(styling, True)), "Its groups, by name.")
        # A WorkloadKind may give a role any name and any fields.
        self._unknown = values.define("role", mapping(styling | {"groups": groups}, True))

    def of_type(self, kind: Kind) -> Schema:
        fixed = {name: self._role(name, [kind]) for name in kind.role_names}
        return mapping(fixed | self.values.patch, self._role(ANY_NAME, [kind]) if kind.free_role else False)

    def of_any(self, kinds: Sequence[Kind]) -> Schema:
        """Some kinds' roles take any name, so only a slip for a fixed one is refused."""
        names = sorted({name for kind in kinds for name in kind.role_names})
        fixed = {name: self._role(name, kinds) for name in names}
        slips = {"propertyNames": {"not": {"enum": _slips_for(names)}, "errorMessage": "This role is misspelt."}}
        return mapping(fixed | self.values.patch, self._unknown) | slips

    def of_unknown(self) -> Schema:
        return mapping(self.values.patch, self._unknown)

    def _role(self, name: str, kinds: Iterable[Kind]) -> Schema:
        """A role as any of these kinds has it."""
        native: Schema = {}
        has_groups = False
        for kind in kinds:
            if role := kind.role(name):
                has_groups |= bool(role.group_key)
                for key, schema in self._native_fields(kind, role).items():
                    native[key] = schema if native.get(key, schema) == schema else {}
        fields = self.styling | native
        groups = described(mapping(self.values.patch, mapping(fields)), "Worker groups, by name.")
        return mapping(fields | {"groups": groups} if has_groups else fields)

    def _native_fields(self, kind: Kind, role: Role) -> Schema:
        fields: Schema = {}
        for type_ in versions_of(kind):
            holder = _at(type_, role.holder)
            holder = holder.values or ANY if role.list_key else holder
            fields = self.values.fields_of(holder) | fields
            if role.shorthand:
                key, path = role.shorthand
                fields[key] = described(self.values.of(_at(holder, path)), f"The role's `{'.'.join(path)}`.")
        return self._step_fields() | fields if "argo-workflows" in kind.operators else fields

    def _step_fields(self) -> Schema:
        """A step also has the fields of its entry in the DAG."""
        return {key: {} for key in sorted(ENTRY_KEYS)} | {
            "depends": described(self.values.text, "The steps that this one waits for."),
            "task": described(self.values.text, "A manual Task, whose workload this step creates and waits for."),
            "vars": described(mapping({}, True), "The vars with which that Task is launched."),
        }
