"""Runs the `ray start` that KubeRay generates under a pod's wrappers."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, node_of, with_field
from kubeply.kube.target import Target
from kubeply.language.merge.pods import DraftPod

# `eval` keeps the quoting of the generated command, which a bare variable would lose.
_RAY_START = 'eval "exec $KUBERAY_GEN_RAY_START_CMD"'
OPEN_FILES = "RAY_START_ULIMIT_OPEN_FILES"


def wrap_ray_start(pod: DraftPod, words: Sequence[Node], target: Target, findings: list[Finding]) -> bool:
    if pod.site.role.name == "submitter":
        return False
    findings += _faults(pod, target)
    if target.version("kuberay") >= (1, 1):
        origin = pod.wrappers[-1].origin
        # KubeRay itself gave up the login shell in 1.4.
        shell = ["/bin/bash", "-c" if target.version("kuberay") >= (1, 4) else "-lc", "--"]
        pod.set_on_main("command", node_of([*words, *shell], origin))
        is_stated = target.version("kuberay") >= (1, 7) and pod.main["env"].named(OPEN_FILES)
        most_files = f"${{{OPEN_FILES}:-65536}}" if is_stated else "65536"
        pod.set_on_main("args", node_of([f"ulimit -n {most_files}; {_RAY_START}"], origin))
        annotation = ("metadata", "annotations", "ray.io/overwrite-container-cmd")
        pod.rest = with_field(pod.rest, annotation, node_of("true", origin))
    return True


def _faults(pod: DraftPod, target: Target) -> list[Finding]:
    wrapper = pod.wrappers[-1]
    if target.version("kuberay") < (1, 1):
        message = "KubeRay before 1.1 cannot run `ray start` under a wrapper"
        return [codes.WRAPPER.error(wrapper, message, help="upgrade KubeRay, or start `spec.entrypoint` with it")]
    return [
        codes.RAY_START_COMMAND.error(
            pod.main[key],
            f"a Ray container with a `wrapper` cannot also have `{key}`",
            note="the wrapper runs the `ray start` that KubeRay generates",
            also=[("the wrapper is", wrapper.origin)],
            help=f"remove `{key}`, or add it to the `wrapper`",
        )
        for key in ("command", "args")
        if pod.main[key]
    ]
