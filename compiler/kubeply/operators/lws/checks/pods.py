"""What a LeaderWorkerSet's StatefulSets refuse of its pods, and what its webhooks overwrite."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.checks.kubernetes.pods import RESTART_POLICY
from kubeply.checks.registry import check
from kubeply.checks.requirements import required
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.lws.pods import OF_CLAIMS, VARIABLES, claim_templates

LWS_IGNORED = Code(
    "lws-ignored",
    trigger="A container sets an `LWS_` variable, the group's `restartPolicy` is `Default`, or a claim template has a "
    "field that is not copied.",
    effect="The value is lost. The webhook rewrites `Default` to `None`, which is not the default.",
    fix="Remove the variable or the field. Write `None`, or `RecreateGroupOnPodRestart` for the default.",
    versions="LeaderWorkerSet, all",
)


@check(kinds=["LeaderWorkerSet"])
def pods_keep_running(lws: Manifest) -> Iterator[Finding]:
    note = "the LeaderWorkerSet is accepted, and its StatefulSets are then refused"
    for pod in lws.pods:
        if (policy := pod.spec["restartPolicy"]).text in ("Never", "OnFailure"):
            help = "remove it; what happens to the group is `spec.leaderWorkerTemplate.restartPolicy`"
            message = f"a LeaderWorkerSet's pods always restart, so {describe(policy)} cannot be used"
            yield RESTART_POLICY.error(policy, message, note=note, help=help, role=pod.role)
        if (deadline := pod.spec["activeDeadlineSeconds"]).is_set:
            message = "a LeaderWorkerSet's pods cannot have `activeDeadlineSeconds`"
            yield codes.INVALID_VALUE.error(deadline, message, note=note, help="remove it", role=pod.role)


@check(kinds=["LeaderWorkerSet"])
def nothing_is_overwritten(lws: Manifest) -> Iterator[Finding]:
    if (policy := lws.spec["leaderWorkerTemplate"]["restartPolicy"]).text == "Default":
        message = "`Default` means `None`: a pod that fails restarts alone, without its group"
        yield LWS_IGNORED.warning(policy, message, help="write `None`, or remove it to restart the whole group")
    for pod in lws.pods:
        for name in (each["name"] for container in containers_of(pod.spec) for each in container["env"]):
            if name.text in VARIABLES:
                message = f"the webhook sets {describe(name)} itself, and drops this value"
                yield LWS_IGNORED.warning(name, message, help="remove it, or use another name", role=pod.role)
    for claim in claim_templates(lws):
        yield from required(claim, "metadata") or required(claim["metadata"], "name")
        for key, node in claim["spec"].fields.items():
            if key not in OF_CLAIMS and node:
                message = f"the controller does not copy `{key}` to the claims that it makes"
                help = "remove it, or make the claim yourself and name it in the pod's `volumes`"
                yield LWS_IGNORED.warning(node, message, help=help)


@cluster_check(["LeaderWorkerSet"])
def webhook_sees_the_pods(lws: Manifest, world: World) -> Iterator[Finding]:
    return skipped_namespace(lws, world, ("lws", "leaderworkerset"), "pods", "its pods are never made into groups")
