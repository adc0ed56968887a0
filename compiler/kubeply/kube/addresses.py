"""IP addresses and ranges. `lenient` takes leading zeros, as Kubernetes' older fields and a CRD's formats do."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Address, IPv6Interface, IPv6Network


def address_of(text: str, *, lenient: bool = False) -> IPv4Address | IPv6Address | None:
    from ipaddress import ip_address  # few objects have an address

    try:
        return None if "%" in text else ip_address(re.sub(r"\b0+(?=[0-9a-fA-F])", "", text) if lenient else text)
    except ValueError:
        return None


def range_of(text: str, *, lenient: bool = False) -> IPv4Interface | IPv6Interface | None:
    """`ADDRESS/BITS`."""
    from ipaddress import ip_interface

    start, _, bits = text.partition("/")
    address = address_of(start, lenient=lenient)
    is_length = re.fullmatch("[0-9]{1,9}" if lenient else "0|[1-9][0-9]{0,2}", bits)
    return ip_interface((address, int(bits))) if address and is_length and int(bits) <= address.max_prefixlen else None


def network_of(text: str) -> IPv4Network | IPv6Network | None:
    """A range, or one address as a range, read leniently."""
    text = text.strip()
    found = range_of(text if "/" in text else f"{text}/{128 if ':' in text else 32}", lenient=True)
    return found.network if found else None
