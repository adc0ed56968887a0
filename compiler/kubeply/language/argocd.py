"""The layer key `argocd`: how Argo CD syncs a task's folder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, walk, with_field, without
from kubeply.kube.target import Target
from kubeply.language.applied import Applied
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.documents.validation import unknown_key
from kubeply.language.evaluate.patches import directive, discards, removes, says_something
from kubeply.language.evaluate.variables import merge_vars

CLUSTER_KEYS = frozenset(["destination", "repo", "path", "targetRevision", "namespace", "namePrefix"])
FOLDER_KEYS = frozenset(["project", "wave", "syncPolicy", "labels", "annotations", "ignoreDifferences"])
# Pruning would kill a job whose task was renamed or moved, and self-healing would rerun one that someone deleted.
# Applying only what differs keeps an unrelated commit from resetting what an autoscaler or a queue has written.
DEFAULTS = node_of(
    {"syncPolicy": {"automated": {"prune": False, "selfHeal": False}, "syncOptions": ["ApplyOutOfSyncOnly=true"]}}
)
_OPTIONS = ("syncPolicy", "syncOptions")
_GROWING = (_OPTIONS, ("ignoreDifferences",))


def argocd_of(applied: Sequence[Applied]) -> Node:
    """The merged key. It keeps its nulls, which remove what kubeply would add to an Application."""
    merged = DEFAULTS
    of_clusters: list[Node] = []
    for step in applied:
        if (stated := step.patches.body["argocd"]) is not ABSENT:
            if step.layer.kind == "Cluster" and step.when is None:
                for extended in of_clusters:
                    merged = _without_restated(merged, extended, stated)
                of_clusters.append(stated)
            merged = _merged_layer(merged, stated, step.merge_rules)
    return merged


@memoize
def _without_restated(merged: Node, extended: Node, stated: Node) -> Node:
    """A Cluster's own list stands in place of that of the Cluster which it extends."""
    for path in _GROWING:
        if stated.at(*path).is_set and (old := extended.at(*path).items):
            kept = [item for item in merged.at(*path) if item not in old]
            merged = with_field(merged, path, Seq(kept, stated.origin))
    return merged


@memoize
def _merged_layer(lower: Node, higher: Node, rules: tuple[Rule, ...]) -> Node:
    merged = _merged(lower, higher, (), {rule.path[1:]: rule for rule in rules if rule.path[0] == "argocd"})
    if not merged.is_set:
        return DEFAULTS
    is_bare = type(merged) is Map and "syncPolicy" not in merged
    return with_field(merged, ["syncPolicy"], DEFAULTS["syncPolicy"]) if is_bare else merged


def _merged(lower: Node, higher: Node, path: tuple[str, ...], rules: dict[tuple[object, ...], Rule]) -> Node:
    if not says_something(higher):
        return lower
    if removes(higher):
        return Null(higher.origin)
    rule = rules.get(path)
    if discards(higher) or (rule and rule.merge == "replace"):
        lower = ABSENT
    if type(higher) is Map:
        fields = dict(lower.fields)
        for key, child in higher.fields.items():
            if key != "$patch" and says_something(child):
                fields[key] = _merged(lower[key], child, (*path, key), rules)
        return Map(fields, higher.origin)
    if type(higher) is not Seq:
        return higher
    if rule and rule.merge_key and lower.items:
        return merge_vars(lower, higher, (((), rule),))
    added = [item for item in higher if says_something(item) and not directive(item)]
    gone = [without(item, frozenset(["$patch"])).plain() for item in higher if directive(item) == "delete"]
    kept = lower.items if path in _GROWING or rule else ()
    if path == _OPTIONS:
        restated = {option.text.partition("=")[0] for option in added}
        kept = [option for option in kept if option.text.partition("=")[0] not in restated]
    kept = [item for item in kept if not any(_has_fields(item, fields) for fields in gone)]
    present = [item.plain() for item in kept]
    return Seq([*kept, *(item for item in added if item.plain() not in present)], higher.origin)


def _has_fields(item: Node, fields: dict[str, object]) -> bool:
    return bool(fields) and all(item[key].plain() == value for key, value in fields.items())


def synced_target(target: Target, applied: Sequence[Applied]) -> Target:
    """The Cluster's target, with the sync options of this task's own Application."""
    return _with_options(target, argocd_of(applied).at(*_OPTIONS)) if target.has_argocd else target


@memoize
def _with_options(target: Target, options: Node) -> Target:
    stated = [option for option in options if not option.origin.source.is_shipped]
    if stated == list(target.sync_options):
        return target
    own = copy(target)
    own.sync_options = stated
    return own


def cluster_part(argocd: Node) -> Node:
    """What holds for the whole Cluster. The other keys are judged for each task, once they are evaluated."""
    return without(argocd, FOLDER_KEYS | {"$patch"})


def argocd_faults(layer: Layer, section: Section) -> Iterator[Finding]:
    """Those that a section has whichever task it reaches."""
    stated, when = section.body["argocd"], section.when
    if not stated.is_set:
        return
    is_clusters_own = layer.kind == "Cluster" and when is None
    if type(stated) is not Map and (is_clusters_own or "${{" not in stated.text):
        if not is_clusters_own:
            yield not_a_mapping(stated)
    elif when and (when.role or when.resource):
        message = "`argocd` applies to a whole folder, and cannot depend on a pod's `role` or `resource`"
        yield codes.MISPLACED.error(stated, message, help="move it to an override without that condition")
    for key, child in stated.fields.items():
        if key in CLUSTER_KEYS and not is_clusters_own:
            yield misplaced_key(key, child)
        elif key in CLUSTER_KEYS:
            for inner in (inner for inner in walk(child) if "${{" in inner.text):
                yield codes.MISPLACED.error(
                    inner, f"`argocd.{key}` cannot hold an expression", help="write the value itself"
                )
        elif key not in FOLDER_KEYS and key != "$patch" and not key.startswith("x-"):
            yield unknown_key(key, child, CLUSTER_KEYS | FOLDER_KEYS)


def not_a_mapping(node: Node) -> Finding:
    return codes.WRONG_TYPE.error(node, f"`argocd` takes a mapping, not {describe(node)}")


def misplaced_key(key: str, node: Node) -> Finding:
    help = "move it to the Cluster's own `argocd`, outside any override"
    return codes.MISPLACED.error(
        node, f"`argocd.{key}` applies to a whole Cluster, so only a Cluster sets it", help=help
    )
