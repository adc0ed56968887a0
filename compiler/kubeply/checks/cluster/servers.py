"""Model servers: probes that kill a load, variables that a Service sets, and arguments that no shell reads."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from kubeply.checks.cluster.listening import command_line, declared_ports, flagged_ports, mentions, probed_ports
from kubeply.checks.cluster.parallelism import parallelism_faults, process_faults
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import World
from kubeply.checks.injection import injection_of
from kubeply.checks.kubernetes.commands import variables_need_a_shell
from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.counting import count_of
from kubeply.kube.kinds import PROBES, Pod, containers_of
from kubeply.kube.manifest import Manifest

PROBE_KILLS_LOAD = Code(
    "probe-kills-load",
    trigger="A model server's liveness or startup probe gives up within two minutes of its start.",
    effect="The server answers only once its weights are loaded, so it is restarted for ever.",
    fix="Add a `startupProbe` whose `periodSeconds` times `failureThreshold` outlasts the slowest load.",
)
PROBE_PORT = Code(
    "probe-port",
    trigger="A probe tries a port that nothing else in its pod mentions, while the container declares another.",
    effect="The pod never becomes ready, or is restarted for ever.",
    fix="Probe the port that the program listens on, or list the probed one in `ports`.",
)
SERVICE_VARIABLE = Code(
    "service-variable",
    trigger="A Service's name makes Kubernetes set a variable, such as `VLLM_PORT`, that a server reads as its own.",
    effect="The server finds `tcp://...` where it expects a number, and exits.",
    fix="Rename the Service, or set `enableServiceLinks: false` in the pod.",
)
LOOPBACK_ONLY = Code(
    "loopback-only",
    trigger="A model server that has `ports` or a probe listens on `127.0.0.1` or `localhost`, as SGLang, "
    "TensorRT-LLM and MLflow do by default.",
    effect="Connections to the pod's address are refused.",
    fix="Write `--host=0.0.0.0`.",
)


class _Server(Struct, frozen=True):
    name: str
    command: str  # a pattern for its command line
    image: str = "$^"  # and one for an image that starts it
    service: str = ""  # the name of a Service whose `NAME_PORT` it would take for its own setting
    loads_weights: bool = True
    is_local: bool = False  # it listens on loopback unless it is given a `--host`


_SERVERS = (
    _Server("vLLM", r"\bvllm serve\b|\bvllm\.entrypoints\.", r"/vllm(-openai[-\w]*)?(:|@|$)", "vllm"),
    _Server("SGLang", r"\bsglang\.launch_server\b|\bsglang serve\b", service="sglang", is_local=True),
    _Server("Text Generation Inference", r"\btext-generation-launcher\b", r"/text-generation-inference(:|@|$)"),
    _Server("TensorRT-LLM", r"\btrtllm-serve\b", is_local=True),
    _Server("Triton", r"\btritonserver "),
    _Server("NIM", "$^", r"^nvcr\.io/nim/"),
    _Server(
        "MLflow", r"\bmlflow (server|ui)\b(?!.* (--port|-p)\b)", service="mlflow", loads_weights=False, is_local=True
    ),
)
_ANY_COMMAND = re.compile("vllm|sglang|text-generation|trtllm|triton|mlflow")
_LOOPBACK = r"(?<![\w-])--host(?:name)?[= ]+[\"']?(127\.0\.0\.1|localhost)\b"
# A file or a variable that stands for whole flags may give one, and only the first of several nodes serves.
_MAY_SET_HOST = (
    r"--host|\s-h\s|--config|disaggregated\b|--node[-_]rank[= ]+[1-9]|\$\{?[@*]|(?i:\$[{(]?\w*(args|flags|opts))"
)
_SHORTEST_LOAD = 120  # seconds
# Controllers and proxies answer these on a port of their own, which they seldom declare.
_SIDE_PATHS = ("healthz", "readyz", "livez")


@cluster_check()
def servers_can_start(manifest: Manifest, world: World) -> Iterator[Finding]:
    for pod in manifest.pods:
        for container in pod.spec["containers"].items:
            line, fields = command_line(container), container.fields
            server = _server(line, "" if fields.get("command") else fields.get("image", ABSENT).text)
            if not PROBES.isdisjoint(fields) and not injection_of(manifest.kind).added_ports:
                yield from _probe_ports(pod, container, server)
            if server:
                yield from _server_faults(manifest, pod, container, server, world)
            if server or "parallel" in line:
                yield from parallelism_faults(manifest, pod, container)
            if server or "--nproc" in line:
                yield from process_faults(pod, container)


@memoize
def _server(line: str, image: str) -> _Server | None:
    if not (_ANY_COMMAND.search(line) or _ANY_COMMAND.search(image) or "/nim/" in image):
        return None
    found = (
        each
        for each in _SERVERS
        if (line and re.search(each.command, line)) or (image and re.search(each.image, image))
    )
    return next(found, None)


def _server_faults(manifest: Manifest, pod: Pod, container: Node, server: _Server, world: World) -> Iterator[Finding]:
    if server.loads_weights:
        yield from _probe_waits(container, server)
    yield from _listens_to_itself(pod, container, server)
    if not container["command"] and not re.search(server.command, command_line(container)):
        for word in container["args"]:
            yield from variables_need_a_shell(word, container["env"].items)
    variable = f"{server.service.upper()}_PORT"
    if server.service and pod.spec["enableServiceLinks"].value is not False and not container["env"].named(variable):
        service = world.get("Service", server.service, manifest.namespace)
        has_address = service["spec"]["clusterIP"].text != "None" and service["spec"]["type"].text != "ExternalName"
        if service and has_address and variable not in command_line(container):
            yield SERVICE_VARIABLE.warning(
                container,
                f"the Service `{server.service}` sets `{variable}=tcp://...` here, which {server.name} misreads",
                help="set `enableServiceLinks: false` in the pod, or rename the Service",
                also=[("the Service is", service["metadata"]["name"])],
                role=pod.role,
            )


def _listens_to_itself(pod: Pod, container: Node, server: _Server) -> Iterator[Finding]:
    """With another container, or in a script, a proxy may stand before it."""
    flag = re.search(_LOOPBACK, command_line(container))
    is_alone = len(containers_of(pod.spec)) == 1 and not (pod.spec["hostNetwork"] or "&" in command_line(container))
    if not is_alone or not (container["ports"] or probed_ports(container)):
        return
    if flag:
        yield LOOPBACK_ONLY.warning(
            next(word for key in ("args", "command") for word in container[key] if flag[1] in word.text),
            f"{server.name} listens only on `{flag[1]}`, which no Service or probe can reach",
            help="listen on `0.0.0.0`",
            role=pod.role,
        )
    elif server.is_local and not re.search(_MAY_SET_HOST, command_line(container)) and not _sets_host(container):
        yield LOOPBACK_ONLY.warning(
            container["args"] or container["command"],
            f"with no `--host`, {server.name} listens only on loopback, which no Service or probe can reach",
            help="add `--host=0.0.0.0`",
            role=pod.role,
        )


def _sets_host(container: Node) -> bool:
    is_mlflow = "mlflow" in command_line(container)
    return is_mlflow and bool(container["envFrom"] or container["env"].named("MLFLOW_HOST"))


def _probe_waits(container: Node, server: _Server) -> Iterator[Finding]:
    key = "startupProbe" if container["startupProbe"] else "livenessProbe"
    probe = container[key]
    tries = count_of(probe["failureThreshold"], 3) or 3
    seconds = count_of(probe["initialDelaySeconds"], 0) + tries * (count_of(probe["periodSeconds"], 10) or 10)
    if any(action in probe for action in ("httpGet", "tcpSocket", "grpc")) and seconds < _SHORTEST_LOAD:
        help = "raise `failureThreshold`" if key == "startupProbe" else "add a `startupProbe` on the same port"
        yield PROBE_KILLS_LOAD.warning(
            probe,
            f"this restarts {server.name} after about {seconds} seconds, and it answers only once its model is loaded",
            help=f"{help}; `periodSeconds: 10` with `failureThreshold: 120` allows 20 minutes",
        )


def _probe_ports(pod: Pod, container: Node, server: _Server | None) -> Iterator[Finding]:
    flagged = flagged_ports(container)
    is_certain = bool(server and flagged)  # a model server has the one port, whatever `ports` says
    shown = flagged or declared_ports(container)
    for port in probed_ports(container) if shown else ():
        if port.text in shown:
            continue
        keys = ("command", "args", "env") if is_certain else ("command", "args", "env", "ports")
        others = [each for each in (*pod.spec["containers"], *pod.spec["initContainers"]) if each is not container]
        if mentions([*(container[key] for key in keys), *others, pod.template["metadata"]], port.text):
            continue
        if is_certain or not _may_have_another_port(pod, container, port):
            yield PROBE_PORT.warning(
                port,
                f"this probes port {port.text}, but the container declares only {listing(shown)}",
                help=f"probe port {shown[0]}"
                + ("" if is_certain else f", or list {port.text} in `ports` if it listens there"),
                role=pod.role,
            )


def _may_have_another_port(pod: Pod, container: Node, port: Node) -> bool:
    action = next((container[key]["httpGet"] for key in PROBES if container[key]["httpGet"]["port"] is port), None)
    if action and action["path"].text.rstrip("/").endswith(_SIDE_PATHS) and not flagged_ports(container):
        return True
    mounted = (pod.spec["volumes"].named(mount["name"].text) for mount in container["volumeMounts"])
    return bool(container["envFrom"]) or any("configMap" in each or "secret" in each for each in mounted)
