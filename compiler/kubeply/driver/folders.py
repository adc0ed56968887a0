"""The synced folders of `golden/`, each of which is one Application, and the faults that lie between their tasks."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding, describe
from kubeply.core.fields import show_field
from kubeply.core.nodes import ABSENT, Map, Node, Origin
from kubeply.driver.deliveries import folder_settings
from kubeply.driver.report import diagnose, not_allowed
from kubeply.driver.results import Delivery
from kubeply.kube.objects import ObjectId
from kubeply.kube.schema.catalog import is_cluster_scoped
from kubeply.language.applied import last_folder
from kubeply.language.argocd import argocd_of
from kubeply.language.project_index import Cluster
from kubeply.language.rules.subjects import Outcome
from kubeply.operators.argocd.syncing import ARGOCD_FOLDER, GENERATE_PATHS, SYNC_ORDER

OWN_SERVER = "https://kubernetes.default.svc"
# What kubeply may add to an Application, so that a null there says more than nothing.
_ADDED = (("syncPolicy", "retry"), ("annotations", GENERATE_PATHS))
# A delivery holds no lines, so its task is compiled again where there is a fault to place.
Recompile = Callable[[Delivery], Outcome | None]


class Folder:
    def __init__(self, cluster: Cluster, path: str, deliveries: Sequence[Delivery]) -> None:
        self.cluster = cluster
        self.path = path
        self.name = folder_name(path)
        self.deliveries = deliveries
        self.settings: dict[str, Any] = json.loads(deliveries[0].settings)
        self.wave: int = self.settings.get("wave", 0)
        self.needs: list[Need] = []
        self.ignored: dict[str, None] = {}  # entries of `ignoreDifferences`, as JSON

    @cached_property
    def namespace(self) -> str:
        """Of the objects that state none. By default one that others use, since a project may permit no other."""
        if stated := self.cluster.argocd["destination"]["namespace"].text:
            return stated
        objects = [identity for delivery in self.deliveries for identity in delivery.objects]
        unstated = {(each.group, each.kind) for each in objects if not each.namespace}
        if not all(is_cluster_scoped(group, kind) for group, kind in unstated):
            return "default"
        return min((each.namespace for each in objects if each.namespace), default="default")

    def placed(self, identity: ObjectId) -> ObjectId:
        """The object, in the namespace to which it is synced."""
        if is_cluster_scoped(identity.group, identity.kind):
            return identity._replace(namespace="")
        return identity if identity.namespace else identity._replace(namespace=self.namespace)


class Need(NamedTuple):
    """An object that cannot be made until another folder has been synced."""

    delivery: Delivery
    identity: ObjectId
    what: str  # `CRD` or `Namespace`
    giver: Folder
    given_by: Delivery


def folder_name(path: str) -> str:
    """The tasks' `folder`, which is empty at the top of their cluster's."""
    return "".join(path.split("/")[2:])


def folders_of(cluster: Cluster, deliveries: Iterable[Delivery]) -> list[Folder]:
    grouped: defaultdict[str, list[Delivery]] = defaultdict(list)
    for delivery in sorted(each for each in deliveries if each.cluster == cluster.name):
        grouped[delivery.folder].append(delivery)
    folders = [Folder(cluster, path, own) for path, own in sorted(grouped.items())]
    _deal_ignored(folders)
    _find_needs(folders)
    return folders


def _deal_ignored(folders: Sequence[Folder]) -> None:
    """An entry that names an object goes to the folder that has it, which need not be its autoscaler's."""
    homes: dict[ObjectId, Folder] = {}
    for folder in folders:
        for text in dict.fromkeys(entry for delivery in folder.deliveries for entry in delivery.ignored):
            home = folder
            if "name" in (entry := json.loads(text)) and len(folders) > 1:
                homes = homes or {
                    each.placed(one): each for each in folders for own in each.deliveries for one in own.objects
                }
                named = ObjectId(*(entry.get(key, "") for key in ("group", "kind", "namespace", "name")))
                home = homes.get(folder.placed(named), folder)
            home.ignored[text] = None


