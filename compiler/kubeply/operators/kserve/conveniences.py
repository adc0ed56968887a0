"""What a typed InferenceService gets without asking."""

from __future__ import annotations

from kubeply.core.diagnostics import Finding
from kubeply.language.finish.conveniences import defaulted
from kubeply.language.merge.drafts import Draft
from kubeply.operators.kserve.counting import gpus_of
from kubeply.operators.kserve.fields import PREDICTOR, WORKER


def add_conveniences(draft: Draft, findings: list[Finding]) -> None:
    """KServe shares a model out over nodes by GPU requests, and would lower a limit that stands alone to 1."""
    if not draft.has_conveniences or not any(pod.site.role is WORKER for pod in draft.pods):
        return
    for pod in draft.pods:
        device, count = gpus_of(pod.main, "limits")
        if count > 1 and pod.site.role in (PREDICTOR, WORKER):
            limit = pod.main["resources"]["limits"][device]
            pod.containers[pod.main_index] = defaulted(pod.main, ("resources", "requests", device), limit)
