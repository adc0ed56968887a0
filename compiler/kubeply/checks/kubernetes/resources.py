"""Requests and limits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from kubeply.checks.registry import check_value
from kubeply.checks.requirements import LABEL_KEY, quoted, unique
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, did_you_mean, suggest
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.resources import is_extended
from kubeply.kube.target import Target

REQUEST_OVER_LIMIT = Code(
    "request-over-limit",
    trigger="A container requests more of a resource than its limit, or than its pod's own `resources` allow.",
    effect="The API server would refuse the pod. Under an operator, the job is accepted and no pod appears.",
    fix="Lower the request, or raise the limit.",
)
EXTENDED_RESOURCE = Code(
    "extended-resource",
    trigger="A GPU, another device or huge pages are asked for as a fraction, with no limit, "
    "or with a request that differs from the limit.",
    effect="The API server would refuse the pod. Under an operator, the job is accepted and no pod appears.",
    fix="Set a whole amount under `limits` alone: the request follows it.",
)
SUSPICIOUS_AMOUNT = Code(
    "suspicious-amount",
    trigger="An amount is valid but almost surely in the wrong unit: `memory: 512m`, `cpu: 2Gi`, `defaultMode: 400`.",
    effect="The pod would never be scheduled, be killed as it starts, or get the wrong file permissions.",
    fix="Write the unit that the message gives.",
)

MISSPELT_DEVICE = Code(
    "misspelt-device",
    trigger="A resource's name looks like a typo for a well-known device's, such as `nvidia.com/gpus` or `nvidia/gpu`.",
    effect="The API server accepts the pod, and it stays pending for ever, since no node has that resource.",
    fix="Correct the name.",
)

_DEVICE_SLIPS = {
    "nvidia.com/gpu": r"(?i)n[vida]{3,6}(?:\.(?:com?|io|org))?/gpus?",
    "amd.com/gpu": r"(?i)amd(?:\.(?:com?|io|org))?/gpus?",
    "google.com/tpu": r"(?i)google(?:\.(?:com?|io|org))?/tpus?",
}
_STANDARD = ("cpu", "memory", "ephemeral-storage")
_FEW_BYTES = 10**6
_MANY_CORES = 1000


def amount_of(node: Node) -> Fraction | int | None:
    return parse_quantity(node.text.strip())


@check_value("ResourceRequirements")
def resources_are_consistent(resources: Node, target: Target) -> Iterator[Finding]:
    requests, limits = resources["requests"], resources["limits"]
    for amounts in (limits, requests):
        for name, node in amounts.fields.items():
            amount = amount_of(node)
            if name == "cpu":
                if amount and not 0 < amount < _MANY_CORES:
                    yield _odd_cpu(node, amount)
            elif name in _STANDARD:
                if amount and amount < _FEW_BYTES:
                    yield from size_in_bytes(node, name)
            else:
                yield from _special_resource(resources, name, node)
    for name, request in requests.fields.items():
        yield from _request_fits_limit(name, request, limits[name])
    if "claims" in resources.fields:
        yield from unique([claim for claim in resources["claims"] if not claim["request"]], "name", "claims")


def _negative(node: Node, name: str) -> Finding:
    return INVALID_VALUE.error(node, f"`{name}` cannot be negative")


def _odd_cpu(node: Node, amount: Fraction | int) -> Finding:
    if amount < 0:
        return _negative(node, "cpu")
    message = f"`cpu: {node.text}` asks for {int(amount):,} cores"
    return SUSPICIOUS_AMOUNT.warning(node, message, help="write cores, such as `2`, or thousandths, such as `500m`")


def size_in_bytes(node: Node, key: str) -> Iterator[Finding]:
    amount = amount_of(node)
    if amount and amount < 0:
        yield _negative(node, key)
    elif amount and amount < _FEW_BYTES:
        if node.text.endswith("m"):
            message, help = "is in thousandths of a byte", suggest(f"{node.text[:-1]}Mi")
        else:
            message, help = f"is only {float(amount):,.0f} bytes", "write it in `Mi` or `Gi`"
        yield SUSPICIOUS_AMOUNT.warning(node, f"`{key}: {node.text}` {message}", help=help)


def container_resource(name: str, at: Node) -> Sequence[Finding]:
    is_special = name.startswith("hugepages-") or "/" in name
    if name in _STANDARD or (is_special and LABEL_KEY.accepts(name) and not name.startswith("requests.")):
        return ()
    help = did_you_mean(name, _STANDARD) or "name a device with its vendor's domain, as in `nvidia.com/gpu`"
    return (INVALID_VALUE.error(at, f"{quoted(name)} is not a resource that a container can ask for", help=help),)


def _special_resource(resources: Node, name: str, node: Node) -> Iterator[Finding]:
    amount = amount_of(node)
    is_huge = name.startswith("hugepages-")
    if refusal := container_resource(name, node):
        yield from refusal
    elif amount is None:
        return
    elif amount < 0:
        yield _negative(node, name)
    elif is_huge:
        page = parse_quantity(name.removeprefix("hugepages-"))
        if not page or amount % page:
            yield EXTENDED_RESOURCE.error(node, f"`{node.text}` is not a whole number of pages of `{name}`")
        if not any(key in resources[part] for part in ("requests", "limits") for key in ("cpu", "memory")):
            yield MISSING_FIELD.error(node, "huge pages need `cpu` or `memory` beside them", help="set `memory`")
    elif is_extended(name) and amount.denominator != 1:
        help = "ask for a whole number: sharing a device is set up on the node"
        yield EXTENDED_RESOURCE.error(node, f"`{name}` cannot be split, so `{node.text}` is refused", help=help)
    elif device := _device_meant(name):
        yield MISSPELT_DEVICE.warning(node, f"no node is likely to have `{name}`", help=suggest(device))


def _device_meant(name: str) -> str | None:
    if name in _DEVICE_SLIPS:
        return None
    return next((device for device, slips in _DEVICE_SLIPS.items() if re.fullmatch(slips, name)), None)


def _request_fits_limit(name: str, request: Node, limit: Node) -> Iterator[Finding]:
    asked, allowed = amount_of(request), amount_of(limit)
    is_exact = is_extended(name) or name.startswith("hugepages-")
    if asked is None:
        return
    if is_exact and not limit.is_set:
        yield EXTENDED_RESOURCE.error(request, f"`{name}` is requested with no limit", help="move it to `limits`")
    elif allowed is None:
        return
    elif is_exact and asked != allowed:
        yield EXTENDED_RESOURCE.error(
            request,
            f"the request for `{name}`, {request.text}, must equal its limit, {limit.text}",
            help="remove the request: it follows the limit",
            also=[("the limit is set", limit)],
        )
    elif asked > allowed:
        yield REQUEST_OVER_LIMIT.error(
            request,
            f"the request for `{name}`, {request.text}, is above its limit, {limit.text}",
            help="lower the request, or raise the limit",
            also=[("the limit is set", limit)],
        )


def containers_fit_pod(pod: Node) -> Iterator[Finding]:
    """A pod's own `resources` cover its containers'."""
    own = pod["resources"]
    for part in ("requests", "limits"):
        for name, node in own[part].fields.items():
            if name not in ("cpu", "memory") and not name.startswith("hugepages-"):
                message = f"a pod's own `resources` cannot hold {quoted(name)}"
                yield INVALID_VALUE.error(node, message, help="move it to a container")
                continue
            amounts = [amount_of(container["resources"][part][name]) or 0 for container in pod["containers"]]
            needed = sum(amounts) if part == "requests" else max(amounts, default=0)
            if (amount := amount_of(node)) is not None and 0 <= amount < needed:
                message = f"the pod's `{part}` have less `{name}` than its containers'"
                yield REQUEST_OVER_LIMIT.error(node, message, help="raise this, or lower theirs")
