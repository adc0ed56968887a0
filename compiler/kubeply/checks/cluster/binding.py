"""Claims that no volume will be bound to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from kubeply.checks.cluster.names import made
from kubeply.checks.cluster.pod_references import CLAIM, STORAGE_CLASS
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest

UNBOUND_CLAIM = Code(
    "unbound-claim",
    trigger="A claim asks for a size, class or mode that its volume lacks, for `ReadWriteMany` from a class of disks, "
    "or for a default class where the cluster has none.",
    effect="The claim stays Pending, and so does every pod that mounts it.",
    fix="Make the claim agree with its volume, or name a class that can serve it.",
)

_DISKS = (
    *("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com", "kubernetes.io/aws-ebs"),
    *("pd.csi.storage.gke.io", "kubernetes.io/gce-pd", "disk.csi.azure.com", "kubernetes.io/azure-disk"),
)
_DEFAULT_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_BY_HAND = "kubernetes.io/no-provisioner"
_MOST_VOLUMES = 200


@cluster_check([CLAIM, "StatefulSet"])
def claims_can_be_bound(manifest: Manifest, world: World) -> Iterator[Finding]:
    for claim in (manifest.node,) if manifest.kind.name == CLAIM else manifest.spec["volumeClaimTemplates"]:
        spec = claim["spec"]
        if not spec["volumeName"]:
            yield from _from_class(claim, world)
        elif volume := world.get("PersistentVolume", spec["volumeName"].text):
            yield from _from_volume(claim, manifest.namespace, volume, world)


def _from_volume(claim: Node, namespace: str, volume: Node, world: World) -> Iterator[Finding]:
    spec, name, owner = claim["spec"], volume["metadata"]["name"], volume["spec"]["claimRef"]
    also = [("the volume is", name)]
    if owner["name"]:  # a volume that is reserved for the claim is bound with no more questions
        if owner["name"].text != claim["metadata"]["name"].text or namespace not in ("", owner["namespace"].text):
            message = f"the volume `{name.text}` is reserved for `{owner['namespace'].text}/{owner['name'].text}`"
            yield UNBOUND_CLAIM.error(spec["volumeName"], message, help="correct its `claimRef`", also=also)
        return
    for at, reason, help in _mismatches(spec, volume["spec"]):
        yield UNBOUND_CLAIM.error(at, f"the volume `{name.text}` {reason}", help=help, also=also)
    its_class = volume["spec"]["storageClassName"].text
    default = _default_class(world)["metadata"]["name"].text if "storageClassName" not in spec else its_class
    if default != its_class and (default or world.is_complete(STORAGE_CLASS) or its_class):
        given = f"gets the default class, `{default}`" if default else "names no class"
        message = f"this claim {given}, and the volume `{name.text}` has {_class(its_class)}"
        yield UNBOUND_CLAIM.warning(
            spec["volumeName"], message, help=f'set `storageClassName: "{its_class}"`', also=also
        )


def _class(name: str) -> str:
    return f"the class `{name}`" if name else "no class"


def _mismatches(claim: Node, volume: Node) -> Iterator[tuple[Node, str, str]]:
    wanted, size = claim["resources"]["requests"]["storage"], volume["capacity"]["storage"]
    if (held := parse_quantity(size.text)) is not None and (parse_quantity(wanted.text) or 0) > held:
        yield wanted, f"holds only {size.text}", f"ask for at most {size.text}"
    modes = [mode.text for mode in volume["accessModes"]]
    for mode in claim["accessModes"]:
        if modes and mode.text not in modes:
            yield mode, f"does not offer `{mode.text}`", f"it offers {listing(modes)}"
    its_class = volume["storageClassName"].text
    if "storageClassName" in claim and claim["storageClassName"].text != its_class:
        yield claim["storageClassName"], f"has {_class(its_class)}", f'write `storageClassName: "{its_class}"`'
    its_mode = volume["volumeMode"].text or "Filesystem"
    if (claim["volumeMode"].text or "Filesystem") != its_mode:
        yield claim["volumeMode"] or claim, f"has the `volumeMode` {its_mode}", f"write `volumeMode: {its_mode}`"


def _default_class(world: World) -> Node:
    classes = world.all(STORAGE_CLASS)
    marked = (
        each for each in classes if any(each["metadata"]["annotations"][key].text == "true" for key in _DEFAULT_MARKS)
    )
    return next(marked, ABSENT)


def _from_class(claim: Node, world: World) -> Iterator[Finding]:
    spec = claim["spec"]
    name = spec["storageClassName"]
    if "volume.beta.kubernetes.io/storage-class" in claim["metadata"]["annotations"]:
        return
    found = world.get(STORAGE_CLASS, name.text) if name.is_set else _default_class(world)
    provisioner = found["provisioner"].text
    if not name.is_set and not found:
        if world.is_complete(STORAGE_CLASS) and not world.all("PersistentVolume"):
            classes = listing(each["metadata"]["name"].text for each in world.all(STORAGE_CLASS))
            message = "this claim names no class, and the cluster has no default one"
            yield UNBOUND_CLAIM.warning(spec, message, help=f"set `storageClassName` to one of {classes}")
    elif provisioner in _DISKS and spec["volumeMode"].text != "Block":
        for mode in (mode for mode in spec["accessModes"] if mode.text == "ReadWriteMany"):
            message = f"the class `{found['metadata']['name'].text}` makes disks, which cannot be `ReadWriteMany`"
            help = "name a class of shared file systems, or ask for `ReadWriteOnce`"
            yield UNBOUND_CLAIM.warning(mode, message, help=help, also=[("its provisioner is", found["provisioner"])])
    elif provisioner == _BY_HAND or (not found and name.is_set):
        yield from _from_any_volume(spec, world)


def _from_any_volume(spec: Node, world: World) -> Iterator[Finding]:
    """A class that makes no volumes leaves only those that exist."""
    name = spec["storageClassName"]
    mark = made(STORAGE_CLASS, name, None)
    volumes = list(islice(world.referrers(mark.kind, name.text), _MOST_VOLUMES))
    if not 0 < len(volumes) < _MOST_VOLUMES or any(each["spec"]["claimRef"] for each in volumes):
        return
    chosen = [each for each in volumes if selects(spec["selector"], labels_of(each["metadata"]["labels"]))]
    faults = [next(_mismatches(spec, each["spec"]), None) for each in chosen]
    if all(faults) and world.is_whole():
        volume = (chosen or volumes)[0]["metadata"]["name"]
        at, reason, help = next(filter(None, faults), (spec["selector"], "lacks these labels", "correct the selector"))
        message = f"no known volume of the class `{name.text}` matches this claim: `{volume.text}` {reason}"
        yield UNBOUND_CLAIM.warning(at, message, help=help, also=[("that volume is", volume)])
