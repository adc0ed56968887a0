"""What the replicated jobs that kubeply makes get without asking."""

from __future__ import annotations

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.fields import follow
from kubeply.language.finish.conveniences import defaulted
from kubeply.language.merge.drafts import Draft


def add_conveniences(draft: Draft, findings: list[Finding]) -> None:
    for pod in draft.pods:
        parallelism = pod.holder.at("template", "spec", "parallelism")
        is_added = not draft.is_typed and not follow(draft.identity, pod.site.holder).is_set
        if parallelism.is_set and (draft.has_conveniences or is_added):
            pod.holder = defaulted(pod.holder, ("template", "spec", "completions"), parallelism)
    order = draft.node.at("spec", "startupPolicy", "startupPolicyOrder")
    made = [pod.site.role.name for pod in draft.pods if order.text == "InOrder" and pod.is_made_by_roles]
    if len(made) > 1:
        message = f"`InOrder` starts the roles as they are listed, but `roles` gives {listing(made)} no order"
        help = "remove it, and give each role that must wait `dependsOn: [{name: OTHER, status: Ready}]`"
        findings.append(codes.INVALID_VALUE.error(order, message, help=help))
