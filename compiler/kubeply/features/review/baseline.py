"""The golden files that a review compares with, and a quick way to read them."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node, Source
from kubeply.driver.golden import Golden, is_own, slot_of
from kubeply.features.review.git import commit_of, golden_at
from kubeply.syntax.emitted import read_emitted


class Baseline:
    def __init__(self, root: str, against: str | None) -> None:
        self.commit = "HEAD"  # the sources that these files are taken to come from
        if against is None:
            golden = Golden(root)
            contents = ((path, golden.read(path)) for path in golden.files if path.endswith(".yaml"))
            self.files = {path: content for path, content in contents if content is not None}
        else:
            self.commit = commit_of(root, against)
            self.files = golden_at(root, self.commit)
        own = sorted(path for path, content in self.files.items() if is_own(path, content))
        self.own = [path for path in own if not slot_of(path).is_application]
        self.applications = {path for path in own if slot_of(path).is_application}
        self._by_task = {slot_of(path)[:2]: path for path in self.own}

    def path_for(self, cluster: str, task: str, path: str) -> str | None:
        """Where a task's file was, which is elsewhere if its `folder` or `manual` has changed."""
        return path if path in self.files else self._by_task.get((cluster, task))

    def task_file(self, path: str) -> str:
        """The source that a file's header names."""
        header = self.files[path].partition(b"\n")[0].decode(errors="replace")
        return header.partition(f"{path} from ")[2].rstrip().removesuffix(". Do not edit.")

    def with_secrets(self) -> Iterator[Node]:
        """The objects of the files that may hold a Secret."""
        paths = (path for path in self.own if b"kind: Secret\n" in self.files[path])
        return (manifest for path in paths for manifest in self.manifests(path) or ())

    def manifests(self, path: str) -> list[Node] | None:
        """None if the file is not YAML."""
        try:
            documents = read_emitted(Source(path, self.files[path].decode(errors="replace")))
        except CompileError:
            return None
        return [document for document in documents if document["kind"].text]
