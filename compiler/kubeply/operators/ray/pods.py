"""The pods that KubeRay makes: how many, and what it adds to them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from kubeply.checks.habits import PodHabits
from kubeply.core.nodes import Node
from kubeply.kube.counting import LARGEST_COUNT, PodSet, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest


def pod_sets(ray: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    is_suspended = bool(ray.spec["suspend"])
    for pod in ray.pods:
        if pod.role != "worker":
            yield PodSet(pod, 1, 1, is_suspended, gang=int(pod.role == "head"))
            continue
        group, cluster = pod.holder, ray.node.at(*map(str, pod.path[:-3]))
        hosts = count_of(group["numOfHosts"], 1)
        fewest = least = count_of(group["minReplicas"], 0)
        most = count_of(group["maxReplicas"], LARGEST_COUNT)
        if not cluster["enableInTreeAutoscaling"]:
            least = most = min(max(count_of(group["replicas"], 0), least), most)
        cap = math.inf if hosts and most >= LARGEST_COUNT else most * hosts
        yield PodSet(pod, least * hosts, cap, is_suspended or bool(group["suspend"]), gang=fewest * hosts)


def _drops_mounts(ray: Manifest, pod: Pod) -> str:
    is_dropped = pod.role != "submitter" and ray.target.version("kuberay") < (1, 2)
    return "KubeRay before 1.2 drops the mount without a word" if is_dropped else ""


def _joins_command(pod: Pod, container: Node) -> bool:
    overwrites = pod.template.at("metadata", "annotations", "ray.io/overwrite-container-cmd").text.lower() == "true"
    return pod.role != "submitter" and container is pod.spec["containers"].first and not overwrites


HABITS = PodHabits(
    added_volumes=("shared-mem", "ray-logs"),
    added_ports=("metrics",),
    mounts_shared_memory=True,
    drops_mounts=_drops_mounts,
    joins_command=_joins_command,
    decides_success=lambda ray, pod: pod.role == "submitter",
)
