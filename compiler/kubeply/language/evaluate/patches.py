"""An evaluated layer body, taken apart into the patches that it stands for."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, without
from kubeply.kube.catalogue import Catalogue
from kubeply.language.documents.validation import unknown_key
from kubeply.language.evaluate.image_entries import entry_faults
from kubeply.language.evaluate.selectors import Selector, read_selector

_NOT_NATIVE = frozenset(["pod", "container", "wrapper", "groups", "uses", "$patch"])
_METADATA_KEYS = ("labels", "annotations", "namespace")


def removes(node: Node) -> bool:
    """`null`, or a mapping with `$patch: delete`. Plain manifests remove nothing."""
    return not (node.is_blank or node.origin.source.is_data) if isinstance(node, Null) else directive(node) == "delete"


def directive(node: Node) -> str:
    """A mapping's `$patch`. In plain manifests that is a key like any other."""
    patch = node.fields.get("$patch")
    return "" if patch is None or patch.origin.source.is_data else patch.text


def discards(node: Node) -> bool:
    """Whether what lay below this mapping or list is dropped."""
    if type(node) is Seq:
        return any(is_replace_marker(item) for item in node.items)
    return directive(node) in ("replace", "delete") if "$patch" in node.fields else type(node) is Null and removes(node)


def is_replace_marker(item: Node) -> bool:
    return len(item.fields) == 1 and directive(item) == "replace"


def says_something(node: Node) -> bool:
    return node.is_set or removes(node)


class Styling:
    """What a layer, a role or a group says of its pods."""

    __slots__ = ("container", "discard", "groups", "native", "node", "pod", "wrapper")

    def __init__(self, node: Node, findings: list[Finding], is_role: bool = False) -> None:
        self.node = node
        fields = node.fields
        self.pod = _of_type(Map, node, "pod", findings) if "pod" in fields else ABSENT
        self.container = _of_type(Map, node, "container", findings) if "container" in fields else ABSENT
        self.wrapper = _of_type(Seq, node, "wrapper", findings) if "wrapper" in fields else ABSENT
        self.native = without(node, _NOT_NATIVE) if is_role else ABSENT
        if is_role and "uses" in fields:
            help = "write the list out in the layer"
            findings.append(codes.MISPLACED.error(fields["uses"], "`uses` cannot come from an expression", help=help))
        self.discard = node if is_role and discards(node) else None
        self.groups = _stylings(node, "groups", findings) if is_role and "groups" in fields else {}


def _stylings(parent: Node, key: str, findings: list[Finding]) -> dict[str, Styling]:
    node = _of_type(Map, parent, key, findings)
    named = ((name, _of_type(Map, node, name, findings)) for name in node.fields if name != "$patch")
    return {name: Styling(child, findings, is_role=True) for name, child in named if says_something(child)}


def _of_type(wanted: type[Node], parent: Node, key: str, findings: list[Finding]) -> Node:
    node = parent.fields.get(key, ABSENT)
    if not node.is_set or type(node) is wanted:
        return node
    message = f"`{key}` takes {'a mapping' if wanted is Map else 'a list'}, not {describe(node)}"
    findings.append(codes.WRONG_TYPE.error(node, message))
    return ABSENT


class Patches:
    """One section's patches. Those on an object as a whole are `native`: they have the object's own shape."""

    def __init__(self, body: Node = ABSENT) -> None:
        findings: list[Finding] = []
        self.body = body
        self.general = Styling(body, findings)
        self.roles = _stylings(body, "roles", findings) if "roles" in body.fields else {}
        self.styles_pods = not body.fields.keys().isdisjoint(("pod", "container", "wrapper", "roles"))
        self.labels = self.labels_and_annotations = self.namespace = ABSENT
        if "metadata" in body.fields:
            metadata = _of_type(Map, body, "metadata", findings)
            self.namespace, self.labels, self.labels_and_annotations, faults = _metadata_patches(metadata)
            findings += faults
        self.spec = self.object_list = self.config_maps = ABSENT
        self.workload = ABSENT  # only a template or `from` has one
        self.workloads: frozenset[Node] = frozenset()  # where `from` has several, and no `type` picks one
        self.objects: Sequence[Node] = ()
        if "spec" in body.fields and says_something(spec := _of_type(Map, body, "spec", findings)):
            self.spec = Map({"spec": spec}, spec.origin)
        if "objects" in body.fields:
            self.object_list = _of_type(Seq, body, "objects", findings)
            self.objects = [item for item in self.object_list.items if item.is_set and not is_replace_marker(item)]
        if "configMaps" in body.fields:
            self.config_maps = _of_type(Map, body, "configMaps", findings)
        self.selector_list = self.images = ABSENT
        self.selectors: Sequence[Selector] = ()
        if "patches" in body.fields:
            self.selector_list = _of_type(Seq, body, "patches", findings)
            items = (item for item in self.selector_list.items if item.is_set and not is_replace_marker(item))
            self.selectors = [selector for item in items if (selector := read_selector(item, findings))]
        if "images" in body.fields:
            faults = list(entry_faults(images := _of_type(Map, body, "images", findings)))
            self.images = ABSENT if faults else images
            findings += faults
        self.folder = body.fields.get("folder", ABSENT)
        self.chart = _of_type(Map, body, "chart", findings) if "chart" in body.fields else ABSENT
        self.findings = findings


@memoize
def _metadata_patches(metadata: Node) -> tuple[Node, Node, Node, list[Finding]]:
    """The namespace, the patch for every object, and the patch for the workload."""
    known, findings = {}, []
    for key, child in metadata.fields.items():
        if key not in _METADATA_KEYS:
            finding = unknown_key(key, child, _METADATA_KEYS)
            findings.append(finding._replace(help="set `workloadName`") if key == "name" else finding)
        elif key != "namespace" and says_something(child):
            known[key] = child
    if removes(metadata):
        known = {"labels": metadata, "annotations": metadata}

    def patch(*keys: str) -> Node:
        fields = {key: known[key] for key in keys if key in known}
        return Map({"metadata": Map(fields, metadata.origin)}, metadata.origin) if fields else ABSENT

    namespace = metadata if removes(metadata) else metadata["namespace"]
    return namespace, patch("labels"), patch("labels", "annotations"), findings


@memoize
def patches_of(body: Node) -> Patches:
    return Patches(body)


@memoize
def base_patches(manifests: tuple[Node, ...], workload: Node, catalogue: Catalogue) -> Patches:
    """A template's output, or the manifests of `from`."""
    patches = Patches()
    patches.workload = workload
    if not workload.is_set:
        patches.workloads = frozenset(manifest for manifest in manifests if has_pods(manifest, catalogue))
    patches.objects = [manifest for manifest in manifests if manifest is not workload]
    return patches


def has_pods(manifest: Node, catalogue: Catalogue) -> bool:
    kind = catalogue.kind_of(manifest)
    return bool(kind.roles or kind.pods_in(manifest)) and kind.name != "PodTemplate"


@memoize
def template_workload(manifests: tuple[Node, ...], catalogue: Catalogue) -> Node:
    return next((manifest for manifest in manifests if has_pods(manifest, catalogue)), manifests[0])
