"""Checks that see the whole cluster. Each is given a manifest and the `World` that it will be applied to."""

from __future__ import annotations

from kubeply.checks.cluster.registry import Reference, cluster_check, declared_for, references
from kubeply.checks.cluster.world import Objects, World, namespace_of
from kubeply.checks.placeholders import less_placeholders
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest

__all__ = ["Objects", "Reference", "World", "check_in_world", "cluster_check", "namespace_of", "references"]


def check_in_world(manifest: Manifest, world: World) -> list[Finding]:
    findings: list[Finding] = []
    for check in declared_for(manifest, "cluster"):
        findings += check(manifest, world)
    return less_placeholders(findings) if manifest.kind.layout.has_placeholders else findings
