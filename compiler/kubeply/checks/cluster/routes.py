"""What sends traffic to a Service: Ingresses, the Gateway API's routes, and webhooks."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster.misses import is_slip, stems
from kubeply.checks.cluster.names import MAKER, MISSING_OBJECT, made
from kubeply.checks.cluster.registry import Reference, cluster_check, references, references_of
from kubeply.checks.cluster.services import SERVICE_PORT
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Finding, did_you_mean, listing
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.kube.services import MadeServices

_GATEWAY_API = "gateway.networking.k8s.io"
_GATEWAY = f"{_GATEWAY_API}/Gateway"
_INGRESS = "networking.k8s.io/Ingress"
_ROUTES = [f"{_GATEWAY_API}/{protocol}Route" for protocol in ("HTTP", "GRPC", "TCP", "TLS", "UDP")]
_WEBHOOKS = [
    "admissionregistration.k8s.io/MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/ValidatingWebhookConfiguration",
    "apiregistration.k8s.io/APIService",
]
_NO_BACKEND = "its requests fail"


@references([_INGRESS])
def of_ingress(manifest: Manifest) -> Iterator[Reference]:
    spec, namespace = manifest.spec, manifest.namespace
    paths = (path for rule in spec["rules"] for path in rule["http"]["paths"])
    for backend in (spec["defaultBackend"], *(path["backend"] for path in paths)):
        service = backend["service"]
        if service["port"]["name"].text != "use-annotation":  # AWS's way to name an action, and no Service
            yield Reference("Service", service["name"], namespace, _NO_BACKEND, is_fatal=False, holder=service)
    effect = "no controller serves it"
    yield Reference("networking.k8s.io/IngressClass", spec["ingressClassName"], None, effect, is_fatal=False)
    annotations = manifest.metadata["annotations"].fields
    is_issued = any(key.startswith(("cert-manager.io/", "kubernetes.io/tls-acme")) for key in annotations)
    for tls in spec["tls"]:
        yield _certificate(tls["secretName"], namespace, is_issued)


def _certificate(name: Node, namespace: str, is_issued: bool) -> Reference:
    if is_issued:
        return made("Secret", name, namespace)
    return Reference("Secret", name, namespace, "it is served with the wrong certificate, or none", is_fatal=False)


@references(_ROUTES)
def of_route(manifest: Manifest) -> Iterator[Reference]:
    for parent in manifest.spec["parentRefs"]:
        yield _by_gateway_rules(parent, manifest, _GATEWAY_API, "Gateway", "nothing serves the route")
    for rule in manifest.spec["rules"]:
        for backend in rule["backendRefs"]:
            yield _by_gateway_rules(backend, manifest, "", "Service", _NO_BACKEND)


def _by_gateway_rules(holder: Node, manifest: Manifest, group: str, kind: str, effect: str) -> Reference:
    group = holder["group"].text if "group" in holder else group
    kind = f"{group}/{holder['kind'].text or kind}".removeprefix("/")
    namespace = holder["namespace"].text or manifest.namespace
    return Reference(kind, holder["name"], namespace, effect, is_fatal=False, holder=holder)


@references([_GATEWAY])
def of_gateway(manifest: Manifest) -> Iterator[Reference]:
    yield Reference(f"{_GATEWAY}Class", manifest.spec["gatewayClassName"], None, "no controller serves it")
    is_issued = any(key.startswith("cert-manager.io/") for key in manifest.metadata["annotations"].fields)
    for listener in manifest.spec["listeners"]:
        for secret in listener["tls"]["certificateRefs"]:
            if secret["kind"].text in ("", "Secret"):
                yield _certificate(secret["name"], secret["namespace"].text or manifest.namespace, is_issued)


@references(_WEBHOOKS)
def of_webhooks(manifest: Manifest) -> Iterator[Reference]:
    for holder in (manifest.spec, *(webhook["clientConfig"] for webhook in manifest.node["webhooks"])):
        service, effect = holder["service"], "the API server's calls to it fail"
        yield Reference("Service", service["name"], service["namespace"].text, effect, is_fatal=False, holder=service)


@cluster_check([_INGRESS, *_ROUTES, *_WEBHOOKS])
def backends_have_the_port(manifest: Manifest, world: World) -> Iterator[Finding]:
    for reference in references_of(manifest):
        if reference.kind in ("Service", _GATEWAY) and (found := world.get(*_identity(reference))):
            yield from (_service_port if reference.kind == "Service" else _listener)(reference, found)
        elif reference.kind == "Service":
            yield from _made_by_operator(reference, world)


def _made_by_operator(reference: Reference, world: World) -> Iterator[Finding]:
    name = reference.at.text
    for stem in stems(name):
        for maker in map(world.manifest, world.referrers(MAKER, stem, reference.namespace)):
            trait = maker.kind.trait(MadeServices)
            if not trait or not (services := {each["metadata"]["name"].text: each for each in trait.of(maker)}):
                continue
            if name in services:
                yield from _service_port(reference, services[name])
            elif (
                any(name == stem + suffix or is_slip(name, stem + suffix) for suffix in trait.suffixes)
                and world.is_whole()
            ):
                message = f"the operator makes no Service `{name}` for `{label(maker.node)}`"
                help = f"it makes {listing(services)}"
                yield MISSING_OBJECT.warning(reference.at, message, help=help, note=reference.effect)


def _identity(reference: Reference) -> tuple[str, str, str | None]:
    return reference.kind, reference.at.text, reference.namespace


def _service_port(reference: Reference, service: Node) -> Iterator[Finding]:
    port, ports = reference.holder["port"], service["spec"]["ports"].items
    key, at = ("name", port["name"]) if port["name"] else ("port", port["number"] or port)
    if not at.text or not ports or service["spec"]["type"].text == "ExternalName":
        return
    if at.text not in (held := [each[key].text for each in ports if each[key]]):
        behind = next((each["port"].text for each in ports if each["targetPort"].text == at.text), "")
        numbers = listing(each["port"].text for each in ports)
        help = did_you_mean(at.text, held, or_list="use one of") if key == "name" else ""
        # Some Ingress controllers also match a Service's `targetPort`.
        yield (SERVICE_PORT.warning if behind else SERVICE_PORT.error)(
            at,
            f"the Service `{reference.at.text}` has no port `{at.text}`",
            help=f"that is its `targetPort`; name its `port`, {behind}" if behind else help or f"it has {numbers}",
            note=reference.effect,
            also=[("its ports are", service["spec"]["ports"])],
        )


def _listener(reference: Reference, gateway: Node) -> Iterator[Finding]:
    listeners = gateway["spec"]["listeners"]
    for key, its_key in (("sectionName", "name"), ("port", "port")):
        at, held = reference.holder[key], [each[its_key].text for each in listeners]
        if at.text and held and at.text not in held:
            yield SERVICE_PORT.error(
                at,
                f"the Gateway `{reference.at.text}` has no listener with the {its_key} `{at.text}`",
                help=f"it has {listing(held)}",
                note=reference.effect,
                also=[("its listeners are", listeners)],
            )
