"""The finish stage: what depends on the merged result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from kubeply.diagnostics import Finding
from kubeply.evaluate.plan import Plan
from kubeply.finish.config_maps import follow_renames
from kubeply.finish.conveniences import add_conveniences
from kubeply.finish.scalars import typed
from kubeply.finish.trainjob import lower_pod
from kubeply.finish.wrappers import apply_wrappers
from kubeply.merge.objects import Draft
from kubeply.merge.sites import IMPLIED_POD, Site, template_place
from kubeply.merge.table import place_of
from kubeply.nodes import ABSENT, Map, Node, shared, with_field
from kubeply.schema import Type, is_namespaced


class Finished(NamedTuple):
    draft: Draft
    manifest: Node
    judged: Node  # what rules and `explain` look at: the manifest, with any pod that it only describes


def finish(draft: Draft, plan: Plan, namespace: Node, renames: Mapping[str, str], findings: list[Finding]) -> Finished:
    target = plan.cluster.target
    _identify(draft, plan, namespace)
    add_conveniences(draft, findings)
    for pod in draft.pods:
        if pod.wrappers:
            apply_wrappers(pod, draft.kind, target, findings)
        if renames:
            follow_renames(pod, renames)
    _type_parts(draft, findings)
    manifest = draft.assembled()
    if not draft.kind.implied_main:
        return Finished(draft, manifest, manifest)
    manifest, implied = lower_pod(manifest, target, findings)
    return Finished(draft, manifest, with_field(manifest, [IMPLIED_POD], implied))


def _identify(draft: Draft, plan: Plan, namespace: Node) -> None:
    """Gives the object its kind, name and namespace, whatever the patches discarded."""
    own = next((pod for pod in draft.pods if not pod.site.template), None)  # a Pod is its own template
    node, identity = own.rest if own else draft.node, draft.identity
    merged, first = node["metadata"], identity["metadata"].fields
    if merged.is_set and type(merged) is not Map:
        return
    metadata = {**merged.fields}
    is_named = "name" in first or "generateName" in first
    if draft.is_workload and (plan.stated_name.is_set or not is_named):
        metadata["name"] = plan.workload_name
        metadata.pop("generateName", None)
    elif "name" in first:
        metadata["name"] = first["name"]
    api_version, kind = node.fields.get("apiVersion", identity["apiVersion"]), identity["kind"]
    if namespace is not ABSENT and is_namespaced(api_version.text, kind.text, plan.cluster.target):
        metadata.setdefault("namespace", namespace)
    origin = metadata.get("name", identity).origin
    fields = {**node.fields, "apiVersion": api_version, "kind": kind, "metadata": Map(metadata, origin)}
    if not (api_version.is_set and kind.is_set):
        fields = {key: child for key, child in fields.items() if child.is_set}
    draft.node = Map(fields, identity.origin)
    if own:
        own.rest = draft.node


def _type_parts(draft: Draft, findings: list[Finding]) -> None:
    """Types the object before it is assembled, while its parts are still those that other tasks share."""

    def as_type(node: Node, type: Type) -> Node:
        result, faults = typed(node, type)
        if faults:
            findings.extend(faults)
        return result

    draft.node = as_type(draft.node, draft.type)
    for pod in draft.pods:
        holder, template, container = _part_types(draft.type, pod.site)
        if pod.site.has_holder:
            pod.holder = as_type(pod.holder, holder)
        pod.rest = as_type(pod.rest, template)
        pod.containers = [as_type(each, container) for each in pod.containers]
        if pod.init_containers:
            pod.init_containers = [as_type(each, container) for each in pod.init_containers]


@shared
def _part_types(type: Type, site: Site) -> tuple[Type, Type, Type]:
    root = place_of(type)
    template = template_place(root, site)
    return root.follow(site.holder).type, template.type, template.follow(("spec", "containers", None)).type
