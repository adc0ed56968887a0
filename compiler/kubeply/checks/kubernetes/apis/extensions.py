"""What adds to the API: CustomResourceDefinitions and APIServices."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.expressions import expression
from kubeply.checks.kubernetes.apis.rules import KIND_NAME, LETTER_LABEL, all_of, keyed, mapping, needed
from kubeply.checks.kubernetes.apis.webhooks import CLIENT, REVIEW_VERSIONS
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    FILLED,
    INVALID_NAME,
    MAX_INT32,
    PORT_NUMBER,
    SUBDOMAIN,
    Form,
    Rule,
    between,
    clash,
    each,
    filled,
    one_of,
    only_with,
    required,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node
from kubeply.kube.manifest import Manifest

_GROUP = Form(INVALID_NAME, rf"(?=.*\.){SUBDOMAIN.pattern}", 253, "write a domain, such as `example.com`")
_WORD = filled(LETTER_LABEL)
_TYPE = one_of("object", "array", "string", "integer", "number", "boolean")
_UNSUPPORTED = (
    "$ref",
    "$schema",
    "additionalItems",
    "definitions",
    "dependencies",
    "id",
    "patternProperties",
    "uniqueItems",
)
_TYPE_BY_EXTENSION = {"x-kubernetes-list-type": "array", "x-kubernetes-map-type": "object"}
_EXTENSIONS = mapping(
    needs=(),
    **{
        "x-kubernetes-list-type": one_of("atomic", "set", "map"),
        "x-kubernetes-map-type": one_of("atomic", "granular"),
        "x-kubernetes-validations": each(mapping(rule=expression("self", "oldSelf"))),
    },
)


def _path(*starts: str) -> Rule:
    pattern = f"(?s)(?:{'|'.join(starts).replace('.', '[.]')}).*"
    return Form(INVALID_VALUE, pattern, MAX_INT32, f"start it with `{'` or `'.join(starts)}`")


@memoize
def _is_structural(schema: Node, key: str) -> list[Finding]:
    return list(_structural_faults(schema, key))


def _structural_faults(schema: Node, key: str) -> Iterator[Finding]:
    """Each field has a type, and each list has items."""
    pending = [schema]
    seen: set[Node] = set()  # in a chart's CRD, equal parts are one node
    while pending:
        if type(node := pending.pop()) is not Map or node in seen:
            continue
        seen.add(node)
        if node["type"]:
            yield from (one_of("object") if node is schema else _TYPE)(node["type"], "type")
        elif not node["x-kubernetes-int-or-string"] and not node["x-kubernetes-preserve-unknown-fields"]:
            help = "set `type`, or `x-kubernetes-preserve-unknown-fields: true` for any value"
            yield MISSING_FIELD.error(node, "this part of the schema has no `type`", help=help)
        if node["type"].text == "array":
            yield from required(node, "items", "with `type: array`")
        if node["x-kubernetes-list-type"].text == "map":
            yield from required(node, "x-kubernetes-list-map-keys", "in a list of the type `map`")
        if node["properties"] and "additionalProperties" in node and node["additionalProperties"].value is not True:
            yield clash(node, "additionalProperties", "properties")
        for keyword in _UNSUPPORTED:
            if node[keyword]:
                yield INVALID_VALUE.error(node[keyword], f"a CRD's schema cannot have `{keyword}`", help="remove it")
        for keyword, needed_type in _TYPE_BY_EXTENSION.items():
            if keyword in node and node["type"].text != needed_type:
                yield only_with(node, keyword, f"type: {needed_type}", node["type"])
        yield from _EXTENSIONS(node, key)
        pending += (*node["properties"].fields.values(), node["items"], node["additionalProperties"])


def _one_is_stored(versions: Node, key: str) -> Iterator[Finding]:
    stored = [version["storage"] for version in versions if version["storage"]]
    if versions.items and len(stored) != 1:
        at = stored[1] if stored else versions
        yield CONFLICTING_FIELDS.error(at, f"exactly one version must have `storage: true`, and {len(stored)} do")


def _warning_suits_version(version: Node, key: str) -> Iterator[Finding]:
    if "deprecationWarning" in version and not version["deprecated"]:
        yield only_with(version, "deprecationWarning", "deprecated: true", version["deprecated"])


def _webhook_suits_strategy(conversion: Node, key: str) -> Iterator[Finding]:
    if conversion["strategy"].text == "Webhook":
        yield from needed(conversion, "webhook")
    elif conversion["strategy"].text == "None" and conversion["webhook"]:
        yield only_with(conversion, "webhook", "strategy: Webhook", conversion["strategy"])


_COLUMN = mapping(
    name=FILLED,
    type=one_of("integer", "number", "string", "boolean", "date"),
    format=unless_zero(one_of("int32", "int64", "float", "double", "byte", "date", "date-time", "password")),
    jsonPath=filled(_path(".")),
)
_SCALE = mapping(
    specReplicasPath=filled(_path(".spec.")),
    statusReplicasPath=filled(_path(".status.")),
    labelSelectorPath=_path(".spec.", ".status."),
)
_VERSION = mapping(
    _warning_suits_version,
    needs=["schema"],
    name=_WORD,
    schema=mapping(needs=["openAPIV3Schema"], openAPIV3Schema=_is_structural),
    additionalPrinterColumns=each(_COLUMN),
    subresources=mapping(scale=_SCALE),
)
_DEFINITION = mapping(
    group=filled(_GROUP),
    scope=one_of("Namespaced", "Cluster"),
    names=mapping(
        plural=_WORD,
        singular=LETTER_LABEL,
        kind=filled(KIND_NAME),
        listKind=KIND_NAME,
        shortNames=each(_WORD),
        categories=each(_WORD),
    ),
    versions=filled(all_of(each(_VERSION), keyed("name"), _one_is_stored)),
    conversion=mapping(
        _webhook_suits_strategy,
        strategy=one_of("None", "Webhook"),
        webhook=mapping(needs=["clientConfig"], clientConfig=CLIENT, conversionReviewVersions=REVIEW_VERSIONS),
    ),
)


def _is_named(manifest: Manifest, first: Node, group: Node) -> Iterator[Finding]:
    wanted = f"{first.text}.{group.text}"
    if manifest.name.text not in ("", wanted) and SUBDOMAIN.accepts(wanted):
        message = f"this {manifest.kind.name} must be called `{wanted}`"
        yield INVALID_NAME.error(manifest.name, message, also=[("the name starts with", first)])


@check(kinds=["apiextensions.k8s.io/CustomResourceDefinition"])
def definition_can_be_served(definition: Manifest) -> Iterator[Finding]:
    spec, group = definition.spec, definition.spec["group"]
    yield from _DEFINITION(spec, "spec")
    yield from _is_named(definition, spec["names"]["plural"], group)
    if spec["preserveUnknownFields"]:
        help = "set `x-kubernetes-preserve-unknown-fields: true` in the schema instead"
        yield INVALID_VALUE.error(spec["preserveUnknownFields"], "a new CRD cannot have this", help=help)
    is_protected = f".{group.text}".endswith((".k8s.io", ".kubernetes.io"))
    if is_protected and not definition.metadata["annotations"]["api-approved.kubernetes.io"]:
        message = "a CRD in one of Kubernetes' own groups needs the annotation `api-approved.kubernetes.io`"
        yield MISSING_FIELD.error(group, message, help="use a domain of your own")


_API_SERVICE = mapping(
    needs=["group", "version"],
    group=SUBDOMAIN,
    version=LETTER_LABEL,
    groupPriorityMinimum=between(1, 20000),
    versionPriority=between(1, 1000),
    service=mapping(needs=["name", "namespace"], port=PORT_NUMBER),
)


@check(kinds=["apiregistration.k8s.io/APIService"])
def api_service_can_be_reached(api: Manifest) -> Iterator[Finding]:
    spec = api.spec
    yield from mapping(needs=["spec"], spec=_API_SERVICE)(api.node, "")
    yield from _is_named(api, spec["version"], spec["group"])
    trust = [key for key in ("caBundle", "insecureSkipTLSVerify") if spec[key]]
    if trust and "service" not in spec:
        yield only_with(spec, trust[0], "service", spec["service"])
    elif len(trust) > 1:
        yield clash(spec, trust[1], trust[0])
