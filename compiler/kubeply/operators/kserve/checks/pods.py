"""Each component's pod, with what its runtime or the webhook adds."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.embedded import pod_template_manifest
from kubeply.checks.kubernetes.accelerators import accelerator_pods
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.checks.components import KINDS
from kubeply.operators.kserve.pods import has_runtime


@check(KINDS)
def accelerators_are_used(service: Manifest) -> Iterator[Finding]:
    for pod in service.pods:
        if not has_runtime(pod):
            yield from accelerator_pods(pod_template_manifest(pod.template, service.target))
