"""Namespaces that an operator's mutating webhook passes over, so that its workloads there are left half made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest

WEBHOOK_NAMESPACE = Code(
    "webhook-namespace",
    trigger="A workload relies on its operator's mutating webhook, whose `namespaceSelector` leaves its namespace out.",
    effect="The workload is accepted, and runs without what the webhook adds, such as its model, volumes or defaults.",
    fix="Use another namespace, change the namespace's labels, or widen the selector.",
    versions="KServe, spark-operator, LeaderWorkerSet, JobSet and Volcano, all",
)

_CONFIGURATIONS = "admissionregistration.k8s.io/MutatingWebhookConfiguration"
_NAME_LABEL = "kubernetes.io/metadata.name"


def skipped_namespace(
    manifest: Manifest, world: World, words: Sequence[str], resource: str, effect: str, stock: Node = ABSENT
) -> Iterator[Finding]:
    """The operator's webhooks on `resource` are those with one of `words` in their own or their Service's name.

    `stock` is the selector that it is installed with, for a cluster whose webhooks are out of sight.
    """
    configurations = world.all(_CONFIGURATIONS)
    if not manifest.namespace or not (configurations or stock):
        return
    selectors = [each["namespaceSelector"] for each in _webhooks(configurations, words, resource)] or [stock]
    namespace = world.get("Namespace", manifest.namespace)
    own = namespace["metadata"]["labels"]
    labels = {**labels_of(own), _NAME_LABEL: manifest.namespace}
    # Several copies of an operator may share out the namespaces.
    if any(selects(each, labels) or not (namespace or _keys(each) == {_NAME_LABEL}) for each in selectors):
        return
    selector = selectors[0]
    causes = [(f"it has the label `{key}`", own[key]) for key in sorted(_keys(selector) & own.fields.keys())]
    yield WEBHOOK_NAMESPACE.warning(
        manifest.metadata["namespace"],
        f"the operator's webhook ignores the namespace `{manifest.namespace}`, so {effect}",
        note="it does so unless its `namespaceSelector` was changed" if selector is stock else "",
        help="use another namespace, or change its labels or the webhook's `namespaceSelector`",
        also=[("the selector is", selector), *causes],
    )


def _webhooks(configurations: Sequence[Node], words: Sequence[str], resource: str) -> Iterator[Node]:
    for configuration in configurations:
        for webhook in configuration["webhooks"]:
            names = configuration["metadata"]["name"], webhook["name"], webhook["clientConfig"]["service"]["name"]
            # A policy engine or a queue may name a webhook after the kind, but serves it from a Service of its own.
            is_own = any(word in name.text for name in (names[2:] if names[2] else names) for word in words)
            if is_own and any(each.text == resource for rule in webhook["rules"] for each in rule["resources"]):
                yield webhook


def _keys(selector: Node) -> set[str]:
    return {*selector["matchLabels"].fields, *(each["key"].text for each in selector["matchExpressions"])}
