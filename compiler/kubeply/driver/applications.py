"""An Argo CD Application for each synced folder of `golden/`, and the root that syncs those."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding
from kubeply.core.nodes import Node, Origin, Source, node_of
from kubeply.core.workers import Staged
from kubeply.driver.deliveries import application_faults, with_delivery
from kubeply.driver.folders import (
    OWN_SERVER,
    Folder,
    destination_of,
    disagreements,
    folder_name,
    folders_of,
    order_faults,
    shared_destinations,
    shared_name,
)
from kubeply.driver.golden import APPS, GOLDEN, Extent, golden_header, golden_path, slot_of
from kubeply.driver.report import diagnosed, not_allowed
from kubeply.driver.results import Compilation, Delivery, Rendering
from kubeply.driver.root import path_in_checkout
from kubeply.driver.worlds import manifests_of
from kubeply.kube.objects import ObjectId
from kubeply.language.applied import last_folder
from kubeply.language.argocd import DEFAULTS
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.expressions import is_dynamic
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules.subjects import Outcome
from kubeply.operators.argocd.application import DROPPED_SWITCHES, WAVE, application
from kubeply.operators.argocd.syncing import ARGOCD_PATH
from kubeply.syntax.emit import emit

if TYPE_CHECKING:
    from kubeply.driver.compiler import Compiler

# Argo CD may put the name in a label.
_LONGEST_NAME = 63
# No folder's Application has a dot in its name.
_ROOT = ".root"


def applications_of(
    compiler: Compiler, deliveries: Iterable[Delivery], is_complete: bool = True
) -> tuple[tuple[Rendering, ...], list[Diagnostic]]:
    """The files of `golden/_apps/`, and the faults between tasks. Files need all the deliveries of their cluster."""
    folders = synced_folders(compiler, deliveries)
    faults = _faults(compiler, folders) + diagnosed(shared_destinations(folders))
    return _files(compiler, folders) if is_complete else (), faults


def synced_folders(compiler: Compiler, deliveries: Iterable[Delivery]) -> list[Folder]:
    deliveries = list(deliveries)
    names = sorted({each.cluster for each in deliveries})
    return [folder for name in names for folder in folders_of(compiler.project_index.clusters[name], deliveries)]


def _faults(compiler: Compiler, folders: Sequence[Folder]) -> list[Diagnostic]:
    index = compiler.project_index

    def recompile(delivery: Delivery) -> Outcome | None:
        return compiler.pipeline.outcome(index.tasks[delivery.task], index.clusters[delivery.cluster])

    found = []
    for cluster in dict.fromkeys(folder.cluster for folder in folders):
        found += diagnosed(not_allowed(_cluster_faults(cluster), cluster.allowed))
    for folder in folders:
        differing = list(disagreements(folder, recompile))
        found += differing or (order_faults(folder, recompile) if folder.cluster.argocd["repo"].is_set else ())
    return found


def _files(compiler: Compiler, folders: Iterable[Folder]) -> tuple[Rendering, ...]:
    files = []
    for folder in (each for each in folders if each.cluster.argocd["repo"].is_set):
        cluster, clusters = folder.cluster, compiler.project_index.clusters.values()
        node = folder_application(folder, clusters, cluster.argocd["repo"].text, cluster.argocd["path"].text)
        path = _path_of(cluster, folder.name, clusters)
        header = golden_header(path, cluster.layer.origin.source.name)
        objects = (ObjectId.of(node),)
        files.append(Rendering.of(cluster.name, slot_of(path).task, path, header, emit(node), objects, False))
    return tuple(files)


def _path_of(cluster: Cluster, folder: str, clusters: Iterable[Cluster]) -> str:
    return f"{GOLDEN}/{APPS}/{cluster.name}/{_name(cluster, folder, clusters)}.yaml"


def for_golden(
    compiler: Compiler, compilation: Compilation, extent: Extent, paths: Collection[str]
) -> tuple[Compilation, Extent]:
    """Adds what a narrowed compilation could not see, since an Application answers for all the tasks of its folder.

    `paths` are the files now in `golden/`. The extent grows by the Applications of the folders that are emptied.
    """
    clusters = compiler.project_index.clusters.values()
    chosen = [each for each in clusters if each.argocd.is_set and extent.cluster in (None, each.name)]
    faults = [fault for each in chosen if each.argocd["repo"].is_set for fault in checkout_faults(compiler.root, each)]
    diagnostics = [*compilation.diagnostics, *diagnosed(faults)]
    if not chosen or extent == Extent():
        return replace(compilation, diagnostics=tuple(diagnostics)), extent

    own = [each.delivery for each in compilation.renderings if each.delivery]
    slots = [(slot_of(path), extent.covers(path)) for path in paths if not path.startswith(f"{GOLDEN}/{APPS}/")]
    touched = {each.folder for each in own} | {slot.folder for slot, is_covered in slots if is_covered}
    destinations = {shared_name(each) for each in chosen} - {""}
    rivals = [
        each for each in clusters if each.argocd.is_set and each not in chosen and shared_name(each) in destinations
    ]
    others, unknown = _other_deliveries(compiler, [*chosen, *rivals], extent, touched)
    every = synced_folders(compiler, [*own, *others])
    folders = [each for each in every if each.path in touched]
    diagnostics += (*_faults(compiler, folders), *diagnosed(shared_destinations(every)))
    # A folder whose files are another task's, and not yet built or removed, keeps its Application as it is.
    staying = {each.folder for each in own} | {slot.folder for slot, is_covered in slots if not is_covered}
    files = _files(compiler, (each for each in folders if each.path in staying and each.path not in unknown))
    if extent.tasks is not None:
        emptied = (
            slot_of(_path_of(cluster, folder_name(folder), clusters)).task
            for cluster in chosen
            for folder in touched - staying
            if folder.split("/")[1:2] == [cluster.name]
        )
        extent = extent._replace(tasks=extent.tasks.union(emptied))
    return replace(compilation, diagnostics=tuple(diagnostics), applications=files), extent


def _other_deliveries(
    compiler: Compiler, clusters: Sequence[Cluster], extent: Extent, touched: Collection[str]
) -> tuple[list[Delivery], set[str]]:
    """Those of the tasks that were not chosen, and the folders of any that cannot be compiled."""
    pipeline = compiler.pipeline
    names = [shared_name(each) for each in clusters]
    # Elsewhere, only the tasks that share a folder with a chosen one matter.
    whole = [each for each in clusters if each.argocd["repo"].is_set or names.count(shared_name(each) or "-") > 1]

    if not whole and not any(map(_may_vary, compiler.project_index.documents.layers("argocd:"))):
        return [], set()

    def work(task: Task) -> Staged[list[Delivery | str]]:
        found: list[Delivery | str] = []
        for cluster in (each for each in clusters if task.runs_on(each) and not each.is_broken):
            yield
            if extent.covers(golden_path(cluster.name, "", task.name, False)):
                continue
            try:
                name = last_folder(pipeline.plan(task, cluster).applied).text
            except (CompileError, RecursionError):
                found += (slot_of(path).folder for path in _files_of(compiler.root, cluster, task, touched))
                continue
            path = golden_path(cluster.name, name, task.name, False)
            if cluster in whole or slot_of(path).folder in touched:
                found += _delivery(pipeline.outcome(task, cluster), path)
        return found

    selection, _ = compiler.select([], None)
    tasks = [task for task in selection.tasks if not task.is_manual]
    results = [each for found in compiler.for_each(work, tasks, selection).values() for each in found]
    return [each for each in results if isinstance(each, Delivery)], {each for each in results if isinstance(each, str)}


def _may_vary(layer: Layer) -> bool:
    """Whether it can give two tasks of one cluster another `argocd`."""
    sections = (each for each in layer.sections if "argocd" in each.body.fields)
    return any(layer.kind != "Cluster" or each.when or is_dynamic(each.body["argocd"]) for each in sections)


def _files_of(root: str, cluster: Cluster, task: Task, folders: Iterable[str]) -> Iterator[str]:
    paths = (f"{folder}/{task.name}.yaml" for folder in folders)
    return (path for path in paths if slot_of(path).cluster == cluster.name and os.path.lexists(f"{root}/{path}"))


def _delivery(outcome: Outcome | None, path: str) -> list[Delivery | str]:
    slot, faults = slot_of(path), list[Finding]()
    if outcome is None or (manifests := manifests_of(outcome)) is None:
        return [slot.folder]
    objects = tuple(ObjectId.of(each.node) for each in manifests)
    bare = Rendering(slot.cluster, slot.task, path, "", "", objects, False)
    delivery = with_delivery(outcome, bare, manifests, faults).delivery
    if any(fault.severity == "error" for fault in faults):
        return [slot.folder]
    return [delivery] if delivery and objects else []


def folder_application(folder: Folder, clusters: Iterable[Cluster], repository: str, project_path: str) -> Node:
    cluster, settings = folder.cluster, folder.settings
    own = settings["ignoreDifferences"]
    found = map(json.loads, folder.ignored)
    key, where = destination_of(cluster)
    spec = {
        "project": settings["project"],
        "source": _source(cluster, repository, project_path, folder.path),
        "destination": {key: where, "namespace": folder.namespace},
        "syncPolicy": settings["syncPolicy"],
        "ignoreDifferences": [*(entry for entry in found if entry not in own), *own] or None,
    }
    metadata = {
        "name": _name(cluster, folder.name, clusters),
        "namespace": _home(cluster),
        "labels": settings["labels"],
        "annotations": settings["annotations"] | ({WAVE: str(folder.wave)} if folder.wave else {}),
    }
    return application(metadata, spec, cluster.target, waits=bool(folder.needs))


def root_application(cluster: Cluster, clusters: Iterable[Cluster], repository: str, project: str) -> Node:
    """It takes none of the folders' settings, so it never prunes."""
    spec = {
        "project": project,
        "source": _source(cluster, repository, cluster.argocd["path"].text, f"{GOLDEN}/{APPS}/{cluster.name}"),
        "destination": {"server": OWN_SERVER, "namespace": _home(cluster)},
        "syncPolicy": DEFAULTS["syncPolicy"],
        "ignoreDifferences": None if "argo-cd" in cluster.target.operators else [DROPPED_SWITCHES],
    }
    metadata = {"name": _name(cluster, "", clusters, _LONGEST_NAME - len(_ROOT)) + _ROOT, "namespace": _home(cluster)}
    return application(metadata, spec, cluster.target, waits=True)