def _find_needs(folders: Sequence[Folder]) -> None:
    crds: dict[tuple[str, str], tuple[Folder, Delivery]] = {}
    namespaces: dict[str, tuple[Folder, Delivery]] = {}
    for folder in folders:
        for delivery in folder.deliveries:
            crds |= dict.fromkeys(delivery.defines, (folder, delivery))
            namespaces |= {each.name: (folder, delivery) for each in delivery.objects if each[:2] == ("", "Namespace")}
    for folder in folders if crds or namespaces else ():
        for delivery in folder.deliveries:
            needs: dict[tuple[str, Folder], Need] = {}
            for identity in delivery.objects:
                givers = {"CRD": crds.get(identity[:2]), "Namespace": namespaces.get(folder.placed(identity).namespace)}
                for what, giver in givers.items():
                    if giver and giver[0] is not folder:
                        needs.setdefault((what, giver[0]), Need(delivery, identity, what, *giver))
            folder.needs += needs.values()


def destination_of(cluster: Cluster) -> tuple[str, str]:
    stated = cluster.argocd["destination"]
    return ("server", server) if (server := stated["server"].text) else ("name", stated["name"].text or cluster.name)


def shared_name(cluster: Cluster) -> str:
    """What tells its destination from others. It is empty for Argo CD's own cluster, which differs by installation."""
    where = destination_of(cluster)[1].rstrip("/")
    return "" if where in ("in-cluster", OWN_SERVER) else where


def shared_destinations(folders: Iterable[Folder]) -> Iterator[Finding]:
    """A Cluster that extends another inherits its destination, and the two would then overwrite each other."""
    grouped: defaultdict[str, list[Folder]] = defaultdict(list)
    for folder in folders:
        grouped[shared_name(folder.cluster)].append(folder)
    for where, own in grouped.items():
        if not where or own[0].cluster is own[-1].cluster:
            continue
        owners: dict[ObjectId, Cluster] = {}
        clashes: dict[tuple[Cluster, Cluster], ObjectId] = {}
        for folder in own:
            for identity in (folder.placed(each) for delivery in folder.deliveries for each in delivery.objects):
                if identity.name and (first := owners.setdefault(identity, folder.cluster)) is not folder.cluster:
                    clashes.setdefault((first, folder.cluster), identity)
        for pair, identity in clashes.items():
            first, second = sorted(pair, key=lambda cluster: not cluster.layer.node["argocd"]["destination"].is_set)
            names = [each.argocd["destination"]["name"] for each in pair]
            # Two installations of Argo CD could each have a cluster of one name.
            is_certain = destination_of(first)[0] == "server" or names[0] is names[1]
            yield (codes.DUPLICATE_NAME.error if is_certain else codes.DUPLICATE_NAME.warning)(
                second.layer.origin,
                f"the Clusters `{first.name}` and `{second.name}` both sync `{identity}` to `{where}`",
                also=[("the other is", first.layer.origin)],
                help="give this one its own `argocd.destination`, or `argocd: null`",
            )


def disagreements(folder: Folder, recompile: Recompile) -> Iterator[Diagnostic]:
    """Each group of tasks that agree is set against the largest."""
    groups: defaultdict[str, list[Delivery]] = defaultdict(list)
    for delivery in folder.deliveries:
        groups[delivery.settings].append(delivery)
    if len(groups) < 2:
        return
    usual, *others = (group[0] for group in sorted(groups.values(), key=len, reverse=True))
    for other in others if (first := recompile(usual)) else ():
        if not (first and (second := recompile(other))):
            continue
        values = [dict(_values(_settings(outcome))) for outcome in (second, first)]
        for path in sorted(values[0].keys() | values[1].keys(), key=str):
            sides = [(each.get(path, ABSENT), outcome) for each, outcome in zip(values, (second, first), strict=True)]
            if _meaning(path, sides[0][0]) != _meaning(path, sides[1][0]):
                yield _disagreement(folder, path, sides)
                break


