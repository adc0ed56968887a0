"""Objects that Argo CD syncs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding, did_you_mean, nearest
from kubeply.core.memory import shared
from kubeply.core.nodes import Node, walk
from kubeply.core.quantity import canonical_quantity
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.argocd.syncing import ARGOCD_TOO_LARGE, folder_faults

ARGOCD_TTL = Code(
    "argocd-ttl",
    trigger="A synced job deletes itself when it ends, by a TTL or `DeleteSelf`; or a hook Job has a TTL of 0.",
    effect="Argo CD finds the job missing and runs it again, for ever; or it waits for a hook that is already gone.",
    fix="Remove the TTL, or mark the Task `manual: true`. For a hook, use `argocd.argoproj.io/hook-delete-policy`.",
    versions="Argo CD, all; hooks are held by a finalizer from 3.0",
)
ARGOCD_GENERATE_NAME = Code(
    "argocd-generate-name",
    trigger="A synced object that is no hook has `generateName` and no `name`.",
    effect="Argo CD can neither apply nor compare it, and the sync fails.",
    fix="Give it a `name`, or mark the Task `manual: true`.",
    versions="Argo CD, all",
)
ARGOCD_REPLACE = Code(
    "argocd-replace",
    trigger="A Job or a Pod has the sync option `Replace=true` without `Force=true`.",
    effect="Replacing is an update, which the API server refuses for immutable fields, so every later sync fails.",
    fix="Give each run a new `workloadName`. `Force=true,Replace=true` works too, but each sync kills a running job.",
    versions="Argo CD, all",
)
ARGOCD_SKIP_MARKER = Code(
    "argocd-skip-marker",
    trigger="A value holds the text with which a file tells Argo CD to skip it.",
    effect="Argo CD searches the file's bytes, skips all its objects without a word, and prunes them.",
    fix="Reword the value, or break the marker up.",
    versions="Argo CD, all",
)
ARGOCD_DRIFT = Code(
    "argocd-drift",
    trigger="A synced object states what a controller rewrites: autoscaled `replicas`, a queued `suspend`, a quantity.",
    effect="The Application stays out of sync, and each sync undoes the controller's work.",
    fix="Remove the field. Write quantities as the API server does, as `build` always will.",
    versions="Argo CD, all",
)
ARGOCD_ANNOTATION = Code(
    "argocd-annotation",
    trigger="A hook, delete policy, wave or sync option is one that Argo CD does not know, or has no effect there.",
    effect="Argo CD passes over it without a word, so the object is synced at another time, or not at all.",
    fix="Correct the spelling. Letter case matters.",
    versions="Argo CD, all",
)

_PREFIX = "argocd.argoproj.io/"
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_SKIP_MARKER = "+argocd:skip-file-rendering"
_MOST_BYTES = 256 * 1024
_CHOICES = {
    "hook": "PreSync Sync PostSync SyncFail Skip PreDelete PostDelete",
    "hook-delete-policy": "BeforeHookCreation HookSucceeded HookFailed",
}
_OPTIONS = (
    "Prune=false Prune=confirm Delete=false Delete=confirm Validate=false SkipDryRunOnMissingResource=true "
    "PruneLast=true Replace=true Replace=false Force=true ServerSideApply=true ServerSideApply=false"
)


@check()
def synced(manifest: Manifest) -> Iterator[Finding]:
    annotations = manifest.metadata["annotations"]
    own = {key.removeprefix(_PREFIX): node for key, node in annotations.fields.items() if key.startswith(_PREFIX)}
    if manifest.is_manual or not (own or manifest.target.has_argocd or "argo-cd" in manifest.target.operators):
        return
    is_hook = "hook" in own or "helm.sh/hook" in annotations
    options = _listed(annotations[f"{_PREFIX}sync-options"])
    yield from _annotations(own, is_hook)
    yield from _ttl(manifest, is_hook)
    yield from _bytes(manifest, options)
    if is_hook:
        return
    if (prefix := manifest.metadata["generateName"]) and not manifest.name:
        message = "Argo CD cannot apply an object that has `generateName` and no `name`"
        yield ARGOCD_GENERATE_NAME.error(prefix, message, help="give it a `name`, or mark the Task `manual: true`")
    if "Replace=true" in options and "Force=true" not in options and manifest.kind.name in ("Job", "Pod"):
        yield ARGOCD_REPLACE.error(
            own["sync-options"],
            f"`Replace=true` in Argo CD's `sync-options` cannot replace a {manifest.kind.name} without `Force=true`",
            help="give each run a new name; or add `Force=true`, which deletes a running job on each sync",
        )
    yield from _drift(manifest)


def _listed(node: Node) -> list[str]:
    return [word for part in node.text.split(",") if (word := part.strip())]


def _annotations(own: dict[str, Node], is_hook: bool) -> Iterator[Finding]:
    for key, node in own.items():
        if key in _CHOICES:
            choices = _CHOICES[key].split()
            for word in _listed(node):
                if word not in choices:
                    help = did_you_mean(word, choices, or_list="use one of")
                    yield ARGOCD_ANNOTATION.error(node, f"Argo CD knows no `{key}` called `{word}`", help=help)
        if key == "hook-delete-policy" and not is_hook:
            message = f"Argo CD reads `{key}` only on a hook"
            yield ARGOCD_ANNOTATION.warning(node, message, help=f"add `{_PREFIX}hook`, or remove this")
        elif key == "sync-wave" and node.text and not re.fullmatch("[-+]?[0-9]+", node.text):
            message = "Argo CD takes a `sync-wave` that is no whole number for 0"
            yield ARGOCD_ANNOTATION.error(node, message, help='write one such as `"1"`')
        elif key == "sync-options":
            for word in _listed(node):
                # Each release brings options, so only another spelling of a known one counts.
                guess = nearest(word, _OPTIONS.split()) if word not in _OPTIONS.split() else None
                if guess and _letters(guess) in (_letters(word), _letters(word) + "true"):
                    message = f"Argo CD does not read `{word}` in `sync-options`"
                    yield ARGOCD_ANNOTATION.error(node, message, help=f"did you mean `{guess}`?")


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _ttl(manifest: Manifest, is_hook: bool) -> Iterator[Finding]:
    kind, spec = manifest.kind, manifest.spec
    help = "remove it, or mark the Task `manual: true`"
    if kind.name == "RayJob" and not is_hook:
        # Its TTL deletes only the cluster.
        for node in (spec["deletionPolicy"], *walk(spec["deletionStrategy"])):
            if node.text == "DeleteSelf":
                yield ARGOCD_TTL.warning(
                    node, "`DeleteSelf` deletes the job, and Argo CD then runs it again", help=help
                )
    if (kind.group, kind.name) == ("batch", "Job") or kind.group == "jobset.x-k8s.io":
        ttl = spec["ttlSecondsAfterFinished"]
    elif kind.group == "kubeflow.org":
        ttl = spec["runPolicy"]["ttlSecondsAfterFinished"]
    else:
        return
    if ttl.is_set and not is_hook:
        message = "`ttlSecondsAfterFinished` deletes the job, and Argo CD then finds it missing and runs it again"
        yield ARGOCD_TTL.warning(ttl, message, help=help)
    elif ttl.integer == 0 and manifest.target.operators.get("argo-cd", ()) < (3, 0):
        message = "`ttlSecondsAfterFinished: 0` deletes the hook before Argo CD 2 sees it end, and the sync hangs"
        yield ARGOCD_TTL.warning(ttl, message, help=f"remove it, and set `{_PREFIX}hook-delete-policy: HookSucceeded`")


@shared
def _weigh(node: Node) -> tuple[int, bool]:
    """The most bytes that the value can take as JSON, and whether it holds the skip marker."""
    size, has_marker = 2, False
    for key, child in node.fields.items():
        size += 6 * len(key) + 4
        has_marker = has_marker or _SKIP_MARKER in key or _SKIP_MARKER in child.text
    for child in node.items or node.fields.values():
        if child.value is None:
            inner_size, inner_marker = _weigh(child)
            size += inner_size + 5
            has_marker = has_marker or inner_marker
        else:
            size += 6 * len(child.text) + 24
            has_marker = has_marker or _SKIP_MARKER in child.text
    return size, has_marker


def _bytes(manifest: Manifest, options: list[str]) -> Iterator[Finding]:
    most, has_marker = _weigh(manifest.node)
    if has_marker:
        for node in walk(manifest.node):
            if _SKIP_MARKER in node.text or any(_SKIP_MARKER in key for key in node.fields):
                message = f"Argo CD skips the whole file that holds `{_SKIP_MARKER}`, even inside a value"
                yield ARGOCD_SKIP_MARKER.error(node, message, help="reword it, or break it up")
    if most < _MOST_BYTES * 0.9 or "ServerSideApply=true" in options or "Replace=true" in options:
        return
    import json  # only large objects need it

    text = json.dumps(manifest.node.plain(), ensure_ascii=False, separators=(",", ":"))
    # Go writes each of these three as a six-character escape.
    size = len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&"))
    if size >= _MOST_BYTES * 0.9:
        yield (ARGOCD_TOO_LARGE.error if size > _MOST_BYTES else ARGOCD_TOO_LARGE.warning)(
            max(walk(manifest.node), key=lambda node: len(node.text)),
            f"Argo CD copies this object's {size // 1024} KiB into its `annotations`, which hold at most 256 KiB",
            help=f"add the annotation `{_PREFIX}sync-options: ServerSideApply=true`",
        )


def _drift(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    if manifest.metadata["labels"][_QUEUE_LABEL] and (suspend := spec["suspend"] or spec["runPolicy"]["suspend"]):
        message = "Kueue clears `suspend` to start the job, and Argo CD then sets it again"
        yield ARGOCD_DRIFT.warning(suspend, message, help="remove it; Kueue suspends the job by itself")
    # Under a RayJob or a RayService the autoscaler edits a cluster that Argo CD does not track.
    if manifest.kind.name == "RayCluster" and (autoscaling := spec["enableInTreeAutoscaling"]):
        for group in spec["workerGroupSpecs"]:
            if "replicas" in group and group["minReplicas"].text != (group["maxReplicas"].text or None):
                yield ARGOCD_DRIFT.warning(
                    group["replicas"],
                    "the autoscaler writes `replicas`, and each sync by Argo CD puts this value back",
                    help="remove it; `minReplicas` sets the smallest size",
                    also=[("autoscaling is turned on", autoscaling)],
                )
    if manifest.kind.name == "RayJob":
        for pod in manifest.pods:
            for container in containers_of(pod.spec):
                yield from _respelt_quantities(container["resources"])


@shared
def _respelt_quantities(resources: Node) -> tuple[Finding, ...]:
    return tuple(
        ARGOCD_DRIFT.warning(
            amount,
            f"KubeRay writes this `{name}` back in another form, which Argo CD shows as a difference for ever",
            help=f'write `"{canonical}"`',
        )
        for side in ("requests", "limits")
        for name, amount in resources[side].fields.items()
        if (canonical := canonical_quantity(amount.text)) and canonical != amount.value
    )


folder_fits = folder_faults
