"""Services."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.containers import port_key
from kubeply.checks.kubernetes.metadata import labels
from kubeply.checks.kubernetes.requirements import (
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
    is_ip_address,
    one_of,
    only_with,
    port_or_name,
    required,
    unique,
    unless_zero,
)
from kubeply.checks.registry import check
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_HOST_NAME = Form(INVALID_NAME, SUBDOMAIN.pattern + r"\.?", 254, "write a host name, with no scheme or port")
_BALANCER_KEYS = (
    "loadBalancerClass",
    "loadBalancerSourceRanges",
    "allocateLoadBalancerNodePorts",
    "healthCheckNodePort",
)


def _address_range(node: Node, key: str) -> Iterator[Finding]:
    address, _, bits = node.text.strip().partition("/")
    most = 128 if ":" in address else 32
    if type(node.value) is str and not (is_ip_address(address) and bits in map(str, range(most + 1))):
        yield INVALID_VALUE.error(node, f"{describe(node)} is not an address range", help="write one like `10.0.0.0/8`")


def _node_port(node: Node, key: str) -> Iterator[Finding]:
    yield from PORT_NUMBER(node, key)
    if node.integer in range(1, 65536) and node.integer not in range(30000, 32768):
        message = "unless a cluster is set up otherwise, it refuses a `nodePort` outside 30000 to 32767"
        yield INVALID_VALUE.warning(node, message, help="remove it, and the cluster picks one")


check_fields(
    "ServiceSpec",
    selector=labels,
    loadBalancerSourceRanges=each(_address_range),
    trafficDistribution=one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
    externalIPs=each(ip_address),
    clusterIP=lambda node, key: () if node.text in ("", "None") else ip_address(node, key),
)
check_fields(
    "ServicePort",
    name=DNS_LABEL,
    port=PORT_NUMBER,
    targetPort=unless_zero(port_or_name),
    nodePort=unless_zero(_node_port),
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
        yield from _HOST_NAME(spec["externalName"], "externalName")
    elif not is_headless and not spec["ports"]:
        help = "set `ports`, or `clusterIP: None` for a headless Service"
        yield MISSING_FIELD.error(spec if spec.is_set else service.node, "this Service has no `ports`", help=help)
    if address and (exposure == "ExternalName" or (is_headless and exposure in ("NodePort", "LoadBalancer"))):
        yield only_with(spec, "clusterIP", "type: ClusterIP", spec["type"])
    if exposure != "LoadBalancer":
        for key in _BALANCER_KEYS:
            if spec[key] or spec[key].value is False:
                yield only_with(spec, key, "type: LoadBalancer", spec["type"])
    if exposure in ("ClusterIP", "ExternalName") and spec["externalTrafficPolicy"] and not spec["externalIPs"]:
        yield only_with(spec, "externalTrafficPolicy", "type: NodePort", spec["type"])
    if exposure == "ClusterIP":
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
