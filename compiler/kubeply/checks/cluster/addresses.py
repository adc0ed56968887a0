"""The Services that a variable or an argument names by address, as in `http://chat:8000`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster.services import SERVICE_PORT
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node

_LABEL = r"[a-z][-a-z0-9]{0,62}"
# With no scheme, only `.svc` tells an address from an image's name and tag.
_ADDRESS = (
    rf"(?:(?P<scheme>\w{{1,20}})://|(?<![\w.@/$)}}-])(?={_LABEL}\.{_LABEL}\.svc\b))"
    rf"(?P<name>{_LABEL})(?:\.(?P<namespace>{_LABEL})(?:\.svc(?:\.cluster\.local)?)?)?"
    r"(?::(?P<port>\d{1,5}))?(?=[/?\s\"',;]|$)"
)
_USUAL_PORTS = {"http": "80", "https": "443"}


def may_hold_an_address(text: str) -> bool:
    return ("://" in text or ".svc" in text) and any(map(_port, re.finditer(_ADDRESS, text)))


def address_faults(node: Node, namespace: str, world: World) -> Iterator[Finding]:
    for match in re.finditer(_ADDRESS, node.text):
        if not (port := _port(match)):
            continue
        spec = world.get("Service", match["name"], match["namespace"] or namespace)["spec"]
        # The name of a headless Service leads to its pods, on any port.
        if spec["clusterIP"].text == "None" or spec["type"].text == "ExternalName":
            continue
        held = [each["port"].text for each in spec["ports"] if each["port"]]
        if held and port not in held:
            behind = next((each["port"].text for each in spec["ports"] if each["targetPort"].text == port), "")
            yield SERVICE_PORT.warning(
                node,
                f"`{match[0]}` goes to port {port}, which the Service `{match['name']}` does not have",
                help=f"that is its `targetPort`; use its `port`, {behind}" if behind else f"it has {listing(held)}",
                also=[("its ports are", spec["ports"])],
            )


def _port(address: re.Match[str]) -> str:
    return address["port"] or _USUAL_PORTS.get(address["scheme"], "")
