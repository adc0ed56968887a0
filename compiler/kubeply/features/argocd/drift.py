"""The fields that controllers write, which Argo CD must not count as differences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from kubeply.core.nodes import Source
from kubeply.driver.results import Rendering
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId
from kubeply.kube.syncing import Drift
from kubeply.kube.target import Target
from kubeply.syntax import parse_documents

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")


def ignored_differences(renderings: Iterable[Rendering], target: Target) -> list[dict[str, Any]]:
    catalogue = target.catalogue
    in_use = (catalogue.operator(entry) for entry in catalogue.active if any(map(target.runs, entry.names)))
    everywhere = [drift for operator in in_use if (drift := operator.trait(Drift))]

    def may_drift(identity: ObjectId) -> bool:
        return identity.kind in _AUTOSCALERS or bool(catalogue.kind(identity.group, identity.kind).trait(Drift))

    entries: list[dict[str, Any]] = []
    for rendering in renderings:
        if everywhere or any(map(may_drift, rendering.objects)):
            for node in parse_documents(Source(rendering.path, rendering.yaml), []):
                manifest = Manifest(node, target)
                for drift in (manifest.kind.trait(Drift) or Drift(_scaled), *everywhere):
                    entries += (entry for entry in drift.entries(manifest) if entry not in entries)
    return entries


def _scaled(manifest: Manifest) -> Iterator[dict[str, Any]]:
    if manifest.kind.name in _AUTOSCALERS and (scaled := manifest.spec["scaleTargetRef"]):
        entry = {
            "group": (scaled["apiVersion"].text or "apps/v1").rpartition("/")[0],
            "kind": scaled["kind"].text or "Deployment",
            "namespace": manifest.metadata["namespace"].text,
            "name": scaled["name"].text,
            "jsonPointers": ["/spec/replicas"],
        }
        yield {key: value for key, value in entry.items() if value}
