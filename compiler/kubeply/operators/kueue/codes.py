"""The codes that several of Kueue's checks report."""

from __future__ import annotations

from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT, Node

KUEUE_REFUSED = Code(
    "kueue-refused",
    trigger="A queue's name, its quotas or one of Kueue's annotations is malformed, "
    "or a queued workload has a setting that Kueue refuses.",
    effect="Kueue's webhook refuses the object.",
    fix="Change the field that the message names, or remove the queue's label.",
    versions="Kueue 0.4 and later",
)
KUEUE_BYPASSED = Code(
    "kueue-bypassed",
    trigger="Kueue does not read the queue's label there or on this kind, or reserves nothing for some of the pods.",
    effect="Pods run outside the queue's quota, and without its flavor's node labels and tolerations.",
    fix="Put `kueue.x-k8s.io/queue-name` in the workload's own `metadata.labels`, or do as the message says.",
    versions="Kueue 0.4 and later",
)


def refused(at: Node, what: str, help: str, label: Node = ABSENT) -> Finding:
    also = [("the queue is named", label)] if label.is_set and at is not label else []
    return KUEUE_REFUSED.error(at, f"Kueue refuses {what}", help=help, also=also)
