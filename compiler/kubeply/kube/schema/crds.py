"""Types from a cluster's own CustomResourceDefinitions, and the Kubernetes types that those embed."""

from __future__ import annotations

from typing import cast

from msgspec import Struct

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.definitions import Definitions
from kubeply.kube.schema.model import ANY, LIMITS, STRING, Field, Form, History, Type
from kubeply.kube.schema.tables import named_type
from kubeply.kube.target import Target

# A CRD spells out each Kubernetes type that it embeds, and drops the name. These fields give the type away.
_SIGNATURES = {
    "PodSpec": {"containers", "nodeSelector", "restartPolicy", "volumes"},
    "Container": {"command", "env", "image", "name", "ports", "resources", "volumeMounts"},
    "Volume": {"emptyDir", "hostPath", "name", "persistentVolumeClaim"},
    "VolumeMount": {"mountPath", "name", "subPathExpr"},
    "EnvFromSource": {"configMapRef", "prefix", "secretRef"},
    "Toleration": {"effect", "key", "operator", "tolerationSeconds", "value"},
    "Affinity": {"nodeAffinity", "podAffinity", "podAntiAffinity"},
    "Probe": {"exec", "httpGet", "periodSeconds", "tcpSocket"},
    "SecurityContext": {"capabilities", "privileged", "runAsUser"},
    "PodSecurityContext": {"fsGroup", "runAsUser", "sysctls"},
    "ServiceSpec": {"clusterIP", "externalName", "ports", "sessionAffinity"},
    "PersistentVolumeClaimSpec": {"accessModes", "dataSource", "storageClassName", "volumeMode"},
}
_HOLDERS = {"PodSpec": "PodTemplateSpec", "ServiceSpec": "Service"}
_ITEM_KEYS = {"Container": ("name",), "EnvVar": ("name",), "Volume": ("name",), "VolumeMount": ("mountPath",)}
_KEYWORDS = {"allOf", "anyOf", "oneOf", "not", "minProperties", "maxProperties"}
_KEYWORDS |= {"x-kubernetes-validations", "x-kubernetes-embedded-resource"}
_QUANTITY_SUFFIXES = "[KMGTPE]i"


class Crd(Struct, frozen=True):
    """What a cluster's CRD says of one kind."""

    is_namespaced: bool
    schemas: dict[str, Node]  # by served version
    with_status: frozenset[str]  # the versions whose `status` is a subresource, and so is dropped from a manifest


class _ByKind(Struct, frozen=True):
    definitions: Definitions

    def get(self, key: tuple[str, str]) -> Crd | None:
        """By group and kind. Raises `CompileError` if a file that may hold it cannot be read."""
        return _of_group(self.definitions, key[0]).get(key[1]) if self.definitions else None


def crds_of(target: Target) -> _ByKind:
    return _ByKind(target.crds)


@memoize
def _of_group(definitions: Definitions, group: str) -> dict[str, Crd]:
    found = {}
    for crd in definitions.of_group(group):
        spec = crd["spec"]
        served = (version for version in spec["versions"] if version["served"].value is not False)
        schemas = {version["name"].text: version["schema"]["openAPIV3Schema"] for version in served}
        with_status = frozenset(each["name"].text for each in spec["versions"] if "status" in each["subresources"])
        found[spec["names"]["kind"].text] = Crd(spec["scope"].text != "Cluster", schemas, with_status)
    return found


def crd_type(api_version: str, kind: str, target: Target) -> Type | None:
    """Exactly what the cluster's CRD holds for a kind, if it has one that serves this version."""
    if not target.crds:
        return None
    group, _, version = api_version.rpartition("/")
    crd = crds_of(target).get((group, kind))
    return _object_type(crd.schemas[version], version in crd.with_status) if crd and version in crd.schemas else None


@memoize
def _object_type(schema: Node, drops_status: bool) -> Type:
    body = type_of_schema(schema)
    fields = {**body.fields, "apiVersion": STRING, "kind": STRING, "metadata": ANY}
    if drops_status or "status" not in fields:
        fields["status"] = ANY
    history = {key: changes for key, changes in body.history.items() if fields[key] is body.fields[key]}
    whole = Type("mapping", fields=fields, values=ANY if body is ANY else body.values, history=history)
    whole.keywords = schema
    return whole


def type_of_schema(schema: Node, *, is_item: bool = False) -> Type:
    type = _type_of_value(schema)
    if type is not ANY:
        type.takes_null = schema["nullable"].value is True or (is_item and "default" in schema)
        by_form = {"string": "format", "mapping": "enum", "list": "enum"}.get(type.form, "multipleOf")
        is_unordered = schema["x-kubernetes-list-type"].text in ("set", "map")
        if is_unordered or by_form in schema or not _KEYWORDS.isdisjoint(schema.fields):
            type.keywords = schema
    return type


