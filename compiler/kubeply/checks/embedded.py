"""Objects that another one holds the template of, such as the job of a scheduled one."""

from __future__ import annotations

from kubeply.checks.registry import Checks
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target


def embedded_manifest(outer: Manifest, api_version: str, kind: str, spec: Node) -> Manifest:
    """The object that an operator makes from `spec`. It has no name yet, and is never synced."""
    metadata = {key: node for key, node in outer.metadata.fields.items() if key == "namespace"}
    node = node_of({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}, spec.origin)
    return Manifest(node, outer.target, is_manual=True)


def operator_faults(manifest: Manifest) -> list[Finding]:
    """What its own operator's checks find, without Kubernetes' checks on its pods."""
    operators = manifest.target.catalogue.operators_of(manifest.kind.group)
    declared = (each for operator in operators if (checks := operator.trait(Checks)) for each in checks.declared)
    own = (each.run for each in declared if each.scope == "object" and each.is_for(manifest.kind, is_own_group=True))
    return [finding for run in own for finding in run(manifest)]


def pod_template_manifest(template: Node, target: Target) -> Manifest:
    """A pod by itself, for Kubernetes' own checks. It must hold the user's own nodes, for their lines."""
    holder = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}, "template": template}
    return Manifest(node_of(holder), target)
