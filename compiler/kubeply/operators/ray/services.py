"""The Services that KubeRay makes, and the edits for which it replaces the pods behind them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from kubeply.checks.common import is_true
from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, Source, node_of
from kubeply.kube.dependents import suffixed
from kubeply.kube.manifest import Manifest
from kubeply.kube.services import MadeServices
from kubeply.operators.ray.pods import cluster_of

METRICS_PORT = 8080
_DEFAULT_PORTS = {"client": 10001, "gcs-server": 6379, "dashboard": 8265, "serve": 8000}
_SCALING = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy")


class Service(Struct, frozen=True):
    suffix: str  # of the object's name; empty where the name is made at random
    spec: Node
    own: Node = ABSENT  # the `headService` or `serveService` that it is made from
    own_name: Node = ABSENT


def services_of(ray: Manifest) -> Iterator[Service]:
    head, kind, version = cluster_of(ray)["headGroupSpec"], ray.kind.name, ray.target.version("kuberay")
    if not head:
        return
    declared, sort = head.at("template", "spec", "containers").first["ports"], head["serviceType"]
    own = head["headService"]
    spec = _head_spec(own["spec"], sort, declared)
    yield Service("-head-svc" * (kind == "RayCluster"), spec, own, own["metadata"]["name"])
    if kind == "RayService" or (kind == "RayJob" and version >= (1, 5)):  # a copy, which outlives each cluster
        yield Service("-head-svc", spec, own)
    if kind == "RayService" or is_true(ray.metadata["annotations"]["ray.io/enable-serve-service"]):
        own = ray.spec["serveService"]
        spec = _serve_spec(own["spec"], sort, declared, version >= (1, 6))
        yield Service("-serve-svc", spec, own, own["metadata"]["name"])


@memoize
def added_port(name: str, key: str, number: int) -> Node:
    return node_of({"name": name, key: number}, Origin(Source(f"KubeRay's own `{name}` port", is_shipped=True)))


def _head_ports(declared: Node) -> dict[str, Node]:
    """By name. Each is TCP, whatever the container says."""
    ports = {}
    for port in declared:
        name = port["name"] or node_of(f"{port['containerPort'].text}-port", port.origin)
        ports[name.text] = node_of({"name": name, "port": port["containerPort"]}, port.origin)
    for key, number in {**({} if ports else _DEFAULT_PORTS), "metrics": METRICS_PORT}.items():
        ports.setdefault(key, added_port(key, "port", number))
    return ports


@memoize
def _head_spec(own: Node, sort: Node, declared: Node) -> Node:
    return _spec(own, sort, [*own["ports"], *_head_ports(declared).values()])


@memoize
def _serve_spec(own: Node, sort: Node, declared: Node, keeps_own_ports: bool) -> Node:
    ports = _head_ports(declared)
    if keeps_own_ports:
        serving = [own["ports"].named(name) or ports[name] for name in ports if name.partition("-")[0] == "serve"]
        return _spec(own, sort, serving or own["ports"].items)
    port = ports.get("serve") or own["ports"].named("serve")
    return _spec(own, sort, [node_of({key: port[key] for key in ("name", "port")}, port.origin)] if port else [])


def _spec(own: Node, sort: Node, ports: Sequence[Node]) -> Node:
    return node_of({**own.fields, "type": own["type"] or sort or "ClusterIP", "ports": ports}, own.origin)


def made_services(ray: Manifest) -> list[Node]:
    named = ((each.own_name or suffixed(ray.name, each.suffix), each) for each in services_of(ray))
    return [
        node_of({"metadata": {"name": name}, "spec": each.spec}, ray.name.origin)
        for name, each in named
        if each.own_name or each.suffix
    ]


def replaces_cluster(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    """Counts, tolerations and added groups are applied to the running cluster, if they are applied at all."""
    is_service = new["kind"].text == "RayService"
    strategy = new["spec"]["upgradeStrategy"]["type"].text
    if strategy == "None" if is_service else strategy != "Recreate":
        return False
    root = ("spec", "rayClusterConfig") if is_service else ("spec",)
    has_more = len(new.at(*root, "workerGroupSpecs").items) > len(old.at(*root, "workerGroupSpecs").items)
    for path in (path[len(root) :] for path in paths if path[: len(root)] == root):
        is_group = path[:1] == ("workerGroupSpecs",)
        is_scaling = is_group and (path[2] in _SCALING if path[2:] else has_more and is_service)
        if not (is_scaling or "upgradeStrategy" in path or "tolerations" in path or "schedulingGates" in path):
            return True
    return False


SERVICES = MadeServices(made_services, ("-head-svc", "-serve-svc"))
