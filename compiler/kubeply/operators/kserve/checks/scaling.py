"""Replicas, autoscalers, canaries, and models that span several nodes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress

from kubeply.checks.common import not_one_of
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding, describe, did_you_mean, listing
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.checks.components import KINDS, KSERVE_IGNORED, KSERVE_REFUSED
from kubeply.operators.kserve.fields import (
    AUTOSCALER,
    CANARY,
    GROUP,
    MODE,
    OLD_MODES,
    components_of,
    mode_of,
    model_of,
    storage_uri,
)

_SCALERS = ("hpa", "keda", "external", "none")
_MODES = ("Standard", "Knative", "ModelMesh", *OLD_MODES)
_OF_HPA, _OF_KNATIVE = ("cpu", "memory"), ("concurrency", "rps")
# Each type of metric, with the key that describes it.
_SOURCES = {"Resource": "resource", "External": "external", "PodMetric": "podmetric"}
_TARGETS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}
_KNOWN_RESOURCES = (
    "cpu",
    "memory",
    "storage",
    "ephemeral-storage",
    "nvidia.com/gpu",
    "amd.com/gpu",
    "intel.com/gpu",
    "habana.ai/gaudi",
)


@check(KINDS)
def scaling_is_accepted(service: Manifest) -> Iterator[Finding]:
    annotations, mode = service.metadata["annotations"], mode_of(service.node)
    scaler = annotations[AUTOSCALER]
    if scaler.is_set and scaler.text not in _SCALERS:
        help = did_you_mean(scaler.text, _SCALERS, or_list="use one of")
        yield KSERVE_REFUSED.error(scaler, f"KServe has no autoscaler called {describe(scaler)}", help=help).unlisted()
    yield from not_one_of(annotations, MODE, _MODES)
    for role, holder in components_of(service.node):
        yield from _bounds(holder)
        if role is CANARY:
            continue
        if mode == "Standard":
            yield from _standard(holder, scaler.text)
        elif mode == "Knative" and annotations["autoscaling.knative.dev/class"].text.startswith("hpa."):
            yield from _by_hpa(holder)
        elif mode == "Knative":
            yield from _metric_is_one_of(holder, _OF_KNATIVE, "Knative's autoscaler")
            if "deploymentStrategy" in holder:
                message = "`deploymentStrategy` needs the `Standard` deployment mode"
                yield KSERVE_REFUSED.error(
                    holder["deploymentStrategy"], message, also=[("the mode is set", annotations[MODE])]
                )


def _bounds(holder: Node) -> Iterator[Finding]:
    for key in ("minReplicas", "maxReplicas", "containerConcurrency"):
        if (holder[key].integer or 0) < 0:
            yield KSERVE_REFUSED.error(holder[key], f"`{key}` cannot be negative")
    least, most = count_of(holder["minReplicas"], 1), count_of(holder["maxReplicas"], 0)
    if 0 < most < least:
        message = f"`minReplicas` is {least}, which is more than `maxReplicas`, {most}"
        also = [("`maxReplicas` is", holder["maxReplicas"])]
        yield KSERVE_REFUSED.error(holder["minReplicas"], message, help="lower it, or raise that", also=also)


def _standard(holder: Node, scaler: str) -> Iterator[Finding]:
    if scaler in ("", "hpa") and holder["minReplicas"].integer == 0:
        message = "an HPA cannot scale to zero, so KServe treats this `minReplicas` as 1"
        help = f"write 1; or set the annotation `{AUTOSCALER}: keda`"
        yield KSERVE_IGNORED.warning(holder["minReplicas"], message, help=help)
    if "canaryTrafficPercent" in holder:
        message = "`canaryTrafficPercent` works only in the `Knative` deployment mode"
        yield KSERVE_IGNORED.warning(holder["canaryTrafficPercent"], message, help="remove it")
    if scaler == "hpa":
        yield from _by_hpa(holder)
    elif scaler == "keda":
        if "scaleMetric" in holder:
            yield KSERVE_REFUSED.error(
                holder["scaleMetric"], "KEDA takes no `scaleMetric`", help="use `autoScaling.metrics`"
            )
        for metric in holder["autoScaling"]["metrics"]:
            yield from _for_keda(metric)


def _metric_is_one_of(holder: Node, metrics: tuple[str, ...], who: str) -> Iterator[Finding]:
    metric = holder["scaleMetric"]
    if metric.text in (*_OF_HPA, *_OF_KNATIVE) and metric.text not in metrics:
        yield KSERVE_REFUSED.error(
            metric, f"{who} cannot scale by {describe(metric)}", help=f"use one of {listing(metrics)}"
        ).unlisted()


def _by_hpa(holder: Node) -> Iterator[Finding]:
    yield from _metric_is_one_of(holder, _OF_HPA, "an HPA")
    yield from _percentage(holder["scaleTarget"])
    for metric in holder["autoScaling"]["metrics"]:
        if metric["type"].text != "Resource" or "resource" not in metric:
            help = f"for other metrics, set the annotation `{AUTOSCALER}: keda`"
            yield KSERVE_REFUSED.error(
                metric, "an HPA takes only `type: Resource`, with a `resource`", help=help
            ).unlisted()


def _percentage(target: Node) -> Iterator[Finding]:
    if target.integer is not None and not 1 <= target.integer <= 100:
        yield KSERVE_REFUSED.error(target, "this target must be a percentage, from 1 to 100")


def _for_keda(metric: Node) -> Iterator[Finding]:
    key = _SOURCES.get(metric["type"].text)
    if key is None:
        return
    source, target = metric[key], metric[key]["target"]
    needs = (
        [(metric, key)] if not source.is_set else [(source["metric"], "query"), (target, "value")] * (key != "resource")
    )
    needs += [(target, amount)] if (amount := _TARGETS.get(target["type"].text)) else []
    for holder, needed in dict.fromkeys(needs):
        if needed not in holder:
            yield KSERVE_REFUSED.error(holder or metric, f"this metric needs `{needed}`", lacks=[needed])
    allowed = {"cpu": ["Utilization"], "memory": ["Utilization", "AverageValue"]}.get(source["name"].text)
    if allowed and target["type"].text not in allowed:
        message = f"the target for {describe(source['name'])} must be of type {' or '.join(allowed)}"
        yield KSERVE_REFUSED.error(target["type"] or source, message)
    yield from _percentage(target["averageUtilization"])


@check(KINDS)
def canaries_are_accepted(service: Manifest) -> Iterator[Finding]:
    canaries, stable = service.spec["canary"], service.spec["predictor"]
    if not canaries.items:
        return
    if (mode := mode_of(service.node)) != "Standard":
        # With no annotation, the cluster's default decides.
        report = KSERVE_REFUSED.error if mode else KSERVE_REFUSED.warning
        yield report(
            canaries, "`canary` needs the `Standard` deployment mode", help=f"set the annotation `{MODE}: Standard`"
        )
    if not model_of(stable).is_set and not storage_uri(stable).is_set:
        yield KSERVE_REFUSED.error(canaries, "`canary` needs a predictor that has a `model`")
    if (total := sum(count_of(each["trafficPercent"], 0) for each in canaries)) > 100 and canaries.items[1:]:
        at = canaries.items[-1]["trafficPercent"] or canaries
        yield KSERVE_REFUSED.error(at, f"the canaries take {total}% of the traffic in all", help="lower one")
    taken = {stable["name"].text: stable["name"]}
    for predictor in (each["predictor"] for each in canaries if each["predictor"].is_set):
        name = predictor["name"]
        if not name.text:
            yield KSERVE_REFUSED.error(predictor, "a canary's predictor needs a `name`", lacks=["name"])
        elif taken.setdefault(name.text, name) is not name:
            also = [("the other is", taken[name.text])]
            yield KSERVE_REFUSED.error(
                name, f"two predictors are called {describe(name)}", help="rename one", also=also
            )
        for key in ("workerSpec", "maxReplicas", "scaleTarget", "scaleMetric", "autoScaling"):
            if predictor[key].is_set and predictor[key].integer != 0:
                yield KSERVE_REFUSED.error(predictor[key], f"a canary cannot have `{key}`", help="remove it")
        if count_of(predictor["minReplicas"], 0) > (most := count_of(stable["minReplicas"], 1)):
            message = f"a canary cannot have more replicas than the predictor's `minReplicas`, {most}"
            yield KSERVE_REFUSED.error(predictor["minReplicas"], message)


@check(KINDS)
def workers_are_accepted(service: Manifest) -> Iterator[Finding]:
    annotations, predictor = service.metadata["annotations"], service.spec["predictor"]
    workers, model = predictor["workerSpec"], model_of(predictor)
    if not workers.is_set:
        return
    for extra in workers["containers"].items[1:]:
        yield KSERVE_REFUSED.error(extra, "`workerSpec` may have only one container", help="remove this one")
    for key in ("tensorParallelSize", "pipelineParallelSize"):
        if count_of(workers[key], 1) < 1:
            yield KSERVE_REFUSED.error(workers[key], f"`{key}` must be at least 1")
    for container in (model, *workers["containers"].items):
        yield from _unknown_devices(container["resources"], annotations)
    if not model.is_set:
        return
    for name, key in (
        ("TENSOR_PARALLEL_SIZE", "tensorParallelSize"),
        ("PIPELINE_PARALLEL_SIZE", "pipelineParallelSize"),
    ):
        if variable := model["env"].named(name):
            yield KSERVE_REFUSED.error(variable["name"], f"KServe sets `{name}` itself", help=f"use `workerSpec.{key}`")
    if not (uri := model["storageUri"]).text.startswith(("pvc://", "oci://")):
        message = "a model with a `workerSpec` needs a `storageUri` that starts with `pvc://` or `oci://`"
        finding = KSERVE_REFUSED.error(uri or model, message, help="put the model on a claim that nodes can share")
        yield finding.unlisted() if uri else finding
    if annotations[AUTOSCALER].text != "none":
        help = f"set the annotation `{AUTOSCALER}: none`"
        yield KSERVE_REFUSED.error(
            annotations[AUTOSCALER] or workers, "a model with a `workerSpec` cannot be autoscaled", help=help
        )


def _unknown_devices(resources: Node, annotations: Node) -> Iterator[Finding]:
    key = f"{GROUP}/gpu-resource-types"
    known = list(_KNOWN_RESOURCES)
    with suppress(ValueError, TypeError, RecursionError):
        known += json.loads(annotations[key].text)
    for name, amount in {**resources["requests"].fields, **resources["limits"].fields}.items():
        if name not in known:
            help = f"if it is a GPU, list it in the annotation `{key}`, as in `'[\"{name}\"]'`"
            yield KSERVE_REFUSED.error(
                amount, f"with a `workerSpec`, KServe does not allow `{name}`", help=help
            ).unlisted()
