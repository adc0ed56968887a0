"""`argocd apps`: an Application for each folder of `golden/`, or the root that syncs those."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic
from kubeply.core.nodes import COMMAND_LINE, node_of
from kubeply.driver.applications import (
    checkout_faults,
    folder_application,
    repository_faults,
    root_application,
    synced_folders,
)
from kubeply.driver.compiler import Compiler
from kubeply.driver.deliveries import PROJECT
from kubeply.driver.report import diagnosed
from kubeply.driver.root import path_in_checkout
from kubeply.syntax.emit import emit_documents


@dataclass(frozen=True)
class Applications:
    manifests: list[dict[str, Any]]  # by the path that each syncs
    diagnostics: tuple[Diagnostic, ...]  # warnings; errors are raised

    @property
    def yaml(self) -> str:
        return emit_documents(map(node_of, self.manifests))


def applications(
    compiler: Compiler,
    repository: str | None = None,
    cluster: str | None = None,
    root: bool = False,
    project: str | None = None,
) -> Applications:
    """`repository` stands in for each Cluster's `argocd.repo`. `project` is the root's."""
    selection, findings = compiler.select([], cluster)
    synced = [each for each in selection.clusters if each.argocd.is_set]
    findings += repository_faults(node_of(repository, COMMAND_LINE)) if repository is not None else ()
    if project is not None and not root:
        help = "add `--root`, or set `argocd.project` in a layer"
        findings.append(
            codes.MISPLACED.error(COMMAND_LINE, "`--project` applies only to the root Application", help=help)
        )
    elif project is not None and not PROJECT.fullmatch(project):
        findings.append(
            codes.INVALID_VALUE.error(
                COMMAND_LINE,
                f"`{project}` cannot be an Argo CD project's name",
                help="use lower-case letters, digits and `-`",
            )
        )
    if selection.clusters and not synced and not findings:
        message = f"the Cluster `{cluster}` has no `argocd` key" if cluster else "no Cluster has an `argocd` key"
        help = "add `argocd: {destination: {name: NAME}}`, with the cluster's name in Argo CD"
        findings.append(codes.MISSING_FIELD.error(selection.clusters[0].layer.origin, message, help=help))
    for each in synced:
        if each.argocd["repo"].is_set or each.argocd["path"].is_set:
            findings += checkout_faults(compiler.root, each)
        if not each.argocd["repo"].is_set and (root or repository is None):
            help = "add `repo: URL` here" + (", and `build` writes them" if root else ", or give `--repo URL`")
            why = "so `golden/_apps/` holds no Applications for a root to sync" if root else "for Argo CD to clone"
            message = f"the Cluster `{each.name}` names no repository{',' * root} {why}"
            findings.append(codes.MISSING_FIELD.error(each.argocd, message, help=help))
    tasks = [task for task in selection.tasks if not task.is_manual]
    compilation = compiler.compile(selection._replace(tasks=tasks, clusters=synced), findings)

    diagnostics = list(compilation.diagnostics)
    folders = synced_folders(compiler, (each.delivery for each in compilation.renderings if each.delivery))
    if not folders:
        message, help = "there is nothing for Argo CD to sync", "add a Task that is not `manual` to this cluster"
        diagnostics += diagnosed([codes.MISSING_FIELD.error(synced[0].argocd, message, help=help)])
    clusters, nodes = compiler.project_index.clusters.values(), []
    for owner in dict.fromkeys(folder.cluster for folder in folders):
        stated = owner.argocd
        url = repository or stated["repo"].text
        if root:
            nodes.append(root_application(owner, clusters, url, project or "default"))
        else:
            is_stated = stated["repo"].is_set or stated["path"].is_set
            path = stated["path"].text if is_stated else path_in_checkout(compiler.root) or ""
            nodes += (folder_application(each, clusters, url, path) for each in folders if each.cluster is owner)
    return Applications([node.plain() for node in nodes], compiler.judge(diagnostics))
