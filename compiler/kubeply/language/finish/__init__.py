"""The finish stage: what depends on the merged result."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Scalar
from kubeply.kube.schema import Type, is_namespaced
from kubeply.kube.target import Target
from kubeply.language.finish.config_maps import follow_loose_renames, follow_renames
from kubeply.language.finish.conveniences import add_conveniences
from kubeply.language.finish.scalars import typed
from kubeply.language.finish.wrappers import apply_wrappers
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.layouts import Lowering, layout_of
from kubeply.language.merge.sites import Site, template_place
from kubeply.language.merge.table import place_of
from kubeply.language.plan import Plan


class Finished(NamedTuple):
    draft: Draft
    manifest: Node


def finish(draft: Draft, plan: Plan, namespace: Node, renames: Mapping[str, str], findings: list[Finding]) -> Finished:
    target = plan.cluster.target
    name = _name_of(draft, plan)
    add_conveniences(draft, name, findings)
    for pod in draft.pods:
        if pod.wrappers:
            apply_wrappers(pod, draft.kind, target, findings)
        if renames:
            follow_renames(pod, renames)
    if renames:
        follow_loose_renames(draft, renames)
    if draft.kind.layout.is_mapped:
        own = draft.node["metadata"]["namespace"] or namespace
        layout_of(draft.kind).lower(draft, Lowering(target, own.text, renames, partial(plan.find, plan), findings))
    _type_parts(draft, findings)
    return Finished(draft, _identified(draft.assembled(), draft.identity, name, namespace, target))


def _name_of(draft: Draft, plan: Plan) -> Node:
    """`ABSENT` for an object that keeps its `generateName`."""
    first = draft.identity["metadata"].fields
    may_take = draft.is_typed or draft.kind.layout.takes_task_name
    if draft.is_workload and (plan.stated_name.is_set or (may_take and not first.keys() & {"name", "generateName"})):
        return _as_text(plan.workload_name)
    return _as_text(first.get("name", ABSENT))


def _as_text(node: Node) -> Node:
    return Scalar(node.text, node.text, node.origin) if type(node) is Scalar and node.value != node.text else node


def _identified(node: Node, identity: Node, name: Node, namespace: Node, target: Target) -> Node:
    """The object with its kind, name and namespace, whatever the patches discarded."""
    merged = node["metadata"]
    if merged.is_set and type(merged) is not Map:
        return node
    metadata = {**merged.fields}
    if name is not ABSENT:
        metadata["name"] = name
        if "generateName" in metadata and "name" not in identity["metadata"]:
            del metadata["generateName"]
    api_version, kind = node.fields.get("apiVersion", identity["apiVersion"]), identity["kind"]
    if namespace is not ABSENT and is_namespaced(api_version.text, kind.text, target):
        metadata.setdefault("namespace", _as_text(namespace))
    origin = metadata.get("name", identity).origin
    fields = {**node.fields, "apiVersion": api_version, "kind": kind, "metadata": Map(metadata, origin)}
    if not (api_version.is_set and kind.is_set):
        fields = {key: child for key, child in fields.items() if child.is_set}
    return Map(fields, identity.origin)


def _type_parts(draft: Draft, findings: list[Finding]) -> None:
    """Types the object before it is assembled, while its parts are still those that other tasks share."""
    draft.node, faults = typed(draft.node, draft.type)
    findings += faults
    for pod in draft.pods:
        holder, template, container = _part_types(draft.type, pod.site)
        if pod.site.has_holder:
            pod.holder, faults = typed(pod.holder, holder)
            findings += faults
        if pod.site.role.fields:
            continue
        pod.rest, faults = typed(pod.rest, template)
        findings += faults
        for containers in (pod.containers, pod.init_containers):
            for index, each in enumerate(containers):
                containers[index], faults = typed(each, container)
                findings += faults


@memoize
def _part_types(type: Type, site: Site) -> tuple[Type, Type, Type]:
    root = place_of(type)
    template = template_place(root, site)
    return root.follow(site.holder).type, template.type, template.follow(("spec", "containers", None)).type
