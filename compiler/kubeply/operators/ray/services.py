"""The Services that KubeRay makes, and the edits for which it replaces the pods behind them."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.checks.common import is_true
from kubeply.core.fields import Path
from kubeply.core.nodes import Node, node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.services import MadeServices
from kubeply.operators.ray.pods import cluster_of

_DEFAULT_PORTS = {"client": 10001, "gcs-server": 6379, "dashboard": 8265, "serve": 8000}
_SCALING = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy")


def made_services(ray: Manifest) -> list[Node]:
    head = cluster_of(ray)["headGroupSpec"]
    declared = head.at("template", "spec", "containers").first["ports"]
    ports: list[object] = [{"name": port["name"], "port": port["containerPort"]} for port in declared]
    ports = ports or [{"name": name, "port": number} for name, number in _DEFAULT_PORTS.items()]
    usual = node_of([*ports, {"name": "metrics", "port": 8080}], (declared or head).origin)
    services = []
    if head and (ray.kind.name != "RayJob" or ray.target.version("kuberay") >= (1, 5)):
        services.append(_service(ray, "-head-svc", head["headService"], usual.items))
    if ray.kind.name == "RayService" or is_true(ray.metadata["annotations"]["ray.io/enable-serve-service"]):
        serving = [port for port in usual if port["name"].text.partition("-")[0] == "serve"]
        services.append(_service(ray, "-serve-svc", ray.spec["serveService"], serving))
    return services


def _service(ray: Manifest, suffix: str, own: Node, ports: Sequence[Node]) -> Node:
    """Releases join an object's own ports with the head's in different ways, so it has them all here."""
    is_renamed = own["metadata"]["name"] and (suffix, ray.kind.name) != ("-head-svc", "RayJob")
    name = own["metadata"]["name"] if is_renamed else node_of(ray.name.text + suffix, ray.name.origin)
    return node_of({"metadata": {"name": name}, "spec": {"ports": [*own["spec"]["ports"], *ports]}}, ray.name.origin)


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
