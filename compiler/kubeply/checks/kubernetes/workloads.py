"""Deployments, StatefulSets, DaemonSets and the selectors by which they find their pods."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.kubernetes.pods import RESTART_POLICY
from kubeply.checks.registry import check, check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    NOT_NEGATIVE,
    check_fields,
    clash,
    one_of,
    only_with,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import Map, Node
from kubeply.kube.labels import Requirement, labels_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

SELECTOR_MISMATCH = Code(
    "selector-mismatch",
    trigger="A workload's `selector` is empty, or does not select the labels of its own pods.",
    effect="The API server would refuse the object.",
    fix="Give the pods the labels that the selector asks for.",
)
DERIVED_NAME = Code(
    "derived-name",
    trigger="A Job's, CronJob's or StatefulSet's name does not fit the labels and host names that are made from it.",
    effect="The object would be refused or, for a StatefulSet, accepted and left with no pods.",
    fix="Shorten the name to the length that the message gives.",
)

_DEFAULT_PROGRESS_DEADLINE = 600


def name_fits(manifest: Manifest, most: int, why: str) -> Iterator[Finding]:
    if len(manifest.name.text) > most:
        message = f"this {manifest.kind.name}'s name may have at most {most} characters"
        help = f"shorten it by {len(manifest.name.text) - most}"
        yield DERIVED_NAME.error(manifest.name, message, note=why, help=help)


def selector_matches(selector: Node, template: Node) -> Iterator[Finding]:
    labels = template["metadata"]["labels"]
    for key, wanted in selector["matchLabels"].fields.items():
        if key not in labels.fields:
            message = f"the selector asks for the label `{key}`, which the pods lack"
            yield SELECTOR_MISMATCH.error(wanted, message, help="add it to the pod template's `metadata.labels`")
        elif labels[key].text != wanted.text:
            message = f"the pods' label `{key}` is not what the selector asks for"
            also = [(f"it asks for {describe(wanted)}", wanted)]
            yield SELECTOR_MISMATCH.error(labels[key], message, help="make the two equal", also=also)
    for test in map(Requirement.of, selector["matchExpressions"]):
        if not test.allows(labels_of(labels).get(test.key)):
            message = f"the pods' labels do not match this expression on `{test.key}`"
            yield SELECTOR_MISMATCH.error(test.at, message, help="change it, or the pod template's labels")


@check(kinds=["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"])
def workload_keeps_its_pods(workload: Manifest) -> Iterator[Finding]:
    kind, selector, template = workload.kind.name, workload.spec["selector"], workload.spec["template"]
    if type(selector) is Map and not selector["matchLabels"] and not selector["matchExpressions"]:
        yield SELECTOR_MISMATCH.error(selector, "this selector selects every pod", help="set `matchLabels`")
    yield from selector_matches(selector, template)
    yield from pods_keep_running(template, kind)


def pods_keep_running(template: Node, kind: str) -> Iterator[Finding]:
    policy, deadline = template["spec"]["restartPolicy"], template["spec"]["activeDeadlineSeconds"]
    if policy.text in ("Never", "OnFailure"):
        message = f"a {kind}'s pods must have `restartPolicy: Always`"
        yield RESTART_POLICY.error(policy, message, help="remove it or, to run to completion, use a Job")
    if deadline.is_set:
        message = f"a {kind}'s pods cannot have `activeDeadlineSeconds`"
        yield CONFLICTING_FIELDS.error(deadline, message, help="remove it, or use a Job")


@check(kinds=["Pod", "Job", "CronJob", "Deployment", "StatefulSet", "DaemonSet"])
def workload_has_a_pod(workload: Manifest) -> Iterator[Finding]:
    """The schema leaves each `spec` on the way optional."""
    node = workload.node
    for key in (*workload.kind.roles[0].template, "spec"):
        if not node[key].is_set:
            if key == "spec" and type(node) is Map:
                yield MISSING_FIELD.error(node, "`spec` is required", help="set `spec`, with the pod's `containers`")
            return
        node = node[key]


@check(kinds=["Pod"])
def gated_pod_has_no_node(pod: Manifest) -> Iterator[Finding]:
    if pod.spec["nodeName"] and pod.spec["schedulingGates"]:
        yield clash(pod.spec, "nodeName", "schedulingGates")


@check(kinds=["StatefulSet"])
def stateful_set_name_fits(stateful_set: Manifest) -> Iterator[Finding]:
    return name_fits(stateful_set, 52, "a label of each pod adds 11 characters to it, and the limit is 63")


def count_or_percent(node: Node, key: str) -> Iterator[Finding]:
    yield from NOT_NEGATIVE(node, key)
    if type(node.value) is str:
        if not re.fullmatch("[0-9]{1,18}%", node.text):
            help = "write a number without quotes, or a percentage such as `25%`"
            yield INVALID_VALUE.error(node, f"`{key}` cannot be {describe(node)}", help=help)
        elif key != "maxSurge" and int(node.text[:-1]) > 100:
            yield INVALID_VALUE.error(node, f"`{key}` cannot be above 100%")


check_fields(
    "DeploymentSpec",
    "StatefulSetSpec",
    "DaemonSetSpec",
    "ReplicaSetSpec",
    replicas=NOT_NEGATIVE,
    minReadySeconds=NOT_NEGATIVE,
    serviceName=DNS_LABEL,
)
check_fields("DeploymentSpec", "DaemonSetSpec", revisionHistoryLimit=NOT_NEGATIVE)
check_fields(
    "RollingUpdateDeployment",
    "RollingUpdateDaemonSet",
    "RollingUpdateStatefulSetStrategy",
    maxSurge=count_or_percent,
    maxUnavailable=count_or_percent,
    partition=NOT_NEGATIVE,
)
check_fields("StatefulSetOrdinals", start=NOT_NEGATIVE)
_RETENTION = unless_zero(one_of("Retain", "Delete"))
check_fields("StatefulSetPersistentVolumeClaimRetentionPolicy", whenDeleted=_RETENTION, whenScaled=_RETENTION)


@check_value("DeploymentSpec")
def rollout_has_time(spec: Node, target: Target) -> Iterator[Finding]:
    deadline, ready = spec["progressDeadlineSeconds"], spec["minReadySeconds"]
    seconds = _DEFAULT_PROGRESS_DEADLINE if deadline.integer is None else deadline.integer
    if seconds <= (ready.integer or 0):
        message = f"`progressDeadlineSeconds`, {seconds}, must be above `minReadySeconds`, {ready.integer or 0}"
        yield CONFLICTING_FIELDS.error(deadline if deadline.is_set else ready, message, help="raise the deadline")


@check_value("DeploymentStrategy", "StatefulSetUpdateStrategy")
def only_rolling_updates_roll(strategy: Node, target: Target) -> Iterator[Finding]:
    if "rollingUpdate" in strategy and strategy["type"].text in ("Recreate", "OnDelete"):
        yield only_with(strategy, "rollingUpdate", "type: RollingUpdate", strategy["type"])


def _is_zero(node: Node) -> bool:
    return node.text in ("0", "0%")


def _stuck(update: Node) -> Finding:
    message = "with `maxUnavailable` and `maxSurge` both 0, no pod can be replaced"
    return CONFLICTING_FIELDS.error(update["maxUnavailable"], message, help="raise one of them")


@check_value("RollingUpdateDeployment")
def deployment_can_roll(update: Node, target: Target) -> Iterator[Finding]:
    if _is_zero(update["maxUnavailable"]) and _is_zero(update["maxSurge"]):
        yield _stuck(update)


@check_value("DaemonSetUpdateStrategy")
def daemon_set_can_roll(strategy: Node, target: Target) -> Iterator[Finding]:
    """Exactly one of the two is above 0. By default that is `maxUnavailable`."""
    update = strategy["rollingUpdate"]
    surges = "maxSurge" in update and not _is_zero(update["maxSurge"])
    if strategy["type"].text != "OnDelete" and surges != _is_zero(update["maxUnavailable"]):
        yield only_with(update, "maxSurge", "maxUnavailable: 0", update["maxUnavailable"]) if surges else _stuck(update)