def _settings(outcome: Outcome) -> Node:
    return folder_settings(argocd_of(outcome.plan.applied), outcome.plan.cluster.target)[0]


def _values(node: Node, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each single setting. The order of a list means nothing here."""
    for item in node.items:
        yield (*path, "", item.text.partition("=")[0] or json.dumps(item.plain(), sort_keys=True)), item
    for key, child in node.fields.items():
        yield from _values(child, (*path, key))
    if node.text or (not node.is_set and node is not ABSENT) or (type(node) is Map and path[-1:] == ("automated",)):
        yield path, node


def _meaning(path: tuple[str, ...], node: Node) -> object:
    if path == ("syncPolicy", "automated"):
        return node.is_set
    if path in _ADDED:
        return node is ABSENT, node.plain()
    return node.plain()


def _disagreement(folder: Folder, path: tuple[str, ...], sides: list[tuple[Node, Outcome]]) -> Diagnostic:
    def is_written(node: Node) -> bool:
        return not node.origin.source.is_shipped

    def place(node: Node, outcome: Outcome) -> Origin:
        joining = last_folder(outcome.plan.applied)
        return node.origin if is_written(node) else joining.origin if joining.is_set else outcome.plan.task.origin

    (own, outcome), (other, its_outcome) = sorted(sides, key=lambda side: not is_written(side[0]))
    task, rival = outcome.plan.task.name, its_outcome.plan.task.name
    field = show_field(("argocd", *path[: path.index("") if "" in path else len(path)]))
    has = describe(other) if other is not ABSENT else "no such item" if "" in path else "none"
    finding = ARGOCD_FOLDER.error(
        place(own, outcome),
        f"the tasks `{task}` and `{rival}` share a folder, and so one Application, but differ in `{field}`",
        also=[
            (
                f"`{rival}` has {has}" + (", set" if is_written(other) else ", and joins the folder"),
                place(other, its_outcome),
            )
        ],
        help="set it in a Profile that all the folder's tasks use, or give one of them another `folder`",
    )
    return diagnose(finding, affects=f"{folder.cluster.name}/{task}")


def order_faults(folder: Folder, recompile: Recompile) -> Iterator[Diagnostic]:
    """A missing Namespace only delays a sync, so the same wave will do for one."""
    is_made = "CreateNamespace=true" in (folder.settings["syncPolicy"].get("syncOptions") or ())
    for delivery, identity, what, giver, given_by in folder.needs:
        if giver.wave < folder.wave + (what == "Namespace"):
            continue
        if what == "Namespace" and is_made and folder.placed(identity).namespace == folder.namespace:
            continue
        if not ((outcome := recompile(delivery)) and (giving := recompile(given_by))):
            continue
        manifests = [each.manifest for each in outcome.objects]
        manifest = next(each for each in manifests if ObjectId.of(each) == identity)
        wave = _settings(giving)["wave"].origin
        finding = SYNC_ORDER.warning(
            manifest["kind"] if what == "CRD" else manifest["metadata"]["namespace"] or manifest["kind"],
            f"the {what} of `{identity}` comes from `{giver.path}`, "
            f"in {'the same' if giver.wave == folder.wave else 'a later'} wave",
            also=[
                (
                    f"it comes in wave {giver.wave}, by the layer",
                    giving.plan.task.origin if wave.source.is_shipped else wave,
                )
            ],
            help=f"give that folder's tasks `argocd: {{wave: {folder.wave - 1}}}`",
        )
        for each in not_allowed([finding], {code.text for code in outcome.plan.allowed}):
            yield diagnose(each, (), outcome.plan.task.origin, f"{delivery.cluster}/{delivery.task}")
