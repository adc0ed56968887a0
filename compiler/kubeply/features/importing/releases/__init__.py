"""Helm releases, as Argo CD and Flux describe them, turned into Tasks with `chart`."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.features.importing.releases.argocd import application_release
from kubeply.features.importing.releases.flux import flux_release, named_by
from kubeply.features.importing.releases.model import Release, Unconvertible
from kubeply.kube.objects import ObjectId, label
from kubeply.language.importing.losses import IMPORT_DIFFERS
from kubeply.operators.argocd import application

__all__ = ["Release", "take_releases"]


def take_releases(manifests: Sequence[Node], root: str, findings: list[Finding]) -> tuple[list[Release], list[Node]]:
    """The releases, and the other manifests. A release that no `chart` can give stays among those."""
    releases: list[Release] = []
    staying = []
    objects = {ObjectId.of(each): each for each in manifests}
    for manifest in manifests:
        release, faults = None, list[Finding]()
        try:
            match ObjectId.of(manifest)[:2]:
                case application.GROUP, application.KIND:
                    release = application_release(manifest, root, faults)
                case "helm.toolkit.fluxcd.io", "HelmRelease":
                    release = flux_release(manifest, objects, faults)
        except Unconvertible as why:
            message = f"`{label(manifest)}` stays a plain object, and does not become a `chart`, since {why.reason}"
            faults = [IMPORT_DIFFERS.warning(why.place or manifest, message, help=why.help)]
        findings += faults
        if release is None:
            staying.append(manifest)
        elif all(each.manifest.plain() != manifest.plain() for each in releases):
            releases.append(release)
    spent = {each for release in releases for each in named_by(release.manifest, objects)}
    spent -= {each for manifest in staying for each in named_by(manifest, objects)}
    return releases, [each for each in staying if each not in spent]
