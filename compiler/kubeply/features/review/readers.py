"""An edit to a ConfigMap or Secret that keeps its name restarts nothing. This finds the pods that then lag behind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kubeply.checks.cluster.registry import references_of
from kubeply.core.nodes import Node
from kubeply.driver.worlds import manifest_of
from kubeply.features.review.dangers import Danger
from kubeply.features.review.model import Reached
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target

if TYPE_CHECKING:
    from kubeply.features.review.objects import Comparison

DATA_KEYS = ("data", "binaryData", "stringData")
_HELP = {
    "ConfigMap": "restart them after the sync; or move it to `configMaps`, where an edit gives it a new name",
    "Secret": "restart them after the sync, or give it a new name",
}


def configs_read_by(node: Node, target: Target) -> Iterator[ObjectId]:
    """Those of a running service. A job's next run reads them afresh."""
    manifest = manifest_of(node, target, False)
    if manifest.pods and not manifest.kind.is_batch and manifest.spec["replicas"].integer != 0:
        for each in references_of(manifest):
            if each.kind in _HELP and not _is_reloaded(node, each.kind, each.at.text):
                pulls = (secret["name"] for pod in manifest.pods for secret in pod.spec["imagePullSecrets"])
                if each.at not in pulls:
                    yield ObjectId("", each.kind, each.namespace or "", each.at.text)


def _is_reloaded(workload: Node, kind: str, name: str) -> bool:
    """Stakater's Reloader restarts a workload that asks it to."""
    annotations, own = workload["metadata"]["annotations"], f"{kind.lower()}.reloader.stakater.com"
    is_automatic = "true" in (annotations["reloader.stakater.com/auto"].text, annotations[f"{own}/auto"].text)
    return is_automatic or name in annotations[f"{own}/reload"].text.replace(" ", "").split(",")


def note_lagging_readers(comparisons: Sequence[Comparison]) -> None:
    if not any(each.edited_configs for each in comparisons):
        return
    readers: defaultdict[tuple[str, ObjectId], list[Reached]] = defaultdict(list)
    for each in comparisons:
        for read, reader in each.reads:
            if reader.object not in each.restarted:
                readers[reader.cluster, read].append(reader)
    for each in comparisons:
        for config in each.edited_configs:
            if lagging := readers[config.cluster, config.object]:
                kind = config.object.kind
                danger = Danger(
                    "no-restart", f"an edit to a {kind} restarts none of the pods that read it", _HELP[kind]
                )
                each.dangers += [(danger, reached) for reached in (*lagging, config)]