def _home(cluster: Cluster) -> str:
    return cluster.argocd["namespace"].text or "argocd"


def _source(cluster: Cluster, repository: str, project_path: str, folder: str) -> dict[str, Any]:
    return {
        "repoURL": repository,
        "targetRevision": cluster.argocd["targetRevision"].text or "HEAD",
        "path": posixpath.normpath(posixpath.join(project_path, folder)),
        # Stating the type keeps a task called `kustomization` from changing it.
        "directory": {"include": "*.yaml"},
    }


def _name(cluster: Cluster, folder: str, clusters: Iterable[Cluster], longest: int = _LONGEST_NAME) -> str:
    """PREFIXCLUSTER-FOLDER, with a hash where that is no valid name or could be another cluster's."""
    prefix = cluster.argocd["namePrefix"].text
    stem = prefix + cluster.name
    name = f"{stem}-{folder}" if folder else stem
    others = (other.argocd["namePrefix"].text + other.name for other in clusters if other is not cluster)
    is_contested = any(len(other) >= len(stem) and f"{name}-".startswith(f"{other}-") for other in others)
    if len(name) <= longest and re.fullmatch("[a-z0-9-]*[a-z0-9]", name) and not is_contested:
        return name
    digest = sha256("/".join([*filter(None, [prefix]), cluster.name, folder]).encode()).hexdigest()[:8]
    return f"{re.sub('[^a-z0-9-]', '-', name)[: longest - len(digest) - 1].rstrip('-')}-{digest}"


