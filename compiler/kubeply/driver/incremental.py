"""A project that is built again and again, as it is edited. Only the tasks that an edit reaches are compiled."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from kubeply.checks.cluster.world import GAP
from kubeply.core.memory import forget
from kubeply.core.nodes import Node, walk
from kubeply.core.workers import Staged, in_step
from kubeply.driver.cluster_index import TaskSummary
from kubeply.driver.compiler import Compiler, TaskResult
from kubeply.driver.pipeline import Compiled
from kubeply.driver.reach import Reads, Surroundings
from kubeply.driver.results import Compilation
from kubeply.driver.worlds import Worlds, manifests_of
from kubeply.language.documents.files import Files
from kubeply.language.documents.loading import Documents, ReadFile
from kubeply.language.lineage import lineage_of
from kubeply.language.project_index import Cluster, ProjectIndex, Task
from kubeply.operators import OPERATORS
from kubeply.syntax.sources import DISK, Disk, Memory, Snapshot

_BATCH = 4
# What is remembered holds on to the documents that edits have replaced.
_EDITS_TO_REMEMBER = 50


class Kept(NamedTuple):
    result: TaskResult
    reads: Reads

    @property
    def has_faults(self) -> bool:
        return bool(self.result.diagnostics) or any(each.diagnostics for each in self.result.summaries.values())

    @property
    def minds_gaps(self) -> bool:
        """Whether it said less, or would have, for fear that a file which cannot be read holds what it lacks."""
        return any(GAP in summary.asked for summary in self.result.summaries.values())


class Engine:
    """`unsaved` stands in for files, by real path. `tasks` and `cluster` narrow it as they do a build."""

    def __init__(
        self,
        root: str,
        tasks: Sequence[str] = (),
        cluster: str | None = None,
        *,
        strict: bool = False,
        unsaved: Mapping[str, bytes] = MappingProxyType({}),
    ) -> None:
        self.root = root
        self.kept: dict[str, Kept] = {}
        self.compiled: list[str] = []  # the tasks that the last build had to compile
        self._choice = tasks, cluster
        self._disk = Snapshot(DISK)
        self._source = Snapshot(Memory(unsaved, self._disk))
        self._read: dict[str, ReadFile] = {}
        self._edits = 0
        self._has_gaps = False
        self._held: dict[tuple[str, str], list[object]] = {}  # what tasks consult, by cluster and kind
        self.compiler = _Compiler(
            root, strict, ProjectIndex(_Documents(root, self._source, None, self._read), OPERATORS), {}
        )
        self._surroundings = Surroundings.of(self.compiler)
        self._base_objects = _base_objects_of(self.compiler)

    def refresh(self, *, disk: bool) -> bool:
        """Takes in the changes to `unsaved` and, if asked, to the disk. Gives whether the project has changed."""
        if disk:
            self._disk.refresh()
        if not (changes := self._source.refresh()):
            return False
        self._edits += 1
        if self._edits % _EDITS_TO_REMEMBER == 0:
            forget()
            self.compiler.worlds.known.clear()
        edited = {question[2] for question in changes if question[0] == "read"}
        is_reshaped = len(edited) < len(changes)
        for name in edited:
            self._read.pop(name, None)
        old, before = self.compiler, self._surroundings
        project_index = self._project_index(old.project_index, edited, is_reshaped)
        is_same_platform = project_index.clusters is old.project_index.clusters
        self.compiler = _Compiler(self.root, old.strict, project_index, old.worlds.known if is_same_platform else {})
        now = self._surroundings = Surroundings.of(self.compiler)
        reached = edited.union(now.files_reached_since(before))
        base_objects, self._base_objects = self._base_objects, self._base_objects_now(old, reached)
        if now.platform != before.platform or base_objects.objects != self._base_objects.objects:
            self.kept.clear()
        is_doubtful = is_reshaped or (now.doubts, now.homes) != (before.doubts, before.homes)
        self.kept = {
            name: kept
            for name, kept in self.kept.items()
            if name in project_index.tasks
            and not _is_stale(kept, project_index.tasks[name], reached, is_reshaped, is_doubtful)
        }
        return True

    def build(self) -> Staged[Compilation]:
        """Pauses every few tasks, and may be dropped at any pause. Raises `KubeplyError` as a build from cold would."""
        compiler, self.compiled = self.compiler, []
        selection, findings = compiler.select(*self._choice)
        compiler.prepare(selection)
        if (has_gaps := _has_gaps(compiler.project_index)) != self._has_gaps:
            self.kept = {name: kept for name, kept in self.kept.items() if not kept.minds_gaps}
            self._has_gaps = has_gaps
        for (cluster, kind), held in list(self._held.items()):
            if (now := compiler.held(cluster, kind)) != held:
                self._held[cluster, kind] = now
                self.kept = {
                    name: kept for name, kept in self.kept.items() if (cluster, kind) not in kept.reads.consulted
                }
        stale = [task for task in selection.tasks if task.name not in self.kept]
        for start in range(0, len(stale), _BATCH):
            yield
            batch = stale[start : start + _BATCH]
            compiler.reads = {task.name: Reads() for task in batch}
            for task, result in zip(
                batch, in_step([compiler.task_result(each, selection) for each in batch]), strict=True
            ):
                compiler.reads[task.name].files.add(task.origin.source.name)
                self.kept[task.name] = Kept(result, compiler.reads[task.name])
                self.compiled.append(task.name)
                for key in compiler.reads[task.name].consulted - self._held.keys():
                    self._held[key] = compiler.held(*key)
        return compiler.assemble(
            {task.name: self.kept[task.name].result for task in selection.tasks}, selection, findings
        )

    def _project_index(self, old: ProjectIndex, edited: Collection[str], is_reshaped: bool) -> ProjectIndex:
        """With all that is known of the files and the clusters, where the edit leaves those as they were."""
        files = old.documents.files
        is_same_data = not is_reshaped and files.data_names.isdisjoint(edited)
        documents = _Documents(self.root, self._source, files if is_same_data else None, self._read)
        is_alike = is_same_data and not any(each.is_broken for each in old.clusters.values())
        is_alike = is_alike and _shared_documents(documents) == _shared_documents(old.documents)
        return ProjectIndex(documents, OPERATORS, old if is_alike else None)

    def _base_objects_now(self, old: _Compiler, reached: Collection[str]) -> _BaseObjects:
        names = [task.name for task in self.compiler.worlds.base_tasks]
        base_objects, project_index = self._base_objects, self.compiler.project_index
        is_untouched = (
            base_objects.reads.is_complete
            and base_objects.reads.files.isdisjoint(reached)
            and base_objects.names == names
        )
        if project_index.clusters is not old.project_index.clusters or not is_untouched:
            return _base_objects_of(self.compiler)
        if _has_gaps(project_index) == _has_gaps(old.project_index):
            self.compiler.worlds.share(old.worlds)
        return base_objects


class _BaseObjects(NamedTuple):
    """The tasks with no workload, which every other is judged against."""

    names: list[str]
    reads: Reads
    objects: list[object]


def _base_objects_of(compiler: _Compiler) -> _BaseObjects:
    tasks = compiler.worlds.base_tasks
    base_objects = _BaseObjects([task.name for task in tasks], Reads(), [])
    for cluster in (each for each in compiler.project_index.clusters.values() if not each.is_broken):
        for task in (task for task in tasks if task.runs_on(cluster)):
            outcome = compiler.pipeline.outcome(task, cluster)
            base_objects.reads.note(Compiled(outcome, None, []))
            manifests = manifests_of(outcome)
            base_objects.objects.append(
                (cluster.name, manifests is None, _spelt(each.node for each in manifests or ()))
            )
    return base_objects


def _spelt(manifests: Iterable[Node]) -> list[object]:
    """Equal for as long as every value, and its line, is."""
    nodes = (node for manifest in manifests for node in walk(manifest))
    return [(*node.fields, len(node.items), node.value, node.text, str(node.origin)) for node in nodes]


def _has_gaps(project_index: ProjectIndex) -> bool:
    return any(fault.severity == "error" for fault in (*project_index.documents.findings, *project_index.findings))


def _shared_documents(documents: Documents) -> tuple[object, ...]:
    return documents.clusters, documents.profiles, documents.defaults, documents.workload_kinds


def _is_stale(kept: Kept, task: Task, reached: set[str], is_reshaped: bool, is_doubtful: bool) -> bool:
    reads = kept.reads
    if not reads.is_complete or not reached.isdisjoint(reads.files) or task.origin.source.name not in reads.files:
        return True
    return (is_reshaped and reads.lists_folders) or (is_doubtful and kept.has_faults)


class _Documents(Documents):
    """Parses only the files that are not in `read`."""

    def __init__(self, root: str, source: Disk, files: Files | None, read: dict[str, ReadFile]) -> None:
        self._known_files, self._known = files, read
        super().__init__(root, source)

    def _files(self, root: str, source: Disk) -> Files:
        return self._known_files or Files(root, source)

    def _read(self, name: str) -> Staged[ReadFile]:
        if name not in self._known:
            self._known[name] = yield from super()._read(name)
        return self._known[name]


class _Worlds(Worlds):
    known: dict[tuple[object, ...], bool]

    def share(self, other: _Worlds) -> None:
        self._base_worlds = other._base_worlds

    def _brings_workload(self, task: Task) -> bool:
        """It takes a plan to tell, which is too slow to make for every task at every keystroke."""
        key = task.name, *lineage_of(task.layer, self.project_index.documents.tasks)
        if key not in self.known:
            self.known[key] = super()._brings_workload(task)
        return self.known[key]


class _Compiler(Compiler):
    """Notes what each task reads."""

    def __init__(
        self, root: str, strict: bool, project_index: ProjectIndex, brings_workload: dict[tuple[object, ...], bool]
    ) -> None:
        super().__init__(root, strict, jobs=1, project_index=project_index)
        self.reads: dict[str, Reads] = {}
        self.worlds = self.pipeline.worlds = _Worlds(project_index, self.pipeline.plan, self.pipeline.outcome)
        self.worlds.known = brings_workload

    def held(self, name: str, kind: str) -> list[object]:
        cluster = self.project_index.clusters.get(name)
        return _spelt(self.pipeline.dependencies.synced(cluster, kind)) if cluster and not cluster.is_broken else []

    def summary(self, compiled: Compiled, task: Task, cluster: Cluster) -> TaskSummary:
        self.reads[task.name].note(compiled)
        return super().summary(compiled, task, cluster)
