"""The Task of a release. No trial is made of it, since its chart is yet to be vendored."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.driver.folders import destination_of
from kubeply.features.importing.destination import Destination, document_name
from kubeply.features.importing.releases.model import Release
from kubeply.features.importing.secrets import secrets_in
from kubeply.features.importing.style import escaped
from kubeply.kube.objects import label
from kubeply.language.importing import Data
from kubeply.language.importing.losses import NOT_IMPORTED
from kubeply.operators.argocd import application


def task_name(release: Release) -> str:
    return release.manifest["metadata"]["name"].text


def release_body(
    release: Release, name: str, destination: Destination, is_alone: bool, findings: list[Finding]
) -> Data:
    """An Application stays one, as a folder. `is_alone` is whether the import makes no other task."""
    chart = {key: value for key, value in release.chart.items() if key not in ("valueFiles", "values", "apiVersions")}
    chart |= ({"releaseName": release.name} if release.name != name else {}) | release.chart
    if "path" in chart:
        chart["path"] = posixpath.relpath(chart["path"], destination.tasks)
    if "valueFiles" in chart:
        chart["valueFiles"] = [posixpath.relpath(each, destination.tasks) for each in chart["valueFiles"]]
    body: Data = {"metadata": {"namespace": release.namespace}} if release.namespace else {}
    if release.argocd and (is_alone or not destination.folder):
        body |= {"argocd": release.argocd} | ({} if destination.folder else {"folder": document_name(name)})
    elif release.argocd:
        message = f"the project and sync policy of `{label(release.manifest)}` are left out, since it shares a folder"
        help = f"set `argocd` in `{destination.profile_path}`"
        findings.append(NOT_IMPORTED.warning(release.manifest["spec"], message, help=help))
    if secrets_in(release.manifest):
        body["allow"] = ["secret-in-git"]
    return dict(escaped(body | {"chart": chart}))


def clusters_of(release: Release, destination: Destination) -> Data:
    """The Clusters to which an Application was synced, where the project has others too."""
    clusters = destination.project_index.clusters.values()
    named = [each.name for each in clusters if release.destination in (each.name, destination_of(each)[1])]
    return {"clusters": named} if 0 < len(named) < len(clusters) else {}


def release_clash(release: Release, destination: Destination, among: Sequence[str] | None = None) -> Iterator[Finding]:
    own = clusters_of(release, destination).get("clusters") if among is None else None
    for name, task in destination.project_index.tasks.items():
        chart, namespace = task.layer.node["chart"], task.layer.node["metadata"]["namespace"].text
        is_same = chart.is_set and (chart["releaseName"].text or name) == release.name
        is_there = not own or any(task.runs_on(destination.project_index.clusters[each]) for each in own)
        if is_same and is_there and namespace in (release.namespace, "") and (among is None or name in among):
            yield codes.DUPLICATE_NAME.error(
                release.manifest["metadata"],
                f"the task `{name}` already deploys the release `{release.name}`",
                also=[("that task is", task.origin)],
                help="leave this object out of the input, or remove that task first",
            )


def release_remarks(releases: Sequence[Release]) -> Iterator[str]:
    if any("repo" in each.chart for each in releases):
        yield "run `kubeply vendor` to fetch the charts"
    for kind, how in (
        (application.KIND, "delete it with `argocd app delete --cascade=false`"),
        ("HelmRelease", "suspend it before you delete it"),
    ):
        if names := dict.fromkeys(task_name(each) for each in releases if each.manifest["kind"].text == kind):
            yield f"deleting the old {kind} of {listing(names, 4)} deletes its objects, so {how}"
