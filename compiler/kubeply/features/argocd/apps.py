"""An Application for each folder of `golden/`."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from kubeply.checks import check_manifest
from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding
from kubeply.core.nodes import COMMAND_LINE, Node, node_of
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import diagnose, diagnosed, not_allowed
from kubeply.driver.results import Rendering
from kubeply.features.argocd.drift import ignored_differences
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import is_cluster_scoped
from kubeply.kube.target import Target
from kubeply.language.documents.models import ArgoCDModel
from kubeply.language.project_index import Cluster
from kubeply.operators import shipped_catalogue
from kubeply.operators.argocd.application import application, option_faults
from kubeply.syntax.emit import emit_documents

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
    findings += (fault for each in synced for fault in _settings_faults(each))
    tasks = [task for task in selection.tasks if not task.is_manual]
    compilation = compiler.compile(selection._replace(tasks=tasks, clusters=synced), findings)

    folders: defaultdict[str, list[Rendering]] = defaultdict(list)
    for rendering in compilation.renderings:
        folders[rendering.path.rpartition("/")[0]].append(rendering)
    diagnostics = [*compilation.diagnostics, *diagnosed(_shared_destinations(synced, compilation.renderings))]
    if not folders:
        message, help = "there is nothing for Argo CD to sync", "add a Task that is not `manual` to this cluster"
        diagnostics += diagnosed([codes.MISSING_FIELD.error(synced[0].argocd, message, help=help)])
    prefix, clusters, manifests = _path_in_repository(compiler.root), compiler.project_index.clusters, []
    for folder, renderings in sorted(folders.items()):
        owner = clusters[renderings[0].cluster]
        name = _name(owner, "".join(folder.split("/")[2:]), clusters.values())
        node = _application(name, repository, prefix + folder, owner, renderings)
        faults = check_manifest(Manifest(node, Target(assumes_operators=True, catalogue=shipped_catalogue())))
        diagnostics += (diagnose(fault, fallback=owner.argocd.origin) for fault in faults)
        manifests.append(node.plain())
    return Applications(manifests, compiler.judge(diagnostics))


def _application(name: str, repository: str, path: str, cluster: Cluster, renderings: Sequence[Rendering]) -> Node:
    """Each value is the validated one, placed at the line that gave it."""
    settings, stated = _settings(cluster), cluster.argocd
    key, where = _destination(cluster)
    namespace = settings.destination and settings.destination.namespace
    spec: dict[str, Any] = {
        "project": _placed(settings.project or "default", stated["project"]),
        "source": {
            "repoURL": repository,
            "targetRevision": _placed(settings.target_revision or "HEAD", stated["targetRevision"]),
            "path": path,
            # Stating the type keeps a task called `kustomization` from changing it.
            "directory": {"include": "*.yaml"},
        },
        "destination": {
            key: where,
            "namespace": _placed(namespace or _namespace(renderings), stated["destination"]["namespace"]),
        },
    }
    own = stated["ignoreDifferences"].items
    found = (
        entry for entry in ignored_differences(renderings, cluster.target) if all(entry != each.plain() for each in own)
    )
    if ignored := [*found, *own]:
        spec["ignoreDifferences"] = ignored
    metadata: dict[str, Any] = {"name": name, "namespace": _placed(settings.namespace or "argocd", stated["namespace"])}
    for part, values in (("labels", settings.labels), ("annotations", settings.annotations)):
        metadata[part] = {each: _placed(value, stated[part][each]) for each, value in values.items()}
    return application(metadata, spec, stated, cluster.target)


def _settings(cluster: Cluster) -> ArgoCDModel:
    return cluster.argocd_settings or ArgoCDModel.model_validate({})


def _placed(value: str | None, stated: Node) -> Node | str | None:
    return node_of(value, stated.origin) if stated.is_set else value


def _destination(cluster: Cluster) -> tuple[str, str]:
    destination = _settings(cluster).destination
    if destination and destination.server:
        return "server", destination.server
    return "name", (destination and destination.name) or cluster.name


def _namespace(renderings: Sequence[Rendering]) -> str:
    """One that the objects use, since an Argo CD project may permit no other. Those that state none go to `default`."""
    objects = [identity for rendering in renderings for identity in rendering.objects]
    unstated = {(each.group, each.kind) for each in objects if not each.namespace}
    if not all(is_cluster_scoped(group, kind) for group, kind in unstated):
        return "default"
    return min((each.namespace for each in objects if each.namespace), default="default")


def _name(cluster: Cluster, folder: str, clusters: Iterable[Cluster]) -> str:
    """PREFIXCLUSTER-FOLDER, with a hash where that is no valid name or could be another cluster's."""
    prefix = _settings(cluster).name_prefix
    stem = prefix + cluster.name
    name = f"{stem}-{folder}" if folder else stem
    others = (_settings(other).name_prefix + other.name for other in clusters if other is not cluster)
    is_contested = any(len(other) >= len(stem) and f"{name}-".startswith(f"{other}-") for other in others)
    if len(name) <= _LONGEST_NAME and re.fullmatch("[a-z0-9-]*[a-z0-9]", name) and not is_contested:
        return name
    digest = sha256("/".join([*filter(None, [prefix]), cluster.name, folder]).encode()).hexdigest()[:8]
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


def _settings_faults(cluster: Cluster) -> Iterator[Finding]:
    yield from not_allowed(option_faults(cluster.target.sync_options), _allowed(cluster))
    if not re.fullmatch("(?:[a-z0-9][-a-z0-9]*)?", _settings(cluster).name_prefix):
        help = "use lower-case letters, digits and `-`, as in `vision-`"
        yield codes.INVALID_VALUE.error(
            cluster.argocd["namePrefix"], "this cannot begin an Application's name", help=help
        )
    destination = cluster.argocd["destination"]
    if destination["name"].text and destination["server"].text:
        yield codes.INVALID_VALUE.error(
            destination["server"],
            "Argo CD refuses a destination that has both a `name` and a `server`",
            also=[("the name is", destination["name"])],
            help="keep one; `null` removes one that comes through `extends`",
        )


def _allowed(cluster: Cluster) -> set[str]:
    return {code.text for layer in cluster.layers for code in layer.sections[0].allow}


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
