"""Dynamic resource allocation: claims on devices, their templates, and device classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.kubernetes.apis.expressions import expression
from kubeply.checks.kubernetes.apis.rules import DISTINCT, all_of, any_among, keyed, mapping, one_among
from kubeply.checks.kubernetes.volumes import DRIVER_NAME
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    DNS_LABEL,
    INVALID_NAME,
    LABEL_KEY,
    LABEL_VALUE,
    NOT_NEGATIVE,
    SUBDOMAIN,
    Form,
    each,
    filled,
    one_of,
    only_with,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.nodes import Map, Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_extended

_MOST = 32
_ATTRIBUTE = Form(
    INVALID_NAME,
    rf"(?=[^/]{{1,63}}/)(?ai:{SUBDOMAIN.pattern})/[A-Za-z_][A-Za-z0-9_]{{0,31}}",
    96,
    "write a driver's domain and a name, such as `gpu.example.com/model`",
)
_SELECTORS = each(mapping(needs=["cel"], cel=mapping(expression=expression("device", most=10 * 1024))), _MOST)


def _is_mapping(node: Node, key: str) -> Iterator[Finding]:
    if type(node) is not Map:
        yield INVALID_VALUE.error(node, f"`{key}` must be a mapping, but is {describe(node)}")


def _count_suits_mode(request: Node, key: str) -> Iterator[Finding]:
    if request["allocationMode"].text == "All" and request["count"]:
        yield only_with(request, "count", "allocationMode: ExactCount", request["allocationMode"])


def _value_suits_operator(toleration: Node, key: str) -> Iterable[Finding]:
    if toleration["operator"].text == "Exists" and toleration["value"]:
        return (only_with(toleration, "value", "operator: Equal", toleration["operator"]),)
    return LABEL_VALUE(toleration["value"], "value")


_SETTINGS = mapping(needs=["opaque"], opaque=mapping(driver=filled(DRIVER_NAME), parameters=_is_mapping))
_DEVICES = mapping(
    _count_suits_mode,
    deviceClassName=filled(SUBDOMAIN),
    selectors=_SELECTORS,
    allocationMode=unless_zero(one_of("ExactCount", "All")),
    count=NOT_NEGATIVE,
    tolerations=each(mapping(_value_suits_operator, key=LABEL_KEY)),
)
_NAMED = mapping(name=filled(DNS_LABEL))
_ALTERNATIVES = all_of(each(all_of(_NAMED, _DEVICES), most=8), keyed("name"))
_REQUEST = mapping(_NAMED, one_among("exactly", "firstAvailable"), exactly=_DEVICES, firstAvailable=_ALTERNATIVES)
# Before `v1beta2`, what is now under `exactly` stood in the request itself.
_FLAT_REQUEST = mapping(_NAMED, _DEVICES, one_among("deviceClassName", "firstAvailable"), firstAvailable=_ALTERNATIVES)
_CONSTRAINT = mapping(
    any_among("matchAttribute", "distinctAttribute"), matchAttribute=_ATTRIBUTE, distinctAttribute=_ATTRIBUTE
)
_CLAIM = mapping(requests=keyed("name"), constraints=each(_CONSTRAINT, _MOST), config=each(_SETTINGS, _MOST))


@check(kinds=["resource.k8s.io/ResourceClaim", "resource.k8s.io/ResourceClaimTemplate"])
def claim_asks_for_devices(claim: Manifest) -> Iterator[Finding]:
    devices = (claim.spec if claim.kind.name == "ResourceClaim" else claim.spec["spec"])["devices"]
    is_flat = claim.api_version.endswith(("v1alpha3", "v1beta1"))
    yield from _CLAIM(devices, "devices")
    yield from each(_FLAT_REQUEST if is_flat else _REQUEST, _MOST)(devices["requests"], "requests")
    names = set()
    for request in devices["requests"]:
        name = request["name"].text
        names |= {name, *(f"{name}/{other['name'].text}" for other in request["firstAvailable"])}
    for user in (*devices["constraints"], *devices["config"]):
        yield from DISTINCT(user["requests"], "requests")
        for node in user["requests"]:
            if type(node.value) is str and node.text not in names:
                help = did_you_mean(node.text, names, or_list="it has")
                yield INVALID_VALUE.error(node, f"the claim has no request called {describe(node)}", help=help)


def _extended_resource(node: Node, key: str) -> Iterator[Finding]:
    name = node.text
    if type(node.value) is str and not (is_extended(name) and LABEL_KEY.accepts(f"requests.{name}")):
        help = "write a vendor's domain and a name, such as `example.com/gpu`"
        yield INVALID_NAME.error(node, f"{describe(node)} is not a valid `{key}`", help=help)


_CLASS = mapping(selectors=_SELECTORS, config=each(_SETTINGS, _MOST), extendedResourceName=_extended_resource)


@check(kinds=["resource.k8s.io/DeviceClass"])
def class_selects_devices(device_class: Manifest) -> Iterable[Finding]:
    return _CLASS(device_class.spec, "spec")
