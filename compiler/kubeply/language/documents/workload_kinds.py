"""A WorkloadKind: where a kind that kubeply does not ship keeps its pods."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, listing
from kubeply.core.fields import BadField, parse_field, show_field
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.counting import Counting, PodSet, count_of
from kubeply.kube.kinds import Kind, PodLayout, Presence, Role
from kubeply.kube.manifest import Manifest
from kubeply.kube.pod_fields import PodFields, same_names
from kubeply.kube.schema import named_type
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.models import Model, Patterns
from kubeply.language.documents.validation import validate

_ENVELOPE = ("apiVersion", "kind", "metadata")
_STYLING_KEYS = ("pod", "container", "wrapper", "groups", "uses")
_ROLE_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_]*")
_GROUP = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_HERE = "."


class ForModel(Model):
    group: str = Field(description="The API group: the part of `apiVersion` before the slash.")
    kind: str = Field(description="The kind, as its objects spell it.")


class RoleModel(Model):
    at: str = Field(
        description="The path to the role's own fields, such as `replicas`. With `key`, to a list of its groups."
    )
    key: str | None = Field(None, description="The field that names each item of the list.")
    template: str | None = Field(None, description="The path from `at` to a PodTemplateSpec.")
    pod_spec: str | None = Field(None, alias="podSpec", description="The path from `at` to a bare PodSpec.")
    container: str | None = Field(None, description="The path from `at` to a container that has no pod of its own.")
    partial: bool = Field(False, description="A preset or a runtime completes the pod, so what it lacks is no error.")
    count: Patterns | None = Field(None, description="The field that counts the pods, or several whose product does.")
    main: str | None = Field(
        None, description="The main container's name. By default, the pod's default container, or else the first."
    )


class WorkloadKindModel(Model):
    for_: ForModel = Field(alias="for", description="The kind that this describes.")
    runs_to_completion: bool = Field(False, alias="runsToCompletion", description="It is a job, and not a service.")
    roles: Annotated[dict[str, RoleModel], Field(min_length=1, description="Each sort of pod that it has.")]


def describe_kinds(documents: Sequence[Node], catalogue: Catalogue) -> list[Finding]:
    """Adds the sound ones to the catalogue, and gives the faults of the rest."""
    findings: list[Finding] = []
    for document in documents:
        try:
            kind = _kind_of(document)
            _refuse_if_known(kind, catalogue)
            catalogue.describe(kind)
        except CompileError as refusal:
            findings += refusal.findings
    return findings


def _kind_of(document: Node) -> Kind:
    findings: list[Finding] = []
    # Each part by itself, so that a misspelt key is told which keys there are.
    if "for" in document:
        validate(ForModel, document["for"], findings)
    for node in document["roles"].fields.values():
        validate(RoleModel, node, findings)
    if findings or (whole := validate(WorkloadKindModel, document, findings, _ENVELOPE)) is None or findings:
        raise CompileError(*findings)
    for key, form, example in (("group", _GROUP, "acme.example.com"), ("kind", _KIND, "AcmeJob")):
        if not form.fullmatch((node := document["for"][key]).text):
            help = "leave out the version" if "/" in node.text else f"write one like `{example}`"
            raise CompileError(codes.INVALID_VALUE.error(node, f"{describe(node)} is not an API {key}", help=help))
    nodes = document["roles"].fields
    roles = [_role_of(name, node, whole.roles[name].partial) for name, node in nodes.items()]
    for index, role in enumerate(roles):
        for other in roles[:index]:
            if _overlap(role, other):
                message = f"the roles `{other.name}` and `{role.name}` describe the same part of the object"
                also = [("the other is", nodes[other.name].origin)]
                raise CompileError(
                    codes.INVALID_VALUE.error(nodes[role.name]["at"], message, help="keep one", also=also)
                )
    roles = [replace(role, shares_holder=_shares_holder(role, roles)) for role in roles]
    group, name = whole.for_.group, whole.for_.kind
    return Kind(
        group,
        name,
        PodLayout(*roles),
        is_batch=whole.runs_to_completion,
        document=document,
        traits=[Counting(_pod_sets)],
    )


def _role_of(name: str, node: Node, is_partial: bool) -> Role:
    if not _ROLE_NAME.fullmatch(name):
        help = "use letters, digits, `-` and `_`"
        raise CompileError(codes.INVALID_VALUE.error(node, f"`{name}` cannot be a role's name", help=help))
    places = [node[key] for key in ("template", "podSpec", "container") if key in node]
    if not places:
        help = "add `template`, the path from `at` to a PodTemplateSpec; `podSpec`, to a bare PodSpec; or `container`"
        raise CompileError(
            codes.MISSING_FIELD.error(node, f"the role `{name}` does not say where its pod is", help=help)
        )
    if len(places) > 1:
        message = "a role must have only one of `template`, `podSpec` and `container`"
        raise CompileError(codes.INVALID_VALUE.error(places[1], message, help="remove this"))
    holder = _path(node["at"])
    if holder[0] in _ENVELOPE:
        help = "it usually starts with `spec`"
        raise CompileError(codes.INVALID_VALUE.error(node["at"], f"a pod cannot be under `{holder[0]}`", help=help))
    where = places[0]
    inner = () if where.text == _HERE else _path(where)
    if "key" in node and len(_path(node["key"])) > 1:
        message = "`key` is one field of the list's items, and not a path"
        raise CompileError(codes.INVALID_VALUE.error(node["key"], message, help="write one like `name`"))
    if "template" in node and not inner and ("key" in node or "count" in node):
        message = "a role that is only a PodTemplateSpec has no field for `key` or `count`"
        raise CompileError(codes.INVALID_VALUE.error(where, message, help="move the last key of `at` here"))
    for count in entries(node["count"]):
        if (path := _path(count))[0] in _STYLING_KEYS or (inner and inner[: len(path)] == path[: len(inner)]):
            help = f"name a number outside the pod, under none of {listing(_STYLING_KEYS)}"
            raise CompileError(codes.INVALID_VALUE.error(count, f"{describe(count)} cannot be a count", help=help))
    return Role(
        name,
        holder,
        inner,
        node["main"].text or ("main" if "container" in node else ""),
        tuple(show_field(_path(count)) for count in entries(node["count"])),
        _path(node["key"])[0] if "key" in node else "",
        Presence.HELD,
        None if "template" in node else _fields_at(inner, is_container="container" in node),
        is_partial=is_partial or "container" in node,
    )


def _fields_at(path: tuple[str, ...], *, is_container: bool) -> PodFields:
    if is_container:
        keys = (key for key in named_type("Container").fields if key != "name")
        return PodFields(of_main=same_names(keys, path), is_lone_container=True)
    return PodFields({path: ("spec",)} if path else same_names(named_type("PodSpec").fields, inside=("spec",)))


def _path(node: Node) -> tuple[str, ...]:
    help = "write keys with dots between them, as in `spec.worker`"
    try:
        path = parse_field(node.text)
    except BadField:
        raise CompileError(codes.INVALID_VALUE.error(node, f"{describe(node)} is not a path", help=help)) from None
    if not all(isinstance(step, str) for step in path):
        help = "to reach a list's items, end `at` at the list and give `key`"
        raise CompileError(codes.INVALID_VALUE.error(node, "a path here can have only keys", help=help))
    return tuple(map(str, path))


def _extent(role: Role) -> tuple[str, ...]:
    """The part of the object that is this role's alone."""
    if role.group_key:
        return role.holder
    return (*role.holder, *(role.template or (("",) if role.fields else ())))


