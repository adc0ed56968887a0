"""What KubeRay reads from a head's or a worker's pod, and what it adds there."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import misplaced_main, of_role
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod, main_container
from kubeply.operators.ray.checks.model import RAY_IGNORED_FIELD, Ray, ray_check, refused

RAY_CONTAINER_NAME = Code(
    "ray-container-name",
    trigger="A Ray pod has a container with the name of one that KubeRay adds, such as `autoscaler`.",
    effect="The pod has that name twice, and the API server refuses it.",
    fix="Rename the container. `autoscalerOptions` configures the autoscaler.",
    versions="KubeRay, all",
)
RAY_VERSION_MISMATCH = Code(
    "ray-version-mismatch",
    trigger="The head and a worker group run Ray's own images with different versions of Ray.",
    effect="The head turns the workers away.",
    fix="Use one version of Ray throughout the cluster.",
    versions="KubeRay, all",
)
RAY_GANG_SCHEDULING = Code(
    "ray-gang-scheduling",
    trigger="A label for Volcano is where KubeRay does not read it, or a pod names another scheduler beside it.",
    effect="The pods go to another queue or scheduler than the one that was named.",
    fix="Put `volcano.sh/queue-name` in the Ray object's own labels, and remove `schedulerName`.",
    versions="KubeRay, all",
)

_OWN_LABELS = ("ray.io/cluster", "ray.io/node-type", "ray.io/group")
_QUEUE = "volcano.sh/queue-name"


@ray_check()
def containers(ray: Ray) -> Iterator[Finding]:
    for pod in ray.pods:
        listed = pod.spec["containers"]
        if len(listed.items) > 1:
            yield from of_role(pod.role, _order(pod, listed))
            yield from of_role(pod.role, _added_names(ray, pod, listed))
        elif not listed.items and pod.template.is_set and (not listed.is_set or listed.plain() == []):
            at, lacks = (pod.spec, "containers") if pod.spec.is_set else (pod.template, "spec")
            yield refused(at, "a group with no `containers`", "add Ray's", role=pod.role, lacks=[lacks])
        if pod.role == "worker" and (waiter := pod.spec["initContainers"].named("wait-gcs-ready")):
            message = "KubeRay adds its own `wait-gcs-ready` to `initContainers`, unless it was set up not to"
            yield RAY_CONTAINER_NAME.warning(waiter, message, help="remove or rename this one", role="worker")


def _order(pod: Pod, listed: Node) -> Iterator[Finding]:
    if (meant := main_container(pod.spec, f"ray-{pod.role}")) is not listed.first:
        yield misplaced_main(listed.first, meant, "`ray start`")
    elif not _looks_like_ray(listed.first) and (main := next(filter(_looks_like_ray, listed), None)):
        yield misplaced_main(listed.first, main, "`ray start`", is_certain=False)


def _looks_like_ray(container: Node) -> bool:
    return bool(re.search(r"(?:^|[ /])ray(?:$|[ :]|-(?:ml|llm|head|worker|node)\b)", _name_and_image(container))) or (
        container["name"].text in ("head", "worker", "main")
    )


def _name_and_image(container: Node) -> str:
    return f"{container['name'].text} {container['image'].text}"


def _added_names(ray: Ray, pod: Pod, listed: Node) -> Iterator[Finding]:
    added = {
        "autoscaler": pod is ray.head and bool(ray.autoscaling),
        "ray-job-submitter": pod is ray.head and ray.mode == "SidecarMode",
        "ray-history-collector": "historyServerOptions" in ray.cluster,
    }
    for name, is_added in added.items():
        if is_added and (container := listed.named(name)):
            message = f"KubeRay adds its own `{name}` to these `containers`"
            yield RAY_CONTAINER_NAME.error(container["name"], message, help="rename this one")


@memoize
def _ray_version(image: str) -> str:
    match = re.search(r"(?:^|/)rayproject/ray(?:-ml|-llm)?:(\d+\.\d+\.\d+)", image) if "rayproject" in image else None
    return match[1] if match else ""


@ray_check(role="worker")
def one_version_of_ray(ray: Ray) -> Iterator[Finding]:
    if expected := _ray_version(ray.head.main["image"].text):
        for pod in ray.workers:
            if (found := _ray_version(pod.main["image"].text)) and found != expected:
                yield RAY_VERSION_MISMATCH.error(
                    pod.main["image"],
                    f"this `image` has Ray {found}, which cannot join a head with Ray {expected}",
                    help="use one version for both",
                    also=[("the head's image is", ray.head.main["image"])],
                )


@ray_check()
def labels(ray: Ray) -> Iterator[Finding]:
    own = ray.manifest.metadata["labels"]
    queue = own[_QUEUE]
    for pod in ray.pods:
        if queue and (scheduler := pod.spec["schedulerName"]).text not in ("", "volcano"):
            message = f"with Volcano, KubeRay overwrites the `schedulerName` {describe(scheduler)}"
            yield RAY_GANG_SCHEDULING.warning(
                scheduler, message, help="remove it", also=[("the queue is", queue)], role=pod.role
            )
        of_pod = pod.template["metadata"]["labels"]
        if not of_pod.fields:
            continue
        if not queue and _QUEUE in of_pod:
            message = f"KubeRay reads `{_QUEUE}` from the {ray.kind}'s own labels, not from a pod's"
            yield RAY_GANG_SCHEDULING.warning(
                of_pod[_QUEUE], message, help="move it to `metadata.labels`", role=pod.role
            )
        expected = (ray.manifest.name.text, pod.role, pod.group or "headgroup")
        for key, value in zip(_OWN_LABELS, expected, strict=True):
            if of_pod[key].text not in ("", value):
                message = f"KubeRay sets the label `{key}` itself"
                yield RAY_IGNORED_FIELD.warning(of_pod[key], message, help="remove it", role=pod.role)
    if queue and ray.version >= (1, 7) and (selector := ray.spec["clusterSelector"]):
        yield refused(queue, f"`{_QUEUE}` on a job with `clusterSelector`", "queue the cluster instead", selector)
