"""`configMaps`: ConfigMaps named after their content, so that a change to one restarts what mounts it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe
from kubeply.core.fields import Path
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, node_of, with_field
from kubeply.kube.schema import ANY
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.validation import unknown_key
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.language.plan import Applied, Plan

_IN_POD: tuple[Path, ...] = (
    ("spec", "volumes", None, "configMap", "name"),
    ("spec", "volumes", None, "projected", "sources", None, "configMap", "name"),
)
_IN_CONTAINER: tuple[Path, ...] = (
    ("envFrom", None, "configMapRef", "name"),
    ("env", None, "valueFrom", "configMapKeyRef", "name"),
)
_HASH_LENGTH = 10


def merged_config_maps(sections: Sequence[Applied], findings: list[Finding]) -> Node:
    merged = ABSENT
    for applied in sections:
        if (patch := applied.patches.config_maps) is not ABSENT:
            rules = tuple((rule.path[1:], rule) for rule in applied.merge_rules if rule.path[0] == "configMaps")
            merged, faults = merge(merged, patch, place_of(ANY, rules))
            findings += faults
    return merged


def generate_config_maps(plan: Plan, files: Files, findings: list[Finding]) -> dict[str, Node]:
    """Each manifest, without labels or namespace, by the name that pods know it by."""
    generated = {}
    for name, node in merged_config_maps(plan.applied, findings).fields.items():
        try:
            content, digest = _content(node, files)
        except Refusal as refusal:
            findings += refusal.findings
            continue
        metadata: dict[str, object] = {"name": f"{plan.workload_name.text}-{name}-{digest}"}
        # A job that is still running mounts the ConfigMap that it started with.
        if (
            plan.cluster.target.has_argocd
            and plan.catalogue.kind_of(plan.base.workload).is_batch
            and not plan.task.is_manual
        ):
            metadata["annotations"] = {
                "argocd.argoproj.io/sync-options": "Prune=false",
                "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
            }
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content.fields}
        generated[name] = node_of(manifest, node.origin)
    return generated


@shared
def _content(node: Node, files: Files) -> tuple[Node, str]:
    from base64 import b64encode
    from hashlib import sha256

    if faults := list(_faults(node)):
        raise Refusal(*faults)
    found = {key: (child.text.encode(errors="replace"), child) for key, child in node["data"].fields.items()}
    for reference in entries(node["files"]):
        for name in files.named_by(reference, globs=True):
            if (key := os.path.basename(name)) in found:
                message, also = f"this ConfigMap gets `{key}` twice", [("the other is", found[key][1].origin)]
                raise Refusal(codes.DUPLICATE_KEY.error(reference, message, help="rename one", also=also))
            found[key] = files.content(name), reference
    parts: dict[str, dict[str, Node]] = {}
    digest = sha256()
    for key, (content, written) in sorted(found.items()):
        digest.update(b"%d:%s%d:%s" % (len(key), key.encode(errors="replace"), len(content), content))
        try:
            part, text = "data", content.decode()
        except UnicodeDecodeError:
            part, text = "binaryData", b64encode(content).decode()
        parts.setdefault(part, {})[key] = Scalar(text, text, written.origin)
    return node_of(parts, node.origin), digest.hexdigest()[:_HASH_LENGTH]


def _faults(node: Node) -> Iterator[Finding]:
    if type(node) is not Map:
        yield codes.WRONG_TYPE.error(node, f"a ConfigMap takes `files` and `data`, not {describe(node)}")
    for key, child in node.fields.items():
        if key not in ("files", "data"):
            yield unknown_key(key, child, ("files", "data"))
        elif (type(child) is Map) != (key == "data"):
            wanted = "a mapping" if key == "data" else "a list of paths"
            yield codes.WRONG_TYPE.error(child, f"`{key}` takes {wanted}, not {describe(child)}")
    for key, child in node["data"].fields.items():
        if type(child) is not Scalar:
            help = "write it as a block of text, after `|`"
            yield codes.WRONG_TYPE.error(child, f"`{key}` takes text, not {describe(child)}", help=help)


def follow_renames(pod: DraftPod, renames: Mapping[str, str]) -> None:
    for path in _IN_POD:
        pod.rest = _renamed(pod.rest, path, renames)
    for containers in (pod.containers, pod.init_containers):
        for path in _IN_CONTAINER:
            containers[:] = [_renamed(container, path, renames) for container in containers]


def _renamed(node: Node, path: Path, renames: Mapping[str, str]) -> Node:
    if not path or not node.is_set:
        return node_of(renames[node.text], node.origin) if node.text in renames else node
    if isinstance(key := path[0], str):
        return with_field(node, [key], _renamed(node[key], path[1:], renames))
    items = [_renamed(item, path[1:], renames) for item in node.items]
    return node if items == list(node.items) else Seq(items, node.origin)
