"""Services."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.containers import port_key
from kubeply.checks.kubernetes.metadata import labels
from kubeply.checks.kubernetes.rules import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    DUPLICATE_ITEM,
    INVALID_NAME,
    LABEL_KEY,
    PORT_NUMBER,
    SUBDOMAIN,
    Form,
    between,
    check_fields,
    each,
    filled,
    ip_address,
    only_with,
    port_or_name,
    required,
    unique,
    unless_zero,
)
from kubeply.checks.registry import Manifest, check
from kubeply.codes import MISSING_FIELD
from kubeply.diagnostics import Finding
from kubeply.nodes import Node

_HOST_NAME = Form(INVALID_NAME, SUBDOMAIN.pattern + r"\.?", 254, "write a host name, with no scheme or port")
_BALANCER_KEYS = ("loadBalancerClass", "loadBalancerSourceRanges", "allocateLoadBalancerNodePorts")

check_fields(
    "ServiceSpec",
    selector=labels,
    externalName=_HOST_NAME,
    externalIPs=each(ip_address),
    clusterIP=lambda node, key: () if node.text in ("", "None") else ip_address(node, key),
)
check_fields(
    "ServicePort",
    name=DNS_LABEL,
    port=PORT_NUMBER,
    targetPort=unless_zero(port_or_name),
    nodePort=unless_zero(PORT_NUMBER),
    appProtocol=filled(LABEL_KEY),
)
check_fields("ClientIPConfig", timeoutSeconds=between(1, 86400))


@check(kinds=["Service"])
def service_suits_its_type(service: Manifest) -> Iterator[Finding]:
    spec = service.spec
    exposure, address = spec["type"].text or "ClusterIP", spec["clusterIP"]
    is_headless = address.text == "None" or spec["clusterIPs"].first.text == "None"
    if exposure == "ExternalName":
        yield from required(spec, "externalName", "with `type: ExternalName`")
    elif not is_headless and not spec["ports"]:
        help = "set `ports`, or `clusterIP: None` for a headless Service"
        yield MISSING_FIELD.error(spec if spec.is_set else service.node, "this Service has no `ports`", help=help)
    if address and (exposure == "ExternalName" or (is_headless and exposure in ("NodePort", "LoadBalancer"))):
        yield only_with(spec, "clusterIP", "type: ClusterIP", spec["type"])
    if exposure != "LoadBalancer":
        for key in _BALANCER_KEYS:
            if spec[key] or spec[key].value is False:
                yield only_with(spec, key, "type: LoadBalancer", spec["type"])
    if exposure == "ClusterIP":
        if spec["externalTrafficPolicy"] and not spec["externalIPs"]:
            yield only_with(spec, "externalTrafficPolicy", "type: NodePort", spec["type"])
        yield from (
            only_with(port, "nodePort", "type: NodePort", spec["type"]) for port in spec["ports"] if port["nodePort"]
        )
    yield from _ports_differ(spec["ports"])


def _ports_differ(ports: Node) -> Iterator[Finding]:
    yield from unique(ports, "name", "ports")
    first: dict[tuple[str, str], Node] = {}
    for port in ports:
        if len(ports.items) > 1 and not port["name"].text:
            yield CONFLICTING_FIELDS.error(port, "a Service with several ports needs a `name` on each", help="name it")
        for key in ("port", "nodePort"):
            identity = key, port_key(port, key)
            if port[key] and identity in first:
                also = [("the first is", first[identity])]
                yield DUPLICATE_ITEM.error(port[key], f"two ports have the `{key}` {identity[1]}", also=also)
            first.setdefault(identity, port)
