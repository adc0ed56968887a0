"""Admission webhooks, and admission policies with their bindings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.kubernetes.apis.expressions import expression
from kubeply.checks.kubernetes.apis.rules import (
    DISTINCT,
    FILLED_ITEMS,
    KIND_NAME,
    LETTER_LABEL,
    all_of,
    any_among,
    chosen_by,
    keyed,
    mapping,
    one_among,
    wildcard_alone,
)
from kubeply.checks.kubernetes.apis.webhooks import CLIENT, REVIEW_VERSIONS
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DUPLICATE_ITEM,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    MAX_INT32,
    PATH_SEGMENT,
    SUBDOMAIN,
    Form,
    Rule,
    between,
    each,
    filled,
    one_of,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_GROUP = "admissionregistration.k8s.io"
_REQUEST = ("object", "oldObject", "request", "namespaceObject", "authorizer")
_HOOK_NAME = Form(
    INVALID_NAME, rf"(?=.*\..*\.){SUBDOMAIN.pattern}", 253, "write a domain of three parts, such as `pods.example.com`"
)
_API_VERSION = Form(
    INVALID_VALUE, rf"(?:(?:{SUBDOMAIN.pattern})?/)?{LETTER_LABEL.pattern}", 317, "write one such as `v1` or `apps/v1`"
)
_IDENTIFIER = Form(INVALID_NAME, "[_a-zA-Z][_a-zA-Z0-9]*", MAX_INT32, "use letters, digits and `_`")
_AUDIT_KEY = Form(INVALID_NAME, f"(?!.*/){LABEL_KEY.pattern}", 63, "use letters, digits, and inner `-`, `_` and `.`")
_MESSAGE = Form(INVALID_VALUE, r"\s*\S[^\r\n]*(?<=\S)\s*", MAX_INT32, "write one line of text")


def _resources_do_not_overlap(resources: Node, key: str) -> Iterator[Finding]:
    """As the server has it: a wildcard in a subresource covers what follows it, and `*` is held to the last kind."""
    earlier: dict[str, Node] = {}
    first = {node.text: node for node in reversed(resources.items)}
    last_whole = next((node for node in reversed(resources.items) if node.text and "/" not in node.text), None)
    for node in resources:
        resource, slash, part = node.text.partition("/")
        wider = first.get("*/*") if first.get("*/*") is not node else None
        if slash:
            wider = wider or earlier.get(f"{resource}/*") or earlier.get(f"*/{part}")
        elif node is last_whole and resource != "*":
            wider = wider or first.get("*")
        if wider:
            message = f"{describe(wider)} already covers {describe(node)}"
            yield DUPLICATE_ITEM.error(node, message, help="remove one", also=[("it is", wider)])
        earlier[node.text] = node


_RULES = each(
    mapping(
        needs=["operations", "apiGroups", "apiVersions", "resources"],
        operations=all_of(FILLED_ITEMS, wildcard_alone),
        apiGroups=wildcard_alone,
        apiVersions=all_of(FILLED_ITEMS, wildcard_alone),
        resources=all_of(FILLED_ITEMS, _resources_do_not_overlap),
        resourceNames=all_of(each(PATH_SEGMENT), DISTINCT),
        scope=one_of("Cluster", "Namespaced", "*"),
    )
)


def _conditions(names: Iterable[str]) -> Rule:
    return all_of(each(mapping(name=filled(LABEL_KEY), expression=expression(*names)), most=64), keyed("name"))


def _no_side_effects(node: Node, key: str) -> Iterable[Finding]:
    return one_of("None", "NoneOnDryRun")(node, key) if node.text in ("", "Some", "Unknown") else ()


_WEBHOOK = mapping(
    name=filled(_HOOK_NAME),
    admissionReviewVersions=REVIEW_VERSIONS,
    clientConfig=CLIENT,
    failurePolicy=FILLED,
    matchConditions=_conditions(_REQUEST),
    matchPolicy=FILLED,
    reinvocationPolicy=FILLED,
    rules=_RULES,
    sideEffects=_no_side_effects,
    timeoutSeconds=between(1, 30),
)


@check(kinds=[f"{_GROUP}/ValidatingWebhookConfiguration", f"{_GROUP}/MutatingWebhookConfiguration"])
def webhooks_can_be_called(configuration: Manifest) -> Iterable[Finding]:
    return all_of(each(_WEBHOOK), keyed("name"))(configuration.node["webhooks"], "webhooks")


_MATCH = mapping(matchPolicy=FILLED, resourceRules=_RULES, excludeResourceRules=_RULES)


@check(kinds=[f"{_GROUP}/ValidatingAdmissionPolicy", f"{_GROUP}/MutatingAdmissionPolicy"])
def policy_can_be_compiled(policy: Manifest) -> Iterable[Finding]:
    optional = {"params": "paramKind", "variables": "variables"}
    names = (*_REQUEST, *(name for name, key in optional.items() if policy.spec[key]))
    condition, value = expression(*names), expression(*names, is_test=False)
    if policy.kind.name == "ValidatingAdmissionPolicy":
        reason = one_of("Unauthorized", "Forbidden", "Invalid", "RequestEntityTooLarge")
        validation = mapping(
            expression=condition,
            message=_MESSAGE,
            messageExpression=lambda node, key: value(node, key) if node else (),
            reason=reason,
        )
        own = mapping(
            any_among("validations", "auditAnnotations"),
            failurePolicy=FILLED,
            validations=each(validation),
            auditAnnotations=all_of(each(mapping(key=filled(_AUDIT_KEY), valueExpression=value), 20), keyed("key")),
        )
    else:
        patch = mapping(needs=["expression"], expression=value)
        mutation = mapping(
            chosen_by("patchType", ApplyConfiguration="applyConfiguration", JSONPatch="jsonPatch"),
            patchType=FILLED,
            applyConfiguration=patch,
            jsonPatch=patch,
        )
        own = mapping(needs=["mutations", "reinvocationPolicy"], mutations=each(mutation))
    spec = mapping(
        own,
        needs=["matchConstraints"],
        paramKind=mapping(needs=["apiVersion", "kind"], apiVersion=_API_VERSION, kind=KIND_NAME),
        matchConstraints=mapping(_MATCH, needs=["resourceRules"]),
        matchConditions=_conditions(names),
        variables=each(mapping(name=filled(_IDENTIFIER), expression=value)),
    )
    return mapping(needs=["spec"], spec=spec)(policy.node, "")


def _denies_or_warns(actions: Node, key: str) -> Iterator[Finding]:
    named = {action.text: action for action in actions}
    if "Deny" in named and "Warn" in named:
        yield CONFLICTING_FIELDS.error(named["Warn"], "a binding cannot both `Deny` and `Warn`", help="keep one")


_PARAMETERS = mapping(
    one_among("name", "selector"),
    needs=["parameterNotFoundAction"],
    name=PATH_SEGMENT,
    parameterNotFoundAction=one_of("Allow", "Deny"),
)
_BINDING = mapping(needs=["policyName"], policyName=SUBDOMAIN, matchResources=_MATCH)
_ACTIONS = mapping(needs=["validationActions"], validationActions=all_of(FILLED_ITEMS, DISTINCT, _denies_or_warns))


@check(kinds=[f"{_GROUP}/ValidatingAdmissionPolicyBinding", f"{_GROUP}/MutatingAdmissionPolicyBinding"])
def binding_names_a_policy(binding: Manifest) -> Iterator[Finding]:
    yield from mapping(needs=["spec"], spec=_BINDING)(binding.node, "")
    # The alpha API has defaults for these, and at first lacked them.
    if not binding.api_version.endswith("alpha1"):
        yield from _PARAMETERS(binding.spec["paramRef"], "paramRef")
        if binding.kind.name.startswith("Validating"):
            yield from _ACTIONS(binding.spec, "spec")
