"""The rules that KubeRay holds any cluster to, once the API server has accepted it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import WORKLOAD_NAME, is_true, name_faults, not_one_of
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.core.versions import parse_version
from kubeply.operators.ray.checks.model import Ray, ray_check, refused

_MANAGERS = ("ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue")
_LABEL_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_NAME}"


@ray_check()
def name(ray: Ray) -> Iterator[Finding]:
    is_cluster = ray.kind == "RayCluster"
    if ray.version >= (1, 4):
        yield from name_faults(
            ray.manifest, 53 if is_cluster else 47, f"KubeRay ignores a {ray.kind} with a longer name"
        )
    elif (length := len(ray.manifest.name.text)) > (longest := 63 if is_cluster else 46):
        report = WORKLOAD_NAME.error if length > 63 else WORKLOAD_NAME.warning
        message = f"this `name` has {length} characters, so the cluster's name may not fit in its pods' labels"
        yield report(ray.manifest.name, message, help=f"keep it to {longest}")


@ray_check()
def has_spec(ray: Ray) -> Iterator[Finding]:
    """The CRDs require a head only of a `spec` that is there."""
    if not ray.spec.is_set:
        at = ray.manifest.node["kind"]
        yield refused(at, f"a {ray.kind} with no `spec`", "describe its cluster there", lacks=["spec"])


@ray_check()
def manager(ray: Ray) -> Iterator[Finding]:
    if ray.spec["managedBy"] and ray.version >= (1, 3):
        yield from not_one_of(ray.spec, "managedBy", _MANAGERS)
    if ray.kind != "RayCluster" and (strategy := ray.cluster["upgradeStrategy"]["type"]) and ray.version >= (1, 6):
        yield refused(strategy, f"an `upgradeStrategy` on the cluster of a {ray.kind}", "remove it")


@ray_check(role="head")
def fault_tolerance(ray: Ray) -> Iterator[Finding]:
    if ray.version < (1, 3):
        return
    options, params = ray.cluster["gcsFaultToleranceOptions"], ray.head.holder["rayStartParams"]
    env = _redis_variables(ray.head.main["env"])
    if not (options.is_set or env or params):
        return
    flag = ray.annotation("ray.io/ft-enabled")
    if user := params["redis-username"] or env.get("REDIS_USERNAME"):
        what = "`redis-username` in `rayStartParams`, or `REDIS_USERNAME` in `env`"
        yield refused(user, what, "set `gcsFaultToleranceOptions.redisUsername`")
    if not options.is_set:
        if (address := env.get("RAY_REDIS_ADDRESS")) and not is_true(flag):
            what = "`RAY_REDIS_ADDRESS` while fault tolerance is off"
            yield refused(address, what, "set `gcsFaultToleranceOptions.redisAddress` instead")
        return
    older_ways = {
        "ray.io/ft-enabled": flag,
        "ray.io/external-storage-namespace": ray.annotation("ray.io/external-storage-namespace"),
        "redis-password": params["redis-password"],
        "REDIS_PASSWORD": env.get("REDIS_PASSWORD"),
        "RAY_REDIS_ADDRESS": env.get("RAY_REDIS_ADDRESS"),
    }
    for key, node in older_ways.items():
        if node:
            yield refused(node, f"`{key}` together with `gcsFaultToleranceOptions`", "set it only there", options)


def _redis_variables(env: Node) -> dict[str, Node]:
    return {name: item for item in env.items if "REDIS_" in (name := item["name"].text)}


@ray_check()
def group_resources_and_labels(ray: Ray) -> Iterator[Finding]:
    if ray.version < (1, 5):
        return
    for pod in ray.pods:
        params, resources = pod.holder["rayStartParams"], pod.holder["resources"]
        for key in ("num-cpus", "num-gpus", "memory", "resources") if resources else ():
            if params[key].text:
                what = f"`{key}` in `rayStartParams` together with the group's `resources`"
                yield refused(params[key], what, "set it in the group's `resources`", resources)
        if "labels" in params:
            yield refused(params["labels"], "`labels` in `rayStartParams`", "use the group's own `labels`")
        for key, value in pod.holder["labels"].fields.items():
            if not re.fullmatch(_LABEL_KEY, key, re.A) or not re.fullmatch(f"(?:{_LABEL_NAME})?", value.text, re.A):
                help = "use at most 63 letters, digits, `-`, `_` and `.`"
                yield refused(value, "a group's `labels` that Kubernetes would not take", help)


@ray_check()
def authentication(ray: Ray) -> Iterator[Finding]:
    options = ray.cluster["authOptions"]
    if not options or ray.version < (1, 5, 1):
        return
    stated, mode, kubernetes = ray.cluster["rayVersion"], options["mode"], options["enableK8sTokenAuth"]
    ray_version = parse_version(stated.text) or ()
    help = "set `rayVersion` to the version of Ray in the image"
    if mode.text == "token" and ray_version < (2, 52):
        yield refused(mode, "token authentication unless `rayVersion` is 2.52.0 or later", help, stated)
    if not kubernetes or ray.version < (1, 6):
        return
    if ray.kind != "RayCluster":
        yield refused(kubernetes, f"`enableK8sTokenAuth` in a {ray.kind}", "remove it")
    elif mode.text != "token":
        yield refused(kubernetes, "`enableK8sTokenAuth` unless `mode` is `token`", "set `mode: token`", mode)
    elif secret := options["secretName"]:
        yield refused(secret, "`secretName` together with `enableK8sTokenAuth`", "remove one", kubernetes)
    elif ray_version < (2, 55):
        yield refused(kubernetes, "`enableK8sTokenAuth` unless `rayVersion` is 2.55.0 or later", help, stated)
