"""Asks a recorded read again, of the project as it is now. Equal answers mean that the work would give the same."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial

from kubeply.core.nodes import Source
from kubeply.core.reads import Read, digest, digest_of, unrecorded
from kubeply.driver.cache.code import helm_version
from kubeply.driver.report import diagnosed
from kubeply.language.audit.layers import Audit
from kubeply.language.documents.layers import Layer
from kubeply.language.project_index import Task


class Answers:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._index = audit.project_index
        self._documents = audit.project_index.documents
        self.disk = self._documents.files.source
        self._named: Mapping[str, Collection[str]] = {
            "Profile": self._documents.profiles,
            "Task": self._documents.tasks,
            "task": self._index.tasks,
            "extended": self._index.extended,
        }
        self._answers: dict[Read, str] = {}
        self._sources: dict[Source, str] = {}

    def to(self, read: Read) -> str:
        if (answer := self._answers.get(read)) is None:
            found = unrecorded(partial(self._answer, read))
            answer = self._answers[read] = str(found) if type(found) is bool else digest(found)
        return answer

    def has_asked(self, read: Read) -> bool:
        return read in self._answers

    def source(self, source: Source) -> str:
        if source not in self._sources:
            self._sources[source] = digest_of(f"{source.name}\0{source.text}")
        return self._sources[source]

    def _layers(self, layers: Iterable[Layer]) -> list[tuple[str, str]]:
        return [(layer.name, self.source(layer.origin.source)) for layer in layers]

    def _answer(self, read: Read) -> object:
        index, documents = self._index, self._documents
        match read:
            case ("file", *_):
                return self.disk.answer(read)
            case (label, "has", name) if label in self._named:
                return name in self._named[label]
            case (label, "keys") if label in self._named:
                return list(self._named[label])
            case ("task", "get", name):
                return name in index.tasks and self.source(index.tasks[name].origin.source)
            case ("task", "items"):
                return list(map(head_of, index.tasks.values()))
            case ("Profile" | "Task" as label, *asked):
                layers = documents.profiles if label == "Profile" else documents.tasks
                return self._layers(filter(None, [layers.get(asked[1])]) if asked[1:] else layers.values())
            case ("layers", *words):
                return self._layers(documents.layers(*words))
            case ("faults", *place):
                return [diagnosed(self._audit.layer(layer)) for layer in self._shared.get(tuple(place), ())]
            case ("lost", name):
                return documents.may_be_lost(name)
            case ("role", name):
                return index.catalogue.has_role(name)
            case ("roles",):
                return sorted(index.catalogue.role_names())
            case ("helm",):
                return helm_version()
        raise LookupError(read)

    @cached_property
    def _shared(self) -> dict[tuple[str, ...], list[Layer]]:
        found: dict[tuple[str, ...], list[Layer]] = {}
        for layer in self._documents.shared_layers():
            found.setdefault((layer.kind, layer.name, layer.origin.source.name), []).append(layer)
        return found

    @cached_property
    def platform(self) -> str:
        """What any task may read with no note of it: the Clusters, and all that is settled once from them."""
        return unrecorded(self._platform)

    def _platform(self) -> str:
        index, documents = self._index, self._documents
        clusters = [
            (
                cluster.is_broken,
                self._layers([*cluster.layers, *cluster.overlays]),
                [digest_of(file.text or "") for file in cluster.target.crds.files],
                list(map(self.source, dict.fromkeys(node.origin.source for node in cluster.inventory))),
            )
            for cluster in index.clusters.values()
        ]
        return digest(
            clusters,
            self._layers([*documents.clusters.values(), *documents.defaults.values()]),
            sorted(self._layers(index.overlay_layers)),
            [self.source(node.origin.source) for node in documents.workload_kinds],
            documents.vendored,
            self._audit.templates.own,
            bool(index.exact_images),
            self._audit.knows_every_field,
        )


def head_of(task: Task) -> object:
    """All that is read of a task with no plan for it."""
    clusters = task.tags or task.clusters
    where = bool(task.tags), clusters and [each.text for each in clusters.entries]
    return task.name, task.layer.name, task.origin.source.name, task.type.text, task.file.is_set, task.is_manual, where
