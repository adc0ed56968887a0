"""What a VolcanoJob's tasks get without asking."""

from __future__ import annotations

from kubeply.core.diagnostics import Finding
from kubeply.core.fields import follow
from kubeply.language.finish.conveniences import NEVER, defaulted
from kubeply.language.merge.drafts import Draft


def add_conveniences(draft: Draft, findings: list[Finding]) -> None:
    for pod in draft.pods:
        is_added = not draft.is_typed and not follow(draft.identity, pod.site.holder).is_set
        if draft.has_conveniences or is_added:
            pod.rest = defaulted(pod.rest, ("spec", "restartPolicy"), NEVER)
