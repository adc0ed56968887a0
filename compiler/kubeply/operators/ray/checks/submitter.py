"""The pod that submits a RayJob to its cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import command_words, misplaced_main
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT
from kubeply.kube.kinds import main_container
from kubeply.kube.resources import accelerators
from kubeply.operators.ray.checks.command import wrapper_help
from kubeply.operators.ray.checks.model import RAY_IGNORED_FIELD, Ray, ray_check
from kubeply.operators.ray.pods import SUBMITTER

RAY_SUBMITTER_COMMAND = Code(
    "ray-submitter-command",
    trigger="A RayJob's submitter has a `command` that does not submit under KubeRay's job id, or has only `args`.",
    effect="The work runs in the submitter or not at all, while the cluster idles. Up to 1.4 the RayJob never ends.",
    fix="Remove the command. To run the job under a prefix, use `wrapper`.",
    versions="KubeRay, all",
)
RAY_SUBMITTER_ACCELERATOR = Code(
    "ray-submitter-accelerator",
    trigger="A RayJob's submitter asks for a GPU or another accelerator.",
    effect="The submitter only follows the job's log, so the device idles for the whole run.",
    fix="Move the request to the workers.",
    versions="KubeRay, all",
)
RAY_SUBMITTER_RESTART = Code(
    "ray-submitter-restart",
    trigger="A `submitterPodTemplate` has no `restartPolicy` of `Never` or `OnFailure`.",
    effect="The template replaces KubeRay's whole, so the cluster starts and the submitter's Job is never created.",
    fix="Set `restartPolicy: Never`.",
    versions="KubeRay, all",
)
RAY_DEFAULT_SUBMITTER = Code(
    "ray-default-submitter",
    trigger="A RayJob's head needs pull secrets, tolerations or a non-root user, and there is no submitter template.",
    effect="The default submitter takes only the head's image, so it may fail to pull, be scheduled or be admitted.",
    fix="Add a `submitterPodTemplate` with the same settings. A Task with a `type` gets one automatically.",
    versions="KubeRay, all",
)

# What a program does cannot be seen from here, but its name may say that it submits.
_SUBMITTING_PROGRAM = r"(?:^|\s)(?!-)\S*submit"
_AS_FLAGS = {
    "runtimeEnvYAML": "--runtime-env-json",
    "metadata": "--metadata-json",
    "entrypointNumCpus": "--entrypoint-num-cpus",
    "entrypointNumGpus": "--entrypoint-num-gpus",
    "entrypointResources": "--entrypoint-resources",
}


@ray_check(["RayJob"], role="submitter")
def submitter_pod(job: Ray) -> Iterator[Finding]:
    if job.mode != "K8sJobMode":
        return
    pod = job.submitter
    if pod.template is ABSENT:
        yield from _default_submitter(job)
        return
    if (meant := main_container(pod.spec, SUBMITTER)) is not (first := pod.spec["containers"].first):
        yield misplaced_main(first, meant, "`ray job submit`")
    if pod.main["command"] or pod.main["args"]:
        yield from _command(job)
    for name, amount in accelerators(pod.main["resources"]).items():
        message = f"the submitter would hold `{name}` idle for the whole run"
        yield RAY_SUBMITTER_ACCELERATOR.error(amount, message, help="ask for it in the workers' `resources` alone")
    policy = pod.spec["restartPolicy"]
    if policy.text not in ("Never", "OnFailure"):
        yield RAY_SUBMITTER_RESTART.error(
            policy or pod.spec or pod.template,
            "the submitter's Job cannot be created unless `restartPolicy` is `Never` or `OnFailure`",
            note="`submitterPodTemplate` replaces KubeRay's default template whole",
            help="set `restartPolicy: Never`",
            lacks=["restartPolicy"],
        )


def _command(job: Ray) -> Iterator[Finding]:
    container = job.submitter.main
    if not container["command"]:
        help = "remove them; the job's arguments belong in `entrypoint`, and a prefix in `wrapper`"
        if job.version >= (1, 3):
            yield RAY_SUBMITTER_COMMAND.warning(container["args"], "KubeRay overwrites these `args`", help=help)
        else:
            yield RAY_SUBMITTER_COMMAND.error(container["args"], "these `args` would trail the entrypoint", help=help)
        return
    words = command_words(container)
    text = " ".join(words)
    job_id = job.spec["jobId"].text
    if job.version >= (1, 1) and any(word.text == "/submitter" for word in container["command"]):
        yield from _light_submitter(job, words[words.index("/submitter") + 1 :])
    elif ("RAY_JOB_SUBMISSION_ID" in text and job.version >= (1, 1)) or (
        job_id and job_id in text and "submit" in text
    ):
        if "--no-wait" in text and "--follow" not in text and " -f" not in text and job.version >= (1, 5):
            yield RAY_SUBMITTER_COMMAND.error(
                container["command"],
                "this `command` leaves before the job ends, and KubeRay then fails the RayJob",
                help="remove `--no-wait`, or remove the command and put any prefix in `wrapper`",
            )
    elif "job submit" in text:
        yield RAY_SUBMITTER_COMMAND.error(
            container["command"],
            "this `command` submits the job under an id that KubeRay does not follow",
            help='pass `--submission-id "$RAY_JOB_SUBMISSION_ID"` (from KubeRay 1.1), or remove it and use `wrapper`',
        )
    elif job.version >= (1, 1) and re.search(_SUBMITTING_PROGRAM, text[:4096]):
        yield RAY_SUBMITTER_COMMAND.warning(
            container["command"],
            "KubeRay submits nothing beside this `command`, which must itself submit under `RAY_JOB_SUBMISSION_ID`",
            help="if it does, add `ray-submitter-command` to `allow`",
        )
    else:
        yield RAY_SUBMITTER_COMMAND.error(
            container["command"],
            "this command stops KubeRay from submitting the job",
            note="KubeRay writes `ray job submit` only into a container that has no command",
            help=wrapper_help([item.text for item in container["command"].items]),
        )


def _light_submitter(job: Ray, arguments: list[str]) -> Iterator[Finding]:
    """KubeRay's own small program. It takes the address and the id from the environment, and the rest as arguments."""
    if arguments[-1:] in ([], ["--"]):
        message = "KubeRay's `/submitter` runs what its arguments say, and here it has none"
        help = "add `args: [--, python, train.py]`; it does not read `entrypoint`"
        yield RAY_SUBMITTER_COMMAND.error(job.submitter.main["command"], message, help=help)
        return
    for key, flag in _AS_FLAGS.items():
        if job.spec[key] and not any(word.startswith(flag) for word in arguments):
            message = f"`{key}` has no effect, since the submitter has a `command` of its own"
            yield RAY_IGNORED_FIELD.warning(job.spec[key], message, help=f"pass it to `/submitter` as `{flag}`")


def _default_submitter(job: Ray) -> Iterator[Finding]:
    head = job.head
    needs = {
        "imagePullSecrets": head.spec["imagePullSecrets"],
        # A head with an accelerator tolerates that pool's taints, and the submitter can run elsewhere.
        "tolerations": ABSENT if accelerators(head.main["resources"]) else head.spec["tolerations"],
        "securityContext": head.spec["securityContext"]["runAsNonRoot"] or head.main["securityContext"]["runAsNonRoot"],
    }
    for key, need in needs.items():
        if need:
            yield RAY_DEFAULT_SUBMITTER.warning(
                need,
                f"the default submitter does not get the head's `{key}`",
                help=f"add a `submitterPodTemplate` with the image, `restartPolicy: Never` and the same `{key}`",
                role="head",
            )