def checkout_faults(root: str, cluster: Cluster) -> list[Finding]:
    stated, found = cluster.argocd["path"], path_in_checkout(root)
    if found in (None, wanted := posixpath.normpath(stated.text or ".")):
        return []
    finding = ARGOCD_PATH.warning(
        stated or cluster.argocd["repo"],
        f"Argo CD will look for the project at `{wanted}`, but this checkout has it at `{found}`",
        help=f"write `path: {json.dumps(found, ensure_ascii=False)}` under `argocd`",
    )
    return not_allowed([finding], cluster.allowed)


def repository_faults(repository: Node) -> Iterator[Finding]:
    if re.match(r"\w+://[^/@]*:[^/@]*@", repository.text):
        # The diagnostic would quote the line.
        place = Origin(Source(repository.origin.source.name), repository.origin.line, repository.origin.column)
        message = "the repository's URL holds a password, which every Application would show"
        yield codes.INVALID_VALUE.error(place, message, help="leave it out, and give it to `argocd repo add`")
    elif not re.fullmatch(r"[^\s:]+:\S+", repository.text):
        help = "give the address that Argo CD clones, such as `https://git.example.com/ml.git`"
        yield codes.INVALID_VALUE.error(repository.origin, f"`{repository.text}` is not a repository's URL", help=help)


def _cluster_faults(cluster: Cluster) -> Iterator[Finding]:
    stated = cluster.argocd
    yield from repository_faults(stated["repo"]) if stated["repo"].is_set else ()
    if posixpath.normpath(stated["path"].text or ".").split("/")[0] in ("", ".."):
        help = "give the project's folder from the top of the repository, as in `teams/ml`"
        yield codes.INVALID_VALUE.error(stated["path"], "this leads out of the repository", help=help)
    if not re.fullmatch("(?:[a-z0-9][-a-z0-9]*)?", stated["namePrefix"].text):
        help = "use lower-case letters, digits and `-`, as in `vision-`"
        yield codes.INVALID_VALUE.error(stated["namePrefix"], "this cannot begin an Application's name", help=help)
    if stated["namespace"].is_set:
        metadata = {"name": "sample", "namespace": node_of(_home(cluster), stated["namespace"].origin)}
        spec = {"project": "default", "destination": {}, "syncPolicy": {}}
        yield from application_faults(application(metadata, spec, cluster.target), cluster.target)
    destination = stated["destination"]
    if destination["name"].text and destination["server"].text:
        yield codes.INVALID_VALUE.error(
            destination["server"],
            "Argo CD refuses a destination that has both a `name` and a `server`",
            also=[("the name is", destination["name"])],
            help="keep one; `null` removes one that comes through `extends`",
        )