def _type_of_value(schema: Node) -> Type:
    form = schema["type"].text
    limits = {keyword: schema[keyword].plain() for keyword in LIMITS if keyword in schema}
    if schema["x-kubernetes-int-or-string"]:
        is_quantity = _QUANTITY_SUFFIXES in schema["pattern"].text
        return Type("quantity") if is_quantity else Type("int-or-string", limits=limits)
    if form == "object":
        return _mapping_type(schema)
    if form == "array":
        keys = tuple(key.text for key in schema["x-kubernetes-list-map-keys"])
        return Type("list", values=type_of_schema(schema["items"], is_item=True), keys=keys, limits=limits)
    if form in ("string", "integer", "number", "boolean"):
        return Type(cast(Form, form), format=schema["format"].text, limits=limits)
    return ANY


def _mapping_type(schema: Node) -> Type:
    properties, others = schema["properties"], schema["additionalProperties"]
    fields = {key: type_of_schema(child) for key, child in properties.fields.items()}
    values = type_of_schema(others) if others.fields else None
    if others.value is True or schema["x-kubernetes-preserve-unknown-fields"]:
        values = values or ANY
    if schema["x-kubernetes-embedded-resource"]:
        fields |= {"apiVersion": STRING, "kind": STRING, "metadata": ANY}
    # The API server fills in defaults before it looks for what is required.
    required = [key.text for key in schema["required"] if properties[key.text]["default"] is ABSENT]
    history: dict[str, History] = {key: (((), Field(fields[key], True)),) for key in required if key in fields}
    return Type("mapping", fields=fields, values=values, history=history)


def recognise(written: Type) -> str:
    """The name of the Kubernetes type that a CRD's mapping spells out, if any."""
    keys = written.fields.keys()
    if len(keys) < 2:
        return _HOLDERS.get(recognise(written.fields["spec"]), "") if "spec" in keys else ""
    if name := next((name for name, signature in _SIGNATURES.items() if keys >= signature), ""):
        return name
    if keys == {"name", "value", "valueFrom"} and "fieldRef" in written.fields["valueFrom"].fields:
        return "EnvVar"
    if keys - {"claims"} == {"limits", "requests"} and written.fields["limits"].child("cpu").form == "quantity":
        return "ResourceRequirements"
    holder = _HOLDERS.get(recognise(written.child("spec")), "")
    return holder if holder and keys <= named_type(holder).fields.keys() else ""


@memoize
def widened(known: Type, written: Type) -> Type:
    """`known` with whatever only a CRD has, or the very same Type if that is nothing. `ANY` stands for not known."""
    if known is ANY:
        name = recognise(written)
        known = named_type(name) if name else _with_embedded_types(written)
    if known.form != written.form or known.form not in ("mapping", "list"):
        is_reshaped = written is not ANY and not {known.form, written.form}.isdisjoint(("mapping", "list"))
        return widened(ANY, written) if is_reshaped else known
    fields = dict(known.fields)
    for key, child in written.fields.items():
        if known.fields.get(key) is not ANY:
            fields[key] = _widened_field(key, known.child(key), child)
    values = known.values
    if written.values and values is not ANY and not (known.fields and written.values is ANY):
        values = widened(values or ANY, written.values)
    keys = known.keys or written.keys
    if fields == known.fields and values is known.values and keys == known.keys:
        return known
    return Type(
        known.form,
        known.name,
        fields=fields,
        values=values,
        keys=keys,
        is_set=known.is_set,
        limits=known.limits,
        history=known.history,
        owner=known.owner,
    )


def _widened_field(key: str, known: Type, written: Type) -> Type:
    # A CRD written by hand may spell out only a little of a pod.
    is_pod = key.endswith(("template", "Template")) and written.child("spec").child("containers").form == "list"
    return widened(named_type("PodTemplateSpec") if is_pod and known is ANY else known, written)


def _with_embedded_types(written: Type) -> Type:
    if written.form not in ("mapping", "list"):
        return written
    fields = {key: _widened_field(key, ANY, child) for key, child in written.fields.items()}
    values = written.values and widened(ANY, written.values)
    keys = item_keys(values.name) if values and written.form == "list" else ()
    return Type(written.form, fields=fields, values=values, keys=keys or written.keys)


def item_keys(type_name: str) -> tuple[str, ...]:
    """How Kubernetes keys a list of this type, which older CRDs do not say."""
    return _ITEM_KEYS.get(type_name, ())
