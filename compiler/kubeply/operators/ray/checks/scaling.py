"""How many workers a group gets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import Node
from kubeply.core.versions import parse_version
from kubeply.operators.ray.checks.model import Ray, below, gated, ray_check, refused

RAY_NEVER_SCALES = Code(
    "ray-never-scales",
    trigger="A Ray cluster counts on scaling, with `maxReplicas` or `autoscalerOptions`, but no autoscaler will work.",
    effect="A group stays at its first size. That is 0 by default, so all work runs on the head.",
    fix="Set `enableInTreeAutoscaling: true`, or give the group `replicas`.",
    versions="KubeRay, all",
)
RAY_REPLICAS = Code(
    "ray-replicas",
    trigger="A worker group's counts are negative or contradict each other, or its `numOfHosts` is 0.",
    effect="KubeRay runs another number of workers than was asked for or, from 1.6, refuses the cluster.",
    fix="Keep `minReplicas` <= `replicas` <= `maxReplicas`.",
    versions="KubeRay, all",
)
RAY_GROUP_NAME = Code(
    "ray-group-name",
    trigger="Two worker groups share a `groupName`, or one cannot be part of a pod's name, or is `headgroup`.",
    effect="Groups count each other's pods as their own and delete them, or no worker can be created.",
    fix="Give each group its own name of letters, digits and `-`.",
    versions="KubeRay, all",
)

_GROUP_NAME = re.compile(r"[a-zA-Z0-9]+(?:(?:-+|\.)[a-zA-Z0-9]+)*")
_V2_VARIABLE = "RAY_enable_autoscaler_v2"
_GROUP_OPTIONS = ("idleTimeoutSeconds", "suspend", "priority")
_UNBOUNDED = 2**31 - 1  # the CRD's default, which manifests read back from a cluster spell out


@ray_check()
def group_names(ray: Ray) -> Iterator[Finding]:
    seen: dict[str, Node] = {}
    for pod in ray.workers:
        name = pod.holder["groupName"]
        if not pod.group:
            continue
        if pod.group in seen:
            message = f"two worker groups have the `groupName` {describe(name)}"
            yield RAY_GROUP_NAME.error(name, message, help="rename one", also=[("the first is", seen[pod.group])])
        elif pod.group == "headgroup":
            yield RAY_GROUP_NAME.error(name, "the `groupName` `headgroup` is the head's own", help="rename it")
        elif len(pod.group) > 63 or not _GROUP_NAME.fullmatch(pod.group):
            message = "this `groupName` cannot be part of its pods' names and labels"
            yield RAY_GROUP_NAME.error(name, message, help="use at most 63 letters, digits and `-`")
        seen.setdefault(pod.group, name)


@ray_check()
def counts(ray: Ray) -> Iterator[Finding]:
    for pod in ray.workers:
        group = pod.holder
        replicas, least, most = group["replicas"], group["minReplicas"], group["maxReplicas"]
        count, low, high = replicas.integer, least.integer or 0, most.integer
        if (hosts := group["numOfHosts"].integer) is not None and hosts < 1:
            yield RAY_REPLICAS.error(group["numOfHosts"], "`numOfHosts` below 1 leaves no pods", help="remove it")
        if (count or 0) < 0 or low < 0 or (high or 0) < 0:
            key = next(key for key in ("replicas", "minReplicas", "maxReplicas") if (group[key].integer or 0) < 0)
            yield RAY_REPLICAS.error(group[key], f"`{key}` is negative", help="write 0 or more")
        elif high is not None and low > high:
            message = f"`minReplicas` is {low}, above the `maxReplicas` of {high}"
            yield RAY_REPLICAS.error(least, message, help="lower it", also=[("`maxReplicas` is", most)])
        elif high is not None and count is not None and count > high:
            message = f"`replicas` is {count}, but KubeRay stops at the `maxReplicas` of {high}"
            yield RAY_REPLICAS.error(replicas, message, help="raise `maxReplicas`", also=[("it is", most)])
        elif count is not None and count < low and not ray.autoscaling:
            message = f"`replicas` is {count}, but KubeRay runs the `minReplicas` of {low}"
            yield RAY_REPLICAS.warning(replicas, message, help="lower `minReplicas`", also=[("it is", least)])


def _first_size(group: Node) -> int:
    return max(group["replicas"].integer or 0, group["minReplicas"].integer or 0)


@ray_check()
def never_scales(ray: Ray) -> Iterator[Finding]:
    if ray.autoscaling:
        return
    help = "set `enableInTreeAutoscaling: true`"
    if options := ray.cluster["autoscalerOptions"]:
        message = "`autoscalerOptions` has no effect without `enableInTreeAutoscaling`"
        yield RAY_NEVER_SCALES.warning(options, message, help=help)
    for pod in ray.workers:
        group = pod.holder
        most = group["maxReplicas"]
        if not most.is_set:
            if "replicas" not in group and not group["minReplicas"]:
                message = "this group has no `replicas`, and without `enableInTreeAutoscaling` it never gets a worker"
                yield RAY_NEVER_SCALES.warning(group, message, help=f"set `replicas`, or {help}", lacks=["replicas"])
            continue
        size = _first_size(group)
        if not size < (most.integer or 0) < _UNBOUNDED or group["suspend"]:
            continue
        if size == 0:
            has_workers = any(_first_size(other.holder) for other in ray.workers)
            report = RAY_NEVER_SCALES.warning if has_workers else RAY_NEVER_SCALES.error
            message = "without `enableInTreeAutoscaling`, this group never gets a worker, whatever `maxReplicas` says"
            yield report(most, message, help=f"{help}, or give the group `replicas`")
        # Plain manifests state a range out of habit, since the CRD lists it as required. Layers have no need to.
        elif "replicas" not in group or not most.origin.source.is_data:
            message = f"without `enableInTreeAutoscaling`, this group stays at {size} and never reaches `maxReplicas`"
            yield RAY_NEVER_SCALES.warning(most, message, help=f"{help}, or remove `maxReplicas`")


@ray_check(role="head")
def autoscaler(ray: Ray) -> Iterator[Finding]:
    options = ray.cluster["autoscalerOptions"]
    variable = ray.head.main["env"].named(_V2_VARIABLE)
    is_v2_by_variable = variable["value"].text in ("1", "true")
    if options or variable:
        yield from _autoscaler_options(ray, options, variable, is_v2_by_variable)
    if ray.autoscaling and (token := ray.head.spec["automountServiceAccountToken"]).value is False:
        message = "without `automountServiceAccountToken` on the head, the autoscaler cannot reach Kubernetes"
        yield RAY_NEVER_SCALES.warning(token, message, help="set it to true for the head")
    is_v2 = is_v2_by_variable or options["version"].text == "v2"
    for pod in ray.workers:
        if ray.version >= (1, 3) and not pod.holder.fields.keys().isdisjoint(_GROUP_OPTIONS):
            yield from _group_options(ray, pod.holder, is_v2)


def _autoscaler_options(ray: Ray, options: Node, variable: Node, is_v2_by_variable: bool) -> Iterator[Finding]:
    version = options["version"]
    if ray.autoscaling and version and ray.version >= (1, 4):
        if variable:
            yield refused(variable, f"`{_V2_VARIABLE}` together with `autoscalerOptions.version`", "remove it", version)
        for pod in ray.pods:
            if version.text == "v2" and (policy := pod.spec["restartPolicy"]).text not in ("", "Never"):
                what = "a `restartPolicy` other than `Never` with autoscaler v2"
                yield refused(policy, what, "remove it", version, role=pod.role)
    elif ray.autoscaling and is_v2_by_variable:
        for pod in ray.workers:
            if (policy := pod.spec["restartPolicy"]).text not in ("", "Never"):
                message = "autoscaler v2 loses track of a worker that restarts, and this `restartPolicy` lets it"
                yield RAY_NEVER_SCALES.warning(
                    policy, message, help="write `Never`", also=[("v2 is on", variable)], role="worker"
                )
    if is_v2_by_variable and not ray.autoscaling and ray.version >= (1, 5):
        yield refused(variable, f"`{_V2_VARIABLE}` without `enableInTreeAutoscaling`", "set that too, or remove this")
    if ray.version >= (1, 6):
        yield from below(options, "idleTimeoutSeconds", 0)
    if ray.version >= (1, 7) and (own := options["env"].named("KUBERAY_GEN_AUTOSCALER_START_CMD")):
        yield refused(own, "`KUBERAY_GEN_AUTOSCALER_START_CMD` in `autoscalerOptions.env`", "remove it")


def _group_options(ray: Ray, group: Node, is_v2: bool) -> Iterator[Finding]:
    use_v2 = "set `autoscalerOptions.version: v2`" if ray.version >= (1, 4) else f"set `{_V2_VARIABLE}=1` on the head"
    timeout, suspend, priority = (group[key] for key in _GROUP_OPTIONS)
    if ray.version >= (1, 6):
        yield from below(group, "idleTimeoutSeconds", 0)
        if timeout.is_set and not is_v2:
            yield refused(timeout, "a group's `idleTimeoutSeconds` without autoscaler v2", use_v2)
    elif timeout.is_set and not is_v2:
        yield RAY_NEVER_SCALES.warning(timeout, "only autoscaler v2 reads a group's `idleTimeoutSeconds`", help=use_v2)
    if suspend and ray.autoscaling:
        yield refused(suspend, "a group's `suspend` with `enableInTreeAutoscaling`", "remove it", ray.autoscaling)
    elif suspend and ray.version < (1, 6):
        yield gated(suspend, "a group's `suspend`", "RayJobDeletionPolicy")
    if priority and ray.version >= (1, 7):
        if not is_v2:
            yield refused(priority, "a group's `priority` without autoscaler v2", use_v2)
        if (parse_version(ray.cluster["rayVersion"].text) or ()) < (2, 56):
            what = "a group's `priority` unless `rayVersion` is 2.56.0 or later"
            yield refused(priority, what, "set `rayVersion`", ray.cluster["rayVersion"])
