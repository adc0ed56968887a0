"""The pods that KubeRay makes: how many, and what it adds to them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubeply.checks.embedded import embedded_manifest
from kubeply.checks.injection import PodInjection
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, node_of
from kubeply.kube.containers import with_containers
from kubeply.kube.counting import LARGEST_COUNT, PodSet, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

AUTOSCALER, COLLECTOR, SUBMITTER = "autoscaler", "ray-history-collector", "ray-job-submitter"
ADDED_VOLUMES = ("shared-mem", "ray-logs", "ray-token", "ray-tls", "gcs-storage")  # each only in some pods
SUBMITTER_SIZE = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_AUTOSCALER_SIZE = {side: {"cpu": "500m", "memory": "512Mi"} for side in ("requests", "limits")}
_WAITER_SIZE = {side: {"cpu": "200m", "memory": "256Mi"} for side in ("requests", "limits")}
_COLLECTOR_SIZE = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}}
_OPTIONS = ("image", "imagePullPolicy", "resources", "env", "envFrom", "volumeMounts", "securityContext")
_COPIED_TO_WAITER = ("image", "imagePullPolicy", "env", "volumeMounts", "securityContext")
_CLUSTER_KEYS = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}


def cluster_of(ray: Manifest) -> Node:
    """The spec of its RayCluster."""
    key = _CLUSTER_KEYS.get(ray.kind.name)
    return ray.spec[key] if key else ray.spec


def scheduled_job(cron_job: Manifest) -> Manifest:
    return embedded_manifest(cron_job, "ray.io/v1", "RayJob", cron_job.spec["jobTemplate"])


def pod_sets(ray: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    is_suspended = bool(ray.spec["suspend"])
    # An upgrade starts a whole new cluster beside the old one.
    doubles = ray.kind.name == "RayService" and ray.spec["upgradeStrategy"]["type"].text in ("", "NewCluster")
    for pod in () if ray.spec["clusterSelector"] else ray.pods:
        if pod.role != "submitter":
            pods = _head(ray, pod) if pod.role == "head" else _workers(ray, pod)
            if is_suspended or doubles:
                pods = pods._replace(is_suspended=is_suspended or pods.is_suspended, surge=pods.least * doubles)
            yield pods
    if ray.kind.name == "RayJob" and ray.spec["submissionMode"].text in ("", "K8sJobMode"):
        yield _submitter(ray)._replace(is_suspended=is_suspended)


def scheduled_pod_sets(cron_job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    """One run, as for a CronJob."""
    for pods in pod_sets(scheduled_job(cron_job), neighbours):
        path = ("spec", "jobTemplate", *pods.pod.path[1:])
        is_suspended = pods.is_suspended or bool(cron_job.spec["suspend"])
        yield pods._replace(pod=replace(pods.pod, path=path), least=0, is_suspended=is_suspended)


def added_containers(ray: Manifest, pod: Pod) -> tuple[list[Node], dict[str, str]]:
    """Of a head or a worker, each with the field that shapes it."""
    cluster, mode = cluster_of(ray), ray.spec["submissionMode"]
    containers, added = _collector(cluster)
    if pod.role == "head" and (switch := cluster["enableInTreeAutoscaling"]):
        usual = {"name": AUTOSCALER, "image": pod.main["image"], "resources": _AUTOSCALER_SIZE}
        options = cluster["autoscalerOptions"]
        containers.append(node_of(usual | _stated(options, _OPTIONS), (options or switch).origin))
        added[AUTOSCALER] = "autoscalerOptions"
    if pod.role == "head" and mode.text == "SidecarMode":
        containers.append(_submitting(pod.main["image"], mode))
        added[SUBMITTER] = ""
    return containers, added


def _head(ray: Manifest, pod: Pod) -> PodSet:
    containers, added = added_containers(ray, pod)
    return PodSet(with_containers(pod, containers), 1, 1, gang=1, added=added)


def _workers(ray: Manifest, pod: Pod) -> PodSet:
    group, cluster = pod.holder, cluster_of(ray)
    hosts = count_of(group["numOfHosts"], 1)
    fewest = least = count_of(group["minReplicas"], 0)
    most = count_of(group["maxReplicas"], LARGEST_COUNT)
    if not cluster["enableInTreeAutoscaling"]:
        least = most = min(max(count_of(group["replicas"], 0), least), most)
        # A job is submitted only once all its workers run.
        if ray.kind.name == "RayJob" or "minReplicas" not in group:
            fewest = least
    containers, added = added_containers(ray, pod)
    waiter = {"name": "wait-gcs-ready", "resources": _waiter_size(pod.main.origin)} | _stated(
        pod.main, _COPIED_TO_WAITER
    )
    return PodSet(
        with_containers(pod, containers, [node_of(waiter, pod.main.origin)]),
        least * hosts,
        math.inf if hosts and most >= LARGEST_COUNT else most * hosts,
        bool(group["suspend"]),
        gang=min(fewest, least) * hosts,
        added=added | {"wait-gcs-ready": ""},
        gang_at=group["minReplicas"] if group["minReplicas"].integer == fewest else ABSENT,
        counted_at=group["replicas"] if group["replicas"].integer == least else group["minReplicas"],
    )


@memoize
def _waiter_size(origin: Origin) -> Node:
    return node_of(_WAITER_SIZE, origin)


def _submitter(job: Manifest) -> PodSet:
    """It starts once the cluster is ready, and so is no part of the gang."""
    if own := next((pod for pod in job.pods if pod.role == "submitter"), None):
        return PodSet(own, 1, 1)
    image = cluster_of(job).at("headGroupSpec", "template", "spec", "containers").first["image"]
    main = _submitting(image, job.spec)
    template = node_of({"spec": {"containers": [main], "restartPolicy": "Never"}}, job.spec.origin)
    pod = Pod("submitter", "", ("spec", "submitterPodTemplate"), ABSENT, template, template["spec"], main)
    return PodSet(pod, 1, 1, added={SUBMITTER: "submitterPodTemplate"})


def _submitting(image: Node, cause: Node) -> Node:
    return node_of({"name": SUBMITTER, "image": image, "resources": SUBMITTER_SIZE}, cause.origin)


def _collector(cluster: Node) -> tuple[list[Node], dict[str, str]]:
    options = cluster["historyServerOptions"]["collectorOptions"]
    if not options:
        return [], {}
    container = {"name": COLLECTOR, "resources": _COLLECTOR_SIZE} | _stated(options, _OPTIONS)
    return [node_of(container, options.origin)], {COLLECTOR: "collectorOptions"}


def _stated(node: Node, keys: Sequence[str]) -> dict[str, Node]:
    return {key: node[key] for key in keys if key in node}


def _drops_mounts(ray: Manifest, pod: Pod) -> str:
    is_dropped = pod.role != "submitter" and ray.target.version("kuberay") < (1, 2)
    return "KubeRay before 1.2 silently drops the mount" if is_dropped else ""


def _joins_command(pod: Pod, container: Node) -> bool:
    overwrites = pod.template.at("metadata", "annotations", "ray.io/overwrite-container-cmd").text.lower() == "true"
    return pod.role != "submitter" and container is pod.spec["containers"].first and not overwrites


HABITS = PodInjection(
    added_volumes=ADDED_VOLUMES,
    added_ports=("metrics",),
    mounts_shared_memory=True,
    resolves_peers=lambda ray, pod: pod.role != "head",
    drops_mounts=_drops_mounts,
    joins_command=_joins_command,
    decides_success=lambda ray, pod: pod.role == "submitter",
)
