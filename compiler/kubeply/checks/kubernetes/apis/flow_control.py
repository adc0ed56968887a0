"""FlowSchemas and priority levels, which share out the API server itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.kubernetes.apis.rules import (
    SOME_OR_ALL,
    all_of,
    any_among,
    chosen_by,
    mapping,
    needed,
    wildcard_alone,
)
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    MAX_INT32,
    NOT_NEGATIVE,
    SUBDOMAIN,
    Form,
    Rule,
    between,
    each,
    filled,
    one_of,
    only_with,
    required,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_VERBS = ("get", "list", "create", "update", "delete", "deletecollection", "patch", "watch", "proxy")
_URL = Form(INVALID_VALUE, r"(?!.*//)(?:/[^ *]*|(?:/[^ *]*)?/\*)", MAX_INT32, "write a path, which may end in `/*`")


def _or_wildcard(inner: Rule) -> Rule:
    return all_of(wildcard_alone, each(lambda node, key: () if node.text == "*" else inner(node, key)))


def _has_a_scope(rule: Node, key: str) -> Iterable[Finding]:
    return () if rule["clusterScope"] else required(rule, "namespaces", "without `clusterScope: true`")


_SUBJECT = mapping(
    chosen_by("kind", ServiceAccount="serviceAccount", User="user", Group="group"),
    kind=one_of("ServiceAccount", "User", "Group"),
    user=mapping(name=FILLED),
    group=mapping(name=FILLED),
    serviceAccount=mapping(
        name=filled(lambda node, key: () if node.text == "*" else SUBDOMAIN(node, key)), namespace=filled(DNS_LABEL)
    ),
)
_RESOURCES = mapping(
    _has_a_scope,
    verbs=filled(_or_wildcard(one_of(*_VERBS))),
    apiGroups=SOME_OR_ALL,
    resources=SOME_OR_ALL,
    namespaces=_or_wildcard(filled(DNS_LABEL)),
)
_URLS = mapping(verbs=filled(_or_wildcard(one_of(*_VERBS))), nonResourceURLs=filled(_or_wildcard(filled(_URL))))
_SCHEMA = mapping(
    matchingPrecedence=between(0, 10000),
    distinguisherMethod=mapping(type=one_of("ByUser", "ByNamespace")),
    priorityLevelConfiguration=mapping(name=filled(SUBDOMAIN)),
    rules=each(
        mapping(
            any_among("resourceRules", "nonResourceRules"),
            subjects=filled(each(_SUBJECT)),
            resourceRules=each(_RESOURCES),
            nonResourceRules=each(_URLS),
        )
    ),
)


@check(kinds=["flowcontrol.apiserver.k8s.io/FlowSchema"])
def schema_matches_requests(schema: Manifest) -> Iterator[Finding]:
    yield from mapping(needs=["spec"], spec=_SCHEMA)(schema.node, "")
    if (precedence := schema.spec["matchingPrecedence"]).integer == 1 and schema.name.text != "exempt":
        yield INVALID_VALUE.error(precedence, "only the schema `exempt` can come first", help="use 2 or more")


def _queues_suit_type(response: Node, key: str) -> Iterator[Finding]:
    queuing = response["queuing"]
    if response["type"].text == "Queue":
        yield from needed(response, "queuing")
    elif response["type"].text == "Reject" and queuing.is_set:
        yield only_with(response, "queuing", "type: Queue", response["type"])
    hand, queues = queuing["handSize"].integer or 8, queuing["queues"].integer or 64
    if 0 < queues < hand:
        yield CONFLICTING_FIELDS.error(queuing, f"`handSize`, {hand}, is above `queues`, {queues}", help="lower it")


_SHARES = mapping(nominalConcurrencyShares=NOT_NEGATIVE, lendablePercent=between(0, 100))
_QUEUING = mapping(queues=between(0, 10**7), handSize=NOT_NEGATIVE, queueLengthLimit=NOT_NEGATIVE)
_LEVEL = mapping(
    type=one_of("Limited", "Exempt"),
    exempt=_SHARES,
    limited=mapping(
        _SHARES,
        needs=["limitResponse"],
        borrowingLimitPercent=NOT_NEGATIVE,
        limitResponse=mapping(_queues_suit_type, type=one_of("Queue", "Reject"), queuing=_QUEUING),
    ),
)


@check(kinds=["flowcontrol.apiserver.k8s.io/PriorityLevelConfiguration"])
def level_has_limits(level: Manifest) -> Iterator[Finding]:
    yield from mapping(needs=["spec"], spec=_LEVEL)(level.node, "")
    if level.spec["type"].text == "Limited":
        yield from chosen_by("type", Limited="limited", Exempt="exempt")(level.spec, "spec")
    elif level.spec["type"].text == "Exempt" and level.name.text != "exempt":
        yield INVALID_VALUE.error(level.spec["type"], "only the level called `exempt` can be `Exempt`")
