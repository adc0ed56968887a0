"""The ports that Services and monitors reach on the pods that they select."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from kubeply.checks.cluster.index import Question, label_pairs, labelled
from kubeply.checks.cluster.listening import declared_ports, flagged_ports, mentions, probed_ports
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.selectors import MOST_MATCHES, POD_MONITOR, SERVICE_MONITOR, watched_namespaces
from kubeply.checks.cluster.world import World, namespace_of
from kubeply.checks.injection import injection_of
from kubeply.core.diagnostics import Code, Finding, did_you_mean, listing
from kubeply.core.nodes import Node
from kubeply.kube.kinds import PROBES, Pod, containers_of
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

SERVICE_PORT = Code(
    "service-port",
    trigger="A Service, monitor, Ingress, route, webhook or URL names a port that the pods, Service or Gateway behind "
    "it lack; or a Service also selects pods that do not serve.",
    effect="Requests fail, or nothing is scraped.",
    fix="Use the port that the message lists, or narrow the selector.",
)

_SHOW_PORTS = PROBES | {"ports"}
Selected = Sequence[tuple[Manifest, Pod]]


@cluster_check(["Service"])
def pods_have_the_port(manifest: Manifest, world: World) -> Iterator[Finding]:
    spec = manifest.spec
    if not spec["selector"].fields or spec["type"].text == "ExternalName":
        return
    selected = list(islice(world.pods(labels_of(spec["selector"]), manifest.namespace), MOST_MATCHES))
    if not _can_be_judged(selected):
        return
    targets = [port["targetPort"] or port["port"] for port in spec["ports"]]
    for target in targets:
        if target.integer is None and target.text:
            yield from _named_port(target, selected, "the Service has no endpoints for this port")
    # A headless Service forwards nothing, and an operator that adds ports has its programs listen on more.
    if spec["clusterIP"].text != "None" and not any(injection_of(owner.kind).added_ports for owner, _ in selected):
        yield from _numbered_ports(spec["selector"], targets, selected)


def _can_be_judged(selected: Selected) -> bool:
    kinds = (owner.kind for owner, _ in selected)
    are_whole = all(
        kind.is_described and not (kind.layout.is_mapped or injection_of(kind).is_partial) for kind in kinds
    )
    return 0 < len(selected) < MOST_MATCHES and are_whole


def _ports(selected: Selected) -> list[Node]:
    return [port for _, pod in selected for container in containers_of(pod.spec) for port in container["ports"]]


def _named_port(target: Node, selected: Selected, effect: str) -> Iterator[Finding]:
    names = {port["name"].text for port in _ports(selected) if port["name"]}
    if target.text in names or any(target.text in injection_of(owner.kind).added_ports for owner, _ in selected):
        return
    owner, pod = selected[0]
    yield SERVICE_PORT.warning(
        target,
        f"the pods of `{label(owner.node)}` have no port called `{target.text}`",
        help=did_you_mean(target.text, names, or_list="they have") or "give a container's port that name",
        note=effect,
        also=[("the container is", pod.main)],
    )


def _signs(pod: Pod) -> set[str]:
    signs: set[str] = set()
    for each in containers_of(pod.spec):
        signs.update(flagged_ports(each))
        if not _SHOW_PORTS.isdisjoint(each.fields):
            signs.update(declared_ports(each), [port.text for port in probed_ports(each)])
    return signs


def _numbered_ports(selector: Node, targets: Sequence[Node], selected: Selected) -> Iterator[Finding]:
    numbers = [target for target in targets if target.integer]
    signs = [_signs(pod) for _, pod in selected] if numbers else []
    for target in numbers if any(signs) else ():
        serving = [each for each, its in zip(selected, signs, strict=True) if _may_serve(each[1], its, target.text)]
        if not serving:
            yield from _wrong_number(target, targets, selected, set().union(*signs))
        elif len(serving) < len(selected) and len(numbers) == len(targets):
            idle = (each for each in selected if not any(mentions([each[1].template], n.text) for n in numbers))
            if (other := next(idle, None)) and target.text in set().union(*signs):
                yield _strays(selector, target, serving[0], other)
                return


def _may_serve(pod: Pod, signs: set[str], port: str) -> bool:
    return port in signs or mentions([pod.template], port)


def _wrong_number(target: Node, targets: Sequence[Node], selected: Selected, signs: set[str]) -> Iterator[Finding]:
    """Only where the pods show a port that the Service leaves unused, which is then likely the one that was meant."""
    used = {each.text for each in targets}
    used |= {port["containerPort"].text for port in _ports(selected) if port["name"].text in used}
    if spare := sorted(signs - used, key=lambda port: (len(port), port)):
        owner, pod = selected[0]
        yield SERVICE_PORT.warning(
            target,
            f"this goes to {target.text}, but the pods of `{label(owner.node)}` declare only {listing(sorted(signs))}",
            help=f"write `targetPort: {spare[0]}`, or list {target.text} in the pod's `ports` if it listens there",
            also=[("the container is", pod.main)],
        )


def _strays(selector: Node, target: Node, serving: tuple[Manifest, Pod], idle: tuple[Manifest, Pod]) -> Finding:
    own, others = (labels_of(pod.template["metadata"]["labels"]) for _, pod in (serving, idle))
    telling = next((f"`{key}: {value}`" for key, value in own.items() if others.get(key) != value), "")
    role = f"{idle[1].role} " if idle[1].role else ""
    return SERVICE_PORT.warning(
        selector,
        f"this also selects the {role}pods of `{label(idle[0].node)}`, which do not seem to serve port {target.text}",
        help=f"add {telling} to the selector" if telling else "select by a label that only the serving pods have",
        note="the requests that reach them fail",
        also=[("their labels are", idle[1].template["metadata"]["labels"])],
    )


@cluster_check([POD_MONITOR])
def monitored_pods_have_the_port(manifest: Manifest, world: World) -> Iterator[Finding]:
    selector = manifest.spec["selector"]
    found = (each for namespace in watched_namespaces(manifest) for each in world.selected(selector, namespace))
    if selector["matchLabels"] and _can_be_judged(selected := list(islice(found, MOST_MATCHES))):
        for endpoint in manifest.spec["podMetricsEndpoints"]:
            if endpoint["port"].text:
                yield from _named_port(endpoint["port"], selected, "nothing is scraped")
            elif number := endpoint["portNumber"] or endpoint["targetPort"]:
                yield from _scraped_port(number, selected)


@cluster_check([SERVICE_MONITOR])
def monitored_services_have_the_port(manifest: Manifest, world: World) -> Iterator[Finding]:
    selector = manifest.spec["selector"]
    if not (pairs := label_pairs(selector["matchLabels"])):
        return
    questions = (Question(labelled(namespace, "Service"), pairs) for namespace in watched_namespaces(manifest))
    found = list(islice((each for question in questions for each in world.ask(question)), MOST_MATCHES))
    services = [each for each in found if selects(selector, labels_of(each["metadata"]["labels"]))]
    names = {port["name"].text for service in services for port in service["spec"]["ports"] if port["name"]}
    for endpoint in manifest.spec["endpoints"] if services and len(found) < MOST_MATCHES else ():
        if (port := endpoint["port"]).text and port.text not in names:
            yield SERVICE_PORT.warning(
                port,
                f"`{label(services[0])}` has no port called `{port.text}`",
                help=did_you_mean(port.text, names, or_list="name one of") or "give the Service's port that `name`",
                note="nothing is scraped",
                also=[("its ports are", services[0]["spec"]["ports"])],
            )
        elif not port.text and endpoint["targetPort"].text:
            yield from _monitored_target(endpoint["targetPort"], services, world)


def _monitored_target(target: Node, services: Sequence[Node], world: World) -> Iterator[Finding]:
    """Prometheus compares a monitor's `targetPort` with the ports that containers declare, and not the Service's."""
    selected: list[tuple[Manifest, Pod]] = []
    for service in services:
        if not (labels := labels_of(service["spec"]["selector"])):
            return
        selected += islice(world.pods(labels, namespace_of(service)), MOST_MATCHES)
    ports = (port for service in services for port in service["spec"]["ports"])
    front = next((port["name"].text for port in ports if target.text in (port["port"].text, port["name"].text)), "")
    for finding in _scraped_port(target, selected) if _can_be_judged(selected) else ():
        yield finding._replace(help=f"to name the Service's port, write `port: {front}`") if front else finding


def _scraped_port(target: Node, selected: Selected) -> Iterator[Finding]:
    declared = dict.fromkeys(port["containerPort"].text for port in _ports(selected))
    if target.integer is None:
        yield from _named_port(target, selected, "nothing is scraped")
    elif target.text not in declared and not any(injection_of(owner.kind).added_ports for owner, _ in selected):
        yield SERVICE_PORT.warning(
            target,
            f"this must be a port that a container declares, and the pods of `{label(selected[0][0].node)}` declare "
            + (f"only {listing(declared)}" if declared else "none"),
            help="use one of those, or list it in the container's `ports`",
            note="nothing is scraped",
            also=[("the container is", selected[0][1].main)],
        )
