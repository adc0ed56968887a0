"""What KubeRay hands the API server, which may refuse it long after it accepted the Ray object."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.containers import with_containers
from kubeply.kube.dependents import Dependent, appended, mounts_any, with_spec
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.ray.pods import ADDED_VOLUMES, AUTOSCALER, COLLECTOR, SUBMITTER, added_containers, cluster_of
from kubeply.operators.ray.services import METRICS_PORT, added_port, services_of

_HEADLESS = node_of({"clusterIP": "None"})
_SUBMITTING = node_of({"spec": {"containers": [{"name": SUBMITTER, "image": "ray"}], "restartPolicy": "Never"}})


def dependents(ray: Manifest) -> Iterator[Dependent]:
    for each in services_of(ray):
        own = each.own
        yield Dependent("Service", each.own_name, each.spec, own["spec"], own["metadata"], role="head")
    for group in cluster_of(ray)["workerGroupSpecs"]:
        if (group["numOfHosts"].integer or 1) > 1:
            yield Dependent("Service", ABSENT, _HEADLESS, counted_at=group["numOfHosts"])
            break
    if ray.kind.name == "RayJob" and ray.spec["submissionMode"].text in ("", "K8sJobMode"):
        yield Dependent("Job", ABSENT, _job_spec(ray.spec["submitterConfig"]["backoffLimit"]), role="submitter")


@memoize
def _job_spec(retries: Node) -> Node:
    """A `submitterPodTemplate` has checks of its own."""
    return node_of({"backoffLimit": retries if retries.is_set else 2, "template": _SUBMITTING})


def made_pods(ray: Manifest) -> Iterator[Pod]:
    """Only those in which something of KubeRay's can meet something of the user's."""
    cluster = cluster_of(ray)
    has_options = bool(cluster["autoscalerOptions"] or cluster["historyServerOptions"])
    for pod in ray.pods:
        if not (has_options or pod.spec["hostNetwork"] or mounts_any(pod, ADDED_VOLUMES)):
            continue
        if pod.role == "submitter":
            yield pod
        elif main := pod.spec["containers"].first:
            made = with_containers(pod, added_containers(ray, pod)[0])
            spec = appended(made.spec, volumes=[{"name": name, "emptyDir": {}} for name in _volumes(ray, made)])
            metrics = [] if main["ports"].named("metrics") else [added_port("metrics", "containerPort", METRICS_PORT)]
            yield with_spec(made, spec, {main: appended(main, ports=metrics)})


def _volumes(ray: Manifest, pod: Pod) -> list[str]:
    """KubeRay adds a folder of its own only for a container that has nothing mounted there."""
    cluster, containers = cluster_of(ray), pod.spec["containers"]
    helpers = [each for name in (AUTOSCALER, COLLECTOR) if (each := containers.named(name))]
    has_own_store = "plasma-directory" in pod.holder["rayStartParams"] and ray.target.version("kuberay") >= (1, 6)
    is_added = {
        "shared-mem": not has_own_store and not _is_mounted(containers.first, "/dev/shm"),
        "ray-logs": helpers and not all(_is_mounted(each, "/tmp/ray") for each in (containers.first, *helpers)),
        "ray-token": cluster["authOptions"]["enableK8sTokenAuth"],
        "ray-tls": "tlsOptions" in cluster,
        "gcs-storage": pod.role == "head" and cluster["gcsFaultToleranceOptions"]["backend"].text == "rocksdb",
    }
    return [name for name in ADDED_VOLUMES if is_added[name] and not pod.spec["volumes"].named(name)]


def _is_mounted(container: Node, path: str) -> bool:
    return container["volumeMounts"].named(path, "mountPath").is_set
