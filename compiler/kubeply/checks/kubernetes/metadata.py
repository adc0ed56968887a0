"""Names, labels, annotations and label selectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.registry import check, check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    LABEL_VALUE,
    PATH_SEGMENT,
    SUBDOMAIN,
    TOO_LARGE,
    Form,
    check_fields,
    each,
    filled,
    one_of,
    required,
)
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import NEWEST, Target

_MAX_ANNOTATIONS = 256 * 1024
BUILT_IN_FINALIZER = Form(
    INVALID_NAME, r"(?s).*/.*|kubernetes|orphan|foregroundDeletion", 10_000, "start it with a domain: `example.com/`"
)
_NAME_FORMS = {
    ("", "Namespace"): DNS_LABEL,
    ("", "Service"): DNS_LABEL,
    ("apps", "StatefulSet"): DNS_LABEL,
    ("", "Event"): PATH_SEGMENT,
    ("networking.k8s.io", "IPAddress"): PATH_SEGMENT,
    ("coordination.k8s.io", "LeaseCandidate"): PATH_SEGMENT,
    ("storage.k8s.io", "CSIDriver"): PATH_SEGMENT,
}
_FREELY_NAMED_GROUPS = (
    "rbac.authorization.k8s.io",
    "certificates.k8s.io",
    "apiregistration.k8s.io",
    "events.k8s.io",
    "policy",
    ".openshift.io",
)


@check()
def name_suits_kind(manifest: Manifest) -> Iterator[Finding]:
    kind, name, prefix = manifest.kind, manifest.name, manifest.metadata["generateName"]
    form = _NAME_FORMS.get((kind.group, kind.name), SUBDOMAIN)
    if kind.group.endswith(_FREELY_NAMED_GROUPS):
        form = PATH_SEGMENT
    if type(name.value) is str and name.text and not form.accepts(name.text):
        yield form.refuse(name, name.text, f"{kind.name} name")
    # The server adds random letters, so a prefix may end in a dash.
    if prefix.text and not form.accepts(prefix.text[:-1] + "a" if prefix.text[1:].endswith("-") else prefix.text):
        yield form.refuse(prefix, prefix.text, "`generateName`")
    if "finalizers" in manifest.metadata.fields and "." not in kind.group:
        yield from each(BUILT_IN_FINALIZER)(manifest.metadata["finalizers"], "finalizers")
    yield from _namespace(manifest.metadata["namespace"])


@memoize
def _namespace(node: Node) -> Sequence[Finding]:
    return DNS_LABEL(node, "namespace")


def service_name_starts_with_letter(name: Node, target: Target) -> Iterator[Finding]:
    if name.text[:1].isdigit() and DNS_LABEL.accepts(name.text):
        version = target.kubernetes
        message = "a Service's name cannot start with a digit before Kubernetes 1.36"
        if version < (1, 36):
            yield INVALID_NAME.error(name, message, help="start it with a letter")
        elif version == NEWEST:
            yield INVALID_NAME.warning(name, message, help="start it with a letter, or state the version")


@memoize
def labels(node: Node, key: str) -> Sequence[Finding]:
    findings = []
    for name, value in node.fields.items():
        if not LABEL_KEY.accepts(name):
            findings.append(LABEL_KEY.refuse(value, name, "label key"))
        if type(value.value) is str and not LABEL_VALUE.accepts(value.text):
            findings.append(LABEL_VALUE.refuse(value, value.text, "label value"))
    return findings


@memoize
def _annotations(node: Node, key: str) -> Sequence[Finding]:
    findings = [
        LABEL_KEY.refuse(value, name, "annotation key")
        for name, value in node.fields.items()
        if not LABEL_KEY.accepts(name.lower())
    ]
    size = sum(byte_count(name) + byte_count(value.text) for name, value in node.fields.items())
    if size > _MAX_ANNOTATIONS:
        largest = max(node.fields.values(), key=lambda value: len(value.text))
        message = f"the annotations hold {size:,} bytes, and the limit is {_MAX_ANNOTATIONS:,}"
        findings.append(TOO_LARGE.error(largest, message, help="move this one to a ConfigMap"))
    return findings


def byte_count(text: str) -> int:
    return len(text.encode(errors="replace"))


def _one_controller(owners: Node, key: str) -> Iterator[Finding]:
    for extra in [owner["controller"] for owner in owners if owner["controller"].value is True][1:]:
        yield CONFLICTING_FIELDS.error(extra, "only one owner can be the `controller`", help="remove this")


check_fields(
    "ObjectMeta",
    labels=labels,
    annotations=_annotations,
    finalizers=each(filled(LABEL_KEY)),
    ownerReferences=_one_controller,
)
check_fields("OwnerReference", apiVersion=FILLED, kind=FILLED, name=FILLED, uid=FILLED)
check_fields("LabelSelector", matchLabels=labels)
check_fields(
    "LabelSelectorRequirement",
    key=filled(LABEL_KEY),
    operator=one_of("In", "NotIn", "Exists", "DoesNotExist"),
    values=each(LABEL_VALUE),
)


@check_value("LabelSelectorRequirement", "NodeSelectorRequirement")
def values_suit_operator(requirement: Node, target: Target) -> Iterator[Finding]:
    operator, values = requirement["operator"].text, requirement["values"]
    if operator in ("In", "NotIn", "Gt", "Lt"):
        yield from required(requirement, "values", f"with `operator: {operator}`")
    if operator in ("Gt", "Lt") and len(values.items) > 1:
        yield CONFLICTING_FIELDS.error(values, f"`operator: {operator}` takes one value", help="remove the others")
    if operator in ("Exists", "DoesNotExist") and values.items:
        message = f"`operator: {operator}` takes no `values`"
        yield CONFLICTING_FIELDS.error(values, message, help="remove them, or use `In` or `NotIn`")
