"""Kubernetes' own checks, for a pod that an operator builds from fields that stand elsewhere."""

from __future__ import annotations

from kubeply.checks import check_structure
from kubeply.checks.kubernetes.templates import pods_are_complete
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target


def as_manifest(template: Node, target: Target) -> Manifest:
    holder = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}, "template": template}
    return Manifest(node_of(holder), target)


@memoize
def built_pod_faults(template: Node, target: Target) -> list[Finding]:
    """The template must hold the manifest's own nodes, so that each finding lands on the user's line."""
    manifest = as_manifest(template, target)
    return [*check_structure(manifest), *pods_are_complete(manifest)]
