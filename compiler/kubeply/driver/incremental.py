"""A project that is built again and again, as it is edited. Only the files that changed are parsed again."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

from kubeply.core.memory import forget
from kubeply.core.workers import Staged
from kubeply.driver.cache.outlines import Outlines
from kubeply.driver.cache.store import open_store
from kubeply.driver.compiler import Compiler
from kubeply.driver.results import Compilation
from kubeply.language.documents.files import Files
from kubeply.language.documents.loading import Documents
from kubeply.language.project_index import ProjectIndex
from kubeply.operators import OPERATORS
from kubeply.syntax.sources import DISK, Memory, Snapshot

_BATCH = 4
# What is remembered holds on to the documents that edits have replaced.
_EDITS_TO_REMEMBER = 50


class Engine:
    """`unsaved` stands in for files, by real path. `tasks` and `cluster` narrow it as they do a build.

    It starts from what commands have left in the cache. It adds nothing there, since what is typed may never be saved.
    """

    def __init__(
        self,
        root: str,
        tasks: Sequence[str] = (),
        cluster: str | None = None,
        *,
        strict: bool = False,
        unsaved: Mapping[str, bytes] = MappingProxyType({}),
        cache: bool = True,
    ) -> None:
        self.root = root
        self.compiled: list[str] = []  # the tasks that the last build had to compile
        self._choice = tasks, cluster
        self._disk = Snapshot(DISK)
        self._source = Snapshot(Memory(unsaved, self._disk))
        self._edits = 0
        self._store = open_store(cache, is_read_only=True)
        (files := Files(root, self._source)).read_layers()
        self._read = Outlines(files, self._store).files()
        project_index = ProjectIndex(Documents(root, self._source, known=self._read), OPERATORS)
        self.compiler = Compiler(root, strict, jobs=1, project_index=project_index, store=self._store)

    def refresh(self, *, disk: bool) -> bool:
        """Takes in the changes to `unsaved` and, if asked, to the disk. Gives whether the project has changed."""
        if disk:
            self._disk.refresh()
        if not (changes := self._source.refresh()):
            return False
        self._edits += 1
        if self._edits % _EDITS_TO_REMEMBER == 0:
            forget()
        edited = {question[2] for question in changes if question[0] == "read"}
        for name in edited:
            self._read.pop(name, None)
        old = self.compiler
        project_index = self._project_index(old.project_index, edited, is_reshaped=len(edited) < len(changes))
        memory = old.pipeline.cache.memory
        self.compiler = Compiler(
            self.root, old.strict, jobs=1, project_index=project_index, store=self._store, memory=memory
        )
        return True

    def build(self, with_yaml: bool = True) -> Staged[Compilation]:
        """Pauses every few tasks, and may be dropped at any pause. Raises `KubeplyError` as a build from cold would."""
        compiler, self.compiled = self.compiler, []
        selection, findings = compiler.select(*self._choice)
        stale = compiler.stale(selection)
        for start in range(0, len(stale), _BATCH):
            yield
            self.compiled += compiler.results(stale[start : start + _BATCH], selection, with_yaml=False)[1]
        return compiler.compile(selection, findings, with_yaml)

    def _project_index(self, old: ProjectIndex, edited: Collection[str], is_reshaped: bool) -> ProjectIndex:
        """With all that is known of the files and the clusters, where the edit leaves those as they were."""
        files = old.documents.files
        is_same_data = not is_reshaped and files.data_names.isdisjoint(edited)
        files.source.answers.clear()
        documents = Documents(self.root, self._source, known=self._read, files=files if is_same_data else None)
        is_alike = is_same_data and not any(each.is_broken for each in old.clusters.values())
        is_alike = is_alike and _shared_documents(documents) == _shared_documents(old.documents)
        return ProjectIndex(documents, OPERATORS, old if is_alike else None)


def _shared_documents(documents: Documents) -> tuple[object, ...]:
    return documents.clusters, documents.profiles, documents.defaults, documents.workload_kinds
