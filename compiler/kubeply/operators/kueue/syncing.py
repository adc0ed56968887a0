"""What Kueue writes into a job. Argo CD passes over a key that git lacks, but not over an item added to a list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import OMITTED_IN_PODS, zero_expressions, zero_values
from kubeply.operators.kueue.integrations import QUEUE_LABEL, integration_of, queue_of

_QUEUED = f'select(.metadata.labels["{QUEUE_LABEL}"]) | '
_GROWN = ("tolerations", "schedulingGates")
# It adds its own entry to every TrainJob, queued or not.
_IN_TRAIN_JOB = {
    "runtimePatches": '.spec.runtimePatches[]? | select(.manager == "kueue.x-k8s.io/manager")',
    "podTemplateOverrides": '.spec.podTemplateOverrides[]? | select(.metadata.labels["kueue.x-k8s.io/podset"])',
    "podSpecOverrides": f"{_QUEUED}.spec.podSpecOverrides",
}


def written_by_kueue(manifest: Manifest) -> Iterator[dict[str, Any]]:
    integration, kind = integration_of(manifest), manifest.kind
    if not integration or integration.holds_pods or manifest.target.version("kueue") < integration.since:
        return
    if kind.name == "TrainJob":
        expressions = [expression for key, expression in _IN_TRAIN_JOB.items() if key in manifest.spec]
    else:
        is_queued = queue_of(manifest) and kind.name != "CronJob"
        expressions = [_QUEUED + path for path in dict.fromkeys(_paths(manifest))] if is_queued else []
    # It writes an admitted job through Go types. Argo CD allows for that only in Kubernetes' own kinds.
    if kind.group != "batch" and (queue_of(manifest) or kind.name == "TrainJob"):
        expressions += zero_expressions(zero_values(manifest.spec, OMITTED_IN_PODS))
    if expressions:
        yield {"group": kind.group, "kind": kind.name, "jqPathExpressions": expressions}


def _paths(manifest: Manifest) -> Iterator[str]:
    if manifest.kind.name == "SparkApplication":
        yield from (
            f".spec.{role}.tolerations" for role in ("driver", "executor") if manifest.spec[role]["tolerations"]
        )
        return
    for pod in manifest.pods:
        path = "".join(f".{step}" if isinstance(step, str) else "[]?" for step in pod.path)
        yield from (f"{path}.spec.{key}" for key in _GROWN if pod.spec[key])
    annotations = manifest.metadata["annotations"]
    if manifest.kind.name == "Job" and "kueue.x-k8s.io/job-min-parallelism" in annotations:
        yield ".spec.parallelism"
        if "kueue.x-k8s.io/job-completions-equal-parallelism" in annotations:
            yield ".spec.completions"
