"""What a RayJob runs, and how it is submitted."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import not_one_of
from kubeply.checks.embedded import embedded_manifest
from kubeply.checks.kubernetes.flags import flags_reach_the_program
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node, node_of, walk
from kubeply.core.versions import Version, parse_version, show_version
from kubeply.operators.ray.checks.model import (
    RAY_IGNORED_FIELD,
    RAY_INVALID_SPEC,
    Ray,
    below,
    ray_check,
    refused,
    too_many_gpus,
)
from kubeply.operators.ray.checks.params import resources_fault
from kubeply.operators.ray.checks.runtime_env import RAY_RUNTIME_ENV, embedded, runtime_env_faults
from kubeply.operators.ray.checks.shell import expansion_in, shown, surprises

RAY_ENTRYPOINT = Code(
    "ray-entrypoint",
    trigger="A RayJob has no `entrypoint`, or one with an unclosed quote or an unquoted `&&`, `;`, `|`, `>` or `#`.",
    effect="Nothing runs, or what follows the first command runs in the submitter pod and not on the cluster.",
    fix="Write the entrypoint as `bash -c '...'`.",
    versions="KubeRay, all; the submitter has a shell from 1.3",
)
RAY_SUBMITTER_EXPANSION = Code(
    "ray-submitter-expansion",
    trigger="A RayJob's `entrypoint`, `runtimeEnvYAML` or `metadata` has a `$VAR` or a backtick that bash expands.",
    effect="The value comes from the submitter pod, where it is usually empty, and not from the cluster.",
    fix="In the entrypoint, put it inside `bash -c '...'`. Elsewhere write the value out, or use `HTTPMode`.",
    versions="KubeRay 1.3 and later",
)

_MODES_SINCE: dict[str, Version] = {
    "K8sJobMode": (1, 1),
    "HTTPMode": (1, 1),
    "InteractiveMode": (1, 3),
    "SidecarMode": (1, 5),
}
_IGNORED_IN = {
    "HTTPMode": ("submitterPodTemplate", "submitterConfig"),
    "InteractiveMode": ("entrypoint", "submitterPodTemplate", "submitterConfig"),
}


@ray_check(["RayJob"])
def submission_mode(job: Ray) -> Iterator[Finding]:
    spec, mode = job.spec, job.mode
    if mode == "K8sJobMode" or job.version < (1, 1) or (mode == "UserMode" and job.version[:2] == (1, 2)):
        return
    yield from not_one_of(spec, "submissionMode", list(_MODES_SINCE))
    if job.version < _MODES_SINCE.get(mode, ()):
        message = f"`submissionMode: {mode}` needs KubeRay {show_version(_MODES_SINCE[mode])}; nothing would submit"
        yield RAY_INVALID_SPEC.error(spec["submissionMode"], message, help="use `K8sJobMode` or `HTTPMode`")
        return
    for key in _IGNORED_IN.get(mode, ()):
        if spec[key]:
            also = [("the mode is set", spec["submissionMode"])]
            yield RAY_IGNORED_FIELD.warning(
                spec[key], f"`{key}` has no effect in `{mode}`", help="remove it", also=also
            )
    if mode == "InteractiveMode" and job.version >= (1, 4) and (spec["backoffLimit"].integer or 0) > 0:
        yield refused(spec["backoffLimit"], "`backoffLimit` in `InteractiveMode`", "remove it", spec["submissionMode"])
    if mode == "SidecarMode":
        for key in ("clusterSelector", "submitterPodTemplate", "submitterConfig"):
            if spec[key] or (key in spec and key != "clusterSelector"):
                yield refused(spec[key], f"`{key}` in `SidecarMode`", "remove it", spec["submissionMode"])
        if (policy := job.head.spec["restartPolicy"]).text not in ("", "Never"):
            what = "a head whose `restartPolicy` is not `Never` in `SidecarMode`"
            yield refused(policy, what, "remove it", spec["submissionMode"], role="head")


@ray_check(["RayJob"])
def choice_of_cluster(job: Ray) -> Iterator[Finding]:
    spec = job.spec
    selector = spec["clusterSelector"]
    if not selector:
        if spec.fields and not job.cluster.is_set:
            what = "a RayJob with neither `rayClusterSpec` nor `clusterSelector`"
            yield refused(spec, what, "set one of them", lacks=["rayClusterSpec", "clusterSelector"])
        return
    if not selector["ray.io/cluster"]:
        message = "`clusterSelector` finds a cluster only by the key `ray.io/cluster`"
        yield RAY_INVALID_SPEC.error(selector, message, help="write `{ray.io/cluster: NAME}`", lacks=["ray.io/cluster"])
    if job.cluster.is_set:
        message = "`rayClusterSpec` creates no cluster beside `clusterSelector`"
        also = [("the selector is", selector)]
        yield RAY_IGNORED_FIELD.warning(job.cluster, message, help="remove one of them", also=also)
    if spec["suspend"] and job.version >= (1, 1):
        yield refused(spec["suspend"], "`suspend` with `clusterSelector`", "remove it", selector)
    if (spec["backoffLimit"].integer or 0) > 0 and job.version >= (1, 6):
        yield refused(spec["backoffLimit"], "`backoffLimit` with `clusterSelector`", "remove it", selector)


@ray_check(["RayJob"])
def numbers(job: Ray) -> Iterator[Finding]:
    fields = job.spec.fields
    if "activeDeadlineSeconds" in fields and job.version >= (1, 1):
        yield from below(job.spec, "activeDeadlineSeconds", 1)
    if "backoffLimit" in fields and job.version >= (1, 2):
        yield from below(job.spec, "backoffLimit", 0)
    if "preRunningDeadlineSeconds" in fields and job.version >= (1, 6):
        yield from below(job.spec, "preRunningDeadlineSeconds", 1)
    if "entrypointNumGpus" in fields:
        yield from too_many_gpus(job, job.spec["entrypointNumGpus"], "entrypointNumGpus")
    resources = job.spec["entrypointResources"]
    if resources.text and (fault := resources_fault(resources.text)):
        help = 'write JSON such as `{"licence": 1}`'
        yield RAY_ENTRYPOINT.error(resources, f"`entrypointResources` {fault}", help=help)


@ray_check(["RayJob"])
def entrypoint(job: Ray) -> Iterator[Finding]:
    node = job.spec["entrypoint"]
    if job.mode in ("InteractiveMode", "UserMode") or job.submitter.main["command"] or not job.spec.fields:
        return
    text = node.text.strip()
    if not text and not node.fields and not node.items:
        message = "this RayJob has no `entrypoint`, so there is nothing to run"
        help = "set `spec.entrypoint`, such as `python train.py`"
        yield RAY_ENTRYPOINT.error(node if node.is_set else job.spec, message, help=help, lacks=["entrypoint"])
    for sort, found in surprises(text):
        if sort == "unclosed":
            yield RAY_ENTRYPOINT.error(node, "a quote in `entrypoint` is never closed", help="close it")
        elif not _has_shell(job):
            return
        elif sort == "operator":
            yield RAY_ENTRYPOINT.error(
                node,
                f"the submitter's own shell acts on {shown(found)} in `entrypoint`, so Ray gets only what precedes it",
                note="KubeRay pastes the entrypoint unquoted into a bash script",
                help="write `bash -c '...'` around the whole command",
            )
        else:
            message = f"{shown(found)} in `entrypoint` is expanded in the submitter pod, not on the cluster"
            yield RAY_SUBMITTER_EXPANSION.warning(node, message, help="write `bash -c '...'` around the whole command")


@ray_check(["RayJob"])
def entrypoint_flags(job: Ray) -> Iterator[Finding]:
    """Ray hands the entrypoint to a shell, so it is judged as a container's script is."""
    if (script := job.spec["entrypoint"]).text.count(" ") > 1:
        spec = node_of({"containers": [{"command": ["bash", "-c", script]}]}, script.origin)
        yield from flags_reach_the_program(embedded_manifest(job.manifest, "v1", "Pod", spec))


