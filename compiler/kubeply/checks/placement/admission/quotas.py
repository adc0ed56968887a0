"""ResourceQuotas on pods: which apply, what they make containers state, and how much they allow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kubeply.checks.cluster import Objects
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.admission.sizes import SIDES, Side, Sizes, in_order
from kubeply.checks.placement.codes import RESOURCE_QUOTA
from kubeply.checks.placement.judging.wording import show_pair, the_pod
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.labels import Requirement
from kubeply.kube.resources import is_extended, thousandths

PODS = "pods"
_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")


class Cap(NamedTuple):
    """One entry of a quota's `hard` that counts something of pods."""

    key: str
    side: Side
    resource: str
    most: int  # in thousandths
    at: Node

    def use(self, sizes: Sizes) -> int:
        if self.resource == PODS:
            return 1000
        return (sizes.requests if self.side == "requests" else sizes.limits).get(self.resource, 0)


class Quota(NamedTuple):
    """A quota, and the applicants that it counts, by their place in the workload."""

    name: str
    caps: Sequence[Cap]
    requests_to_admit: Mapping[int, AdmissionRequest]

    def needed(self, cap: Cap, counts: Sequence[int]) -> int:
        return sum(cap.use(each.sizes) * counts[index] for index, each in self.requests_to_admit.items())


def quotas_on(requests_to_admit: Sequence[AdmissionRequest], quotas: Objects, default_priority: str) -> Iterator[Quota]:
    for quota in quotas:
        spec = quota["spec"]
        counted = {
            index: each for index, each in enumerate(requests_to_admit) if _is_in_scope(each, spec, default_priority)
        }
        if counted and (caps := _caps(spec["hard"])):
            yield Quota(quota["metadata"]["name"].text, caps, counted)


@memoize
def _caps(hard: Node) -> Sequence[Cap]:
    caps = []
    for key, node in hard.fields.items():
        side: Side = "limits" if key.startswith("limits.") else "requests"
        name = PODS if key == "count/pods" else key.removeprefix(f"{side}.")
        # A quota on the limit of a device is accepted, and counts nothing.
        is_counted = name in _STANDARD or (
            side == "requests"
            and (name == PODS or name.startswith("hugepages-") or (name != key and is_extended(name)))
        )
        if is_counted and parse_quantity(node.text) is not None:
            caps.append(Cap(key, side, name, thousandths(node.text), node))
    return caps


def _is_in_scope(incoming: AdmissionRequest, quota: Node, default_priority: str) -> bool:
    if not all(_has_scope(incoming, scope.text) for scope in quota["scopes"] if scope.text != "PriorityClass"):
        return False
    priority = incoming.spec["priorityClassName"].text or default_priority
    if not priority and any(scope.text == "PriorityClass" for scope in quota["scopes"]):
        return False
    for each in quota["scopeSelector"]["matchExpressions"]:
        if each["scopeName"].text != "PriorityClass":
            holds = _has_scope(incoming, each["scopeName"].text)
        elif not priority and incoming.pods.is_partial:
            holds = False
        else:
            holds = Requirement.of(each, "scopeName").allows(priority or None)
        if not holds:
            return False
    return True


def _has_scope(incoming: AdmissionRequest, scope: str) -> bool:
    spec, is_whole = incoming.spec, not incoming.pods.is_partial
    if scope.endswith("Terminating"):
        return "activeDeadlineSeconds" in spec if scope == "Terminating" else "activeDeadlineSeconds" not in spec
    if scope.endswith("BestEffort"):
        asks = any(incoming.sizes.without_overhead[side].get(name) for side in SIDES for name in _COMPUTE)
        return is_whole and not asks if scope == "BestEffort" else asks
    return scope == "CrossNamespacePodAffinity" and any(
        term["namespaces"] or "namespaceSelector" in term
        for key in ("podAffinity", "podAntiAffinity")
        for terms in spec["affinity"][key].fields.values()
        for term in (each["podAffinityTerm"] or each for each in terms)
    )


def quota_faults(quota: Quota) -> Iterator[Finding]:
    """Why one pod would be refused, even as the only one in its namespace."""
    for incoming in quota.requests_to_admit.values():
        if not incoming.pods.is_partial and not any(incoming.sizes.own[side] for side in SIDES):
            yield from _unstated(incoming, quota)
        for cap in quota.caps:
            if (use := cap.use(incoming.sizes)) > cap.most:
                yield _exceeded(incoming, quota, cap, use)


def _unstated(incoming: AdmissionRequest, quota: Quota) -> Iterator[Finding]:
    wanted = [cap for cap in quota.caps if cap.resource in _COMPUTE]
    for index, container in enumerate(in_order(incoming.spec)) if wanted else ():
        if lacking := [cap for cap in wanted if cap.resource not in incoming.sizes.stated[cap.side][index]]:
            keys = listing(dict.fromkeys(f"{cap.side}.{cap.resource}" for cap in lacking))
            finding = RESOURCE_QUOTA.error(
                container["resources"] or container,
                f"the container `{container['name'].text}` must state {keys}, which the quota `{quota.name}` counts",
                help=f"set {keys} under `resources`",
                also=[("the quota is set", lacking[0].at)],
                lacks=[lacking[0].side if container["resources"] else "resources"],
            )
            yield incoming.about_container(finding, container)


def _exceeded(incoming: AdmissionRequest, quota: Quota, cap: Cap, use: int) -> Finding:
    also, role = [("the quota is set", cap.at)], incoming.pod.role
    if cap.resource == PODS:
        at = incoming.spec["priorityClassName"] or incoming.pod.main
        message = f"the quota `{quota.name}` allows no such pod as {the_pod(incoming.pod)}"
        return RESOURCE_QUOTA.error(
            at, message, help="raise the quota, or move the pod out of its scope", also=also, role=role
        )
    needed, most = show_pair(cap.resource, use, cap.most)
    return RESOURCE_QUOTA.error(
        incoming.place_of(cap.side, cap.resource),
        f"{the_pod(incoming.pod)} takes {needed} of `{cap.key}`, and the quota `{quota.name}` allows {most} in all",
        note=incoming.sizes.makeup(cap.side, cap.resource),
        help="ask for less, or raise the quota",
        also=also,
        role=role,
    )
