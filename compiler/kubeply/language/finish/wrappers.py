"""Runs a pod's main process under its wrappers."""

from __future__ import annotations

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Seq, node_of, with_field
from kubeply.kube.kinds import Kind
from kubeply.kube.target import Target
from kubeply.language.merge.pods import DraftPod

# `eval` keeps the quoting of the generated command, which a bare variable would lose.
_RAY_START = 'ulimit -n 65536; eval "exec $KUBERAY_GEN_RAY_START_CMD"'


def apply_wrappers(pod: DraftPod, kind: Kind, target: Target, findings: list[Finding]) -> None:
    words = [word for wrapper in pod.wrappers for word in wrapper.items]
    origin = pod.wrappers[-1].origin
    if kind.group == "ray.io" and pod.site.role.name != "submitter":
        findings += _ray_faults(pod, target)
        if target.version("kuberay") < (1, 1):
            return
        # KubeRay itself gave up the login shell in 1.4.
        shell = ["/bin/bash", "-c" if target.version("kuberay") >= (1, 4) else "-lc", "--"]
        pod.set_on_main("command", node_of([*words, *shell], origin))
        pod.set_on_main("args", node_of([_RAY_START], origin))
        annotation = ("metadata", "annotations", "ray.io/overwrite-container-cmd")
        pod.rest = with_field(pod.rest, annotation, node_of("true", origin))
    elif (command := pod.main["command"]).items:
        pod.set_on_main("command", Seq([*words, *command.items], command.origin))
    elif not command.text:
        findings.append(
            codes.WRAPPER.error(
                origin,
                f"this wrapper has nothing to run: the {pod.site.role.name or 'main'} container has no `command`",
                note="a `command` hides the image's own entrypoint, so kubeply cannot wrap that",
                help="set `container.command`, or remove the wrapper there with `wrapper: null`",
            )
        )


def _ray_faults(pod: DraftPod, target: Target) -> list[Finding]:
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
