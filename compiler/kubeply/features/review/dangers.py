"""What an edit of one object will do to running work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core.nodes import ABSENT, Node, with_field
from kubeply.features.review.immutable import refusal_of
from kubeply.kube.kinds import Kind
from kubeply.kube.rollouts import Rollout, restarts
from kubeply.kube.syncing import syncer_of
from kubeply.kube.target import Target
from kubeply.language.finish import Finished
from kubeply.language.merge.differences import SHUFFLED, Difference

_NEW_RUN = "set a new `workloadName`, which starts a new run and leaves the old one to be pruned"
_NEW_OBJECT = "give it a new name, or delete it by hand before the sync"
# What steers a run that is under way, or its cleaning up, and so is not edited in the hope of another.
_STEERS_A_RUN = frozenset(
    {"suspend", "parallelism", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished", "cleanPodPolicy"}
    | {"shutdownAfterJobFinishes", "deletionPolicy", "deletionStrategy", "shutdown", "ttlStrategy", "podGC"}
)
# What the server fills into a pod, so that writing it out, or no longer doing so, restarts nothing.
_POD_DEFAULTS: dict[object, object] = {
    "dnsPolicy": "ClusterFirst",
    "hostNetwork": False,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
}


class Danger(NamedTuple):
    code: str
    message: str
    help: str


def sync_options(manifest: Node, target: Target) -> frozenset[str]:
    return syncer_of(target.catalogue).options_of(manifest, target.sync_options)


def is_hook(manifest: Node, target: Target) -> bool:
    """A sync makes it afresh, and never prunes it. To kubectl, a Helm hook is an object like any other."""
    if not target.runs("argo-cd"):
        manifest = with_field(manifest, ("metadata", "annotations", "helm.sh/hook"), ABSENT)
    return bool(syncer_of(target.catalogue).hook_of(manifest))


def is_spared(manifest: Node, target: Target) -> bool:
    """Whether a sync that prunes leaves it alone."""
    return "Prune=false" in sync_options(manifest, target) or is_hook(manifest, target)


def dangers_of(old: Node, finished: Finished, found: Sequence[Difference], target: Target) -> list[Danger]:
    new, kind = finished.manifest, finished.draft.kind
    if is_hook(new, target):
        return []
    # Argo CD honours the options of the live object too.
    if {"Replace=true", "Force=true"} <= sync_options(old, target) | sync_options(new, target):
        message = "`Replace=true` with `Force=true` makes Argo CD delete an edited object and create it again"
        return [Danger("recreated", message, "wait until any run of it has ended")]
    is_run = _runs_once(new, kind)
    help = _NEW_RUN if is_run and finished.draft.is_workload else _NEW_OBJECT
    refusals = dict.fromkeys(refusal_of(old, new, each, target) for each in found)
    dangers = [Danger("immutable", refusal, help) for refusal in refusals if refusal]
    if is_run and not _is_suspended(old) and any(map(_alters_the_run, found)):
        dangers.append(Danger("no-rerun", "a job that has already started will not rerun with these edits", help))
    if not dangers and restarts(kind, old, new, [each.path for each in found if not _is_default(each)]):
        though = ", though only a list's order changes" if all(each.action == SHUFFLED for each in found) else ""
        message = rollout.message if (rollout := kind.trait(Rollout)) else ""
        dangers.append(Danger("restart", (message or "the running pods of these will restart") + though, ""))
    return dangers


def _is_default(difference: Difference) -> bool:
    stated = [each.value for each in (difference.old, difference.new) if each.is_set]
    # In a container, `restartPolicy` has no default.
    is_sidecar = difference.path[-1] == "restartPolicy" and "initContainers" in difference.path
    return not is_sidecar and difference.path[-1] in _POD_DEFAULTS and stated == [_POD_DEFAULTS[difference.path[-1]]]


def _runs_once(manifest: Node, kind: Kind) -> bool:
    if kind.name == "Pod":
        return manifest["spec"]["restartPolicy"].text in ("Never", "OnFailure")
    return kind.is_batch and kind.name != "CronJob" and not kind.trait(Rollout)


def _is_suspended(manifest: Node) -> bool:
    return bool(manifest["spec"]["suspend"] or manifest["spec"]["runPolicy"]["suspend"])


def _alters_the_run(difference: Difference) -> bool:
    path = difference.path
    own = path[2:3] if path[1:2] == ("runPolicy",) else path[1:2]
    return path[0] == "spec" and difference.action != SHUFFLED and _STEERS_A_RUN.isdisjoint(own)
