"""The head's Service, through which KubeRay, the submitter and the workers reach it."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import not_one_of, whole_number
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.operators.ray.checks.model import Ray, ray_check

RAY_HEAD_PORTS = Code(
    "ray-head-ports",
    trigger="A Ray head's `ports` omit one of Ray's own or have it elsewhere, or two Services get one `nodePort`.",
    effect="Declared ports replace all the Service's defaults, so jobs are not submitted or workers cannot join.",
    fix="Declare `gcs-server` 6379, `dashboard` 8265, `client` 10001 and `serve` 8000. "
    "A Task with a `type` gets them automatically.",
    versions="KubeRay, all",
)
RAY_DASHBOARD = Code(
    "ray-dashboard",
    trigger="`rayStartParams` turns off or hides a dashboard that KubeRay needs, or moves a port that it probes.",
    effect="KubeRay cannot submit the job or deploy the applications, or its probes restart the pod for ever.",
    fix="Remove the parameter, or give the container probes of its own.",
    versions="KubeRay, all; its probes have fixed ports from 1.1 to 1.5",
)

_REPLACED = "any `ports` on the head's first container replace all of the Service's defaults"


@ray_check(role="head")
def head_ports(ray: Ray) -> Iterator[Finding]:
    ports, params = ray.head.main["ports"], ray.head.holder["rayStartParams"]
    if not ports and not params:
        return
    # A RayCluster works without its dashboard, though nobody can submit to it.
    report = RAY_HEAD_PORTS.warning if ray.kind == "RayCluster" else RAY_HEAD_PORTS.error
    has_proxy = len(ray.head.spec["containers"].items) > 1
    own_ports = ray.head.holder.at("headService", "spec", "ports")
    dashboard = ports.named("dashboard")["containerPort"] or own_ports.named("dashboard")["port"]
    moved = params["dashboard-port"]
    listens = whole_number(moved.text or "8265")
    help = f"declare `{{name: dashboard, containerPort: {listens or 8265}}}`"
    if ports.items and not dashboard and params["include-dashboard"].text.lower() != "false":
        yield report(ports, "`ports` has none named `dashboard`, by which KubeRay finds Ray", note=_REPLACED, help=help)
    elif listens and (dashboard.integer or 8265) != listens and not has_proxy:
        message = f"Ray's `dashboard-port` is {listens}, but the Service's `dashboard` is {dashboard.integer or 8265}"
        yield report(
            dashboard or moved, message, help=help, also=[("it is moved", moved)] if dashboard and moved else []
        )
    if ray.workers and _has_cluster_ip(ray):
        yield from _gcs_port(ports, own_ports, params["port"])
    if ray.kind == "RayService" and ports.items:
        served = ports.named("serve") or ray.spec.at("serveService", "spec", "ports").named("serve")
        if not served:
            message = "`ports` has none named `serve`, so KubeRay creates no Service for Ray Serve"
            yield report(ports, message, note=_REPLACED, help="declare `{name: serve, containerPort: 8000}`")


@ray_check()
def service_type(ray: Ray) -> Iterator[Finding]:
    """KubeRay copies it into the head's Service, which the API server then refuses."""
    return not_one_of(ray.head.holder, "serviceType", ("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"))


@ray_check(["RayJob", "RayService"], role="head")
def node_port_is_used_once(ray: Ray) -> Iterator[Finding]:
    for port in ray.head.holder.at("headService", "spec", "ports"):
        if port["nodePort"] and (ray.kind == "RayService" or ray.version >= (1, 5)):
            message = (
                f"KubeRay makes two Services from a {ray.kind}'s `headService`, and only one can have a `nodePort`"
            )
            yield RAY_HEAD_PORTS.warning(port["nodePort"], message, help="move the port to a Service of your own")


def _has_cluster_ip(ray: Ray) -> bool:
    """A headless Service, the default from 1.2 where there is no `headService`, passes every port."""
    holder = ray.head.holder
    if "headService" in holder:
        return holder.at("headService", "spec", "clusterIP").text != "None"
    return ray.version < (1, 2) or holder["serviceType"].text not in ("", "ClusterIP")


def _gcs_port(ports: Node, own_ports: Node, moved: Node) -> Iterator[Finding]:
    listens = whole_number(moved.text or "6379")
    served = [port["containerPort"].integer for port in ports] or [6379]
    if listens and listens not in served and not own_ports.named(str(listens), "port"):
        message = f"the head's `ports` lack {listens}, which workers join through"
        help = f"declare `{{name: gcs-server, containerPort: {listens}}}`"
        yield RAY_HEAD_PORTS.error(ports or moved, message, note=_REPLACED, help=help)


@ray_check()
def dashboard_in_reach(ray: Ray) -> Iterator[Finding]:
    for pod in ray.pods:
        params = pod.holder["rayStartParams"]
        if not params:
            continue
        has_proxy = len(pod.spec["containers"].items) > 1
        probed = {"dashboard-agent-listen-port": "52365"}
        if pod is ray.head and not has_proxy:
            probed["dashboard-port"] = "8265"
        if (1, 1) <= ray.version < (1, 6) and not (pod.main["livenessProbe"] and pod.main["readinessProbe"]):
            for key, fixed in probed.items():
                if params[key].text not in ("", fixed):
                    message = f"this KubeRay's probes ask port {fixed}, wherever `{key}` moves it"
                    help = "remove it, or set `livenessProbe` and `readinessProbe`"
                    yield RAY_DASHBOARD.warning(params[key], message, help=help)
        if pod is not ray.head or ray.kind == "RayCluster":
            continue
        if params["include-dashboard"].text.lower() == "false":
            message = f"`include-dashboard` is off, but KubeRay runs a {ray.kind} through the dashboard"
            yield RAY_DASHBOARD.error(params["include-dashboard"], message, help="remove it")
        elif params["dashboard-host"].text in ("127.0.0.1", "localhost") and not has_proxy:
            message = "this `dashboard-host` hides the dashboard from KubeRay, which is outside the pod"
            yield RAY_DASHBOARD.error(params["dashboard-host"], message, help="remove it, or write `0.0.0.0`")
