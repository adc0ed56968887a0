"""Finds the line to change where a finding's own value was written by no user, or is not there at all."""

from __future__ import annotations

from kubeply.core.diagnostics import Diagnostic, Finding
from kubeply.core.fields import by_name, path_to, show_field
from kubeply.core.nodes import Node
from kubeply.driver.report import diagnose
from kubeply.kube.objects import label
from kubeply.language.finish import Finished
from kubeply.language.merge.history import writes_to
from kubeply.language.project_index import Cluster, Task


def blame(finding: Finding, task: Task, cluster: Cluster, objects: list[Finished]) -> Diagnostic:
    manifests = [finished.manifest for finished in objects]
    if finding.lacks:
        for finished in objects:
            finding = _at_removal(finding, finished)
    is_of_kind = any(finding.at is manifest[key] for manifest in manifests for key in ("apiVersion", "kind"))
    fallback = task.type.origin if is_of_kind and task.type.is_set else task.origin
    return diagnose(finding, manifests, fallback, f"{cluster.name}/{task.key}", cluster.target.catalogue)


def _at_removal(finding: Finding, finished: Finished) -> Finding:
    """A field that some layer did set is missing because another removed it."""
    manifest = finished.manifest
    if not isinstance(finding.at, Node) or (path := path_to(manifest, finding.at)) is None:
        return finding
    for key in finding.lacks:
        writes = writes_to(finished.draft, (*by_name(manifest, path), key))
        given = [write for write in writes if not write.discards]
        if given and writes[-1].discards:
            return finding._replace(
                at=writes[-1].node.origin,
                note="this line removes what the lower layers gave",
                also=((f"`{key}` was set", given[-1].node.origin),),
                field=f"{label(manifest)} {show_field(path)}",
            )
    return finding
