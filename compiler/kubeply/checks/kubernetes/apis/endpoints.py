"""Endpoints and EndpointSlices, as written by hand for a Service with no selector."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.addresses import reachable_address, strictly_written
from kubeply.checks.kubernetes.apis.rules import all_of, any_among, distinct_by, keyed, mapping
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    LABEL_VALUE,
    PORT_NUMBER,
    SUBDOMAIN,
    Form,
    each,
    filled,
    required,
)
from kubeply.core.diagnostics import Finding, describe
from kubeply.kube.addresses import network_of
from kubeply.kube.manifest import Manifest

_DOMAIN = Form(INVALID_NAME, rf"(?=.*\..){SUBDOMAIN.pattern}\.?", 254, "write a full name, such as `db.example.com`")
_ADDRESSES = each(mapping(ip=reachable_address, hostname=DNS_LABEL, nodeName=filled(SUBDOMAIN)))
_SUBSET = mapping(
    any_among("addresses", "notReadyAddresses"),
    addresses=_ADDRESSES,
    notReadyAddresses=_ADDRESSES,
    ports=each(mapping(name=DNS_LABEL, port=PORT_NUMBER, appProtocol=filled(LABEL_KEY))),
)


@check(kinds=["Endpoints"])
def endpoints_can_be_reached(endpoints: Manifest) -> Iterator[Finding]:
    for subset in endpoints.node["subsets"]:
        yield from _SUBSET(subset, "subsets")
        addresses = (*subset["addresses"], *subset["notReadyAddresses"])
        yield from strictly_written((address["ip"] for address in addresses), endpoints.target)
        if len(subset["ports"].items) > 1:
            for port in subset["ports"]:
                yield from required(port, "name", "where there are several ports")


_HINTS = mapping(
    forZones=all_of(each(mapping(name=LABEL_VALUE), most=8), keyed("name")),
    forNodes=all_of(each(mapping(name=filled(SUBDOMAIN)), most=8), keyed("name")),
)
_SLICE = mapping(
    addressType=FILLED,
    endpoints=each(
        mapping(addresses=FILLED, hostname=filled(DNS_LABEL), nodeName=filled(SUBDOMAIN), hints=_HINTS), most=1000
    ),
    ports=all_of(
        each(mapping(name=DNS_LABEL, protocol=FILLED, appProtocol=filled(LABEL_KEY))),
        distinct_by(lambda port: port["name"].text),
    ),
)


@check(kinds=["discovery.k8s.io/EndpointSlice"])
def slice_has_addresses_of_its_type(endpoints: Manifest) -> Iterator[Finding]:
    yield from _SLICE(endpoints.node, "")
    family = endpoints.node["addressType"]
    for addresses in (endpoint["addresses"] for endpoint in endpoints.node["endpoints"]):
        yield from each(filled(_DOMAIN) if family.text == "FQDN" else reachable_address, 100)(addresses, "addresses")
        if family.text in ("IPv4", "IPv6"):
            yield from strictly_written(addresses, endpoints.target)
            for address in addresses:
                if (network := network_of(address.text)) and f"IPv{network.version}" != family.text:
                    message = f"{describe(address)} is not an {family.text} address"
                    yield CONFLICTING_FIELDS.error(address, message, also=[("`addressType` is set", family)])
