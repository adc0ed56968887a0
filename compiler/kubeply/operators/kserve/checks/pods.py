"""Each component's pod, with what its runtime or the webhook adds."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.built_pods import as_manifest, built_pod_faults
from kubeply.checks.kubernetes.accelerators import accelerator_pods
from kubeply.checks.kubernetes.templates import MISSING_VOLUME
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.checks.components import KINDS
from kubeply.operators.kserve.pods import ADDED_VOLUMES, has_runtime


@check(KINDS)
def pods_are_sound(service: Manifest) -> Iterator[Finding]:
    for pod in service.pods:
        for finding in built_pod_faults(pod.template, service.target):
            if not _is_made_good(finding, pod):
                yield finding
        if not has_runtime(pod):
            yield from accelerator_pods(as_manifest(pod.template, service.target))


def _is_made_good(finding: Finding, pod: Pod) -> bool:
    """Whether KServe, Knative or the runtime may supply what the pod lacks."""
    at = finding.at
    if "port" in finding.lacks:
        return True
    if "image" in finding.lacks:
        # A component with no container at all has been refused already.
        is_inlined = at is pod.main and at not in pod.holder["containers"].items
        is_completed = at is pod.main or at is pod.spec["containers"].named("transformer-container")
        return is_inlined or (has_runtime(pod) and is_completed)
    if finding.code == MISSING_VOLUME.name:
        return has_runtime(pod) or (isinstance(at, Node) and at.text in ADDED_VOLUMES)
    return finding.code == "unknown-port" and has_runtime(pod)
