"""The fields that autoscalers write, which Argo CD must not count as differences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from kubeply.build.results import Rendering
from kubeply.core.nodes import Node, Source
from kubeply.syntax import parse_documents

# Under a RayJob or a RayService the autoscaler edits a RayCluster that Argo CD does not track.
_SCALING = frozenset(["RayCluster", "PyTorchJob", "HorizontalPodAutoscaler", "ScaledObject"])
# Each expression selects by itself, so that a fixed count beside an autoscaled one is still compared.
_RAY = "select(.spec.enableInTreeAutoscaling and .spec.workerGroupSpecs) | .spec.workerGroupSpecs[]"
_ELASTIC = "select(.spec.elasticPolicy.metrics) | .spec.pytorchReplicaSpecs.Worker.replicas"


def ignored_differences(renderings: Iterable[Rendering]) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for rendering in renderings:
        if any(identity.kind in _SCALING for identity in rendering.objects):
            for manifest in parse_documents(Source(rendering.path, rendering.yaml), []):
                entries += (entry for entry in _entries(manifest) if entry not in entries)
    return entries


def _entries(manifest: Node) -> Iterator[dict[str, Any]]:
    kind, spec = manifest["kind"].text, manifest["spec"]
    if kind == "RayCluster" and spec["enableInTreeAutoscaling"]:
        yield {"group": "ray.io", "kind": kind, "jqPathExpressions": [f"{_RAY}.replicas", f"{_RAY}.scaleStrategy"]}
    elif kind == "PyTorchJob" and spec["elasticPolicy"]["metrics"]:
        yield {"group": "kubeflow.org", "kind": kind, "jqPathExpressions": [_ELASTIC]}
    elif kind in ("HorizontalPodAutoscaler", "ScaledObject") and (scaled := spec["scaleTargetRef"]):
        entry = {
            "group": (scaled["apiVersion"].text or "apps/v1").rpartition("/")[0],
            "kind": scaled["kind"].text or "Deployment",
            "namespace": manifest["metadata"]["namespace"].text,
            "name": scaled["name"].text,
            "jsonPointers": ["/spec/replicas"],
        }
        yield {key: value for key, value in entry.items() if value}
