"""The names that a project gives the roles of kinds whose roles take any name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.kinds import ANY_NAME, Kind, Role
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.loading import Documents

if TYPE_CHECKING:
    from kubeply.language.plan import Plan


def has_role(kind: Kind, name: str, layers: Sequence[Layer], workload: Node) -> bool:
    """Whether a task with these layers may have the role, told before any expression is evaluated."""
    if (role := kind.free_role) is None:
        return name in kind.role_names
    if role.made_by and any(
        name in each.body["roles"].fields for layer in layers if layer.is_own for each in layer.sections
    ):
        return True
    bodies = (workload, *(section.body for layer in layers for section in layer.sections))
    return any(not _named_in(body, role).isdisjoint((name, ANY_NAME)) for body in bodies)


def project_roles(
    documents: Documents, catalogue: Catalogue, plans: Callable[[], Iterable[Plan]]
) -> Iterator[frozenset[str]]:
    """Those counted or held anywhere: first as layers spell them, and then, at more cost, as tasks evaluate them."""
    roles = {kind.free_role for kind in catalogue.kinds() if kind.free_role}
    # A faulty WorkloadKind describes nothing, but its roles' names are no further fault.
    yield frozenset(name for document in documents.workload_kinds for name in document["roles"].fields)
    bodies: list[Node] = [
        section.body
        for layer in documents.layers("roles:", *(role.holder[-1] for role in roles), "${{")
        for section in layer.sections
    ]
    yield frozenset().union(*(_named_in(body, role) for role in roles for body in bodies)) - {ANY_NAME}
    for plan in plans():
        if (own := catalogue.kind_of(plan.base.workload).free_role) and own.made_by:
            yield frozenset(name for step in plan.applied if step.layer.is_own for name in step.patches.roles)
        bodies = [*(step.patches.body for step in plan.applied), plan.base.workload, *plan.base.objects]
        yield frozenset().union(*(_named_in(body, role) for role in roles for body in bodies)) - {ANY_NAME}


@memoize
def _named_in(body: Node, role: Role) -> frozenset[str]:
    """In a layer's body, or in a manifest."""
    names = {name for name, styling in body["roles"].fields.items() if _makes(styling, role)}
    for holder in (body, *body["objects"], *body["patches"]):
        listed = holder.at(*role.holder)
        for index, item in enumerate(listed):
            name = item[role.name_key]
            names.add(ANY_NAME if _is_hidden(item) or _is_hidden(name) else name.text or f"{role.unnamed}{index}")
        if _is_hidden(listed):
            names.add(ANY_NAME)
    return frozenset(names)


def _makes(styling: Node, role: Role) -> bool:
    return bool(role.counts_in(styling)) or _is_hidden(styling) or any(key in styling for key in role.made_by)


def _is_hidden(node: Node) -> bool:
    return "${{" in node.text
