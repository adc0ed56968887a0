"""Reads a project as quickly as the cache and the machine's cores allow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kubeply.core.workers import paused_collector
from kubeply.driver.cache.outlines import Outlines
from kubeply.driver.cache.store import Store
from kubeply.language.documents.ahead import Parsed, reading_ahead
from kubeply.language.documents.files import Files
from kubeply.syntax.sources import DISK, Disk

if TYPE_CHECKING:
    from kubeply.driver.compiler import Compiler, Progress


def open_uncached(root: str, source: Disk = DISK) -> Compiler:
    (files := Files(root, source)).read_layers()
    return open_project(root, files, None)


def open_project(
    root: str,
    files: Files,
    store: Store | None,
    strict: bool = False,
    jobs: int | None = None,
    on_progress: Progress | None = None,
) -> Compiler:
    """`files` has read its layers."""
    with paused_collector():
        outlines = Outlines(files, store)
        with reading_ahead([files.layer_texts[name] for name in outlines.remaining], jobs) as wait:
            # Only now, since other processes can parse meanwhile.
            from kubeply.checks import load_checks
            from kubeply.driver.compiler import Compiler
            from kubeply.language.documents.loading import Documents, read_file
            from kubeply.language.project_index import ProjectIndex
            from kubeply.operators import OPERATORS

            known = outlines.files()

            def take(parsed: Parsed) -> None:
                file = known[parsed.source.name] = outlines.noted(read_file(parsed.source, parsed.documents, []))
                for listed in (layer.node["operators"] for layer in file.layers if layer.kind == "Cluster"):
                    load_checks(entry.load() for entry in OPERATORS if any(name in listed for name in entry.names))

            wait(take)
        project_index = ProjectIndex(Documents(root, known=known, files=files), OPERATORS)
        outlines.keep(known)
    return Compiler(root, strict, jobs, on_progress, project_index=project_index, store=store)
