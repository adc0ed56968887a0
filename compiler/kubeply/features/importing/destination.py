"""The project that is imported into, which need not compile, or even exist: its names, versions and files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, KubeplyError
from kubeply.core.nodes import Node, Source, node_of
from kubeply.core.versions import show_version
from kubeply.driver.compiler import Compiler
from kubeply.driver.root import find_root
from kubeply.features.importing.kinds import Kinds
from kubeply.features.staging import finish_interrupted, put_in_place
from kubeply.kube.objects import ObjectId, label
from kubeply.kube.target import NEWEST
from kubeply.language.importing import Data
from kubeply.language.project_index import Task

_LONGEST_NAME = 200


class Destination:
    def __init__(self, root: str | os.PathLike[str] | None, *, gets_clusters: bool = False) -> None:
        self.root = os.path.abspath(root if root is not None else os.curdir)
        with suppress(KubeplyError):
            self.root = find_root(root)
        finish_interrupted(self.root)
        self.compiler = Compiler(self.root)
        self.project_index = self.compiler.project_index
        self.documents = self.project_index.documents
        is_final = bool(self.project_index.clusters) and not gets_clusters
        self.kinds = Kinds(self.project_index.catalogue, self.compiler.pipeline.templates, is_final=is_final)
        self.task_names = {*self.project_index.tasks, *self.documents.tasks}
        self.profile_names = {*self.documents.profiles}
        self.paths: set[str] = set()
        unread = (each.at for each in self.documents.findings if each.code == codes.YAML_SYNTAX.name)
        texts = ((place.origin if isinstance(place, Node) else place).source.text for place in unread)
        # A file that cannot be read yet may define any name that it spells.
        self.unread_names = {name for text in texts for name in re.findall(r"\bname\W+([a-z0-9][a-z0-9._-]*)", text)}

    def versions(self, manifests: Iterable[Node]) -> list[Data]:
        """Each distinct pair of `kubernetes` and `operators`. With no Cluster, what these manifests need."""
        found: list[Data] = []
        for target in (cluster.target for cluster in self.project_index.clusters.values()):
            operators = {
                name: show_version(each) for name, each in target.operators.items() if name in self.kinds.operator_names
            }
            stated = {} if target.kubernetes == NEWEST else {"kubernetes": show_version(target.kubernetes)}
            if (versions := {**stated, "operators": operators}) not in found:
                found.append(versions)
        return found or [{"operators": self.kinds.operators_needed(manifests)}]

    def has_profile(self, name: str) -> bool:
        return name in self.profile_names or name in self.unread_names

    def claim_profile(self, name: str, path: str) -> None:
        self.profile_names.add(name)
        self.paths.add(path)

    def free_profile_name(self, wish: str) -> str:
        return _first_free([wish], lambda name: self.has_profile(name) or name in ("default", "flyte"))

    def claim_profile_name(self, wish: str) -> str:
        """For one that shares its file with another document."""
        self.profile_names.add(name := self.free_profile_name(wish))
        return name

    def claim_task_name(self, constraints: Sequence[str]) -> str:
        name = _first_free(constraints, lambda name: name in self.task_names or name in self.unread_names)
        self.task_names.add(name)
        self.paths.add(f"profiles/tasks/{name}.yaml")
        return name

    def free_path(self, folder: str, name: str) -> str:
        """For a task's own name, or any other's: a file that is neither there nor promised to another."""
        own = f"{folder}/{name}.yaml" if folder == "profiles/tasks" else ""

        def is_taken(stem: str) -> bool:
            path = f"{folder}/{stem}.yaml"
            return os.path.lexists(os.path.join(self.root, path)) or (path in self.paths and path != own)

        return f"{folder}/{_first_free([name], is_taken)}.yaml"

    def holds(self, source: Source) -> bool:
        """Whether an input is one of the files that the project reads."""
        return self.documents.files.inside(source.name) in self._layer_files

    @cached_property
    def _layer_files(self) -> set[str]:
        return set(self.documents.files.layer_files([]))

    @cached_property
    def _objects(self) -> dict[ObjectId, dict[str, str]]:
        """For each object that the project gives, less its namespace: the task that gives it in each namespace."""
        owners: dict[ObjectId, dict[str, str]] = {}
        for task in self.project_index.tasks.values():
            for manifest in self._manifests_of(task):
                owners.setdefault(_anywhere(manifest), {})[manifest["metadata"]["namespace"].text] = task.name
        return owners

    def _manifests_of(self, task: Task) -> list[Node]:
        """As it compiles or, where it does not, as far as its own document tells."""
        clusters = (each for each in self.project_index.clusters.values() if task.runs_on(each) and not each.is_broken)
        outcomes = (self.compiler.pipeline.compile(task, cluster).outcome for cluster in clusters)
        if compiled := [each.manifest for outcome in outcomes if outcome for each in outcome.objects]:
            return compiled
        document = task.layer.node
        stated = list(document["objects"])
        if task.file.is_set:
            with suppress(CompileError):
                stated += self.documents.files.manifests(*self.documents.files.named_by(task.file))
        elif made := self.kinds.made_by(task.type.text):
            name = document["workloadName"].text or task.name
            metadata = {"name": name, "namespace": document["metadata"]["namespace"]}
            stated.append(node_of({"apiVersion": f"{made.group}/", "kind": made.name, "metadata": metadata}))
        return stated

    def clash(self, manifest: Node, among: Collection[str] | None = None) -> Finding | None:
        """The error for an object that a task of the project, or one of `among`, gives already."""
        namespace = manifest["metadata"]["namespace"].text
        owners = self._objects.get(_anywhere(manifest), {})
        owner = next((task for space, task in owners.items() if space == namespace or not (space and namespace)), None)
        if owner is None or (among is not None and owner not in among):
            return None
        return codes.DUPLICATE_NAME.error(
            manifest["metadata"],
            f"the task `{owner}` already gives `{label(manifest)}`",
            also=[("that task is", self.project_index.tasks[owner].origin)],
            help="leave this object out of the input, or remove that task first",
        )

    def write(self, files: Mapping[str, str]) -> None:
        put_in_place(self.root, {name: text.encode() for name, text in files.items()})


def _anywhere(manifest: Node) -> ObjectId:
    identity = ObjectId.of(manifest)
    return identity._replace(namespace="", name=identity.name or f"{manifest['metadata']['generateName'].text}*")


def document_name(text: str) -> str:
    return re.sub(r"[^a-z0-9._]+", "-", text.lower())[:_LONGEST_NAME].strip("-._") or "imported"


def _first_free(constraints: Sequence[str], is_taken: Callable[[str], bool]) -> str:
    names = [document_name(wish) for wish in constraints]
    return next(name for name in chain(names, (f"{names[0]}-{number}" for number in count(2))) if not is_taken(name))
