"""The codes of charts."""

from kubeply.core.diagnostics import Code

CHART = Code(
    "chart",
    trigger="Helm is missing or fails, or a chart is unreadable, is not vendored, or was altered after it was.",
    effect="The task has no manifests.",
    fix="Do as Helm's own message says, install Helm, or run `kubeply vendor` and commit `vendor/`.",
    allowable=False,
)
UNUSED_VALUE = Code(
    "unused-value",
    trigger="A key of a chart's `values` or `valueFiles` is one that the chart never reads.",
    effect="Helm silently ignores it, and the chart's default stays in force.",
    fix="Correct its spelling or its indentation, or remove it.",
)
UNSTABLE_CHART = Code(
    "unstable-chart",
    trigger="Two renderings of a chart differ, as with a random password, a new certificate or the time.",
    effect="`golden/` would change at each build, and a password would be replaced at each sync.",
    fix="Give the chart a value or an existing Secret, or use `patches` to set the field or delete the object.",
)
HELM_HOOK = Code(
    "helm-hook",
    trigger="A chart's object is only a delete or rollback hook, on a Cluster with no `argocd` or in a manual task.",
    effect="`kubectl apply` runs it at once, so a clean-up job removes what was just installed.",
    fix="Turn it off in the chart's values, or delete it with `patches`.",
)
