"""A pod's own fields, and what must agree between its containers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kubeply.checks.kubernetes.containers import port_key
from kubeply.checks.kubernetes.metadata import labels
from kubeply.checks.kubernetes.resources import containers_fit_pod
from kubeply.checks.kubernetes.scheduling import some_node_can_match, spread_constraints_differ
from kubeply.checks.kubernetes.security import contexts_agree, sysctls_stay_in_pod
from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    DUPLICATE_ITEM,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    MAX_INT32,
    SUBDOMAIN,
    Form,
    between,
    check_fields,
    clash,
    each,
    exactly_one,
    filled,
    ip_address,
    one_of,
    only_with,
    unique,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.kinds import PROBES, containers_of
from kubeply.kube.target import Target

RESTART_POLICY = Code(
    "restart-policy",
    trigger="A pod's or container's `restartPolicy` is not one that its kind of workload, or its Kubernetes, takes.",
    effect="The API server would refuse the object. Kubernetes 1.34 accepts a container's policy, and ignores it.",
    fix="Use `Never` or `OnFailure` in a job, and `Always` in a workload that keeps running.",
    versions="Kubernetes, all; before 1.35 only an init container has a policy of its own, `Always`",
)

_SEARCH_PART = r"_?[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SEARCH_DOMAIN = Form(INVALID_NAME, rf"\.|{_SEARCH_PART}(?:\.{_SEARCH_PART})*\.?", 254, SUBDOMAIN.help)
_DEFAULT_GRACE = 30
# Containers that have none of these keys agree with any pod.
_POD_WIDE_KEYS = frozenset(["ports", "lifecycle", "securityContext", "restartPolicy", "resizePolicy", "volumeDevices"])


def _added_later(containers: Node, key: str) -> Iterator[Finding]:
    if containers:
        message = "`ephemeralContainers` can be added only to a running pod"
        yield INVALID_VALUE.error(containers, message, help="remove them, and use `kubectl debug`")


@memoize
def _unique_names(items: Node, key: str) -> Sequence[Finding]:
    return list(unique(items, "name", f"`{key}`"))


check_fields(
    "PodSpec",
    containers=FILLED,
    ephemeralContainers=_added_later,
    volumes=_unique_names,
    resourceClaims=_unique_names,
    schedulingGates=_unique_names,
    nodeSelector=labels,
    topologySpreadConstraints=spread_constraints_differ,
    activeDeadlineSeconds=between(1, MAX_INT32),
    hostname=DNS_LABEL,
    subdomain=DNS_LABEL,
    nodeName=SUBDOMAIN,
    serviceAccountName=memoize(SUBDOMAIN),
    priorityClassName=SUBDOMAIN,
    runtimeClassName=filled(SUBDOMAIN),
)
check_fields("PodDNSConfig", nameservers=each(ip_address, most=3), searches=each(filled(_SEARCH_DOMAIN), most=32))
check_fields("PodDNSConfigOption", needs=["name"])
check_fields("HostAlias", ip=ip_address, hostnames=each(filled(SUBDOMAIN)))
check_fields("PodOS", name=one_of("linux", "windows"))
check_fields("PodReadinessGate", conditionType=filled(LABEL_KEY))
check_fields("PodSchedulingGate", name=filled(LABEL_KEY))
check_fields(
    "PodResourceClaim",
    name=filled(DNS_LABEL),
    resourceClaimName=filled(SUBDOMAIN),
    resourceClaimTemplateName=filled(SUBDOMAIN),
)


@check_value("PodResourceClaim")
def claim_has_one_source(claim: Node, target: Target) -> Iterable[Finding]:
    # Up to 1.30 the two stood under `source`.
    holder = claim["source"] or claim
    return exactly_one(holder, ("resourceClaimName", "resourceClaimTemplateName"), "source")


@check_value("PodSpec")
def pod_is_consistent(pod: Node, target: Target) -> Iterator[Finding]:
    fields, containers = pod.fields, containers_of(pod)
    if len(containers) > 1:
        yield from unique(containers, "name", "containers")
        for container in pod["initContainers"]:
            yield from _init_container(container)
    if "dnsPolicy" in fields and pod["dnsPolicy"].text == "None" and not pod["dnsConfig"]["nameservers"]:
        yield MISSING_FIELD.error(
            pod["dnsPolicy"], "`dnsPolicy: None` leaves no name server", help="set `dnsConfig.nameservers`"
        )
    if "shareProcessNamespace" in fields and pod["shareProcessNamespace"] and pod["hostPID"]:
        yield clash(pod, "shareProcessNamespace", "hostPID")
    if "hostUsers" in fields and pod["hostUsers"].value is False:
        yield from (clash(pod, key, "hostUsers") for key in ("hostNetwork", "hostPID", "hostIPC") if pod[key])
    if "serviceAccount" in fields and not pod["serviceAccountName"]:
        yield from SUBDOMAIN(pod["serviceAccount"], "serviceAccount")
    if "affinity" in fields:
        yield from some_node_can_match(pod["nodeSelector"], pod["affinity"])
    if "resources" in fields:
        yield from containers_fit_pod(pod)
    has_details = "securityContext" in fields
    for container in containers:
        has_details = has_details or not _POD_WIDE_KEYS.isdisjoint(container.fields)
        for claim in container["resources"]["claims"].items:
            yield from _claim_exists(pod, claim["name"])
    if has_details:
        yield from _host_ports(pod)
        yield from sysctls_stay_in_pod(pod)
        for container in containers:
            yield from contexts_agree(pod, container)
            yield from _lifecycle_suits_pod(pod, container, target)


def _init_container(container: Node) -> Iterator[Finding]:
    if container["restartPolicy"].text != "Always":
        for key, child in container.fields.items():
            if child.is_set and (key in PROBES or key == "lifecycle"):
                message = f"an init container runs once, so it takes no `{key}`"
                help = "remove it or, for a sidecar, set the container's `restartPolicy: Always`"
                yield CONFLICTING_FIELDS.error(child, message, help=help)


def _claim_exists(pod: Node, name: Node) -> Iterator[Finding]:
    names = [claim["name"].text for claim in pod["resourceClaims"]]
    if name.text and name.text not in names:
        help = did_you_mean(name.text, names) or "add it there"
        yield INVALID_VALUE.error(name, f"the pod's `resourceClaims` have no {describe(name)}", help=help)


def _host_ports(pod: Node) -> Iterator[Finding]:
    on_host = pod["hostNetwork"].value is True
    taken: dict[str, Node] = {}
    for container in pod["containers"]:
        for port in container["ports"]:
            host, own = port["hostPort"], port["containerPort"]
            if on_host and host.integer and own.integer and host.integer != own.integer:
                message = "with `hostNetwork`, `hostPort` must equal `containerPort`"
                also = [("`hostNetwork` is set", pod["hostNetwork"])]
                yield CONFLICTING_FIELDS.error(host, message, help="remove `hostPort`", also=also)
            elif host or (on_host and own):
                number = port_key(port, "hostPort" if host else "containerPort")
                address = f"{port['hostIP'].text} {number}"
                if address in taken:
                    message = f"two ports take {number} of the host"
                    also = [("the first is", taken[address])]
                    yield DUPLICATE_ITEM.error(host or own, message, help="change or remove one", also=also)
                taken.setdefault(address, port)


def _lifecycle_suits_pod(pod: Node, container: Node, target: Target) -> Iterator[Finding]:
    policy = container["restartPolicy"]
    if policy.text and (1, 28) <= target.kubernetes < (1, 35):
        if container not in pod["initContainers"].items:
            message = "before Kubernetes 1.35, only an init container has a `restartPolicy` of its own"
            help = "move the policy to the pod or, for a sidecar, move the container to `initContainers`"
            yield RESTART_POLICY.error(policy, message, help=help)
        elif policy.text != "Always":
            message = "before Kubernetes 1.35, an init container's `restartPolicy` can only be `Always`"
            yield RESTART_POLICY.error(policy, message, help="remove it")
    else:
        yield from one_of("Always", "OnFailure", "Never")(policy, "restartPolicy")
    grace = pod["terminationGracePeriodSeconds"].integer
    grace = _DEFAULT_GRACE if grace is None else grace
    for hook in container["lifecycle"].fields.values():
        if ((seconds := hook["sleep"]["seconds"]).integer or 0) > max(grace, 0):
            message = f"this sleep is longer than the pod's grace period of {grace} seconds"
            yield CONFLICTING_FIELDS.error(seconds, message, help="raise `terminationGracePeriodSeconds`")
    if pod["restartPolicy"].text == "Never":
        for resize in container["resizePolicy"]:
            if resize["restartPolicy"].text == "RestartContainer":
                message = "a pod with `restartPolicy: Never` cannot restart a container to resize it"
                yield CONFLICTING_FIELDS.error(resize["restartPolicy"], message, help="use `NotRequired`")
    if container["volumeDevices"] and pod["hostUsers"].value is False:
        yield only_with(container, "volumeDevices", "hostUsers: true", pod["hostUsers"])
