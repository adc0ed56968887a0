"""LimitRanges and ResourceQuotas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from kubeply.checks.kubernetes.apis.rules import FILLED_ITEMS, amount_not_negative, mapping
from kubeply.checks.kubernetes.metadata import values_suit_operator
from kubeply.checks.kubernetes.resources import amount_of, container_resource
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    FILLED,
    LABEL_KEY,
    each,
    one_of,
    quoted,
    unique,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_extended

_COMPUTE = tuple(f"{side}{name}" for side in ("", "requests.", "limits.") for name in ("cpu", "memory"))
_DISK = ("ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage", "requests.storage")
_COUNTS = (
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
)
_IN_QUOTAS = (*_COMPUTE, *_DISK, *_COUNTS)
# Of the resources with no domain, those that a quota of each scope can count.
_IN_SCOPE = {
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
    **dict.fromkeys(
        ("NotBestEffort", "Terminating", "NotTerminating", "PriorityClass", "CrossNamespacePodAffinity"),
        ("pods", *_COMPUTE),
    ),
}
_SUBJECT = one_of("Container", "Pod", "PersistentVolumeClaim")
_RISING = ("min", "defaultRequest", "default", "max")
_RATIO = "maxLimitRequestRatio"


def _is_resource(name: str, known: Sequence[str]) -> bool:
    is_huge = name.startswith(("hugepages-", "requests.hugepages-"))
    return LABEL_KEY.accepts(name) and ("/" in name or is_huge or name in known)


def _resource(name: str, at: Node, known: Sequence[str]) -> Iterator[Finding]:
    if not _is_resource(name, known):
        help = (
            did_you_mean(name, known)
            or "name a device as in `requests.nvidia.com/gpu`, a kind as in `count/jobs.batch`"
        )
        yield INVALID_VALUE.error(at, f"{quoted(name)} is not a resource that can be limited", help=help)


@check(kinds=["LimitRange"])
def limits_leave_room(limit_range: Manifest) -> Iterator[Finding]:
    yield from unique(limit_range.spec["limits"], "type", "limits")
    for limit in limit_range.spec["limits"]:
        subject = limit["type"]
        yield from LABEL_KEY(subject, "type") if "/" in subject.text else _SUBJECT(subject, "type")
        for key in (*_RISING, _RATIO):
            for name, node in limit[key].fields.items():
                if subject.text in ("Container", "Pod"):
                    yield from container_resource(name, node)
                else:
                    yield from _resource(name, node, (*_IN_QUOTAS, "storage"))
            if subject.text == "Pod" and key.startswith("default") and limit[key]:
                help = "move it to a limit with `type: Container`"
                yield CONFLICTING_FIELDS.error(limit[key], f"a limit with `type: Pod` takes no `{key}`", help=help)
        if subject.text == "PersistentVolumeClaim" and not any(
            "storage" in limit[key].fields for key in ("min", "max")
        ):
            yield MISSING_FIELD.error(
                limit, "this limit sets no minimum or maximum for claims", help="set `min.storage` or `max.storage`"
            )
        for name in dict.fromkeys(name for key in (*_RISING, _RATIO) for name in limit[key].fields):
            yield from _amounts_agree(limit, name)


def _amounts_agree(limit: Node, name: str) -> Iterator[Finding]:
    amounts = {key: amount for key in (*_RISING, _RATIO) if (amount := amount_of(limit[key][name])) is not None}

    def conflict(key: str, relation: str, other: str) -> Finding:
        one, another = limit[key][name], limit[other][name]
        message = f"the `{key}` of `{name}`, {one.text}, {relation} its `{other}`, {another.text}"
        return CONFLICTING_FIELDS.error(one, message, help="change one of them", also=[(f"`{other}` is set", another)])

    for lower, upper in combinations([key for key in _RISING if key in amounts], 2):
        if amounts[lower] > amounts[upper]:
            yield conflict(lower, "is above", upper)
            return
    # With no `default`, a container's is its `max`.
    ceiling = "max" if "default" not in amounts and limit["type"].text == "Container" else "default"
    is_exact = is_extended(name) or name.startswith("hugepages-")
    if is_exact and {"defaultRequest", ceiling} <= amounts.keys() and amounts["defaultRequest"] != amounts[ceiling]:
        yield conflict("defaultRequest", "must equal", ceiling)
    if (ratio := amounts.get(_RATIO)) is not None:
        least, most, at = amounts.get("min"), amounts.get("max"), limit[_RATIO][name]
        if ratio < 1:
            yield INVALID_VALUE.error(at, f"a `{_RATIO}` must be at least 1")
        elif least and most is not None and ratio > most / least * (1 + 1e-9):
            message = f"this ratio is above that of `max` to `min`, {float(most / least):.4g}"
            yield CONFLICTING_FIELDS.error(at, message, help="lower or remove it")


_SCOPES = mapping(
    scopes=FILLED_ITEMS, scopeSelector=mapping(matchExpressions=each(mapping(scopeName=FILLED, operator=FILLED)))
)


@check(kinds=["ResourceQuota"])
def quota_counts_what_it_can(quota: Manifest) -> Iterator[Finding]:
    spec = quota.spec
    for name, node in spec["hard"].fields.items():
        yield from _resource(name, node, _IN_QUOTAS)
        yield from amount_not_negative(node, name)
        is_count = name in _COUNTS or (is_extended(name) and not name.startswith("requests."))
        if is_count and (amount_of(node) or 0) % 1:
            yield INVALID_VALUE.error(node, f"`{name}` must be a whole number, not {node.text}")
    yield from _SCOPES(spec, "spec")
    tests = spec["scopeSelector"]["matchExpressions"]
    for test in tests:
        scope, operator = test["scopeName"].text, test["operator"]
        has_no_values = scope in _IN_SCOPE and not scope.endswith("Class")
        if has_no_values and operator.text in ("In", "NotIn", "DoesNotExist"):
            yield CONFLICTING_FIELDS.error(operator, f"the scope `{scope}` takes only `operator: Exists`")
        else:
            yield from values_suit_operator(test, quota.target)
    lists = spec["scopes"].items, [test["scopeName"] for test in tests]
    opposed = [finding for scopes in lists for finding in _opposites(scopes)]
    yield from opposed or _uncounted([*lists[0], *lists[1]], spec["hard"])


def _opposites(scopes: Sequence[Node]) -> Iterator[Finding]:
    named = {scope.text: scope for scope in scopes}
    for text in ("BestEffort", "Terminating"):
        if text in named and (opposite := named.get(f"Not{text}")):
            also = [("the other is", named[text])]
            message = f"no pod is both `{text}` and `Not{text}`"
            yield CONFLICTING_FIELDS.error(opposite, message, help="make two quotas", also=also)


def _uncounted(scopes: Sequence[Node], hard: Node) -> Iterator[Finding]:
    named = {scope.text: scope for scope in scopes if scope.text in _IN_SCOPE}
    for name, node in hard.fields.items():
        scope = next((scope for text, scope in named.items() if name not in _IN_SCOPE[text]), None)
        if scope and "/" not in name and _is_resource(name, _IN_QUOTAS):
            message, help = f"a quota with the scope `{scope.text}` cannot count `{name}`", "give it a quota of its own"
            yield CONFLICTING_FIELDS.error(node, message, help=help, also=[("the scope is", scope)])
