"""The cluster that `lint` judges its input in: an inventory, a project's tasks, and the rest of the input."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from glob import glob

from kubeply.checks.cluster import World
from kubeply.checks.cluster.index import Index
from kubeply.checks.cluster.inventory import inventory_faults
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Node, Origin, Source
from kubeply.driver.report import failure
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target
from kubeply.syntax.classify import is_meant_as_manifest
from kubeply.syntax.inputs import read_inputs
from kubeply.syntax.manifests import documents_in, objects_in


def surroundings(target: Target, paths: Iterable[str | os.PathLike[str]], project: World | None = None) -> World:
    """The inventory that the paths hold, with that of a project's cluster and under its tasks."""
    objects = [node for path in paths for node in _inventory_at(os.fspath(path), target)]
    if project is None:
        return World(Index(objects, target))
    return project.with_inventory(objects, target) if objects else project


def _inventory_at(path: str, target: Target) -> list[Node]:
    faults: list[Finding] = []
    objects: list[Node] = []
    paths = [path] if os.path.exists(path) else sorted(glob(path, recursive=True)) or [path]
    for source, is_named in read_inputs(paths, faults):
        try:
            documents = documents_in(source, faults)
            objects += objects_in((each for each in documents if is_named or is_meant_as_manifest(each)), faults)
        except CompileError as refusal:
            faults += refusal.findings
    faults = [fault for fault in (*faults, *inventory_faults(objects, target)) if fault.severity == "error"]
    if not objects and not faults:
        message = "this was given as an inventory, but holds no object"
        faults.append(
            codes.INVALID_VALUE.error(
                Origin(Source(path)), message, help="name a file of objects, such as `kubectl get nodes -o yaml` prints"
            )
        )
    if faults:
        raise failure(*faults)
    return objects


def worlds_of(files: Sequence[Sequence[Manifest]], target: Target, below: World, has_gaps: bool) -> Iterator[World]:
    """One for each file. An object that files define differently may be meant for several clusters."""
    versions: defaultdict[ObjectId, list[tuple[int, Manifest]]] = defaultdict(list)
    for number, manifests in enumerate(files):
        for manifest in manifests:
            identity = ObjectId.of(manifest.node)
            # One with no name is like no other.
            versions[identity._replace(name=identity.name or f" {id(manifest)}")].append((number, manifest))
    agreed: list[Manifest] = []
    disputed: list[list[Manifest]] = [[] for _ in files]
    for found in versions.values():
        last = found[-1][1]
        if found[0][0] == found[-1][0] or all(each.node.plain() == last.node.plain() for _, each in found):
            agreed.append(last)
        else:
            for number, manifest in dict(found).items():
                disputed[number].append(manifest)
    doubtful = Index((manifest for manifests in disputed for manifest in manifests), target)
    shared = World(Index(agreed, target), below, has_gaps=has_gaps)
    for manifests in disputed:
        yield World(Index(manifests, target), shared, doubtful=doubtful)
