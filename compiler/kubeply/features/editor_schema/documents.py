"""The documents: their own keys from the pydantic models, and their bodies from Kubernetes' types."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from kubeply.features.editor_schema.field_schemas import (
    SCALARS,
    FieldSchemas,
    Schema,
    described,
    mapping,
    sequence,
    text_or_expression,
)
from kubeply.features.editor_schema.roles import RoleSchemas, versions_of
from kubeply.kube.kinds import Kind
from kubeply.kube.schema import Type, named_type
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.schema.model import STRING
from kubeply.kube.schema.tables import type_by_id
from kubeply.language.documents import models
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import KINDS, MODELS, NAME
from kubeply.language.documents.rule_syntax import RuleModel
from kubeply.language.documents.workload_kinds import WorkloadKindModel
from kubeply.language.evaluate.templates import Templates
from kubeply.operators import shipped_catalogue

_DESCRIPTIONS = {
    "vars": "Values for expressions, which read them as ${{ vars.NAME }}.",
    "workloadName": "The workload's name. By default, the task's.",
    "pod": "The PodSpec of every pod. `metadata` holds the pods' labels and annotations.",
    "container": "The main container of every pod.",
    "wrapper": "A command prefix under which the main process runs.",
    "roles": "Settings for one role only: `pod`, `container`, `wrapper` and the role's own fields, such as `replicas`.",
    "spec": "The workload's own `spec`, as in its manifest.",
    "objects": "Further manifests, matched across layers by group, kind and name.",
    "configMaps": "ConfigMaps that are named after their content. References to them follow the name.",
    "patches": "Partial objects that merge into every object of the task that matches. They create none.",
    "images": "By repository, or a prefix with `*`: the name, tag or digest that its images get.",
    "argocd": "How Argo CD syncs the task's folder.",
    "chart": "A Helm chart, whose objects the task starts from.",
    "folder": "A subfolder of the cluster's output.",
}
# Kinds that tasks often have beside their workload. Each one more makes the schema larger.
_COMPANIONS = (
    *("ConfigMap", "Secret", "Service", "ServiceAccount", "PersistentVolumeClaim", "Role", "RoleBinding"),
    *("Ingress", "NetworkPolicy", "PodDisruptionBudget", "HorizontalPodAutoscaler"),
)


def _closed(properties: Schema, required: Iterable[str] = ()) -> Schema:
    schema = {"type": "object", "properties": properties, "patternProperties": {"^x-": {}}}
    return schema | {"additionalProperties": False} | ({"required": list(required)} if required else {})


def _where(then: Schema, **values: Any) -> Schema:
    condition = {"properties": {key: {"const": value} for key, value in values.items()}, "required": list(values)}
    return {"if": {"type": "object", **condition}, "then": then}


def _list(items: Schema) -> Schema:
    return {"type": ["array", "null"], "items": items}


class DocumentSchemas:
    def __init__(self) -> None:
        self.values = values = FieldSchemas()
        self.catalogue = shipped_catalogue()
        types = _shipped_types()
        kinds = (kind for kind in self.catalogue.kinds() if kind.name != "PodTemplate")
        self.kinds = [kind for kind in kinds if not kind.operators or kind.type_name in types]
        pod = values.fields_of(named_type("PodSpec")) | {"metadata": values.of(named_type("ObjectMeta"))}
        self.styling = {
            "pod": values.define("pod", mapping(pod)),
            "container": values.of(named_type("Container")),
            "wrapper": values.define("wrapper", values.list_of(STRING)),
        }
        uses = self._own_keys(models.ProfileModel)["uses"]
        styling = {key: described(schema, _DESCRIPTIONS[key]) for key, schema in self.styling.items()}
        uses = described(values.define("uses", uses), "Profiles whose pod settings apply only to this role or group.")
        self.roles = RoleSchemas(values, styling | {"uses": uses})
        self.body = self._body()
        strings = values.of(Type("mapping", values=STRING))
        self.metadata = {
            "labels": described(strings, "Labels of every object."),
            "annotations": described(strings, "Annotations of the workload."),
            "namespace": described(values.text, "The namespace of every object that states none."),
        }
        rule = _closed(self._own_keys(RuleModel)) | {"if": {"required": ["assert"]}, "else": {"required": ["field"]}}
        self.rules = values.define("rules", _list(rule))
        param = _closed(self._own_keys(models.ParamModel)) | {"type": ["object", "null"]}
        self.params = values.define("params", {"type": ["object", "null"], "additionalProperties": param})
        self.by_type = {
            kind.type_name: values.define(f"{kind.type_name}Layer", self._typed_body(kind)) for kind in self.kinds
        }
        self.overrides = values.define("overrides", _list(self._override()))

    def any_document(self) -> Schema:
        by_kind = {kind: self._pod_template() if kind == "PodTemplate" else self._layer(kind) for kind in MODELS}
        by_kind["WorkloadKind"] = self._declaration("WorkloadKind", WorkloadKindModel)
        by_kind["Library"] = self._declaration("Library", models.LibraryModel)
        return {
            "type": ["object", "null"],
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {"apiVersion": {"enum": [models.API_VERSION, "v1"]}, "kind": {"enum": list(KINDS)}},
            "allOf": [_where(self.values.define(f"{kind}Document", by_kind[kind]), kind=kind) for kind in KINDS],
        }

    def _own_keys(self, model: type[models.Model]) -> Schema:
        schema = model.model_json_schema()
        return {key: self._as_written(field, schema.get("$defs", {})) for key, field in schema["properties"].items()}

    def _as_written(self, field: Schema, definitions: Schema) -> Schema:
        """A model sees each scalar as text, and never sees a blank one. An editor sees them as YAML does."""
        options = [definitions.get(each.get("$ref", "").rpartition("/")[2], each) for each in _options(field)]
        schema: Schema = {"description": field["description"]} if "description" in field else {}
        types = ["null"]
        for option in options:
            match option.get("type"):
                case None:
                    return schema
                case "string" if "enum" in option:
                    return schema | {"enum": [*option["enum"], None]}
                case "boolean":
                    return described(self.values.of(Type("boolean")), field.get("description", ""))
                case "string":
                    types += SCALARS
                case "array":
                    types.append("array")
                    schema["items"] = self._as_written(option.get("items", {}), definitions)
                case "object":
                    types.append("object")
                    inner, others = option.get("properties", {}), option.get("additionalProperties", True)
                    schema["properties"] = {key: self._as_written(child, definitions) for key, child in inner.items()}
                    if "required" in option:
                        schema["required"] = option["required"]
                    is_typed = isinstance(others, dict)
                    schema["additionalProperties"] = self._as_written(others, definitions) if is_typed else others
        return schema | {"type": sorted(set(types))}

    def _body(self) -> Schema:
        values = self.values
        files = {"anyOf": [values.text, values.list_of(STRING)]}
        structured = {"patternProperties": {r"\.(yaml|yml|json)$": {"type": [*SCALARS, "object"]}}}
        data = values.of(Type("mapping", values=STRING)) | structured
        config_map = mapping({"files": files, "data": data} | values.patch)
        image = mapping(dict.fromkeys(("name", "tag", "digest"), values.text) | values.patch)
        own = self._own_keys(models.ChartModel)
        chart_parts = {key: described(files, own[key]["description"]) for key in ("valueFiles", "apiVersions")}
        chart_parts["values"] = described(mapping({}, True), own["values"]["description"])
        objects = values.define("object", self._object())
        body = self.styling | {
            "vars": {"type": ["object", "null"]},
            "workloadName": values.text,
            "roles": self.roles.of_any(self.kinds),
            "spec": mapping({}, True),
            "objects": sequence(objects),
            "patches": sequence({"allOf": [objects], "if": {"required": ["$patch"]}, "else": {"required": ["kind"]}}),
            "images": mapping(values.patch, image),
            "configMaps": mapping(values.patch, config_map),
            "folder": values.text,
            "chart": mapping(own | chart_parts | values.patch),
            "argocd": mapping(self._own_keys(models.ArgoCDModel) | values.patch),
        }
        return {key: values.define(f"layer.{key}", described(body[key], _DESCRIPTIONS[key])) for key in body}

    def _typed_body(self, kind: Kind) -> Schema:
        """What a known `type` adds: its `spec`, and its own roles."""
        spec: Schema = {}
        for type_ in versions_of(kind):
            for key, schema in self.values.fields_of(type_.child("spec")).items():
                spec[key] = schema if spec.get(key, schema) == schema else {"anyOf": [spec[key], schema]}
        return {"properties": {"spec": mapping(spec), "roles": self.roles.of_type(kind)}}

    def _object(self) -> Schema:
        common = {"apiVersion": self.values.text, "kind": self.values.text}
        schema = mapping(common | {"metadata": self.values.of(named_type("ObjectMeta"))} | self.values.patch, True)
        known = [*_COMPANIONS, *(kind.name for kind in self.kinds if not kind.operators)]
        apis = [next(api for api in every_api() if api.kind == kind) for kind in known]
        typed = [
            _where(self.values.of(type_by_id(api.type_id)), apiVersion=api.api_version, kind=api.kind) for api in apis
        ]
        return schema | {"allOf": typed}

    def _override(self) -> Schema:
        when = {"description": "All of these must hold.", **_closed(self._own_keys(models.WhenModel))}
        own = self._own_keys(models.OverrideModel) | {"when": when}
        for key, shared in (("rules", self.rules), ("params", self.params)):
            own[key] = described(shared, own[key]["description"])
        schema = _closed(own | self.body | {"metadata": mapping(self.metadata)}, ["when"])
        # Only `spec` is narrowed: a shared layer's roles are passed over for types that lack them.
        by_type = [
            {
                "if": {"properties": {"when": _where({}, type=name)["if"]}, "required": ["when"]},
                "then": {"properties": {"spec": {"$ref": f"{body['$ref']}/properties/spec"}}},
            }
            for name, body in self.by_type.items()
        ]
        return schema | {"allOf": by_type}

    def _layer(self, kind: str) -> Schema:
        own = self._own_keys(MODELS[kind])
        for key, schema in (("rules", self.rules), ("params", self.params), ("overrides", self.overrides)):
            own[key] = described(schema, own[key]["description"])
        metadata: Schema = {"type": "object", "properties": {"name": _name(kind)} | self.metadata}
        metadata |= {"additionalProperties": False, "required": ["name"]}
        identity = {"apiVersion": {"const": models.API_VERSION}, "kind": {"const": kind}, "metadata": metadata}
        if kind == "Cluster":
            own["operators"] |= {
                "properties": dict.fromkeys(self.catalogue.operator_names, self.values.text),
                "additionalProperties": False,
            }
        if kind != "Task":
            return _closed(identity | own | self.body)
        # A project's own templates add types, so these are only offered.
        own["type"]["examples"] = _shipped_types()
        own["clusters"]["type"].append("object")
        own["clusters"] |= {"properties": self._own_keys(models.TaggedModel), "additionalProperties": False}
        by_type = [_where(body, type=name) for name, body in self.by_type.items()]
        has_known_type = {"properties": {"type": {"enum": list(self.by_type)}}, "required": ["type"]}
        may_be_described = {"anyOf": [{"required": ["type"]}, {"required": ["from"]}, {"required": ["chart"]}]}
        unknown, any_type = ({"properties": {"roles": each}} for each in (self.roles.of_unknown(), self.body["roles"]))
        untyped = {"if": has_known_type, "else": {"if": may_be_described, "then": unknown, "else": any_type}}
        roles = {"roles": {"description": _DESCRIPTIONS["roles"]}}
        return _closed(identity | own | self.body | roles) | {"allOf": [*by_type, untyped]}

    def _declaration(self, kind: str, model: type[models.Model]) -> Schema:
        """A document that is no layer."""
        metadata = _closed({"name": _name(kind)}, ["name"])
        identity = {"apiVersion": {"const": models.API_VERSION}, "kind": {"const": kind}, "metadata": metadata}
        return _closed(identity | self._own_keys(model), model.model_json_schema().get("required", ()))

    def _pod_template(self) -> Schema:
        metadata = {"allOf": [self.values.of(named_type("ObjectMeta"))], "type": "object", "required": ["name"]}
        identity = {"apiVersion": {"const": "v1"}, "kind": {"const": "PodTemplate"}, "metadata": metadata}
        return _closed(identity | {"template": self.values.of(named_type("PodTemplateSpec"))})


def _shipped_types() -> list[str]:
    """The types of a folder that has no templates of its own."""
    return sorted(Templates(Files(os.path.dirname(__file__))).paths)


def _options(field: Schema) -> list[Schema]:
    return [option for each in field["anyOf"] for option in _options(each)] if "anyOf" in field else [field]


def _name(kind: str) -> Schema:
    expected = "lower-case letters, digits, `.`, `_` and `-`"
    if kind == "Task":
        return {"type": ["string", "number", "boolean"], **text_or_expression(NAME.pattern, f"{expected},")}
    pattern = {"pattern": f"^{NAME.pattern}$", "patternErrorMessage": f"Expected {expected}."}
    return {"type": ["string", "number", "boolean"], **pattern}
