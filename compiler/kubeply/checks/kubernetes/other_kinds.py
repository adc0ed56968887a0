"""Hands the kinds that are not workloads to `checks.apis`."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.apis import checks_of
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import find_api


@check(kinds=lambda kind: bool(checks_of(kind)))
def object_follows_its_api(manifest: Manifest) -> Iterator[Finding]:
    api = find_api(manifest.node["apiVersion"].text, manifest.kind.name)
    # A version that the cluster lacks has been reported, and may have other fields altogether.
    if api and api.type_id and api.is_in(manifest.target.kubernetes):
        for run in checks_of(manifest.kind):
            yield from run(manifest)
