"""The GPUs, CPUs and memory that a task's objects ask for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from kubeply.core.nodes import ABSENT, Node, shared
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import Pod, pods_of

# Thousandths of a unit, as integers so that sums are exact: the least and the most. Infinity is no cap.
Span = tuple[float, float]
Demand = dict[str, Span]

_NO_CAP = 2**31 - 1  # KubeRay's default `maxReplicas`


def add(total: Demand, more: Mapping[str, Span]) -> None:
    for name, (least, most) in more.items():
        so_far = total.get(name, (0, 0))
        total[name] = so_far[0] + least, so_far[1] + most


def demand_of(manifests: Sequence[Node]) -> Demand:
    total: Demand = {}
    for manifest in manifests:
        for asked, (least, most) in _pods(manifest, manifests):
            add(total, {name: (amount * least, amount * most) for name, amount in asked.items() if amount})
    return total


def _pods(manifest: Node, siblings: Sequence[Node]) -> Iterator[tuple[Mapping[str, int], Span]]:
    kind, spec = manifest["kind"].text, manifest["spec"]
    if kind == "PodTemplate" or spec["suspend"] or spec["runPolicy"]["suspend"]:
        return
    if kind == "TrainJob":
        nodes = _number(spec["trainer"]["numNodes"], 1)
        yield _asked(spec["trainer"]["resourcesPerNode"]), (nodes, nodes)
    for pod in pods_of(manifest):
        yield _asked_by_pod(pod.spec), _count(manifest, pod, siblings)


def _number(node: Node, default: int) -> int:
    return default if node.integer is None else max(node.integer, 0)


def _count(manifest: Node, pod: Pod, siblings: Sequence[Node]) -> Span:
    kind, spec = manifest["kind"].text, manifest["spec"]
    if pod.group:
        return _ray_workers(manifest, pod)
    if kind in ("Job", "CronJob"):
        job = spec if kind == "Job" else spec["jobTemplate"]["spec"]
        count = min(_number(job["parallelism"], 1), _number(job["completions"], _NO_CAP))
        return count if kind == "Job" else 0, count
    count = _number((pod.holder if pod.role else spec)["replicas"], 1)
    scaler = spec["elasticPolicy"] if pod.role == "worker" else ABSENT if pod.role else _scaler(manifest, siblings)
    if "maxReplicas" in scaler or "minReplicas" in scaler:
        most = _number(scaler["maxReplicas"], count)
        return _number(scaler["minReplicas"], most if pod.role else 1), most
    return count, count


def _scaler(manifest: Node, siblings: Sequence[Node]) -> Node:
    wanted = manifest["kind"].text, manifest["metadata"]["name"].text
    for other in siblings:
        target = other["spec"]["scaleTargetRef"]
        if other["kind"].text == "HorizontalPodAutoscaler" and (target["kind"].text, target["name"].text) == wanted:
            return other["spec"]
    return ABSENT


def _ray_workers(manifest: Node, pod: Pod) -> Span:
    group, cluster = pod.holder, manifest.at(*map(str, pod.path[:-3]))
    hosts = 0 if group["suspend"] else _number(group["numOfHosts"], 1)
    least, most = _number(group["minReplicas"], 0), _number(group["maxReplicas"], _NO_CAP)
    if not cluster["enableInTreeAutoscaling"]:
        least = most = min(max(_number(group["replicas"], 0), least), most)
    return least * hosts, math.inf if hosts and most >= _NO_CAP else most * hosts


def _is_counted(name: str) -> bool:
    return name in ("cpu", "memory") or name.endswith(("/gpu", "/tpu")) or name.startswith(("gpu.", "nvidia.com/mig-"))


@shared
def _asked(resources: Node) -> Mapping[str, int]:
    """Requests, for which limits stand in, as they do in Kubernetes."""
    stated = {**resources["limits"].fields, **resources["requests"].fields}
    return {name: _thousandths(node.text) for name, node in stated.items() if _is_counted(name)}


@shared
def _thousandths(text: str) -> int:
    return min(math.ceil((parse_quantity(text) or 0) * 1000), 2**80)


def _asked_by_pod(spec: Node) -> Mapping[str, int]:
    """As the scheduler counts: the containers and sidecars together, or the largest init container if that is more."""
    containers, inits = spec["containers"].items, spec["initContainers"].items
    if len(containers) == 1 and not inits and "resources" not in spec.fields:
        return _asked(containers[0]["resources"])
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for index, container in enumerate((*inits, *containers)):
        stays = index >= len(inits) or container["restartPolicy"].text == "Always"
        for name, amount in _asked(container["resources"]).items():
            peak[name] = max(peak.get(name, 0), running.get(name, 0) + amount)
            running[name] = running.get(name, 0) + amount * stays
    return peak | dict(_asked(spec["resources"]))
