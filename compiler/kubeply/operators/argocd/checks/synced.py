"""Objects that Argo CD syncs."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, walk
from kubeply.kube.manifest import Manifest
from kubeply.operators.argocd.checks.annotations import ARGOCD_ANNOTATION, annotation_faults
from kubeply.operators.argocd.checks.drift import count_faults, drift_faults
from kubeply.operators.argocd.syncing import (
    ARGOCD_TOO_LARGE,
    GENERATE_PATHS,
    PREFIX,
    listed,
    options_of,
    stops_on_generate_paths,
)

ARGOCD_TTL = Code(
    "argocd-ttl",
    trigger="A synced job deletes itself when it ends, by a TTL or `DeleteSelf`; or a hook Job has a TTL of 0.",
    effect="Argo CD finds the job missing and runs it again, for ever; or it waits for a hook that is already gone.",
    fix="Remove the TTL, or mark the Task `manual: true`. For a hook, use `argocd.argoproj.io/hook-delete-policy`.",
    versions="Argo CD, all; hooks are held by a finalizer from 3.0",
)
ARGOCD_GENERATE_NAME = Code(
    "argocd-generate-name",
    trigger="A synced object that is not a hook has `generateName` and no `name`.",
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
    effect="Argo CD searches the file's bytes, silently skips all its objects, and prunes them.",
    fix="Reword the value, or break the marker up.",
    versions="Argo CD 3.1 and later",
)

_SKIP_MARKER = "+argocd:skip-file-rendering"
_MOST_BYTES = 256 * 1024


@check()
def synced(manifest: Manifest) -> Iterator[Finding]:
    annotations = manifest.metadata["annotations"]
    own = {key.removeprefix(PREFIX): node for key, node in annotations.fields.items() if key.startswith(PREFIX)}
    if not _is_synced(manifest, bool(own)):
        return
    is_hook = "hook" in own or "helm.sh/hook" in annotations
    options = (
        options_of(manifest.node, manifest.target.sync_options) if own or manifest.target.sync_options else frozenset()
    )
    yield from annotation_faults(own, is_hook)
    yield from _ttl(manifest, is_hook)
    yield from _bytes(manifest, options)
    if is_hook:
        return
    if (prefix := manifest.metadata["generateName"]) and not manifest.name:
        message = "Argo CD cannot apply an object that has `generateName` and no `name`"
        yield ARGOCD_GENERATE_NAME.error(prefix, message, help="give it a `name`, or mark the Task `manual: true`")
    if "Replace=true" in options and "Force=true" not in options and manifest.kind.name in ("Job", "Pod"):
        stated = (annotations[f"{PREFIX}sync-options"], *manifest.target.sync_options)
        yield ARGOCD_REPLACE.error(
            next(each for each in stated if "Replace=true" in listed(each)),
            f"`Replace=true` in Argo CD's `sync-options` cannot replace a {manifest.kind.name} without `Force=true`",
            help="give each run a new name; or add `Force=true` to its own, which deletes a running job on each sync",
        )
    if manifest.kind.name == "Application" and annotations[GENERATE_PATHS] and stops_on_generate_paths(manifest.target):
        message = "with this annotation, Argo CD 3.4.0 to 3.4.3 may sync no commit after the first"
        yield ARGOCD_ANNOTATION.warning(annotations[GENERATE_PATHS], message, help="remove it, or upgrade Argo CD")
    yield from drift_faults(manifest)


@cluster_check(["ray.io/RayCluster"])
def autoscaled_counts(manifest: Manifest, world: World) -> Iterator[Finding]:
    """Under a RayJob or a RayService the autoscaler edits a cluster that Argo CD does not track."""
    annotations = manifest.metadata["annotations"].fields
    is_hook = f"{PREFIX}hook" in annotations or "helm.sh/hook" in annotations
    if _is_synced(manifest, any(key.startswith(PREFIX) for key in annotations)) and not is_hook:
        yield from count_faults(manifest, world)


def _is_synced(manifest: Manifest, is_annotated: bool) -> bool:
    return not manifest.is_manual and (is_annotated or manifest.target.runs("argo-cd"))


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
    key = "timeToLiveSeconds" if kind.name == "SparkApplication" else "ttlSecondsAfterFinished"
    if kind.name == "SparkApplication" and kind.is_described:
        ttl = spec[key]
    elif (kind.group, kind.name) == ("batch", "Job") or kind.group in ("jobset.x-k8s.io", "batch.volcano.sh"):
        ttl = spec["ttlSecondsAfterFinished"]
    elif kind.group == "kubeflow.org":
        ttl = spec["runPolicy"]["ttlSecondsAfterFinished"]
    else:
        return
    if ttl.is_set and not is_hook:
        message = f"`{key}` deletes the job, and Argo CD then finds it missing and runs it again"
        yield ARGOCD_TTL.warning(ttl, message, help=help)
    elif ttl.integer == 0 and manifest.target.operators.get("argo-cd", ()) < (3, 0):
        message = f"`{key}: 0` deletes the hook before Argo CD 2 sees it end, and the sync hangs"
        yield ARGOCD_TTL.warning(ttl, message, help=f"remove it, and set `{PREFIX}hook-delete-policy: HookSucceeded`")


@memoize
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


def _bytes(manifest: Manifest, options: frozenset[str]) -> Iterator[Finding]:
    most, has_marker = _weigh(manifest.node)
    if has_marker and manifest.target.version("argo-cd") >= (3, 1):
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
            help=f"add the annotation `{PREFIX}sync-options: ServerSideApply=true`",
        )