@ray_check(["RayJob"])
def runtime_environment(job: Ray) -> Iterator[Finding]:
    text = job.spec["runtimeEnvYAML"]
    if not text.text:
        return
    document, faults = embedded(text, "runtimeEnvYAML", RAY_RUNTIME_ENV)
    yield from faults
    yield from runtime_env_faults(document, can_upload=job.mode != "HTTPMode")
    if "$" in text.text or "`" in text.text:
        yield from _expanded(job, document, "runtimeEnvYAML")


@ray_check(["RayJob"])
def job_metadata(job: Ray) -> Iterator[Finding]:
    metadata = job.spec["metadata"]
    if not metadata.fields or job.mode not in ("K8sJobMode", "SidecarMode") or job.submitter.main["command"]:
        return
    yield from _expanded(job, metadata, "metadata")
    ray_version = job.cluster["rayVersion"]
    if not job.cluster.is_set:
        if job.version < (1, 7):
            message = "before 1.7, KubeRay cannot pass `metadata` to a job that has no `rayClusterSpec`"
            yield RAY_INVALID_SPEC.error(metadata, message, help="remove it")
    elif (ray_version.text or job.version < (1, 7)) and (parse_version(ray_version.text) or ()) < (2, 6):
        what = "to submit `metadata` unless `rayClusterSpec.rayVersion` is 2.6.0 or later"
        yield refused(metadata, what, "set `rayVersion` to the version of Ray in the image", ray_version)


def _has_shell(job: Ray) -> bool:
    return job.version >= (1, 3) and job.mode in ("K8sJobMode", "SidecarMode") and not job.submitter.main["command"]


def _expanded(job: Ray, document: Node, key: str) -> Iterator[Finding]:
    if _has_shell(job):
        for node in walk(document):
            if found := expansion_in(node.text):
                message = f"{shown(found)} in `{key}` is expanded in the submitter pod, not on the cluster"
                help = "write the value out, or set `submissionMode: HTTPMode`, which has no shell"
                yield RAY_SUBMITTER_EXPANSION.warning(node, message, help=help)
