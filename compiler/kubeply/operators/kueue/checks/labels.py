"""Workloads that Kueue is asked to queue."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from kubeply.checks.common import is_true, whole_number
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.registry import check
from kubeply.checks.structure.apis import UNKNOWN_VERSION
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.core.versions import Version, show_version
from kubeply.kube.counting import LARGEST_COUNT, count_of, pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.operators.kueue.checks.annotations import annotation_faults
from kubeply.operators.kueue.codes import KUEUE_BYPASSED, KUEUE_REFUSED, refused
from kubeply.operators.kueue.integrations import (
    ELASTIC,
    OLDEST_KNOWN,
    POD,
    QUEUE_LABEL,
    Integration,
    integration_of,
    is_newer_than_known,
    queue_of,
)

_ELASTIC_SINCE: dict[str, Version] = {"RayCluster": (0, 14), "RayJob": (0, 16), "RayService": (0, 17)}
_TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
# Kinds whose label goes nowhere. Any other that Kueue does not know may have a controller that makes it known.
_UNHEEDED = {
    "RayCronJob": "a RayCronJob does not pass it on to its RayJobs",
    "MPIJob": "Kueue queues only mpi-operator's MPIJob, `kubeflow.org/v2beta1`",
    "DaemonSet": "Kueue does not queue a DaemonSet",
    "ReplicaSet": "Kueue does not queue a ReplicaSet",
}


@check()
def queue(manifest: Manifest) -> Iterator[Finding]:
    label, integration = queue_of(manifest), integration_of(manifest)
    if not label.text:
        if integration or manifest.kind.is_batch:
            yield from _misplaced(manifest)
    elif manifest.target.version("kueue") < OLDEST_KNOWN:
        message = f"this Kueue is older than {show_version(OLDEST_KNOWN)}, the oldest that kubeply knows"
        yield UNKNOWN_VERSION.warning(label, message, help="upgrade; what it refuses or ignores is not checked")
    elif integration is None:
        if why := _UNHEEDED.get(manifest.kind.name):
            yield KUEUE_BYPASSED.warning(label, f"`{QUEUE_LABEL}` has no effect here: {why}", help="remove it")
    else:
        yield from _label_faults(manifest, label)
        if needed := _upgrade_needed(manifest, integration):
            message = f"`{QUEUE_LABEL}` cannot hold back a {manifest.kind.name} before {needed}"
            yield KUEUE_BYPASSED.error(label, message, help="upgrade, or remove the label")
            return
        yield from _turned_off(manifest, label, integration)
        yield from faults_once_queued(manifest, label)


def faults_once_queued(manifest: Manifest, label: Node) -> Iterator[Finding]:
    yield from annotation_faults(manifest, label)
    if own_rules := _BY_GROUP.get(manifest.kind.group):
        yield from own_rules(manifest, label)


def _misplaced(manifest: Manifest) -> Iterator[Finding]:
    place = "spec.jobTemplate.metadata.labels" if manifest.kind.name == "CronJob" else "metadata.labels"
    for pod in manifest.pods:
        labels = pod.template["metadata"]["labels"]
        if not (stray := labels[QUEUE_LABEL]).text or "kueue.x-k8s.io/pod-group-name" in labels:
            continue
        help, is_served = f"move it to `{place}`", manifest.kind.name in ("Deployment", "StatefulSet")
        if not POD.is_default(manifest.target.version("kueue")):
            if manifest.kind.is_batch or manifest.kind.group == "ray.io":
                message = f"Kueue queues a job by its own `{QUEUE_LABEL}` label, not by its pods'"
                yield KUEUE_BYPASSED.error(stray, message, help=help, role=pod.role)
            else:
                yield from _turned_off(manifest, stray, POD)
        elif not is_served and sum(pods.most for pods in pod_sets(manifest)) > 1:
            message = f"with `{QUEUE_LABEL}` on its pods, Kueue admits them one by one, and may start only some"
            yield KUEUE_BYPASSED.warning(stray, message, help=help, role=pod.role)
    if (own := manifest.metadata["labels"][QUEUE_LABEL]).text:
        message = f"a CronJob does not pass `{QUEUE_LABEL}` on to its Jobs"
        yield KUEUE_BYPASSED.warning(own, message, help=f"set it in `{place}`")


def _label_faults(manifest: Manifest, label: Node) -> Iterator[Finding]:
    if not re.fullmatch(r"[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*", label.text):
        message = f"`{QUEUE_LABEL}` must name a LocalQueue"
        yield KUEUE_REFUSED.error(label, message, help="use lower-case letters, digits, `-` and `.`")
    limit = manifest.metadata["labels"][_TIME_LIMIT]
    if limit.is_set and not whole_number(limit.text) and manifest.target.version("kueue") >= (0, 9):
        yield refused(
            limit, f"a `{_TIME_LIMIT}` that is not a positive whole number", 'write one such as `"3600"`', label
        )


def _upgrade_needed(manifest: Manifest, integration: Integration) -> str:
    version = manifest.target.version
    if version("kueue") < integration.since:
        return f"Kueue {show_version(integration.since)}"
    if manifest.kind.name == "RayCluster" and version("kuberay") < (1, 1):
        return "KubeRay 1.1, which brought `suspend`"
    if manifest.api_version == "kubeflow.org/v1" and version("training-operator") < (1, 7):
        return "training-operator 1.7, which brought `suspend`"
    return ""


def _turned_off(manifest: Manifest, label: Node, integration: Integration) -> Iterator[Finding]:
    """Where the version is not stated, only what every release has off."""
    target = manifest.target
    version = target.version("kueue")
    if not integration.is_default(version) and (target.runs("kueue") or integration.on_from > version):
        what = "pods" if integration is POD else f"a {manifest.kind.name}"
        yield KUEUE_BYPASSED.warning(
            label,
            f"this version of Kueue does not queue {what} by default, so `{QUEUE_LABEL}` may have no effect",
            help="add the kind to `integrations.frameworks` in Kueue's configuration, and then this code to `allow`",
        )


def _most_pod_sets(manifest: Manifest) -> int:
    if is_newer_than_known(manifest):
        return LARGEST_COUNT
    version = manifest.target.version("kueue")
    return 18 if version >= (0, 19) else 10 if version >= (0, 18) else 8


def _is_elastic(manifest: Manifest) -> bool:
    return is_true(manifest.metadata["annotations"][ELASTIC])


def _job_set(manifest: Manifest, label: Node) -> Iterator[Finding]:
    jobs, most = manifest.spec["replicatedJobs"].items, _most_pod_sets(manifest)
    if len(jobs) > most:
        yield refused(jobs[most], f"more than {most} `replicatedJobs` here", "join some of them", label)
    for job in jobs:
        if job["replicas"].integer == 0:
            yield QUEUE_NEVER_ADMITS.warning(
                job["replicas"],
                "with a role of 0 `replicas`, this JobSet takes its quota and stays suspended",
                note="Kueue's patch to start it turns the 0 into 1, which JobSet's webhook refuses",
                help="remove the role",
            )


def _spark(manifest: Manifest, label: Node) -> Iterator[Finding]:
    mode, scaling = manifest.spec["mode"], manifest.spec["dynamicAllocation"]["enabled"]
    if mode.text not in ("", "cluster") and not is_newer_than_known(manifest):
        yield refused(mode, "a `mode` other than `cluster`", "write `cluster`", label)
    if scaling and not _is_elastic(manifest):
        yield refused(scaling, "`dynamicAllocation` in a job that is not elastic", "give it fixed `instances`", label)


def _ray(manifest: Manifest, label: Node) -> Iterator[Finding]:
    kind, spec, version = manifest.kind.name, manifest.spec, manifest.target.version("kueue")
    cluster = spec if kind == "RayCluster" else spec["rayClusterSpec"] or spec["rayClusterConfig"]
    refuse = partial(refused, label=label)
    if selector := spec["clusterSelector"]:
        if version >= (0, 15) and not cluster:
            message = "Kueue ignores a RayJob that has a `clusterSelector`"
            yield KUEUE_BYPASSED.warning(label, message, help="queue the cluster instead", also=[("it is", selector)])
        else:
            yield refuse(selector, "a RayJob with `clusterSelector`", "give the job its own cluster")
        return
    if kind == "RayJob" and not (shutdown := spec["shutdownAfterJobFinishes"]):
        what = "a RayJob without `shutdownAfterJobFinishes`"
        yield refuse(shutdown if shutdown.is_set else label, what, "set `shutdownAfterJobFinishes: true`")
    if autoscaling := cluster["enableInTreeAutoscaling"]:
        if version < _ELASTIC_SINCE[kind]:
            yield refuse(autoscaling, "`enableInTreeAutoscaling` in this version", "give each group fixed `replicas`")
        elif not _is_elastic(manifest):
            help = 'add the annotation `kueue.x-k8s.io/elastic-job: "true"`, or give each group fixed `replicas`'
            yield refuse(autoscaling, "`enableInTreeAutoscaling` in a job that is not elastic", help)
    # Each group is a pod set, and so are the head and the submitter.
    has_submitter = kind == "RayJob" and spec["submissionMode"].text in ("", "K8sJobMode")
    most = _most_pod_sets(manifest) - 1 - has_submitter
    groups = cluster["workerGroupSpecs"]
    if len(groups.items) > most:
        yield refuse(groups.items[most], f"more than {most} `workerGroupSpecs` here", "join some groups")
    for group in groups:
        if (name := group["groupName"]).text == "head" or (has_submitter and name.text == "submitter"):
            yield refuse(name, f"the `groupName` `{name.text}`, which it gives to another pod set", "rename the group")
        counted, fewest = count_of(group["replicas"], 0), count_of(group["minReplicas"], 0)
        if counted < fewest and not (group["suspend"] or _is_elastic(manifest)):
            yield KUEUE_BYPASSED.warning(
                group["minReplicas"],
                f"KubeRay runs these {fewest} `minReplicas`, but Kueue reserves quota for the {counted} `replicas`",
                help=f"set `replicas: {fewest}`",
                role="worker",
            )


_BY_GROUP = {"ray.io": _ray, "jobset.x-k8s.io": _job_set, "sparkoperator.k8s.io": _spark}
