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
from kubeply.core.nodes import COMMAND_LINE, Node, Source, node_of
from kubeply.core.versions import show_version
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import failure
from kubeply.driver.root import find_root
from kubeply.features.importing.kinds import Kinds
from kubeply.features.staging import finish_interrupted, put_in_place
from kubeply.kube.objects import ObjectId, label
from kubeply.kube.target import NEWEST
from kubeply.language.documents.layers import NAME, NAME_HELP
from kubeply.language.importing import Data
from kubeply.language.project_index import Cluster, Task

_LONGEST_NAME = 200


class Destination:
    def __init__(self, root: str | os.PathLike[str] | None, folder: str | None) -> None:
        if folder is not None and (not NAME.fullmatch(folder) or folder.endswith(".yaml")):
            help = "drop the `.yaml`" if NAME.fullmatch(folder) else NAME_HELP
            raise failure(codes.INVALID_VALUE.error(COMMAND_LINE, f"`{folder}` cannot be a `folder`", help=help))
        self.folder = folder or ""
        self.tasks = f"profiles/tasks/{folder}" if folder else "profiles/tasks"  # where their files go
        self.profile = self.profile_path = ""  # the Profile that all of them use, if they have one
        self.root = os.path.abspath(root if root is not None else os.curdir)
        with suppress(KubeplyError):
            self.root = find_root(root)
        finish_interrupted(self.root)
        self.compiler = Compiler(self.root)
        self.project_index = self.compiler.project_index
        self.documents = self.project_index.documents
        self.kinds = Kinds(self.project_index.catalogue, self.compiler.pipeline.templates)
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
        for versions in map(self.versions_of, self.project_index.clusters.values()):
            found += [] if versions in found else [versions]
        return found or [{"operators": self.kinds.operators_needed(manifests)}]

    def versions_of(self, cluster: Cluster) -> Data:
        target, known = cluster.target, self.kinds.operator_names
        stated = {} if target.kubernetes == NEWEST else {"kubernetes": show_version(target.kubernetes)}
        return stated | {
            "operators": {name: show_version(each) for name, each in target.operators.items() if name in known}
        }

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

    def claim_own_profile(self, wish: str) -> None:
        self.profile = self.free_profile_name(wish)
        self.profile_path = self.free_path("profiles", self.profile)
        self.claim_profile(self.profile, self.profile_path)

    def in_folder(self, name: str) -> str:
        """A name that says whose it is."""
        return name if f"{name}-".startswith(f"{self.folder}-") or not self.folder else f"{self.folder}-{name}"

    def claim_task_name(self, wishes: Sequence[str]) -> str:
        wishes = [wishes[0], self.in_folder(wishes[0]), *wishes[1:]]
        name = _first_free(wishes, lambda name: name in self.task_names or name in self.unread_names)
        self.task_names.add(name)
        self.paths.add(f"{self.tasks}/{name}.yaml")
        return name

    def free_path(self, folder: str, name: str, ending: str = ".yaml") -> str:
        """For a task's own name, or any other's: a file that is neither there nor promised to another."""
        own = f"{folder}/{name}.yaml" if folder == self.tasks else ""

        def is_taken(stem: str) -> bool:
            path = f"{folder}/{stem}{ending}"
            return os.path.lexists(os.path.join(self.root, path)) or (path in self.paths and path != own)

        return f"{folder}/{_first_free([name], is_taken)}{ending}"

    def holds(self, source: Source) -> bool:
        """Whether an input is one of the files that the project reads."""
        return self.documents.files.inside(source.name) in self._layer_files

    @cached_property
    def _layer_files(self) -> set[str]:
        return set(self.documents.files.layer_files([]))

    @cached_property
    def _objects(self) -> dict[ObjectId, list[tuple[str, str, str]]]:
        """For each object that the project gives, less its namespace: each namespace, task and cluster that has it."""
        owners: dict[ObjectId, list[tuple[str, str, str]]] = {}
        for task in self.project_index.tasks.values():
            for cluster, manifest in self._compiled(task) or (("", each) for each in self._stated(task)):
                owner = manifest["metadata"]["namespace"].text, task.name, cluster
                owners.setdefault(_anywhere(manifest), []).append(owner)
        return owners

    def _compiled(self, task: Task) -> list[tuple[str, Node]]:
        clusters = (each for each in self.project_index.clusters.values() if task.runs_on(each) and not each.is_broken)
        outcomes = {cluster.name: self.compiler.pipeline.outcome(task, cluster) for cluster in clusters}
        return [(name, each.manifest) for name, outcome in outcomes.items() if outcome for each in outcome.objects]

    def _stated(self, task: Task) -> list[Node]:
        """As far as its own document tells."""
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

    def clash(self, manifest: Node, among: Collection[str] | None = None, cluster: str = "") -> Finding | None:
        """The error for an object that a task of the project, or one of `among`, gives already, or gives `cluster`."""
        namespace = manifest["metadata"]["namespace"].text
        owners = (
            task
            for space, task, its_cluster in self._objects.get(_anywhere(manifest), ())
            if (space == namespace or not (space and namespace))
            and (among is None or task in among)
            and (its_cluster in (cluster, "") or cluster not in self.project_index.clusters)
        )
        if (owner := next(owners, None)) is None:
            return None
        return codes.DUPLICATE_NAME.error(
            manifest["metadata"],
            f"the task `{owner}` already deploys `{label(manifest)}`",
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


def _first_free(wishes: Sequence[str], is_taken: Callable[[str], bool]) -> str:
    names = [document_name(wish) for wish in wishes]
    return next(name for name in chain(names, (f"{names[0]}-{number}" for number in count(2))) if not is_taken(name))
