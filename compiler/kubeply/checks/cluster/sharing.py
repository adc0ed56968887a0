"""Claims that one node or one pod may hold, and that pods on several want at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from kubeply.checks.cluster.index import kind_name
from kubeply.checks.cluster.pod_references import CLAIM, STORAGE_CLASS
from kubeply.checks.cluster.registry import cluster_check, references_of
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

UNSHARED_VOLUME = Code(
    "unshared-volume",
    trigger="Pods that may be on several nodes mount one `ReadWriteOnce` claim, or several pods one `ReadWriteOncePod` "
    "claim; the old and the new pod of a rolling update count as two.",
    effect="All but the first wait for the volume for ever.",
    fix="Use a `ReadWriteMany` claim or one claim for each pod, keep the pods on one node, or update by `Recreate`.",
)

_ONE_NODE, _ONE_POD = "ReadWriteOnce", "ReadWriteOncePod"
_HOSTNAME = "kubernetes.io/hostname"
# Their volumes belong to a node, and the scheduler sends every pod that mounts one there.
_LOCAL_PROVISIONERS = ("kubernetes.io/no-provisioner", "rancher.io/local-path", "openebs.io/local")
_MOST_SHARERS = 10


class _Use(Struct, frozen=True):
    owner: Manifest
    pods: PodSet
    at: Node  # the claim's name


@cluster_check()
def claims_can_be_shared(manifest: Manifest, world: World) -> Iterator[Finding]:
    if not manifest.pods or not manifest.kind.is_described:
        return
    names = tuple([each.at.text for each in references_of(manifest) if each.kind == CLAIM])
    for name, claim, mode in world.recall(_exclusive, (names, manifest.namespace)) if names else ():
        if uses := _uses(manifest, name, world):
            yield from islice(_conflicts(uses, claim, mode, world), 1)


def _exclusive(place: tuple[tuple[str, ...], str], world: World) -> list[tuple[str, Node, str]]:
    """Of a namespace's claims with these names, those that have one holder at a time, each with its mode."""
    names, namespace = place
    found = []
    for name in dict.fromkeys(names):
        claim = world.get(CLAIM, name, namespace)
        modes = {mode.text for mode in claim["spec"]["accessModes"].items}
        if modes in ({_ONE_NODE}, {_ONE_POD}):
            found.append((name, claim, modes.pop()))
    return found


def _uses(manifest: Manifest, name: str, world: World) -> list[_Use]:
    return [
        _Use(manifest, each, source["claimName"])
        for each in pod_sets(manifest, world.neighbours(manifest))
        for volume in each.pod.spec["volumes"]
        if each.most and (source := volume["persistentVolumeClaim"])["claimName"].text == name
    ]


def _conflicts(uses: Sequence[_Use], claim: Node, mode: str, world: World) -> Iterator[Finding]:
    own, name = uses[0], claim["metadata"]["name"].text
    holder = "node" if mode == _ONE_NODE else "pod"

    def report(use: _Use, who: str, help: str, *also: tuple[str, Node]) -> Finding:
        message = f"the claim `{name}` is `{mode}`, so one {holder} at a time can hold it, but {who}"
        places = [("its access modes are", claim["spec"]["accessModes"]), *also]
        return UNSHARED_VOLUME.warning(use.at, message, help=help, also=places, role=use.pods.pod.role)

    def may_part(use: _Use, other: _Use) -> bool:
        return mode == _ONE_POD or _are_apart(use, other) or not _keep_together(use, other, claim, world)

    many = "make the claim `ReadWriteMany`"
    together = list({use.pods.pod.path: use for use in uses}.values())
    # The roles of a job that are in no gang may well run one after another.
    together = [use for use in together if use.pods.gang or not use.owner.kind.is_batch or use.pods.most > 1] or [own]
    is_everywhere = own.owner.kind.name == "DaemonSet"
    if (is_everywhere or sum(use.pods.most for use in together) > 1) and may_part(together[0], together[-1]):
        yield report(together[-1], "several of these pods mount it", f"{many}, or give each pod a claim of its own")
    for node in islice(world.referrers(CLAIM, name, own.owner.namespace), _MOST_SHARERS):
        other = world.manifest(node)
        if label(node) != label(own.owner.node) and other.kind.is_described and _stays(other):
            for use in _uses(other, name, world)[:1]:
                if (_stays(own.owner) or mode == _ONE_POD or _are_apart(own, use)) and may_part(own, use):
                    help = f"{many}, or keep both on one node" if mode == _ONE_NODE else "give each a claim of its own"
                    yield report(own, f"`{label(node)}` mounts it too", help, ("the other mounts it", use.at))
    if own.pods.surge and kind_name(own.owner.node) == "apps/Deployment" and may_part(own, own):
        who = "a rolling update starts the new pod before it stops the old one"
        yield report(own, who, "set `strategy: {type: Recreate}`")


def _stays(manifest: Manifest) -> bool:
    return not manifest.kind.is_batch and manifest.kind.name not in ("Pod", "PodTemplate")


def _place(use: _Use) -> dict[str, str]:
    """The node labels that the pods must have."""
    spec = use.pods.pod.spec
    wanted = dict(labels_of(spec["nodeSelector"]))
    terms = spec.at("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    for each in terms.first["matchExpressions"] if len(terms.items) == 1 else ():
        if each["operator"].text == "In" and len(each["values"].items) == 1:
            wanted[each["key"].text] = each["values"].first.text
    return wanted | ({_HOSTNAME: spec["nodeName"].text} if spec["nodeName"] else {})


def _are_apart(use: _Use, other: _Use) -> bool:
    there = _place(other)
    return any(there.get(key, value) != value for key, value in _place(use).items())


def _keep_together(use: _Use, other: _Use, claim: Node, world: World) -> bool:
    if _HOSTNAME in _place(use) and _HOSTNAME in _place(other):
        return True
    if any(each.pods.pod.spec["affinity"]["podAffinity"] for each in (use, other)):
        return True
    volume = world.get("PersistentVolume", claim["spec"]["volumeName"].text)["spec"]
    class_name = claim["spec"]["storageClassName"].text
    provisioner = world.get(STORAGE_CLASS, class_name)["provisioner"].text
    if any(key in volume for key in ("local", "hostPath", "nfs")) or provisioner in _LOCAL_PROVISIONERS:
        return True
    if not provisioner and class_name.startswith("local"):
        return True
    nodes = world.all("Node")
    return len(nodes) == 1 and nodes[0]["metadata"]["annotations"]["kubeply.dev/max-nodes"].text in ("", "1")
