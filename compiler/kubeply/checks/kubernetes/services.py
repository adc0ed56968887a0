"""The fields of a Service, which custom resources hold too."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.metadata import labels
from kubeply.checks.requirements import (
    DNS_LABEL,
    FILLED,
    LABEL_KEY,
    PORT_NUMBER,
    address_range,
    between,
    check_fields,
    each,
    filled,
    ip_address,
    one_of,
    port_or_name,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, node_of


def padded_range(node: Node, key: str) -> Iterator[Finding]:
    """A load balancer's ranges may have spaces round them."""
    return address_range(node_of(node.text.strip(), node.origin) if node.text != node.text.strip() else node, key)


def _node_port(node: Node, key: str) -> Iterator[Finding]:
    yield from PORT_NUMBER(node, key)
    if node.integer in range(1, 65536) and node.integer not in range(30000, 32768):
        message = "unless a cluster is set up otherwise, it refuses a `nodePort` outside 30000 to 32767"
        yield INVALID_VALUE.warning(node, message, help="remove it, and the cluster picks one")


check_fields(
    "ServiceSpec",
    selector=labels,
    loadBalancerSourceRanges=each(padded_range),
    trafficDistribution=one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
    externalIPs=each(ip_address),
    loadBalancerClass=filled(LABEL_KEY),
    internalTrafficPolicy=FILLED,
    ipFamilyPolicy=FILLED,
    ipFamilies=each(FILLED, most=2),
    healthCheckNodePort=unless_zero(_node_port),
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
