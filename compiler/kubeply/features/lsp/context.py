"""What a document in the editor is to the compiler: its layer, and the tasks that stand on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Origin, Source
from kubeply.driver.compiler import Compiler
from kubeply.features.lsp.text import Document
from kubeply.language.documents.files import library_of
from kubeply.language.documents.layers import Layer
from kubeply.language.plan import Plan
from kubeply.language.project_index import Task
from kubeply.language.stack import stack_layers


def layer_of(compiler: Compiler, file: str, document: Document) -> Layer | None:
    name = document.text("metadata", "name")
    found = [
        layer
        for layer in compiler.project_index.documents.layers()
        if layer.origin.source.name == file
        and layer.kind == document.kind
        and layer.node["metadata"]["name"].text == name
    ]
    return next(
        (layer for layer in found if document.first < layer.node.origin.line <= document.last + 1),
        next(iter(found), None),
    )


def plans_on(compiler: Compiler, file: str, document: Document, most: int) -> list[list[Plan]]:
    """For each of the first tasks that stand on the document, its plan on each cluster where it does."""
    layer = layer_of(compiler, file, document)
    found = (list(_plans(compiler, task, layer)) for task in _candidates(compiler, file, layer, document))
    return list(islice(filter(None, found), most))


def _candidates(compiler: Compiler, file: str, layer: Layer | None, document: Document) -> Iterator[Task]:
    """Told without a plan, so that a thousand tasks take no time. Those that the document names come first."""
    project_index, documents = compiler.project_index, compiler.project_index.documents
    on_clusters = any(layer is each.whole for cluster in project_index.clusters.values() for each in cluster.layers)
    is_everywhere = on_clusters or layer in project_index.overlay_layers or layer in documents.defaults.values()
    named = {text for path, text in document.values.items() if "task" in path[-2:] and "when" in path}
    for task in sorted(
        project_index.tasks.values(), key=lambda task: (task.layer is not layer, task.name not in named)
    ):
        with suppress(CompileError):
            stack = () if is_everywhere else stack_layers(documents, task.tops)
            reads_it = (
                layer is None and task.file.is_set and any(file in documents.files_named_by(each) for each in stack)
            )
            if is_everywhere or reads_it or any(layer is each.whole for each in stack):
                yield task


def _plans(compiler: Compiler, task: Task, layer: Layer | None) -> Iterator[Plan]:
    for cluster in compiler.project_index.clusters.values():
        if task.runs_on(cluster) and not cluster.is_broken:
            with suppress(CompileError):
                plan = compiler.pipeline.plan_vars(task, cluster)
                is_default = layer in compiler.project_index.documents.defaults.values()
                if layer is None or is_default or any(layer is each.whole for each in plan.layers):
                    yield plan


def layers_in_sight(compiler: Compiler, file: str, document: Document) -> list[Layer]:
    """Those whose vars the document may read, as far as its text says. It need not be readable as a whole."""
    project_index, documents = compiler.project_index, compiler.project_index.documents
    prefix = f"{name}/" if (name := library_of(Origin(Source(file)))) else ""
    used = [text for path, text in document.values.items() if "uses" in path[-2:]]
    bases = documents.clusters if document.kind == "Cluster" else documents.tasks
    tops = [*(documents.profiles.get(prefix + name) for name in used), bases.get(prefix + document.text("extends"))]
    layers = [
        *(layer for cluster in project_index.clusters.values() for layer in cluster.layers),
        *project_index.overlay_layers,
    ]
    for top in filter(None, tops):
        with suppress(CompileError):
            layers += stack_layers(documents, [top])
    return list(dict.fromkeys(layers))