def _overlap(one: Role, other: Role) -> bool:
    return all(mine == theirs for mine, theirs in zip(_extent(one), _extent(other), strict=False))


def _shares_holder(role: Role, roles: Sequence[Role]) -> bool:
    inside = (other for other in roles if other is not role and other.holder[: len(role.holder)] == role.holder)
    return bool(role.template or role.fields) and not role.group_key and (role.holder == ("spec",) or any(inside))


def _refuse_if_known(kind: Kind, catalogue: Catalogue) -> None:
    known, at = catalogue.kind(kind.group, kind.name), kind.document["for"]
    if known.document.is_set:
        also = [("the first is", known.document["for"].origin)]
        raise CompileError(
            codes.DUPLICATE_NAME.error(at, f"`{kind.name}` is described twice", help="keep one", also=also)
        )
    if known.is_described:
        message = f"kubeply already knows the `{kind.name}` of `{kind.group}`"
        raise CompileError(codes.DUPLICATE_NAME.error(at, message, help="remove this WorkloadKind"))


def _pod_sets(manifest: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    for pod in manifest.pods:
        counts = role.counts_in(pod.holder) if (role := manifest.kind.role(pod.role)) else []
        size = prod(count_of(count, 1) for count in counts)
        odd = next((count for count in counts if count.integer is None), None)
        unknown = "" if odd is None else f"the count of `{pod.role}` is {describe(odd)}, and not a whole number"
        yield PodSet(
            pod,
            size,
            size,
            unknown=unknown,
            is_partial=manifest.kind.is_partial(pod),
            counted_at=counts[0] if counts else pod.holder["replicas"],
        )
