"""The last whole build or check. While its sources and `golden/` stay as they were, nothing need be loaded or parsed.

The manifests are not kept here, but read back from `golden/`, which is compared with their digests.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec.msgpack import Decoder

from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.core.reads import Read, digest, digest_of
from kubeply.driver.cache.code import helm_version
from kubeply.driver.cache.store import Store, encoded
from kubeply.driver.golden import Golden
from kubeply.driver.results import Compilation, Rendering
from kubeply.driver.root import path_in_checkout
from kubeply.language.documents.files import Files
from kubeply.syntax.writing import UNFINISHED, lock_directory

if TYPE_CHECKING:
    from kubeply.driver.compiler import Compiler


class _Record(NamedTuple):
    reads: list[Read]  # beyond the layers, which are in its key
    version: str  # the digest of their answers
    renderings: list[Rendering]  # with no YAML
    applications: list[Rendering]
    others: dict[str, str | None]  # the digests of the other files in `golden/`
    diagnostics: tuple[Diagnostic, ...]
    unchecked: tuple[str, ...]


class LastBuild:
    def __init__(self, files: Files, store: Store) -> None:
        """`files` has read its layers, and nothing else."""
        self._disk = files.source
        self._store = store
        self._layers = dict(self._disk.answers)

    @cached_property
    def _key(self) -> str:
        """Each file's name is in the listing of its folder, and the folders are read in order."""
        return f"build {digest_of(' '.join(self._layers.values()))}"

    def recall(self, with_yaml: bool) -> Compilation | None:
        """What `check` would give, if it would pass."""
        record = self._store.get([self._key], Decoder(_Record)).get(self._key)
        if not record or record.version != self._version(record.reads):
            return None
        with suppress(CompileError, OSError), lock_directory(self._disk.root):
            golden = Golden(self._disk.root)
            parts = record.renderings, record.applications
            renderings, applications = (tuple(_unchanged(golden, each, with_yaml)) for each in parts)
            found = Compilation(renderings, record.diagnostics, applications=applications, unchecked=record.unchecked)
            is_whole = len(found.files) == len(record.renderings) + len(record.applications)
            return found if is_whole and _digests(golden, golden.others(found.files)) == record.others else None
        return None

    def keep(self, compiler: Compiler, compilation: Compilation, golden: Golden, others: Sequence[str]) -> None:
        """Call it while `golden/` is locked, and holds just what was compiled and these `others`."""
        cache, clusters = compiler.pipeline.cache, compiler.project_index.clusters.values()
        if not cache.is_repeatable or any(each.golden_faults for each in compilation.renderings):
            return
        if any(path.endswith(UNFINISHED) for path in others):
            return  # the next build must clear these away
        reads = [read for read in self._disk.answers if read not in self._layers]
        reads += [("helm",)] * cache.answers.has_asked(("helm",))
        reads += [("checkout",)] * any(each.argocd.is_set for each in clusters)
        renderings, applications = map(_without_yaml, (compilation.renderings, compilation.applications))
        with suppress(CompileError):
            rest = _digests(golden, others), compilation.diagnostics, compilation.unchecked
            if data := encoded(_Record(reads, self._version(reads), renderings, applications, *rest)):
                self._store.add(self._key, data)
                self._store.flush()

    def _version(self, reads: Iterable[Read]) -> str:
        return digest(list(map(self._answer, reads)))

    def _answer(self, read: Read) -> str | None:
        if read[0] == "file":
            return self._disk.answer(read)
        return helm_version() if read[0] == "helm" else path_in_checkout(self._disk.root)


def _without_yaml(renderings: Iterable[Rendering]) -> list[Rendering]:
    return [each.with_yaml("") if each.yaml else each for each in renderings]


def _unchanged(golden: Golden, renderings: Iterable[Rendering], with_yaml: bool) -> Iterator[Rendering]:
    """It stops at the first whose file is not as it was."""
    for each in renderings:
        if with_yaml:
            found = each.read_from(golden.read(each.path) or b"")
        else:
            found = each if golden.digest(each.path) == each.digest else None
        if not found:
            return
        yield found


def _digests(golden: Golden, paths: Iterable[str]) -> dict[str, str | None]:
    return {path: golden.digest(path) for path in paths}
