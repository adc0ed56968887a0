"""What Kueue's webhook refuses in its own annotations on a queued workload and its pods."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import is_true, of_role, whole_number
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of, job_size
from kubeply.kube.manifest import Manifest
from kubeply.operators.kueue.codes import refused
from kubeply.operators.kueue.integrations import (
    ELASTIC,
    MIN_PARALLELISM,
    SLICE_LEVEL,
    SLICE_SIZE,
    TOPOLOGY_MODES,
    TOPOLOGY_SINCE,
    is_newer_than_known,
)
from kubeply.operators.kueue.queueing import GROUP, queued_metadata

_IN_STEP = f"{GROUP}/job-completions-equal-parallelism"
_POD_SET_GROUP = f"{GROUP}/podset-group-name"
_POD_GROUP, _POD_GROUP_SIZE = f"{GROUP}/pod-group-name", f"{GROUP}/pod-group-total-count"


def annotation_faults(manifest: Manifest, label: Node) -> Iterator[Finding]:
    kind, version = manifest.kind, manifest.target.version("kueue")
    annotations = queued_metadata(manifest)["annotations"]
    lists_elastic_kinds = version >= (0, 18) and not is_newer_than_known(manifest)
    if kind.group == "batch":
        yield from _job(
            manifest.spec if kind.name == "Job" else manifest.spec["jobTemplate"]["spec"], annotations, label
        )
    elif kind.name == "Pod":
        yield from _pod_group(manifest.metadata, label)
    elif annotations[ELASTIC].text == "true" and kind.group != "ray.io" and lists_elastic_kinds:
        yield refused(annotations[ELASTIC], f"an elastic {kind.name}", "remove this annotation", label)
    for pod in manifest.pods if version >= TOPOLOGY_SINCE else ():
        if own := pod.template["metadata"]["annotations"]:
            yield from of_role(pod.role, _topology(own, label))


def _job(spec: Node, annotations: Node, label: Node) -> Iterator[Finding]:
    if (fewest := annotations[MIN_PARALLELISM]).is_set:
        size = job_size(spec)
        if not 0 < (whole_number(fewest.text) or 0) < size:
            what = f"a `{MIN_PARALLELISM}` that is not above 0 and below the {size} that the Job runs at once"
            yield refused(fewest, what, f"write 1 to {size - 1}, or remove it" if size > 1 else "remove it", label)
        elif annotations[ELASTIC].text == "true":
            yield refused(fewest, f"`{MIN_PARALLELISM}` in an elastic job", "remove one of the two", label)
    if is_true(in_step := annotations[_IN_STEP]):
        if spec["completionMode"].text != "Indexed":
            yield refused(in_step, f"`{_IN_STEP}` in a Job that is not indexed", "set `completionMode: Indexed`", label)
        elif count_of(spec["parallelism"], 1) != count_of(spec["completions"], 1):
            yield refused(
                in_step, f"`{_IN_STEP}` unless the two are equal", "set `completions` to `parallelism`", label
            )


def _pod_group(metadata: Node, label: Node) -> Iterator[Finding]:
    name = metadata["labels"][_POD_GROUP] or metadata["annotations"][_POD_GROUP]
    size = metadata["annotations"][_POD_GROUP_SIZE]
    if name and not whole_number(size.text):
        help = f"set the annotation `{_POD_GROUP_SIZE}` to the number of its pods"
        yield refused(size if size.is_set else name, "a pod group with no size", help, label)
    elif size.is_set and not name:
        yield refused(size, f"`{_POD_GROUP_SIZE}` on a pod of no group", f"add the label `{_POD_GROUP}`", label)


def _topology(annotations: Node, label: Node) -> Iterator[Finding]:
    modes = [key for key in TOPOLOGY_MODES if key in annotations]
    if modes[1:]:
        yield refused(annotations[modes[1]], f"`{modes[1]}` together with `{modes[0]}`", "keep one", label)
    level, size = annotations[SLICE_LEVEL], annotations[SLICE_SIZE]
    if level.is_set and not whole_number(size.text):
        help = f"set `{SLICE_SIZE}` to the number of pods in each"
        yield refused(size if size.is_set else level, "slices with no size", help, label)
    elif size.is_set and not level.is_set:
        yield refused(size, f"`{SLICE_SIZE}` without `{SLICE_LEVEL}`", "add that, or remove this", label)
    required, preferred, _ = TOPOLOGY_MODES
    if (group := annotations[_POD_SET_GROUP]).is_set and (level.is_set or {required, preferred}.isdisjoint(modes)):
        what = f"`{_POD_SET_GROUP}` with slices, or with no required or preferred topology"
        yield refused(group, what, f"use it with `{required}` alone", label)
