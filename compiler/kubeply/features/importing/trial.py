"""Compiles layers before they are written, in a project that is only in memory and has no defaults."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.core.fields import show_field
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, walk
from kubeply.core.workers import Staged
from kubeply.driver.compiler import Compiler
from kubeply.driver.opening import open_uncached
from kubeply.driver.pipeline import Compiled
from kubeply.driver.report import diagnosed
from kubeply.features.importing.bundles import Bundle
from kubeply.kube.objects import ObjectId, label
from kubeply.kube.schema import ANY
from kubeply.language.documents.files import Files
from kubeply.language.merge.differences import EXACTLY, Difference, differences
from kubeply.language.merge.table import place_of
from kubeply.language.project_index import Task
from kubeply.language.selection import Selection
from kubeply.syntax.sources import Memory

# An object, with how what was compiled (`new`) differs from it (`old`).
Mismatch = tuple[Node, Difference]
_Task = TypeVar("_Task", bound=Bundle)


class Verdict(NamedTuple):
    mismatches: list[Mismatch]
    diagnostics: list[Diagnostic]

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity == "error"]

    @property
    def first_field(self) -> str:
        return next((f"{label(each)} {show_field(found.path)}".rstrip() for each, found in self.mismatches), "")


class Trial:
    """Of the real project, it has only the types."""

    def __init__(self, files: Files) -> None:
        self.root = files.path(".kubeply-trial")
        self.templates: dict[str, bytes] = {}
        for name in files.below("templates", [], ("",), (".",)):
            with suppress(CompileError):
                self.templates[name] = files.content(name)

    def run(self, files: Mapping[str, str], bundles: Collection[_Task]) -> dict[_Task, Verdict]:
        """How each bundle's task falls short of its manifests, on the Clusters that `files` hold."""
        if not bundles:
            return {}
        compiler = compiler_with(self.root, self.templates | {name: text.encode() for name, text in files.items()})
        unread = diagnosed(compiler.project_index.documents.findings)
        by_name, tasks = {each.name: each for each in bundles}, compiler.project_index.tasks

        def if_whole(task: Task) -> Staged[Verdict | None]:
            """A mismatch holds nodes, which a worker cannot send."""
            yield
            return None if (verdict := _verdict(compiler, by_name[task.name], unread)).mismatches else verdict

        chosen = [tasks[name] for name in by_name if name in tasks]
        selection = Selection(chosen, list(compiler.project_index.clusters.values()), is_whole=False)
        whole = compiler.for_each(if_whole, chosen, selection)
        return {each: whole.get(each.name) or _verdict(compiler, each, unread) for each in bundles}


def compiler_with(root: str, unsaved: Mapping[str, bytes]) -> Compiler:
    top = os.path.realpath(root)
    return open_uncached(top, Memory({os.path.join(top, *name.split("/")): each for name, each in unsaved.items()}))


def _verdict(compiler: Compiler, bundle: Bundle, unread: Sequence[Diagnostic]) -> Verdict:
    task = compiler.project_index.tasks.get(bundle.name)
    if task is None:
        return Verdict([(each, Difference("removed", (), each, ABSENT)) for each in bundle.manifests], list(unread))
    verdict = Verdict([], [each for each in unread if each.file == task.origin.source.name])
    for cluster in compiler.project_index.clusters.values():
        compiled = compiler.pipeline.compile(task, cluster) if task.runs_on(cluster) else Compiled(None, None, [])
        verdict.mismatches.extend(mismatches(bundle.wanted_on(cluster.name), compiled))
        verdict.diagnostics.extend(compiled.diagnostics)
    return verdict


def mismatches(manifests: Sequence[Node], compiled: Compiled) -> Iterator[Mismatch]:
    found: dict[str, list[Node]] = {}
    keys = {name: key for key, name in compiled.outcome.renames.items()} if compiled.outcome else {}
    for each in compiled.outcome.objects if compiled.outcome else ():
        manifest = each.manifest
        if keys:  # the input knows a generated ConfigMap by its key
            names = {node: node_of(keys[node.text], node.origin) for node in walk(manifest) if node.text in keys}
            manifest = replaced(manifest, names)
        found.setdefault(label(manifest), []).append(manifest)
    for wanted in manifests:
        identity, alike = ObjectId.of(wanted), found.get(label(wanted), [])
        # A cluster may give a namespace to an object that stated none.
        match = next((each for each in alike if ObjectId.of(each) == identity), alike[0] if alike else ABSENT)
        alike[:] = [each for each in alike if each is not match]
        yield from ((wanted, each) for each in differences(wanted, match, place_of(ANY), EXACTLY))
    yield from ((each, Difference("added", (), ABSENT, each)) for alike in found.values() for each in alike)


def replaced(node: Node, replacements: Mapping[Node, Node]) -> Node:
    if type(node) is Map:
        return Map({key: replaced(child, replacements) for key, child in node.fields.items()}, node.origin)
    if type(node) is Seq:
        return Seq([replaced(item, replacements) for item in node.items], node.origin)
    return replacements.get(node, node)
