"""The last whole build or check. While its sources and `golden/` stay as they were, nothing need be loaded or parsed.

The manifests are not kept here, but read back from `golden/`, which is compared with their digest.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import astuple
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.core.reads import Read, digest
from kubeply.driver.cache.code import helm_version
from kubeply.driver.cache.store import Store
from kubeply.driver.golden import Golden
from kubeply.driver.results import Compilation, Delivery, Rendering
from kubeply.driver.root import path_in_checkout
from kubeply.kube.objects import ObjectId
from kubeply.language.documents.files import Files
from kubeply.syntax.writing import UNFINISHED, lock_directory

if TYPE_CHECKING:
    from kubeply.driver.compiler import Compiler


class LastBuild:
    def __init__(self, files: Files, store: Store) -> None:
        """`files` has read its layers, and nothing else."""
        self._disk = files.source
        self._store = store
        self._in_key = set(self._disk.answers)
        self._key = f"build {digest(*self._disk.answers.items())}"

    def recall(self) -> Compilation | None:
        """What `check` would give, if it would pass."""
        if not (data := self._store.get([self._key]).get(self._key)):
            return None
        reads, version, *rest = json.loads(data)
        if version != self._version(map(tuple, reads)):
            return None
        golden_digest, renderings, applications, diagnostics, unchecked = rest
        with suppress(CompileError, OSError), lock_directory(self._disk.root):
            golden = Golden(self._disk.root)
            contents = {path: golden.read(path) for path in golden.files}
            if _digest_of(contents) == golden_digest:
                return Compilation(
                    tuple(_rendering(each, contents) for each in renderings),
                    tuple(Diagnostic(*_tuples(each)) for each in diagnostics),
                    applications=tuple(_rendering(each, contents) for each in applications),
                    unchecked=tuple(unchecked),
                )
        return None

    def keep(self, compiler: Compiler, compilation: Compilation) -> None:
        """Call it while `golden/` is locked, and holds just what was compiled."""
        cache, clusters = compiler.pipeline.cache, compiler.project_index.clusters.values()
        if not cache.is_repeatable or any(each.golden_faults for each in compilation.renderings):
            return
        reads = [read for read in self._disk.answers if read not in self._in_key]
        reads += [("helm",)] * cache.answers.has_asked(("helm",))
        reads += [("checkout",)] * any(each.argocd.is_set for each in clusters)
        with suppress(CompileError, OSError, UnicodeError):
            golden = Golden(self._disk.root)
            if any(path.endswith(UNFINISHED) for path in golden.files):
                return  # the next build must clear these away
            own = {each.path: each.text.encode() for each in compilation.files}
            contents = {path: golden.read(path) for path in golden.files.keys() - own.keys()}
            files = ([_data(each) for each in part] for part in (compilation.renderings, compilation.applications))
            diagnostics = list(map(astuple, compilation.diagnostics))
            data = reads, self._version(reads), _digest_of(contents | own), *files, diagnostics, compilation.unchecked
            self._store.put({self._key: json.dumps(data).encode()})

    def _version(self, reads: Iterable[Read]) -> str:
        return digest(list(map(self._answer, reads)))

    def _answer(self, read: Read) -> str | None:
        if read[0] == "file":
            return self._disk.answer(read)
        return helm_version() if read[0] == "helm" else path_in_checkout(self._disk.root)


def _digest_of(contents: Mapping[str, bytes | None]) -> str:
    whole = sha256()
    for path, content in sorted(contents.items()):
        whole.update(b"%a %d " % (path, -1 if content is None else len(content)))
        whole.update(content or b"")
    return whole.hexdigest()


def _data(rendering: Rendering) -> tuple[object, ...]:
    cluster, task, path, header, _, objects, is_manual, delivery, _ = rendering
    return cluster, task, path, len(header), objects, is_manual, delivery


def _rendering(data: list[Any], contents: Mapping[str, bytes | None]) -> Rendering:
    cluster, task, path, start, objects, is_manual, delivery = data
    text, identities = (contents[path] or b"").decode(), tuple(ObjectId(*each) for each in objects)
    if delivery:
        delivery = Delivery(*_tuples(delivery))._replace(objects=tuple(ObjectId(*each) for each in delivery[3]))
    return Rendering(cluster, task, path, text[:start], text[start:], identities, is_manual, delivery)


def _tuples(data: Any) -> Any:
    return tuple(map(_tuples, data)) if type(data) is list else data
