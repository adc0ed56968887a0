"""A container on its own: its image, ports, probes and hooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kubeply.checks.kubernetes.environment import variables_resolve
from kubeply.checks.kubernetes.volumes import mounts_are_consistent
from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    DNS_LABEL,
    DUPLICATE_ITEM,
    FILLED,
    NOT_NEGATIVE,
    PORT_NAME,
    PORT_NUMBER,
    POSITIVE,
    Form,
    check_fields,
    exactly_one,
    filled,
    one_of,
    port_or_name,
    quoted,
    unique,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.target import Target

INVALID_IMAGE = Code(
    "invalid-image",
    trigger="An `image` is not an image reference: it has spaces, capitals, an empty tag, a scheme or a placeholder.",
    effect="The API server accepts most of these, and the pod then waits for ever in `InvalidImageName`.",
    fix="Write `REGISTRY/NAME:TAG` or `REGISTRY/NAME@sha256:DIGEST`.",
)

_HOST_PART = r"[a-zA-Z0-9](?:[-a-zA-Z0-9]*[a-zA-Z0-9])?"
_PATH_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = Form(
    INVALID_IMAGE,
    rf"(?:(?:{_HOST_PART}(?:\.{_HOST_PART})*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?/)?{_PATH_PART}(?:/{_PATH_PART})*"
    r"(?::[A-Za-z0-9_][-A-Za-z0-9_.]{0,127})?(?:@(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    520,
    "write `REGISTRY/NAME:TAG`, with the name in lower case and the tag of letters, digits, `_`, `.` and `-`",
)
_HEADER_NAME = Form(INVALID_VALUE, "[-A-Za-z0-9]+", 10**6, "use letters, digits and `-`")


def _image(node: Node, key: str) -> Sequence[Finding]:
    text = node.text
    if type(node.value) is not str or not text or _IMAGE.accepts(text):
        return ()
    if text != text.strip():
        help = "remove the space or line break around it"
    elif "://" in text:
        help = f"remove `{text.partition('://')[0]}://`"
    elif any(mark in text for mark in "${<"):
        help = "fill in the placeholder: Kubernetes expands nothing in `image`"
    else:
        help = "add the tag, or remove the `:`" if text.endswith(":") else _IMAGE.help
    return (INVALID_IMAGE.error(node, f"{quoted(text)} is not an image reference", help=help),)


def port_key(port: Node, number: str = "containerPort") -> str:
    return f"{port[number].text}/{port['protocol'].text or 'TCP'}"


@memoize
def _ports(ports: Node, key: str) -> Sequence[Finding]:
    findings = list(unique(ports, "name", "ports"))
    first: dict[tuple[str, ...], Node] = {}
    for port in ports:
        # One port may be published on several of the host's.
        identity = port_key(port), port["hostPort"].text, port["hostIP"].text
        if identity in first and port["containerPort"]:
            message = f"the port {port_key(port)} is listed twice, which server-side apply refuses"
            also = [("the first is", first[identity])]
            findings.append(DUPLICATE_ITEM.warning(port, message, help="remove one", also=also))
        first.setdefault(identity, port)
    return findings


def _succeeds_once(probe: Node, key: str) -> Iterator[Finding]:
    if (probe["successThreshold"].integer or 0) > 1:
        message = f"`successThreshold` must be 1 in a `{key}`"
        yield INVALID_VALUE.error(probe["successThreshold"], message, help="remove it")


def _kills_nothing(probe: Node, key: str) -> Iterator[Finding]:
    if "terminationGracePeriodSeconds" in probe:
        message = f"a `{key}` stops no container, so it takes no `terminationGracePeriodSeconds`"
        yield INVALID_VALUE.error(probe["terminationGracePeriodSeconds"], message, help="remove it")


check_fields(
    "Container",
    name=filled(DNS_LABEL),
    image=_image,
    ports=_ports,
    livenessProbe=_succeeds_once,
    startupProbe=_succeeds_once,
    readinessProbe=_kills_nothing,
    resizePolicy=lambda policies, key: unique(policies, "resourceName", "resize policies"),
)


@check_value("Container")
def container_is_consistent(container: Node, target: Target) -> Sequence[Finding]:
    fields = container.fields
    is_privileged = "securityContext" in fields and fields["securityContext"]["privileged"].value is True
    mounts, devices = fields.get("volumeMounts", ABSENT), fields.get("volumeDevices", ABSENT)
    variables = variables_resolve(fields.get("env", ABSENT), fields.get("envFrom", ABSENT))
    return [*mounts_are_consistent(mounts, devices, is_privileged), *variables]


@check_value("Probe")
def probe_has_one_handler(probe: Node, target: Target) -> Iterator[Finding]:
    return exactly_one(probe, ("exec", "httpGet", "tcpSocket", "grpc"), "handler")


@check_value("LifecycleHandler")
def hook_has_one_handler(hook: Node, target: Target) -> Iterator[Finding]:
    return exactly_one(hook, ("exec", "httpGet", "sleep", "tcpSocket"), "handler")


@check_value("SleepAction")
def sleep_takes_time(sleep: Node, target: Target) -> Iterable[Finding]:
    return (NOT_NEGATIVE if target.kubernetes >= (1, 33) else POSITIVE)(sleep["seconds"], "seconds")


check_fields("ContainerPort", name=PORT_NAME, containerPort=PORT_NUMBER, hostPort=unless_zero(PORT_NUMBER))
check_fields(
    "ContainerResizePolicy",
    resourceName=one_of("cpu", "memory"),
    restartPolicy=one_of("NotRequired", "RestartContainer"),
)
check_fields(
    "Probe",
    initialDelaySeconds=NOT_NEGATIVE,
    timeoutSeconds=NOT_NEGATIVE,
    periodSeconds=NOT_NEGATIVE,
    successThreshold=NOT_NEGATIVE,
    failureThreshold=NOT_NEGATIVE,
    terminationGracePeriodSeconds=POSITIVE,
)
check_fields("ExecAction", needs=["command"])
check_fields("HTTPGetAction", "TCPSocketAction", port=port_or_name)
check_fields("GRPCAction", port=PORT_NUMBER)
check_fields("HTTPHeader", name=filled(_HEADER_NAME))
check_fields("ResourceClaim", name=FILLED, request=DNS_LABEL)
