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
from kubeply.merge.sites import IMPLIED_POD
from kubeply.nodes import ABSENT, Map, Node, with_field
from kubeply.schema import is_namespaced, named_type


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
    if draft.pods and not draft.kind.roles:
        _type_pods(draft, findings)
    manifest = draft.assembled()
    if draft.kind.implied_main:
        manifest, implied = lower_pod(manifest, target, findings)
    manifest, faults = typed(manifest, draft.type)
    findings += faults
    return Finished(
        draft, manifest, with_field(manifest, [IMPLIED_POD], implied) if draft.kind.implied_main else manifest
    )


def _identify(draft: Draft, plan: Plan, namespace: Node) -> None:
    """Gives the object its kind, name and namespace, whatever the patches discarded."""
    own = next((pod for pod in draft.pods if not pod.site.template), None)  # a Pod is its own template
    node, identity = own.rest if own else draft.node, draft.identity
    if "metadata" in node and type(node["metadata"]) is not Map:
        return
    metadata = dict(node["metadata"].fields)
    is_named = "name" in identity["metadata"] or "generateName" in identity["metadata"]
    if draft.is_workload and (plan.stated_name.is_set or not is_named):
        metadata["name"] = plan.workload_name
        metadata.pop("generateName", None)
    elif "name" in identity["metadata"]:
        metadata["name"] = identity["metadata"]["name"]
    api_version, kind = node.fields.get("apiVersion", identity["apiVersion"]), identity["kind"]
    if namespace is not ABSENT and is_namespaced(api_version.text, kind.text, plan.cluster.target):
        metadata.setdefault("namespace", namespace)
    origin = metadata.get("name", identity).origin
    fields = {**node.fields, "apiVersion": api_version, "kind": kind, "metadata": Map(metadata, origin)}
    draft.node = Map({key: child for key, child in fields.items() if child.is_set}, identity.origin)
    if own:
        own.rest = draft.node


def _type_pods(draft: Draft, findings: list[Finding]) -> None:
    """A pod is typed as a pod even where no schema describes the object round it."""

    def as_type(name: str, node: Node) -> Node:
        result, faults = typed(node, named_type(name))
        findings.extend(faults)
        return result

    for pod in draft.pods:
        pod.rest = as_type("PodTemplateSpec", pod.rest)
        pod.containers = [as_type("Container", container) for container in pod.containers]
        pod.init_containers = [as_type("Container", container) for container in pod.init_containers]
