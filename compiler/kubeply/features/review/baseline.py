"""The golden files that a review compares with, and a quick way to read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node, Source
from kubeply.core.reads import digest_of
from kubeply.driver.golden import APPS, GOLDEN, Golden, is_own, slot_of
from kubeply.driver.results import Rendering
from kubeply.features.review.git import commit_of, golden_at
from kubeply.syntax.emitted import read_emitted


class Baseline:
    """A file on disk is read only if it is not known to be what a task gives."""

    def __init__(self, root: str, against: str | None, golden: Golden | None = None) -> None:
        self.commit = "HEAD"  # the sources that these files are taken to come from
        self._golden: Golden | None = None
        self._committed: dict[str, bytes] = {}
        if against is None:
            self._golden = golden or Golden(root)
            entries = self._golden.files.items()
            self.paths = {
                path for path, its in entries if path.endswith(".yaml") and its.is_file(follow_symlinks=False)
            }
        else:
            self.commit = commit_of(root, against)
            self._committed = golden_at(root, self.commit)
            self.paths = set(self._committed)

    def content(self, path: str) -> bytes:
        """Empty for a file that is not there."""
        return (self._golden.read(path) if self._golden else self._committed.get(path)) or b""

    def has(self, rendering: Rendering) -> bool:
        """Whether its file is just as it would be written."""
        if self._golden:
            return self._golden.digest(rendering.path) == rendering.digest
        return digest_of(self.content(rendering.path)) == rendering.digest

    def own(self, paths: Iterable[str]) -> list[str]:
        """Those that kubeply generated for a task."""
        return sorted(path for path in paths if not slot_of(path).is_application and is_own(path, self.content(path)))

    @cached_property
    def applications(self) -> set[str]:
        paths = (path for path in self.paths if path.startswith(f"{GOLDEN}/{APPS}/"))
        return {path for path in paths if is_own(path, self.content(path))}

    def path_for(self, cluster: str, task: str, path: str) -> str | None:
        """Where a task's file was, which is elsewhere if its `folder` or `manual` has changed."""
        if path in self.paths:
            return path
        return max(self.own(self._by_task.get((cluster, task), ())), default=None)

    @cached_property
    def _by_task(self) -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], list[str]] = {}
        for path in self.paths:
            found.setdefault(slot_of(path)[:2], []).append(path)
        return found

    def task_file(self, path: str) -> str:
        """The source that a file's header names."""
        header = self.content(path).partition(b"\n")[0].decode(errors="replace")
        return header.partition(f"{path} from ")[2].rstrip().removesuffix(". Do not edit.")

    def with_secrets(self) -> Iterator[Node]:
        """The objects of the files that may hold a Secret."""
        paths = self.own(path for path in self.paths if b"kind: Secret\n" in self.content(path))
        return (manifest for path in paths for manifest in self.manifests(path) or ())

    def manifests(self, path: str) -> list[Node] | None:
        """None if the file is not YAML."""
        try:
            documents = read_emitted(Source(path, self.content(path).decode(errors="replace")))
        except CompileError:
            return None
        return [document for document in documents if document["kind"].text]
