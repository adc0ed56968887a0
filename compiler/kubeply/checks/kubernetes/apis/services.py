"""Services."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.addresses import reachable_address, strictly_written
from kubeply.checks.kubernetes.apis.rules import DISTINCT
from kubeply.checks.kubernetes.containers import port_key
from kubeply.checks.kubernetes.metadata import service_name_starts_with_letter
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DUPLICATE_ITEM,
    INVALID_NAME,
    SUBDOMAIN,
    Form,
    address_range,
    only_with,
    required,
    unique,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Node, node_of
from kubeply.kube.addresses import address_of, network_of
from kubeply.kube.manifest import Manifest

_HOST_NAME = Form(INVALID_NAME, SUBDOMAIN.pattern + r"\.?", 254, "write a host name, with no scheme or port")
_BALANCER_KEYS = (
    "loadBalancerClass",
    "loadBalancerSourceRanges",
    "allocateLoadBalancerNodePorts",
    "healthCheckNodePort",
)


@check(kinds=["Service"])
def service_suits_its_type(service: Manifest) -> Iterator[Finding]:
    yield from service_name_starts_with_letter(service.name, service.target)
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
    elif spec["healthCheckNodePort"] and spec["externalTrafficPolicy"].text != "Local":
        yield only_with(spec, "healthCheckNodePort", "externalTrafficPolicy: Local", spec["externalTrafficPolicy"])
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
                yield DUPLICATE_ITEM.error(
                    port[key], f"two ports have the `{key}` {identity[1]}", help="change or remove one", also=also
                )
            first.setdefault(identity, port)


@check(kinds=["Service"])
def addresses_agree(service: Manifest) -> Iterator[Finding]:
    spec = service.spec
    address, addresses, families = spec["clusterIP"], spec["clusterIPs"], spec["ipFamilies"]
    outside = [each for each in spec["externalIPs"] if address_of(each.text, lenient=True)]
    for node in outside:
        yield from reachable_address(node, "externalIPs")
    yield from strictly_written([address, *addresses, *outside, *spec["loadBalancerSourceRanges"]], service.target)
    if spec["type"].text == "ExternalName":
        for key in ("clusterIPs", "ipFamilies", "ipFamilyPolicy"):
            if spec[key] and not (key == "clusterIPs" and address):
                yield only_with(spec, key, "type: ClusterIP", spec["type"])
        return
    yield from DISTINCT(families, "ipFamilies")
    if addresses.items and addresses.first.text != address.text:
        message = "the first of `clusterIPs` must be the `clusterIP`"
        yield CONFLICTING_FIELDS.error(addresses.first, message, help="set both alike, or only `clusterIP`")
    elif len(addresses.items) > 1:
        versions = {network.version for each in addresses if (network := network_of(each.text))}
        if len(versions) < len(addresses.items):
            yield INVALID_VALUE.error(addresses, "several `clusterIPs` must be one IPv4 and one IPv6 address")
    for family, node in zip(families, addresses.items or [address], strict=False):
        if family and (network := network_of(node.text)) and family.text != f"IPv{network.version}":
            message = f"{describe(node)} is not of the family {describe(family)}"
            yield CONFLICTING_FIELDS.error(node, message, also=[("the family is set", family)])
    if spec["ipFamilyPolicy"].text == "SingleStack" and len({each.text for each in families}) > 1:
        yield CONFLICTING_FIELDS.error(families, "`ipFamilyPolicy: SingleStack` takes one family", help="keep one")


@check(kinds=["Service"])
def annotations_suit_service(service: Manifest) -> Iterator[Finding]:
    annotations, spec = service.metadata["annotations"], service.spec
    mode, hints = (annotations[f"service.kubernetes.io/topology-{key}"] for key in ("mode", "aware-hints"))
    if mode.is_set and hints.is_set and mode.text != hints.text and service.target.kubernetes >= (1, 27):
        message = "this annotation differs from `topology-mode`, which replaces it"
        yield CONFLICTING_FIELDS.error(hints, message, help="remove it", also=[("that is", mode)])
    key = "service.beta.kubernetes.io/load-balancer-source-ranges"
    if (ranges := annotations[key]).is_set and not spec["loadBalancerSourceRanges"]:
        if spec["type"].text != "LoadBalancer":
            yield only_with(annotations, key, "type: LoadBalancer", spec["type"])
        elif ranges.text.strip():
            for text in ranges.text.split(","):
                yield from (each._replace(at=ranges) for each in address_range(node_of(text.strip()), key))
