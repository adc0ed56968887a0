"""Which tasks an edit reaches."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.driver.compiler import Compiler
from kubeply.driver.pipeline import Compiled
from kubeply.driver.report import diagnosed
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.variables import layer_mentions


class Reads:
    """What one task read, on all its clusters."""

    __slots__ = ("consulted", "files", "is_complete", "lists_folders")

    def __init__(self) -> None:
        self.files: set[str] = set()
        self.consulted: set[tuple[str, str]] = set()  # each cluster and kind in which it looked for another object
        self.lists_folders = False  # a new file may join those of a glob or a folder
        self.is_complete = True  # False if it stopped early, so that it would have read more

    def note(self, compiled: Compiled) -> None:
        if compiled.outcome is None:
            self.is_complete = False
            return
        plan = compiled.outcome.plan
        self.files.update(layer.node.origin.source.name for layer in plan.layers)
        if plan.template:
            self.files.add(plan.template.source.name)
        self.consulted.update((plan.cluster.name, kind) for kind in plan.found_kinds)
        config_maps = (each for step in plan.applied for each in step.patches.config_maps.fields.values())
        for reference in (*entries(plan.task.file), *(name for each in config_maps for name in entries(each["files"]))):
            names: list[str] = []
            with suppress(CompileError):
                names = plan.documents.files.named_by(reference, globs=True, folders=True)
            self.files.update(names)
            self.lists_folders |= len(names) != 1 or names[0].rpartition("/")[2] != reference.text.rpartition("/")[2]


class Surroundings(NamedTuple):
    """What a task's result depends on besides the files that it read. Two are compared to learn what an edit did."""

    platform: Hashable  # what any task may depend on
    homes: dict[tuple[str, str], str]  # the file of each document, by its kind and name
    extended: frozenset[str]
    audits: dict[Layer, Hashable]  # the faults of the layers whose faults depend on other documents
    doubts: Hashable  # what only the wording of a fault, or its being held back, depends on

    @classmethod
    def of(cls, compiler: Compiler) -> Surroundings:
        project_index, audit = compiler.project_index, compiler.pipeline.audit
        documents = project_index.documents
        audited = (layer for layer in documents.layers() if layer.kind != "Task" or _is_audited(layer))
        audits = {layer: tuple(diagnosed(audit.layer(layer))) for layer in audited if not layer.is_broken}
        indexes = {"Profile": documents.profiles, "Task": documents.tasks}
        homes = {(kind, name): file_of(layer) for kind, index in indexes.items() for name, layer in index.items()}
        doubts = (
            tuple(documents.lost),
            frozenset(documents.unread),
            tuple(project_index.tasks),
            bool(project_index.findings),
        )
        return cls(tuple(_platform(compiler)), homes, project_index.extended, dict(audits), doubts)

    def files_reached_since(self, old: Surroundings) -> Iterator[str]:
        """Those whose text may be the same, but whose documents now mean something else."""
        if self.homes != old.homes:
            yield from (file for name, file in old.homes.items() if self.homes.get(name) != file)
        yield from filter(None, (self.homes.get(("Task", name)) for name in self.extended ^ old.extended))
        yield from (file_of(layer) for layer, faults in self.audits.items() if old.audits.get(layer, ()) != faults)


def file_of(layer: Layer) -> str:
    return layer.node.origin.source.name


def _is_audited(task: Layer) -> bool:
    return len(task.sections) > 1 or bool(task.sections[0].rules)


def _platform(compiler: Compiler) -> Iterator[Hashable]:
    project_index = compiler.project_index
    documents = project_index.documents
    for cluster in project_index.clusters.values():
        crds = tuple(file.text for file in cluster.target.crds.files)
        inventory = tuple(
            dict.fromkeys((node.origin.source.name, node.origin.source.text) for node in cluster.inventory)
        )
        layers = tuple(layer.name for layer in (*cluster.layers, *cluster.overlays))
        yield cluster.name, cluster.is_broken, cluster.tags, layers, tuple(cluster.target.operators), crds, inventory
    yield tuple((key, file_of(layer)) for key, layer in documents.defaults.items())
    yield tuple(documents.workload_kinds), bool(project_index.exact_images)
    yield tuple(compiler.pipeline.templates.paths.items())
    # A var that another cluster reads is not unused.
    shared = (
        *(layer for each in project_index.clusters.values() for layer in each.layers),
        *documents.defaults.values(),
    )
    yield frozenset().union(*map(layer_mentions, (*shared, *project_index.overlay_layers)))
