"""Autoscalers that cannot scale what they name, or that something else works against."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from kubeply.checks.cluster.index import kind_name
from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World, namespace_of
from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod, containers_of, group_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

AUTOSCALER = Code(
    "autoscaler",
    trigger="An autoscaler targets the wrong kind or one that cannot be scaled, "
    "scales by a resource that has no request, or shares its workload with another.",
    effect="The workload is never scaled, or is scaled back and forth.",
    fix="Name the workload's own kind, set the request, or keep one autoscaler.",
)
PINNED_REPLICAS = Code(
    "pinned-replicas",
    trigger="On a cluster with Argo CD, a workload states `replicas` although an autoscaler sets them.",
    effect="The Application is out of sync whenever it has scaled, and each sync puts the count back.",
    fix="Remove `replicas`. The autoscaler's minimum sets the smallest size.",
)

_HPA = "autoscaling/HorizontalPodAutoscaler"
_SCALERS = (_HPA, "keda.sh/ScaledObject")
_TRANSFER = "scaledobject.keda.sh/transfer-hpa-ownership"
_SCALABLE = ("apps/Deployment", "apps/StatefulSet", "apps/ReplicaSet")
_NOT_SCALABLE = ("apps/DaemonSet", "batch/Job", "batch/CronJob")


def _kind_of(target: Node) -> str:
    group = group_of(target["apiVersion"].text or "apps/v1")
    return f"{group}/{target['kind'].text or 'Deployment'}".removeprefix("/")


@references([*_SCALERS, "autoscaling.k8s.io/VerticalPodAutoscaler"])
def scale_target(manifest: Manifest) -> Iterator[Reference]:
    target, namespace = manifest.spec["scaleTargetRef"] or manifest.spec["targetRef"], manifest.namespace
    yield Reference(_kind_of(target), target["name"], namespace, "nothing is scaled", is_fatal=False, holder=target)
    for trigger in manifest.spec["triggers"]:
        source = trigger["authenticationRef"]
        kind = source["kind"].text or "TriggerAuthentication"
        where = None if kind.startswith("Cluster") else namespace
        yield Reference(f"keda.sh/{kind}", source["name"], where, "its metric cannot be read", is_fatal=False)


@cluster_check(_SCALERS)
def target_can_be_scaled(manifest: Manifest, world: World) -> Iterator[Finding]:
    target, namespace = manifest.spec["scaleTargetRef"], manifest.namespace
    kind, name = _kind_of(target), target["name"].text
    if kind in _NOT_SCALABLE:
        help = "name a Deployment or a StatefulSet"
        yield AUTOSCALER.error(target["kind"], f"a {target['kind'].text} cannot be scaled", help=help)
    elif found := world.get(kind, name, namespace):
        yield from _requests_are_set(manifest, world.manifest(found), world)
        if other := next((each for each in _scalers_of(found, world) if _competes(manifest.node, each)), None):
            message = f"`{label(other)}` also scales `{label(found)}`, and the two work against each other"
            help = "keep one, and give it the metrics of both"
            if _takes_over(manifest.node, other) or _takes_over(other, manifest.node):
                message = f"`{label(other)}` also scales `{label(found)}`, so KEDA refuses the ScaledObject"
                help = f'to have KEDA take the HPA over, annotate the ScaledObject with `{_TRANSFER}: "true"`'
            yield AUTOSCALER.warning(target["name"], message, help=help, also=[("it is", other["metadata"]["name"])])
    elif found := next(filter(None, (world.get(each, name, namespace) for each in _SCALABLE)), ABSENT):
        stated = f"{target['apiVersion'].text or 'apps/v1'} {target['kind'].text or 'Deployment'}"
        yield AUTOSCALER.warning(
            target["kind"] or target,
            f"this scales the {stated} `{name}`, but the workload of that name is a {found['kind'].text}",
            help=f"write `apiVersion: apps/v1` and `kind: {found['kind'].text}`",
            also=[("it is", found["metadata"]["name"])],
        )


def _scalers_of(workload: Node, world: World) -> Iterator[Node]:
    others = world.referrers(kind_name(workload), workload["metadata"]["name"].text, namespace_of(workload))
    return (each for each in islice(others, 20) if kind_name(each) in _SCALERS)


def _competes(one: Node, other: Node) -> bool:
    """KEDA makes an HPA of its own, or takes over the one that it names if it is told that it may."""
    for first, second in ((one, other), (other, one)):
        name, metadata = first["metadata"]["name"].text, second["metadata"]
        is_its_own = metadata["name"].text == f"keda-hpa-{name}" or metadata["ownerReferences"].named(name)
        if is_its_own or (_takes_over(first, second) and first["metadata"]["annotations"][_TRANSFER].text == "true"):
            return False
    return label(one) != label(other)


def _takes_over(scaler: Node, other: Node) -> bool:
    taken = scaler["spec"].at("advanced", "horizontalPodAutoscalerConfig", "name").text
    return kind_name(other) == _HPA and taken == other["metadata"]["name"].text


def _utilizations(scaler: Manifest) -> Iterator[tuple[Node, str, Node]]:
    """Each metric that is a share of a request: where it stands, its resource, and the container that it names."""
    spec = scaler.spec
    if kind_name(scaler.node) == _HPA and not spec["metrics"]:
        yield spec["targetCPUUtilizationPercentage"] or spec["scaleTargetRef"], "cpu", spec["container"]
    for metric in spec["metrics"]:
        source = metric["resource"] or metric["containerResource"]
        if source["target"]["type"].text == "Utilization":
            yield source["name"], source["name"].text, source["container"]
    for trigger in spec["triggers"]:
        if trigger["type"].text in ("cpu", "memory") and trigger["metricType"].text == "Utilization":
            yield trigger["type"], trigger["type"].text, trigger["metadata"]["containerName"]


def _requests_are_set(scaler: Manifest, workload: Manifest, world: World) -> Iterator[Finding]:
    if len(workload.pods) != 1 or kind_name(workload.node) not in _SCALABLE:
        return
    (pod,) = workload.pods
    running = {each["name"].text: each for each in _running(pod)}
    for at, resource, only in _utilizations(scaler):
        if only.text and only.text not in running:
            message = f"the pods of `{label(workload.node)}` have no container `{only.text}`"
            yield AUTOSCALER.warning(only, message, help=did_you_mean(only.text, running, or_list="they have"))
            continue
        lacking = [each for name, each in running.items() if only.text in ("", name) and not _asks(each, resource)]
        if lacking and not _asks(pod.spec, resource) and not _has_default(resource, scaler.namespace, world):
            yield AUTOSCALER.warning(
                at,
                f"this scales by a percentage of the `{resource}` request, "
                f"which the container `{lacking[0]['name'].text}` of `{label(workload.node)}` does not set",
                help=f"set `resources.requests.{resource}` in every container",
                note="the metric cannot be calculated, so nothing is scaled by it",
                also=[("the container is", lacking[0])],
            )


def _running(pod: Pod) -> list[Node]:
    once = [each for each in pod.spec["initContainers"] if each["restartPolicy"].text != "Always"]
    return [each for each in containers_of(pod.spec) if each not in once]


def _asks(holder: Node, resource: str) -> bool:
    return any(resource in holder["resources"][side] for side in ("requests", "limits"))


def _has_default(resource: str, namespace: str, world: World) -> bool:
    limits = (limit for each in world.all("LimitRange", namespace) for limit in each["spec"]["limits"])
    return any(resource in limit[key] for limit in limits for key in ("default", "defaultRequest", "max", "min"))


@cluster_check(lambda kind: kind.group == "apps" or ("." in kind.group and not kind.group.endswith(".k8s.io")))
def replicas_are_left_to_the_scaler(manifest: Manifest, world: World) -> Iterator[Finding]:
    replicas = manifest.spec["replicas"]
    if not manifest.target.has_argocd or not replicas.is_set or replicas.origin.source.is_shipped or manifest.is_manual:
        return
    if scaler := next(_scalers_of(manifest.node, world), None):
        yield PINNED_REPLICAS.warning(
            replicas,
            f"`{label(scaler)}` sets `replicas`, and each sync by Argo CD puts this value back",
            help="remove it; the autoscaler's minimum sets the smallest size",
            also=[("the autoscaler is", scaler["metadata"]["name"])],
        )
