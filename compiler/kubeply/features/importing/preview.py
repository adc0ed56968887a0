"""What the imported tasks will be in their project, whose own layers the trial left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import listing
from kubeply.core.fields import Path, show_field
from kubeply.core.nodes import Node, walk
from kubeply.driver.compiler import Compiler
from kubeply.driver.opening import open_uncached
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.tasks import why_copied
from kubeply.features.importing.trial import mismatches
from kubeply.kube.objects import label
from kubeply.language.project_index import Cluster

_MOST_FIELDS = 8


def remarks(root: str, kinds: Kinds, bundles: Sequence[Bundle]) -> Iterator[str]:
    if not bundles:
        return
    copied: dict[str, list[str]] = {}
    for each in (each for each in bundles if each.body is None and not why_copied(each)):
        copied.setdefault(each.obstacle, []).append(each.name)
    for obstacle, tasks in copied.items():
        whose = "starts `from` a copy of its" if len(tasks) == 1 else "start `from` copies of their"
        yield f"{listing(tasks, 4)} {whose} manifests, since {obstacle}"
    if plain := [each.name for each in bundles if each.body and each.body.get("conveniences") is False]:
        yield f"`conveniences: false` stops kubeply from adding defaults that the input lacks, in {listing(plain, 4)}"
    compiler = open_uncached(root)
    if not compiler.project_index.clusters:
        operators = kinds.operators_needed(manifest for each in bundles for manifest in each.manifests)
        versions = f", with its version of {listing(operators)} under `operators`" if operators else ""
        yield f"to build, the project needs a Cluster{versions}"
    clusters: dict[str, list[str]] = {}
    for cluster in compiler.project_index.clusters.values():
        for remark in _on_cluster(compiler, cluster, kinds, bundles):
            clusters.setdefault(remark, []).append(cluster.name)
    yield from (f"on {listing(names)}, {remark}" for remark, names in clusters.items())


def _on_cluster(compiler: Compiler, cluster: Cluster, kinds: Kinds, bundles: Sequence[Bundle]) -> Iterator[str]:
    if cluster.is_broken:
        yield "the Cluster has errors, so what it will add is not known"
        return
    defaults = compiler.project_index.documents.defaults.values()
    platform = {layer.origin.source for layer in (*cluster.layers, *cluster.overlays, *defaults)}
    fields: set[str] = set()
    files: set[str] = set()
    for each in (
        each for each in bundles if each.name in compiler.project_index.tasks and each.wanted_on(cluster.name)
    ):
        compiled = compiler.pipeline.compile(compiler.project_index.tasks[each.name], cluster)
        if error := next((found for found in compiled.diagnostics if found.severity == "error"), None):
            yield f"`{each.name}` does not build yet: {error.message} ({error.file}:{error.line})"
        for manifest, (_, path, _, found, _) in (
            mismatches(each.wanted_on(cluster.name), compiled) if compiled.outcome else ()
        ):
            fields.add(_as_in_a_layer(manifest, path, kinds))
            files.update(node.origin.source.name for node in walk(found) if node.origin.source in platform)
    if fields:
        layers = ", ".join(sorted(files)) or "the project"
        yield f"{layers} will add to or change {listing(sorted(fields), _MOST_FIELDS)}"


def _as_in_a_layer(manifest: Node, path: Path, kinds: Kinds) -> str:
    """Short, and the same for every pod and task."""
    for pod in kinds.pods_of(manifest):
        start = len(pod.path)
        # A group is found by its name in one path and by its index in the other.
        if all(mine == theirs or not isinstance(theirs, str) for mine, theirs in zip(path, pod.path, strict=False)):
            match path[start:]:
                case ("spec", "containers", _, key, *_):
                    return show_field(("container", key))
                case ("spec", key, *_):
                    return show_field(("pod", key))
                case ("metadata", *rest) if start:
                    return show_field(("pod", "metadata", *rest[:1]))
    return show_field(path[:2]) or label(manifest)
