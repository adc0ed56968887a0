"""An Application for each folder of `golden/`."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from kubeply.build.compiler import Compiler, diagnosed
from kubeply.build.report import diagnose
from kubeply.build.results import Rendering
from kubeply.checks import check_manifest
from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of
from kubeply.features.argocd.drift import ignored_differences
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import is_cluster_scoped
from kubeply.kube.target import Target
from kubeply.language.roster import Cluster
from kubeply.language.selection import COMMAND_LINE
from kubeply.operators import shipped_catalogue
from kubeply.syntax.emit import emit_documents

# Pruning would kill a job whose task was renamed or moved, and self-healing would rerun one that someone deleted.
# Applying only what differs keeps an unrelated commit from resetting what an autoscaler or a queue has written.
_SYNC_POLICY = {"automated": {"prune": False, "selfHeal": False}, "syncOptions": ["ApplyOutOfSyncOnly=true"]}
# Argo CD may put the name in a label.
_LONGEST_NAME = 63
# Each installation of Argo CD means another cluster by these.
_OWN_CLUSTER = ("in-cluster", "https://kubernetes.default.svc")


@dataclass(frozen=True)
class Applications:
    manifests: list[dict[str, Any]]  # by the path that each syncs
    diagnostics: tuple[Diagnostic, ...]  # warnings; errors are raised

    @property
    def yaml(self) -> str:
        return emit_documents(map(node_of, self.manifests))


def applications(compiler: Compiler, repository: str, cluster: str | None = None) -> Applications:
    selection, findings = compiler.select([], cluster)
    synced = [each for each in selection.clusters if each.argocd.is_set]
    findings += _repository_faults(repository)
    if selection.clusters and not synced and not findings:
        message = f"the Cluster `{cluster}` has no `argocd` key" if cluster else "no Cluster has an `argocd` key"
        help = "add `argocd: {destination: {name: NAME}}`, with the cluster's name in Argo CD"
        findings.append(codes.MISSING_FIELD.error(selection.clusters[0].layer.origin, message, help=help))
    findings += (fault for each in synced for fault in _destination_faults(each.argocd["destination"]))
    tasks = [task for task in selection.tasks if not task.is_manual]
    compilation = compiler.compile(selection._replace(tasks=tasks, clusters=synced), findings)

    folders: defaultdict[str, list[Rendering]] = defaultdict(list)
    for rendering in compilation.renderings:
        folders[rendering.path.rpartition("/")[0]].append(rendering)
    diagnostics = [*compilation.diagnostics, *diagnosed(_shared_destinations(synced, compilation.renderings))]
    if not folders:
        message, help = "there is nothing for Argo CD to sync", "add a Task that is not `manual` to this cluster"
        diagnostics += diagnosed([codes.MISSING_FIELD.error(synced[0].argocd, message, help=help)])
    prefix, clusters, manifests = _path_in_repository(compiler.root), compiler.roster.clusters, []
    for folder, renderings in sorted(folders.items()):
        owner = clusters[renderings[0].cluster]
        name = _name(owner.name, "".join(folder.split("/")[2:]), clusters)
        node = _application(name, repository, prefix + folder, owner, renderings)
        faults = check_manifest(Manifest(node, Target(assumes_operators=True, catalogue=shipped_catalogue())))
        diagnostics += (diagnose(fault, fallback=owner.argocd.origin) for fault in faults)
        manifests.append(node.plain())
    return Applications(manifests, compiler.judge(diagnostics))


def _application(name: str, repository: str, path: str, cluster: Cluster, renderings: Sequence[Rendering]) -> Node:
    stated, destination = cluster.argocd, cluster.argocd["destination"]
    key, where = _destination(cluster)
    spec: dict[str, Any] = {
        "project": _text(stated["project"], "default"),
        "source": {
            "repoURL": repository,
            "targetRevision": _text(stated["targetRevision"], "HEAD"),
            "path": path,
            # Stating the type keeps a task called `kustomization` from changing it.
            "directory": {"include": "*.yaml"},
        },
        "destination": {key: where, "namespace": _text(destination["namespace"], _namespace(renderings))},
        "syncPolicy": _merged(node_of(_SYNC_POLICY, stated.origin), stated["syncPolicy"]),
    }
    if ignored := ignored_differences(renderings, cluster.target):
        spec["ignoreDifferences"] = ignored
    # With no finalizer, deleting or renaming an Application leaves its jobs running.
    metadata = {
        "name": name,
        "namespace": _text(stated["namespace"], "argocd"),
        "annotations": {"argocd.argoproj.io/manifest-generate-paths": "."},
    }
    manifest = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}
    return node_of(manifest, stated.origin)


def _text(node: Node, default: str) -> Node | str:
    """As it was spelt, so that the revision `1.10` stays that."""
    return node_of(node.text, node.origin) if node.text else default


def _destination(cluster: Cluster) -> tuple[str, str]:
    destination = cluster.argocd["destination"]
    if server := destination["server"].text:
        return "server", server
    return "name", destination["name"].text or cluster.name


def _namespace(renderings: Sequence[Rendering]) -> str:
    """One that the objects use, since an Argo CD project may permit no other. Those that state none go to `default`."""
    objects = [identity for rendering in renderings for identity in rendering.objects]
    unstated = {(each.group, each.kind) for each in objects if not each.namespace}
    if not all(is_cluster_scoped(group, kind) for group, kind in unstated):
        return "default"
    return min((each.namespace for each in objects if each.namespace), default="default")


def _merged(lower: Node, higher: Node, key: str = "") -> Node:
    if not higher.is_set:
        return lower
    if key == "syncOptions" and type(higher) is Seq:
        restated = {option.text.partition("=")[0] for option in higher}
        return Seq([*(each for each in lower if each.text.partition("=")[0] not in restated), *higher], higher.origin)
    if type(higher) is not Map:
        return higher
    fields = dict(lower.fields)
    for name, child in higher.fields.items():
        if child.is_set:
            fields[name] = _merged(fields.get(name, ABSENT), child, name)
        elif isinstance(child, Null) and not child.is_blank:
            fields.pop(name, None)
    return Map(fields, higher.origin)


def _name(cluster: str, folder: str, clusters: Collection[str]) -> str:
    """CLUSTER-FOLDER, with a hash where that is no valid name or could be another cluster's."""
    name = f"{cluster}-{folder}" if folder else cluster
    is_contested = any(len(other) > len(cluster) and f"{name}-".startswith(f"{other}-") for other in clusters)
    if len(name) <= _LONGEST_NAME and re.fullmatch("[a-z0-9-]*[a-z0-9]", name) and not is_contested:
        return name
    digest = sha256(f"{cluster}/{folder}".encode()).hexdigest()[:8]
    return f"{re.sub('[._]', '-', name)[: _LONGEST_NAME - len(digest) - 1].rstrip('-')}-{digest}"


