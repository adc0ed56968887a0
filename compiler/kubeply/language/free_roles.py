"""The names that a project gives the roles of kinds whose roles take any name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.kinds import ANY_NAME, Kind, Role
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.loading import Documents
from kubeply.language.evaluate.templates import Templates


def has_role(kind: Kind, name: str, layers: Iterable[Layer], workload: Node) -> bool:
    """Whether a task with these layers may have the role, told before any expression is evaluated."""
    if (role := kind.free_role) is None:
        return name in kind.role_names
    bodies = (workload, *(section.body for layer in layers for section in layer.sections))
    return any(not _named_in(body, role).isdisjoint((name, ANY_NAME)) for body in bodies)


@memoize
def project_roles(documents: Documents, catalogue: Catalogue) -> frozenset[str]:
    """Those counted or held anywhere. `ANY_NAME` is among them if an expression gives a name."""
    kinds = {kind: kind.free_role for kind in catalogue.kinds() if kind.free_role}
    # A faulty WorkloadKind describes nothing, but its roles' names are no further fault.
    meant = frozenset(name for document in documents.workload_kinds for name in document["roles"].fields)
    if not kinds:
        return meant
    bodies: list[Node] = [section.body for layer in documents.layers() for section in layer.sections]
    for reference in (entry for layer in documents.tasks.values() for entry in entries(layer.node["from"])):
        with suppress(CompileError):  # reported when the task is compiled
            bodies += (each for found in documents.files.manifests_named_by(reference, []).values() for each in found)
    named = (_named_in(body, role) for role in kinds.values() for body in bodies)
    return meant.union(_in_templates(documents, kinds), *named)


def _in_templates(documents: Documents, kinds: Iterable[Kind]) -> Iterator[str]:
    """A template cannot be read as YAML before it is rendered, so any of its `name`s is taken."""
    templates = Templates(documents.files, documents.vendored)
    for type_name in {layer.node["type"].text: layer.node["type"] for layer in documents.tasks.values()}.values():
        with suppress(CompileError):
            text = templates.find(type_name).source.text
            if any(kind.group in text for kind in kinds):
                names = re.findall(r"""\bname: *["']?([-\w]*\{?)""", text)
                yield from (ANY_NAME if name.endswith("{") else name for name in names)


@memoize
def _named_in(body: Node, role: Role) -> frozenset[str]:
    """In a layer's body, or in a manifest."""
    names = {name for name, styling in body["roles"].fields.items() if role.counts_in(styling) or _is_hidden(styling)}
    for holder in (body, *body["objects"], *body["patches"]):
        listed = holder.at(*role.holder)
        for index, item in enumerate(listed):
            name = item[role.name_key]
            names.add(ANY_NAME if _is_hidden(item) or _is_hidden(name) else name.text or f"default{index}")
        if _is_hidden(listed):
            names.add(ANY_NAME)
    return frozenset(names)


def _is_hidden(node: Node) -> bool:
    return "${{" in node.text
