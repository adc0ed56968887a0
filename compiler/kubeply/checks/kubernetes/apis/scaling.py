"""What sets the number of pods: autoscalers, disruption budgets and replication controllers."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.rules import (
    amount_not_negative,
    any_among,
    chosen_by,
    mapping,
    one_among,
    positive_amount,
)
from kubeply.checks.kubernetes.resources import container_resource
from kubeply.checks.kubernetes.workloads import count_or_percent, pods_keep_running, selector_matches
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    NOT_NEGATIVE,
    PATH_SEGMENT,
    POSITIVE,
    Rule,
    between,
    clash,
    each,
    filled,
    one_of,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Map, Node, node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

_OBJECT = mapping(kind=filled(PATH_SEGMENT), name=filled(PATH_SEGMENT))
_METRIC = mapping(name=filled(PATH_SEGMENT))
_SOURCES = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}


def _is_set(node: Node) -> bool:
    return node.is_set


def _target(amounts: Rule) -> Rule:
    return mapping(
        amounts,
        type=one_of("Utilization", "Value", "AverageValue"),
        value=positive_amount,
        averageValue=positive_amount,
        averageUtilization=POSITIVE,
    )


_SHARE = _target(one_among("averageUtilization", "averageValue", is_given=_is_set))
_PACE = mapping(
    stabilizationWindowSeconds=between(0, 3600),
    selectPolicy=one_of("Max", "Min", "Disabled"),
    tolerance=amount_not_negative,
    policies=filled(each(mapping(type=one_of("Pods", "Percent"), value=POSITIVE, periodSeconds=between(1, 1800)))),
)
_AUTOSCALER = mapping(
    needs=["spec"],
    spec=mapping(
        scaleTargetRef=_OBJECT,
        maxReplicas=POSITIVE,
        targetCPUUtilizationPercentage=POSITIVE,
        behavior=mapping(scaleUp=_PACE, scaleDown=_PACE),
        metrics=each(
            mapping(
                chosen_by("type", **_SOURCES),
                type=one_of(*_SOURCES),
                resource=mapping(name=FILLED, target=_SHARE),
                containerResource=mapping(
                    name=filled(lambda node, key: container_resource(node.text, node)),
                    container=filled(DNS_LABEL),
                    target=_SHARE,
                ),
                pods=mapping(metric=_METRIC, target=_target(mapping(needs=["averageValue"]))),
                object=mapping(
                    describedObject=_OBJECT, metric=_METRIC, target=_target(any_among("value", "averageValue"))
                ),
                external=mapping(metric=_METRIC, target=_target(one_among("value", "averageValue", is_given=_is_set))),
            )
        ),
    ),
)


@check(kinds=["autoscaling/HorizontalPodAutoscaler"])
def autoscaler_has_bounds_and_metrics(autoscaler: Manifest) -> Iterator[Finding]:
    yield from _AUTOSCALER(autoscaler.node, "")
    spec = autoscaler.spec
    least, most = spec["minReplicas"], spec["maxReplicas"]
    if least.integer == 0:
        yield from _can_wake_from_zero(autoscaler)
    else:
        yield from POSITIVE(least, "minReplicas")
    if 0 < (most.integer or 0) < (least.integer or 0):
        message = f"`minReplicas`, {least.text}, is above `maxReplicas`, {most.text}"
        yield CONFLICTING_FIELDS.error(least, message, help="lower it", also=[("`maxReplicas` is set", most)])
    yield from _api_versions(spec, autoscaler.target)


def _can_wake_from_zero(autoscaler: Manifest) -> Iterator[Finding]:
    least, metrics = autoscaler.spec["minReplicas"], autoscaler.spec["metrics"]
    # `autoscaling/v1` keeps such metrics in an annotation.
    is_annotated = "autoscaling.alpha.kubernetes.io/metrics" in autoscaler.metadata["annotations"]
    if autoscaler.target.kubernetes < (1, 37):
        note = "only a cluster with the feature gate `HPAScaleToZero` takes 0"
        yield INVALID_VALUE.error(least, "before Kubernetes 1.37, `minReplicas` must be at least 1", note=note)
    elif not is_annotated and not any(each["type"].text in ("Object", "External") for each in metrics):
        message = "`minReplicas: 0` needs an `Object` or `External` metric, which can be read with no pods"
        yield CONFLICTING_FIELDS.error(least, message, help="add one, or set `minReplicas: 1`")


def _api_versions(spec: Node, target: Target) -> Iterator[Finding]:
    if target.kubernetes < (1, 34):
        return
    scaled, help = spec["scaleTargetRef"], "write a group and a version, such as `apps/v1`"
    for reference in (scaled, *(metric["object"]["describedObject"] for metric in spec["metrics"])):
        version = reference["apiVersion"]
        needs_group = reference is scaled and type(scaled) is Map and scaled["kind"].text != "ReplicationController"
        if needs_group and not version.is_set:
            yield MISSING_FIELD.error(scaled, "from Kubernetes 1.34, this needs an `apiVersion`", help=help)
        elif version.text.count("/") > 1 or (needs_group and version.text.find("/") < 1):
            yield INVALID_VALUE.error(version, f"`apiVersion` cannot be {describe(version)}", help=help)


_BUDGET = mapping(minAvailable=count_or_percent, maxUnavailable=count_or_percent, unhealthyPodEvictionPolicy=FILLED)


@check(kinds=["policy/PodDisruptionBudget"])
def budget_has_one_bound(budget: Manifest) -> Iterator[Finding]:
    yield from _BUDGET(budget.spec, "spec")
    if "minAvailable" in budget.spec and "maxUnavailable" in budget.spec:
        yield clash(budget.spec, "maxUnavailable", "minAvailable")


_CONTROLLER = mapping(
    needs=["spec"],
    spec=mapping(
        needs=["template"], replicas=NOT_NEGATIVE, minReadySeconds=NOT_NEGATIVE, template=mapping(needs=["spec"])
    ),
)


@check(kinds=["ReplicationController"])
def controller_keeps_its_pods(controller: Manifest) -> Iterator[Finding]:
    yield from _CONTROLLER(controller.node, "")
    selector, template = controller.spec["selector"], controller.spec["template"]
    if type(template) is Map:
        if not selector and not template["metadata"]["labels"]:
            yield MISSING_FIELD.error(template, "these pods have no labels to select", help="set `metadata.labels`")
        yield from selector_matches(node_of({"matchLabels": selector}), template)
        yield from pods_keep_running(template, controller.kind.name)