def _path_in_repository(root: str) -> str:
    """From the top of the git checkout to the project, ending in `/`. Outside a checkout the project is the top."""
    top = root = os.path.realpath(root)
    while not os.path.exists(os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return ""
        top = os.path.dirname(top)
    return "" if top == root else os.path.relpath(root, top).replace(os.sep, "/") + "/"


def _repository_faults(repository: str) -> Iterator[Finding]:
    if not re.fullmatch(r"[^\s:]+:\S+", repository):
        help = "give the address that Argo CD clones, such as `https://git.example.com/ml.git`"
        yield codes.INVALID_VALUE.error(COMMAND_LINE, f"`{repository}` is not a repository's URL", help=help)
    elif re.match(r"https?://[^/@]*:[^/@]*@", repository):
        message = "the repository's URL holds a password, which every Application would show"
        yield codes.INVALID_VALUE.error(COMMAND_LINE, message, help="leave it out, and give it to `argocd repo add`")


def _destination_faults(destination: Node) -> Iterator[Finding]:
    if destination["name"].text and destination["server"].text:
        yield codes.INVALID_VALUE.error(
            destination["server"],
            "Argo CD refuses a destination that has both a `name` and a `server`",
            also=[("the name is", destination["name"])],
            help="keep one; `null` removes one that comes through `extends`",
        )


def _shared_destinations(clusters: Sequence[Cluster], renderings: Sequence[Rendering]) -> Iterator[Finding]:
    """A Cluster that extends another inherits its destination, and the two would then overwrite each other."""
    owners: dict[object, Cluster] = {}
    for cluster in clusters:
        where = _destination(cluster)[1]
        for identity in (each for one in renderings if one.cluster == cluster.name for each in one.objects):
            if (first := owners.setdefault((where, identity), cluster)) is not cluster and where not in _OWN_CLUSTER:
                yield codes.DUPLICATE_NAME.warning(
                    cluster.layer.origin,
                    f"the Clusters `{first.name}` and `{cluster.name}` both sync `{identity}` to `{where}`",
                    also=[("the other is", first.layer.origin)],
                    help="give this one its own `argocd.destination`, or `argocd: null`",
                )
                break
