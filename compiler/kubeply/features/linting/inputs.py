"""Which of the documents that `lint` is given are manifests."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, Origin, Source
from kubeply.syntax.inputs import Input, read_inputs
from kubeply.syntax.manifests import documents_in, objects_in
from kubeply.syntax.sifting import NOT_A_MANIFEST

__all__ = ["NOT_A_MANIFEST", "Input", "documents_in", "objects_in", "read_inputs"]

# Each sort of file that is passed over: what it holds, and what to do about it.
LAYERS = "kubeply's own layers", "`kubeply check` compiles and checks layers; `lint` takes finished manifests"
TEMPLATES = "templates that are yet to be rendered", "lint what they render: `helm template CHART | kubeply lint -`"
OTHER = "no Kubernetes objects", "name only the manifests, or add `--allow not-a-manifest`"
Sort = tuple[str, str]


def is_layer(document: Node) -> bool:
    return document["apiVersion"].text.startswith("kubeply/")


def is_meant_as_manifest(document: Node) -> bool:
    """Whether it is an object, even a faulty one, and not a chart's values or some tool's settings."""
    keys = {key.lower() for key in document.fields} & {"apiversion", "kind", "metadata", "spec"}
    return len(keys) >= 2 and not document["apiVersion"].text.startswith("kustomize.config.k8s.io/")


def template_mark(source: Source) -> Origin | None:
    """Where a Go or Jinja template's action stands as a line, a value or an item."""
    if match := re.search(r"(?m)(?:^[ \t]*+(?:- )?|: )(\{[{%])", source.text):
        before = source.text[: match.start(1)]
        return Origin(source, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    return None


def profile_folders(inputs: Iterable[Input]) -> tuple[str, ...]:
    """The `profiles/` folders of kubeply projects. Their PodTemplates and `from` files are not finished manifests."""
    folders = set()
    for source, is_named in inputs:
        above, profiles, _ = f"/{source.name}".rpartition("/profiles/")
        if profiles and not is_named and "kubeply/v1" in source.text:
            folders.add((above + profiles)[1:])
    return tuple(folders)


def passed_over(sort: Sort, places: list[Origin]) -> Finding:
    """One warning for all the files of one sort that folders held."""
    what, help = sort
    others = [place.source.name for place in places[1:]]
    subject = f"this file and {len(others):,} more hold" if others else "this file holds"
    note = "the others are " + ", ".join(others[:5]) + (", ..." if others[5:] else "") if others else ""
    message = f"{subject} {what}, and {'were' if others else 'was'} passed over"
    return NOT_A_MANIFEST.warning(places[0], message, help=help, note=note)
