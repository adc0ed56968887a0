"""The manifests that Argo CD itself reads: an Application, and the configuration of a plugin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, with_field, without
from kubeply.kube.target import Target
from kubeply.operators.argocd.checks.annotations import ARGOCD_ANNOTATION, misspelt_options
from kubeply.operators.argocd.syncing import PREFIX, dropped_switches

_API_VERSION = "argoproj.io/v1alpha1"
# Pruning would kill a job whose task was renamed or moved, and self-healing would rerun one that someone deleted.
# Applying only what differs keeps an unrelated commit from resetting what an autoscaler or a queue has written.
_SYNC_POLICY = {"automated": {"prune": False, "selfHeal": False}, "syncOptions": ["ApplyOutOfSyncOnly=true"]}
_ANNOTATIONS = {f"{PREFIX}manifest-generate-paths": "."}


def application(metadata: Mapping[str, Any], spec: Mapping[str, Any], stated: Node, target: Target) -> Node:
    """Adds the defaults. With no finalizer, deleting or renaming an Application leaves its jobs running."""
    policy = _merged(node_of(_SYNC_POLICY, stated.origin), stated["syncPolicy"])
    if dropped := dropped_switches(policy, target):
        policy = with_field(policy, ["automated"], without(policy["automated"], frozenset(dropped)))
    metadata = {**metadata, "annotations": _ANNOTATIONS | metadata["annotations"]}
    for key in ("labels", "annotations"):
        metadata[key] = {name: value for name, value in metadata[key].items() if value is not None}
    manifest = {
        "apiVersion": _API_VERSION,
        "kind": "Application",
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {**spec, "syncPolicy": policy},
    }
    return node_of(manifest, stated.origin)


def option_faults(options: Sequence[Node]) -> Iterator[Finding]:
    """Of the options that an Application gives all its objects."""
    for option in options:
        if option.text == "Force=true":
            message = "Argo CD reads `Force=true` only from an object's own annotation"
            yield ARGOCD_ANNOTATION.warning(option, message, help=f"put it in `{PREFIX}sync-options` on those objects")
        elif "," in option.text:
            message = "Argo CD does not split an item of `syncOptions` at its commas"
            yield ARGOCD_ANNOTATION.error(option, message, help="write each option as an item of its own")
        else:
            yield from misspelt_options(option, "syncOptions")


def plugin(name: str, spec: Mapping[str, Any]) -> dict[str, Any]:
    return {"apiVersion": _API_VERSION, "kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec}


def _merged(lower: Node, higher: Node, key: str = "") -> Node:
    if not higher.is_set:
        return lower
    if key == "syncOptions" and type(higher) is Seq:
        restated = {option.text.partition("=")[0] for option in higher}
        return Seq([*(each for each in lower if each.text.partition("=")[0] not in restated), *higher], higher.origin)
    if type(higher) is not Map:
        return higher
    fields = dict(lower.fields)
    for name, child in higher.fields.items():
        if child.is_set:
            fields[name] = _merged(fields.get(name, ABSENT), child, name)
        elif isinstance(child, Null) and not child.is_blank:
            fields.pop(name, None)
    return Map(fields, higher.origin)
