"""What Ray is told of each pod's CPUs, memory and GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from kubeply.checks.common import whole_number
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import Pod
from kubeply.kube.resources import accelerators, is_gpu
from kubeply.operators.ray.checks.model import RAY_UNSCHEDULABLE, Ray, ray_check

RAY_CAPACITY = Code(
    "ray-capacity",
    trigger="A Ray container has no CPU or memory limit, or a GPU under a name that KubeRay does not recognise.",
    effect="Ray is not told its share of the node, and may overload the pod or leave its GPUs idle.",
    fix="Set `resources.limits`, or state `num-cpus`, `memory` and `num-gpus` in `rayStartParams`.",
    versions="KubeRay, all; a CPU request is enough from 1.3",
)
RAY_OBJECT_STORE = Code(
    "ray-object-store",
    trigger="A Ray pod's `/dev/shm` is smaller than its object store, which by default is 30% of the memory limit.",
    effect="Ray refuses to start, falls back to the disk, or crashes once the store fills.",
    fix="Raise the volume's `sizeLimit` or, up to KubeRay 1.2, the memory request, by which KubeRay sizes it.",
    versions="KubeRay, all",
)


@ray_check()
def capacity(ray: Ray) -> Iterator[Finding]:
    for pod in ray.pods:
        if not pod.main.fields or pod.holder["resources"]:
            continue
        resources, params = pod.main["resources"], pod.holder["rayStartParams"]
        limits = resources["limits"]
        has_cpu = "cpu" in limits or "num-cpus" in params or (ray.version >= (1, 3) and "cpu" in resources["requests"])
        has_memory = "memory" in limits or "memory" in params
        if not (has_cpu and has_memory):
            yield from _no_limits(ray, pod, has_cpu, has_memory)
        if (gpus := accelerators(resources)) and "num-gpus" not in params:
            names = [name for name in gpus if is_gpu(name)]
            if names and not any(_is_counted(name, ray.version >= (1, 4)) for name in names):
                message = f"KubeRay does not count `{names[0]}` as a GPU"
                yield RAY_CAPACITY.warning(
                    gpus[names[0]], message, help="set `num-gpus` in `rayStartParams`", role=pod.role
                )
        if ray.version < (1, 3) or "object-store-memory" in params:
            yield from _object_store(ray, pod, params["object-store-memory"])
    cpus = ray.head.holder["rayStartParams"]["num-cpus"]
    if cpus.text == "0" and not ray.workers:
        message = "with `num-cpus` at 0 on the head and no workers, no task can run"
        yield RAY_UNSCHEDULABLE.warning(cpus, message, help="add a worker group, or remove it")


def _no_limits(ray: Ray, pod: Pod, has_cpu: bool, has_memory: bool) -> Iterator[Finding]:
    resources = pod.main["resources"]
    at = resources["limits"] or resources or pod.main
    absent = [key for key, is_there in (("cpu", has_cpu), ("memory", has_memory)) if not is_there]
    lacks = absent if resources["limits"] else ["limits" if resources else "resources"]
    report = partial(
        RAY_CAPACITY.warning, at, help="set the limits that this pod should keep to", role=pod.role, lacks=lacks
    )
    lacking = [] if has_memory else ["`memory`"]
    if not has_cpu and ray.autoscaling:
        yield report("with no `cpu` in `resources.limits`, the autoscaler fails to start")
    elif not has_cpu:
        lacking.insert(0, "`cpu`")
    if lacking:
        message = f"with no {' or '.join(lacking)} in `resources.limits`, Ray may take the whole node's for its own"
        yield report(message)


@memoize
def _is_counted(name: str, knows_mig: bool) -> bool:
    return name.endswith("gpu") or (knows_mig and bool(re.fullmatch(r"nvidia\.com/mig-\d+g\.\d+gb", name)))


def _object_store(ray: Ray, pod: Pod, stated: Node) -> Iterator[Finding]:
    resources = pod.main["resources"]
    if mount := pod.main["volumeMounts"].named("/dev/shm", "mountPath"):
        key, size = "`sizeLimit`", pod.spec["volumes"].named(mount["name"].text)["emptyDir"]["sizeLimit"]
    elif ray.version < (1, 3):
        key, size = "`memory` in `requests`", resources["requests"]["memory"]
    else:
        return
    limit = resources["limits"]["memory"]
    store = whole_number(stated.text) if stated else (parse_quantity(limit.text) or 0) * 3 // 10
    if store and 0 < (parse_quantity(size.text) or 0) < store:
        yield RAY_OBJECT_STORE.warning(
            size,
            f"this {key} makes `/dev/shm` smaller than Ray's object store",
            help="raise it, or set a smaller `object-store-memory` in `rayStartParams`",
            also=[("the store's size comes from the value", stated or limit)],
            role=pod.role,
        )
