"""`configMaps`: ConfigMaps named after their content, so that a change to one restarts what mounts it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Scalar, Seq, node_of, with_field
from kubeply.core.reads import memoize_reads
from kubeply.kube.syncing import syncer_of
from kubeply.language.documents.files import Files
from kubeply.language.finish.config_data import Assignment, contents_of, merged_config_maps, said_of_config_maps
from kubeply.language.finish.config_slips import launch_slips
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.pods import DraftPod
from kubeply.language.plan import Plan

CONFIG_MAPS_IN_POD: tuple[Path, ...] = (
    ("spec", "volumes", None, "configMap", "name"),
    ("spec", "volumes", None, "projected", "sources", None, "configMap", "name"),
)
_IN_CONTAINER: tuple[Path, ...] = (
    ("envFrom", None, "configMapRef", "name"),
    ("env", None, "valueFrom", "configMapKeyRef", "name"),
)
_HASH_LENGTH = 10


def generate_config_maps(plan: Plan, files: Files, findings: list[Finding]) -> dict[str, Node]:
    """Each manifest, without labels or namespace, by the name that pods know it by."""
    for applied in plan.applied:
        if applied.patches.config_maps is not ABSENT:
            return dict(_generated(plan, files, findings))
    return {}


def _generated(plan: Plan, files: Files, findings: list[Finding]) -> Iterator[tuple[str, Node]]:
    said = said_of_config_maps(plan.applied)
    if plan.task.launch:
        findings += launch_slips(plan, files)
    for name, node in merged_config_maps(said, findings).fields.items():
        try:
            content, digest, faults = _content(name, node, said, files)
        except CompileError as refusal:
            findings += refusal.findings
            continue
        findings += faults
        metadata: dict[str, object] = {"name": f"{plan.workload_name.text}-{name}-{digest}"}
        # A job that is still running mounts the ConfigMap that it started with.
        if (
            plan.cluster.target.has_argocd
            and plan.catalogue.kind_of(plan.base.workload).is_batch
            and not plan.task.is_manual
        ):
            metadata["annotations"] = dict(syncer_of(plan.catalogue).kept)
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content.fields}
        yield name, node_of(manifest, node.origin)


@memoize_reads
def _content(name: str, node: Node, said: tuple[Assignment, ...], files: Files) -> tuple[Node, str, Sequence[Finding]]:
    from base64 import b64encode
    from hashlib import sha256

    found, faults = contents_of(name, node, said, files)
    parts: dict[str, dict[str, Node]] = {}
    digest = sha256()
    for key, (content, written, _) in sorted(found.items()):
        digest.update(b"%d:%s%d:%s" % (len(key), key.encode(errors="replace"), len(content), content))
        try:
            part, text = "data", content.decode()
        except UnicodeDecodeError:
            part, text = "binaryData", b64encode(content).decode()
        parts.setdefault(part, {})[key] = Scalar(text, text, written.origin)
    return node_of(parts, node.origin), digest.hexdigest()[:_HASH_LENGTH], faults


def follow_loose_renames(draft: Draft, renames: Mapping[str, str]) -> None:
    """In the containers that the object describes outside its pods."""

    def followed(container: Node) -> Node:
        return reduce(lambda node, path: renamed(node, path, renames), _IN_CONTAINER, container)

    layout_of(draft.kind).change_containers(draft, followed)


def follow_renames(pod: DraftPod, renames: Mapping[str, str]) -> None:
    for path in CONFIG_MAPS_IN_POD:
        pod.rest = renamed(pod.rest, path, renames)
    for containers in (pod.containers, pod.init_containers):
        for index in range(len(containers)):
            for path in _IN_CONTAINER:
                containers[index] = renamed(containers[index], path, renames)


def renamed(node: Node, path: Path, renames: Mapping[str, str]) -> Node:
    if not path:
        return node_of(renames[node.text], node.origin) if node.text in renames else node
    if isinstance(key := path[0], str):
        return with_field(node, [key], renamed(node[key], path[1:], renames)) if key in node.fields else node
    if _names_at(node, path).isdisjoint(renames):
        return node
    return Seq([renamed(item, path[1:], renames) for item in node.items], node.origin)


@memoize
def _names_at(node: Node, path: Path) -> frozenset[str]:
    if not path:
        return frozenset([node.text])
    children = [node[key]] if isinstance(key := path[0], str) else node.items
    return frozenset().union(*[_names_at(child, path[1:]) for child in children if child.is_set])
