"""Ingresses, their classes, and network policies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.kubernetes.apis.addresses import strictly_written
from kubeply.checks.kubernetes.apis.rules import any_among, mapping, one_among
from kubeply.checks.kubernetes.metadata import service_name_starts_with_letter
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    INVALID_NAME,
    MAX_INT32,
    PATH_SEGMENT,
    PORT_NAME,
    PORT_NUMBER,
    SUBDOMAIN,
    Form,
    address_range,
    clash,
    each,
    filled,
    one_of,
    only_with,
    port_or_name,
    required,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Node
from kubeply.kube.addresses import address_of, network_of
from kubeply.kube.manifest import Manifest

_HOST = Form(
    INVALID_NAME, rf"(?:\*\.)?{SUBDOMAIN.pattern}", 253, "write a host name in lower case, which may start with `*.`"
)
_ANY_PATH = Form(INVALID_VALUE, r"(?s)/.*", MAX_INT32, "start it with `/`")
_PLAIN_PATH = Form(
    INVALID_VALUE,
    r"(?s)(?!.*(?://|/\.\.?(?:/|\Z)|%2[fF]))/.*",
    MAX_INT32,
    "start it with `/`, and leave out `//`, `%2F` and parts that are `.` or `..`",
)
_CONTROLLER = Form(
    INVALID_NAME,
    rf"{SUBDOMAIN.pattern}/[-A-Za-z0-9/._~%!$&'()*+,;=:]+",
    250,
    "write a domain and a path, such as `k8s.io/ingress-nginx`",
)
_OBJECT = mapping(apiGroup=filled(SUBDOMAIN), kind=filled(PATH_SEGMENT), name=filled(PATH_SEGMENT))
_BACKEND = mapping(
    one_among("service", "resource"),
    resource=_OBJECT,
    service=mapping(
        needs=["port"],
        name=filled(DNS_LABEL),
        port=mapping(one_among("number", "name"), number=unless_zero(PORT_NUMBER), name=PORT_NAME),
    ),
)


def _host_name(node: Node, key: str) -> Iterable[Finding]:
    if address_of(node.text, lenient=True):
        help = "use a host name, or remove `host` to match every request"
        return (INVALID_VALUE.error(node, "`host` cannot be an IP address", help=help),)
    return _HOST(node, key)


def _path_suits_type(route: Node, key: str) -> Iterator[Finding]:
    if (matching := route["pathType"].text) in ("Exact", "Prefix"):
        yield from required(route, "path", f"with `pathType: {matching}`")
        yield from _PLAIN_PATH(route["path"], "path")
    else:
        yield from _ANY_PATH(route["path"], "path")


_ROUTE = mapping(_path_suits_type, pathType=FILLED, backend=_BACKEND)
_INGRESS = mapping(
    needs=["spec"],
    spec=mapping(
        any_among("rules", "defaultBackend"),
        defaultBackend=_BACKEND,
        ingressClassName=filled(SUBDOMAIN),
        rules=each(mapping(host=_host_name, http=mapping(paths=filled(each(_ROUTE))))),
        tls=each(mapping(hosts=each(filled(_HOST)), secretName=SUBDOMAIN)),
    ),
)


@check(kinds=["networking.k8s.io/Ingress"])
def ingress_can_route(ingress: Manifest) -> Iterator[Finding]:
    yield from _INGRESS(ingress.node, "")
    spec, target = ingress.spec, ingress.target
    backends = [route["backend"] for rule in spec["rules"] for route in rule["http"]["paths"]]
    for backend in (spec["defaultBackend"], *backends):
        yield from service_name_starts_with_letter(backend["service"]["name"], target)
    name, annotation = spec["ingressClassName"], ingress.metadata["annotations"]["kubernetes.io/ingress.class"]
    if name and annotation.is_set and annotation.text != name.text:
        message = "this annotation names another class than `ingressClassName`"
        yield CONFLICTING_FIELDS.error(annotation, message, help="remove it", also=[("that is", name)])


def _namespace_suits_scope(parameters: Node, key: str) -> Iterator[Finding]:
    if parameters["scope"].text == "Namespace":
        yield from required(parameters, "namespace", "with `scope: Namespace`")
    elif "namespace" in parameters and ("scope" not in parameters or parameters["scope"].text == "Cluster"):
        yield only_with(parameters, "namespace", "scope: Namespace", parameters["scope"])


_PARAMETERS = mapping(_OBJECT, _namespace_suits_scope, scope=one_of("Cluster", "Namespace"), namespace=DNS_LABEL)
_CLASS = mapping(needs=["spec"], spec=mapping(needs=["controller"], controller=_CONTROLLER, parameters=_PARAMETERS))


@check(kinds=["networking.k8s.io/IngressClass"])
def ingress_class_names_a_controller(ingress_class: Manifest) -> Iterable[Finding]:
    return _CLASS(ingress_class.node, "")


def _ports_run_upwards(ports: Node, key: str) -> Iterator[Finding]:
    first, last = ports["port"], ports["endPort"]
    if last.integer is None:
        return
    if first.integer is None:
        message = "`endPort` needs a number as its `port`"
        yield CONFLICTING_FIELDS.error(last, message, help="set `port` to the first of the range, or remove `endPort`")
    elif 0 < last.integer < first.integer < 2**16:
        message = f"`endPort`, {last.integer}, is below `port`, {first.integer}"
        yield CONFLICTING_FIELDS.error(last, message, help="swap them", also=[("`port` is set", first)])


def _exceptions_lie_within(block: Node, key: str) -> Iterator[Finding]:
    outer = network_of(block["cidr"].text) if "/" in block["cidr"].text else None
    for node in block["except"]:
        inner = network_of(node.text) if "/" in node.text else None
        if outer and inner and (inner.network_address not in outer or inner.prefixlen <= outer.prefixlen):
            message = f"{describe(node)} is not a smaller range within `cidr`"
            yield CONFLICTING_FIELDS.error(node, message, help="narrow or remove it", also=[("that is", block["cidr"])])


def _block_stands_alone(peer: Node, key: str) -> Iterator[Finding]:
    if "ipBlock" in peer and (other := next((k for k in ("podSelector", "namespaceSelector") if k in peer), "")):
        yield clash(peer, "ipBlock", other)._replace(help="start each with its own `- `")


_PEERS = each(
    mapping(
        any_among("podSelector", "namespaceSelector", "ipBlock"),
        _block_stands_alone,
        ipBlock=mapping(_exceptions_lie_within, needs=(), cidr=address_range, **{"except": each(address_range)}),
    )
)
_PORTS = each(mapping(_ports_run_upwards, port=port_or_name, endPort=PORT_NUMBER, protocol=FILLED))
_TRAFFIC = each(mapping(needs=(), ports=_PORTS, to=_PEERS, **{"from": _PEERS}))
_POLICY = mapping(ingress=_TRAFFIC, egress=_TRAFFIC, policyTypes=each(FILLED, most=2))


@check(kinds=["networking.k8s.io/NetworkPolicy"])
def policy_names_peers_and_ports(policy: Manifest) -> Iterator[Finding]:
    yield from _POLICY(policy.spec, "spec")
    for direction, key in (("ingress", "from"), ("egress", "to")):
        for block in (peer["ipBlock"] for rule in policy.spec[direction] for peer in rule[key]):
            yield from strictly_written([block["cidr"], *block["except"]], policy.target)
