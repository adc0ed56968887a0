"""Folds one object: its own fields first, then which roles and groups exist, then each pod."""

from __future__ import annotations

from kubeply.core.diagnostics import Finding
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.pods import fill_pod
from kubeply.language.merge.roles import shape_pods
from kubeply.language.merge.sites import object_place
from kubeply.language.merge.strategies import merge


def merge_object(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    """Fills in the draft. One `like` another has that one's pods and containers, whatever its own steps say."""
    shape_object(draft, findings, like)
    fill_pods(draft, findings, like)


def shape_object(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    """Merges the object's own fields, and settles which pods it has."""
    for step in draft.steps:
        if (native := step.native) is not None:
            draft.node, faults = merge(draft.node, native, object_place(draft.type, step.applied.merge_rules))
            findings += faults
    draft.pods = shape_pods(draft, findings, like)


def fill_pods(draft: Draft, findings: list[Finding], like: Draft | None = None) -> None:
    for index, pod in enumerate(draft.pods):
        fill_pod(pod, draft.steps, draft.type, findings, like.pods[index] if like else None)
