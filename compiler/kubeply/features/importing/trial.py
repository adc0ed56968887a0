"""Compiles layers before they are written, in a temporary project whose clusters have no defaults."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path as FilePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kubeply.build.compiler import Compiler, diagnosed
from kubeply.build.pipeline import Compiled
from kubeply.core.diagnostics import Diagnostic
from kubeply.core.fields import Path, item_segments, show_field
from kubeply.core.nodes import ABSENT, Node, Scalar
from kubeply.features.importing.style import documents_text
from kubeply.kube.objects import ObjectId, label
from kubeply.language.documents.models import API_VERSION
from kubeply.language.importing import Data


class Difference(NamedTuple):
    manifest: Node
    path: Path
    wanted: Node
    found: Node

    def __str__(self) -> str:
        return f"{label(self.manifest)} {show_field(self.path)}".rstrip()


class Verdict(NamedTuple):
    differences: list[Difference]
    errors: list[Diagnostic]


class Trial:
    """`versions` holds `kubernetes` and `operators`, once for each sort of cluster that the project has."""

    def __init__(self, root: str, versions: Sequence[Data]) -> None:
        self.templates = os.path.join(root, "templates")
        head = {"apiVersion": API_VERSION, "kind": "Cluster"}
        self.clusters = documents_text(
            {**head, "metadata": {"name": f"bare-{number}"}, **each} for number, each in enumerate(versions)
        )

    def run(self, files: Mapping[str, str], wanted: Mapping[str, Sequence[Node]]) -> dict[str, Verdict]:
        """How each task that is `wanted` falls short of its manifests."""
        if not wanted:
            return {}
        with TemporaryDirectory(prefix="kubeply-") as folder:
            for name, text in {**files, "profiles/bare.clusters.yaml": self.clusters}.items():
                path = FilePath(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
            with suppress(OSError):  # most projects have no types of their own
                shutil.copytree(self.templates, os.path.join(folder, "templates"), ignore_dangling_symlinks=True)
            compiler = Compiler(folder)
            unread = diagnosed(compiler.roster.library.findings)
            return {name: _verdict(compiler, name, manifests, unread) for name, manifests in wanted.items()}


def _verdict(compiler: Compiler, name: str, manifests: Sequence[Node], unread: Sequence[Diagnostic]) -> Verdict:
    task = compiler.roster.tasks.get(name)
    if task is None:
        return Verdict([Difference(each, (), each, ABSENT) for each in manifests], list(unread))
    verdict = Verdict([], [each for each in unread if each.file == task.origin.source.name])
    for cluster in compiler.roster.clusters.values():
        compiled = compiler.pipeline.compile(task, cluster)
        verdict.differences.extend(differences(manifests, compiled))
        verdict.errors.extend(each for each in compiled.diagnostics if each.severity == "error")
    return verdict


def differences(manifests: Sequence[Node], compiled: Compiled) -> Iterator[Difference]:
    found = [each.manifest for each in compiled.outcome.objects] if compiled.outcome else []
    for wanted in manifests:
        identity = ObjectId.of(wanted)
        alike = [each for each in found if label(each) == label(wanted)]
        # A cluster may give a namespace to an object that stated none.
        match = next((each for each in alike if ObjectId.of(each) == identity), alike[0] if alike else ABSENT)
        found = [each for each in found if each is not match]
        yield from (Difference(wanted, *unequal) for unequal in _unequal(wanted, match, ()))
    yield from (Difference(each, (), ABSENT, each) for each in found)


def _unequal(wanted: Node, found: Node, path: Path) -> Iterator[tuple[Path, Node, Node]]:
    if type(wanted) is not type(found) or len(wanted.items) != len(found.items):
        yield path, wanted, found
    elif type(wanted) is Scalar:
        if wanted.value != found.value or isinstance(wanted.value, bool) != isinstance(found.value, bool):
            yield path, wanted, found
    elif wanted.items:
        for segment, mine, theirs in zip(item_segments(wanted), wanted.items, found.items, strict=True):
            yield from _unequal(mine, theirs, (*path, segment))
    else:
        for key in {**wanted.fields, **found.fields}:
            yield from _unequal(wanted[key], found[key], (*path, key))
