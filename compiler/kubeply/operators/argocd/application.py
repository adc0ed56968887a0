"""The manifests that Argo CD itself reads: an Application, and the configuration of a plugin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Map, Node, Seq, node_of, with_field, without
from kubeply.kube.target import Target
from kubeply.operators.argocd.checks.annotations import ARGOCD_ANNOTATION, misspelt_options
from kubeply.operators.argocd.syncing import GENERATE_PATHS, PREFIX, dropped_switches, stops_on_generate_paths

GROUP, KIND = "argoproj.io", "Application"
_API_VERSION = f"{GROUP}/v1alpha1"
WAVE = f"{PREFIX}sync-wave"
# Argo CD's own five tries end within three minutes. These last for about an hour.
_RETRY = {"limit": 35, "backoff": {"duration": "5s", "factor": 2, "maxDuration": "2m"}}
# Up to 3.3 Argo CD writes an Application back without these, where they are false.
DROPPED_SWITCHES = {
    "group": GROUP,
    "kind": KIND,
    "jqPathExpressions": [
        f".spec.syncPolicy.automated.{key} | select(. == false)" for key in ("prune", "selfHeal", "allowEmpty")
    ],
}


def application(metadata: Mapping[str, Any], spec: Mapping[str, Any], target: Target, waits: bool = False) -> Node:
    """Adds the defaults, which a null removes. `waits` is whether a sync may fail until another Application's ends.

    With no finalizer, deleting or renaming an Application leaves its jobs running.
    """
    policy = node_of(spec["syncPolicy"])
    if waits and "retry" not in policy.fields:
        # Without `refresh`, which came in 3.2, a commit that mends the sync waits for the last try.
        refresh = {"refresh": True} if target.operators.get("argo-cd", ()) >= (3, 2) else {}
        policy = with_field(policy, ["retry"], node_of(_RETRY | refresh))
    if dropped := dropped_switches(policy, target):
        policy = with_field(policy, ["automated"], without(policy["automated"], frozenset(dropped)))
    # It keeps a commit elsewhere from starting a sync, but only a stated version is known to follow it.
    is_safe = "argo-cd" in target.operators and not stops_on_generate_paths(target)
    annotations = ({GENERATE_PATHS: "."} if is_safe else {}) | (metadata.get("annotations") or {})
    stated = _without_nulls(node_of({**metadata, "annotations": annotations}))
    manifest = {
        "apiVersion": _API_VERSION,
        "kind": "Application",
        "metadata": {key: value for key, value in stated.fields.items() if value},
        "spec": _without_nulls(node_of({**spec, "syncPolicy": policy})),
    }
    return node_of(manifest)


def _without_nulls(node: Node) -> Node:
    if type(node) is Seq:
        return Seq([_without_nulls(item) for item in node if item.is_set], node.origin)
    if type(node) is Map:
        return Map({key: _without_nulls(child) for key, child in node.fields.items() if child.is_set}, node.origin)
    return node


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
