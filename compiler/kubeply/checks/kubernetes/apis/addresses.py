"""IP addresses and ranges of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.requirements import ip_address
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Node
from kubeply.kube.addresses import address_of, network_of
from kubeply.kube.target import NEWEST, Target


def reachable_address(node: Node, key: str) -> Iterator[Finding]:
    yield from ip_address(node, key)
    if "/" not in node.text and (network := network_of(node.text)):
        address = network.network_address
        is_link_multicast = str(address).startswith(("224.0.0.", "ff02:"))
        if address.is_unspecified or address.is_loopback or address.is_link_local or is_link_multicast:
            message = f"{describe(node)} cannot be reached from another host"
            yield INVALID_VALUE.error(node, message, help="use an address that is not loopback or link-local")


def strictly_written(nodes: Iterable[Node], target: Target) -> Iterator[Finding]:
    """From 1.36, an address has no leading zeros, and a range no bits beyond its length."""
    if target.kubernetes < (1, 36):
        return
    report = INVALID_VALUE.warning if target.kubernetes == NEWEST else INVALID_VALUE.error
    for node in nodes:
        address, slash, _ = node.text.strip().partition("/")
        if (network := network_of(node.text)) and (host := network_of(address)):
            has_zeros = network.version == 4 and not address_of(address)
            if has_zeros or host.network_address != network.network_address:
                help = f"write `{network if slash else network.network_address}`"
                if slash and not has_zeros:
                    help += f" for the range, or `{host}` for one address"
                yield report(node, f"from Kubernetes 1.36, {describe(node)} is refused as ambiguous", help=help)
