"""Workloads that Kueue is asked to queue."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import is_true
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.core.versions import Version, show_version
from kubeply.kube.manifest import Manifest

KUEUE_REFUSED = Code(
    "kueue-refused",
    trigger="A queue's name is malformed, or a queued Ray cluster autoscales, outlives its job or has unfit groups.",
    effect="Kueue's webhook refuses the object.",
    fix="Change the field that the message names, or remove the queue's label.",
    versions="Kueue 0.4 and later",
)
KUEUE_BYPASSED = Code(
    "kueue-bypassed",
    trigger="The queue's label is where Kueue does not read it, or Kueue cannot hold this kind back in these versions.",
    effect="The workload starts at once, outside the queue and its quota.",
    fix="Put `kueue.x-k8s.io/queue-name` in the workload's own `metadata.labels`, or upgrade as the message says.",
    versions="Kueue 0.4 and later",
)

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_QUEUED_SINCE: dict[str, Version] = {"RayCluster": (0, 6), "TrainJob": (0, 14), "RayService": (0, 17)}
_ELASTIC_SINCE: dict[str, Version] = {"RayCluster": (0, 14), "RayJob": (0, 16), "RayService": (0, 17)}


@check(lambda kind: kind.is_batch or (kind.group == "ray.io" and kind.is_described))
def queue(manifest: Manifest) -> Iterator[Finding]:
    is_cron = manifest.kind.name == "CronJob"
    own = manifest.metadata["labels"][QUEUE_LABEL]
    label = manifest.spec.at("jobTemplate", "metadata", "labels", QUEUE_LABEL) if is_cron else own
    if not label.text:
        place = "spec.jobTemplate.metadata.labels" if is_cron else "metadata.labels"
        for pod in manifest.pods:
            if (stray := pod.template["metadata"]["labels"][QUEUE_LABEL]).text:
                message = f"Kueue queues a job by its own `{QUEUE_LABEL}` label, not by its pods'"
                yield KUEUE_BYPASSED.error(stray, message, help=f"move it to `{place}`")
        if own.text:
            message = f"a CronJob does not pass `{QUEUE_LABEL}` on to its Jobs"
            yield KUEUE_BYPASSED.warning(own, message, help=f"set it in `{place}`")
        return
    if not re.fullmatch(r"[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*", label.text):
        message = f"`{QUEUE_LABEL}` must name a LocalQueue"
        yield KUEUE_REFUSED.error(label, message, help="use lower-case letters, digits, `-` and `.`")
    if needed := _upgrade_needed(manifest):
        message = f"`{QUEUE_LABEL}` cannot hold back a {manifest.kind.name} before {needed}"
        yield KUEUE_BYPASSED.error(label, message, help="upgrade, or remove the label")
    elif manifest.kind.group == "ray.io":
        yield from _ray(manifest, label)


def _upgrade_needed(manifest: Manifest) -> str:
    kind, version = manifest.kind, manifest.target.version
    if version("kueue") < _QUEUED_SINCE.get(kind.name, ()):
        return f"Kueue {show_version(_QUEUED_SINCE[kind.name])}"
    if kind.name == "RayCluster" and version("kuberay") < (1, 1):
        return "KubeRay 1.1, which brought `suspend`"
    if manifest.node["apiVersion"].text == "kubeflow.org/v1" and version("training-operator") < (1, 7):
        return "training-operator 1.7, which brought `suspend`"
    return ""


def _ray(manifest: Manifest, label: Node) -> Iterator[Finding]:
    kind, spec, version = manifest.kind.name, manifest.spec, manifest.target.version("kueue")
    cluster = spec if kind == "RayCluster" else spec["rayClusterSpec"] or spec["rayClusterConfig"]

    def refused(at: Node, what: str, help: str) -> Finding:
        also = [("the queue is named", label)] if at is not label else []
        return KUEUE_REFUSED.error(at, f"Kueue refuses {what}", help=help, also=also)

    if selector := spec["clusterSelector"]:
        if version >= (0, 15) and not cluster:
            message = "Kueue passes over a RayJob that has a `clusterSelector`"
            yield KUEUE_BYPASSED.warning(label, message, help="queue the cluster instead", also=[("it is", selector)])
        else:
            yield refused(selector, "a RayJob with `clusterSelector`", "give the job its own cluster")
        return
    if kind == "RayJob" and not (shutdown := spec["shutdownAfterJobFinishes"]):
        what = "a RayJob without `shutdownAfterJobFinishes`"
        yield refused(shutdown if shutdown.is_set else label, what, "set `shutdownAfterJobFinishes: true`")
    if autoscaling := cluster["enableInTreeAutoscaling"]:
        if version < _ELASTIC_SINCE[kind]:
            yield refused(autoscaling, "`enableInTreeAutoscaling` in this version", "give each group fixed `replicas`")
        elif not is_true(manifest.metadata["annotations"]["kueue.x-k8s.io/elastic-job"]):
            help = 'add the annotation `kueue.x-k8s.io/elastic-job: "true"`, or give each group fixed `replicas`'
            yield refused(autoscaling, "`enableInTreeAutoscaling` in a job that is not elastic", help)
    # Each group is a pod set, and so are the head and the submitter.
    has_submitter = kind == "RayJob" and spec["submissionMode"].text in ("", "K8sJobMode")
    most = (17 if version >= (0, 19) else 9 if version >= (0, 18) else 7) - has_submitter
    groups = cluster["workerGroupSpecs"]
    if len(groups.items) > most:
        yield refused(groups.items[most], f"more than {most} `workerGroupSpecs` here", "join some groups")
    for group in groups:
        if (name := group["groupName"]).text == "head" or (has_submitter and name.text == "submitter"):
            yield refused(name, f"the `groupName` `{name.text}`, which it gives to another pod set", "rename the group")
