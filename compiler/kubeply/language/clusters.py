"""A Cluster: its layers, versions, tags, overlays and inventory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, did_you_mean
from kubeply.core.nodes import Node, node_of
from kubeply.core.reads import memoize_reads
from kubeply.core.versions import Version, parse_version, show_version
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.definitions import DefinitionFile, Definitions
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.target import NEWEST, Target
from kubeply.language.argocd import cluster_part
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import NAME, NAME_HELP, Layer
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.models import ArgoCDModel
from kubeply.language.documents.validation import validate
from kubeply.language.evaluate.patches import removes
from kubeply.language.lineage import lineage_of, own_key
from kubeply.language.stack import stack_layers

_CRD = "CustomResourceDefinition"


class Cluster:
    def __init__(self, layer: Layer, documents: Documents, catalogue: Catalogue) -> None:
        self.name = layer.name
        self.layer = layer
        self.layers: list[Layer] = []  # with the default PodTemplate that has no namespace
        self._documents = documents
        self._catalogue = catalogue
        self._findings: list[Finding] = []
        lineage = lineage_of(layer, documents.clusters)
        self.argocd = own_key(lineage, "argocd")
        self.argocd_settings: ArgoCDModel | None = None
        if self.argocd.is_set and not layer.is_broken:
            self.argocd_settings = validate(ArgoCDModel, cluster_part(self.argocd), self._findings)
        self.tags = frozenset(self._tags(lineage))
        self.overlays: list[Layer] = []
        # Whose `default` PodTemplates apply, lowest first. The project's own go by the empty name.
        self._libraries = list(dict.fromkeys((*(each.library for each in lineage if each.library), "")))
        self._inventory = own_key(lineage, "inventory")
        self._crds = own_key(lineage, "crds")
        self._kubernetes = own_key(lineage, "kubernetes")
        self._operators = {name: node for name, node in own_key(lineage, "operators").fields.items() if node.is_set}
        try:
            self.overlay_names = _added_up(lineage, "overlays")
            self.overlays = [documents.find(name, documents.profiles, "Profile") for name in self.overlay_names]
            self.layers = stack_layers(documents, [layer, *self.defaults("")])
        except CompileError as refusal:
            self._findings += refusal.findings
        shown = self._kubernetes.text or show_version(NEWEST_KUBERNETES)
        stated = {name: node.text for name, node in self._operators.items()}
        self.facts = node_of({"name": self.name, "kubernetes": shown, "operators": stated}, layer.origin)

    def _tags(self, lineage: Sequence[Layer]) -> Iterator[str]:
        for tag in _added_up(lineage, "tags"):
            if NAME.fullmatch(tag.text):
                yield tag.text
            elif not self.layer.is_broken:
                self._findings.append(
                    codes.INVALID_VALUE.error(tag, f"{describe(tag)} cannot be a tag", help=NAME_HELP)
                )

    def defaults(self, namespace: str) -> list[Layer]:
        """The PodTemplates named `default` in a namespace, or in none, lowest first."""
        found = (
            self._documents.defaults.get(f"{library}/{namespace}".removeprefix("/")) for library in self._libraries
        )
        return [layer for layer in found if layer]

    @cached_property
    def allowed(self) -> frozenset[str]:
        """The codes that it accepts for every task."""
        return frozenset(code.text for layer in (*self.layers, *self.overlays) for code in layer.sections[0].allow)

    @cached_property
    def inventory(self) -> list[Node]:
        """The objects that it holds and the project does not deploy."""
        files = self._documents.files
        found: dict[str, list[Node]] = {}
        for reference in entries(self._inventory):
            try:
                names = files.named_by(reference, globs=True, folders=True)
                found |= {name: files.manifests(name) for name in names}
            except CompileError as refusal:
                self._findings += refusal.findings
        return [manifest for manifests in found.values() for manifest in manifests]

    @cached_property
    def target(self) -> Target:
        files = self._documents.files
        names: tuple[str, ...] = ()
        for reference in entries(self._crds):
            try:
                own = tuple(files.named_by(reference, globs=True, folders=True))
                if not _definitions(files, own):
                    for name in own:
                        files.manifests(name)  # a fault in reading it says more
                    raise CompileError(codes.INVALID_VALUE.error(reference, f"`{reference.text}` holds no {_CRD}"))
                names += own
            except CompileError as refusal:
                self._findings += refusal.findings
        kubernetes, operators = self._kubernetes, self._operators
        return Target(
            self.name,
            kubernetes=self._version(kubernetes) if kubernetes.is_set else NEWEST,
            operators={name: self._operator_version(name, node) for name, node in operators.items()},
            crds=_definitions(files, names),
            has_argocd=self.argocd.is_set,
            sync_options=self.argocd.at("syncPolicy", "syncOptions").items,
            catalogue=self._catalogue,
            origin=self.layer.origin,
            version_origins={name: node.origin for name, node in (operators | {"kubernetes": kubernetes}).items()},
        )

    @cached_property
    def findings(self) -> list[Finding]:
        self.target, self.inventory  # noqa: B018 (making them finds the faults in versions and files)
        return self._findings

    @cached_property
    def is_broken(self) -> bool:
        """Whether it has faults, so that no task is compiled for it."""
        return bool(self.findings) or not self.layers

    def _version(self, node: Node) -> Version:
        version = parse_version(node.text)
        if version is None and not self.layer.is_broken:
            help = "write it as `1.34` or `1.4.2`"
            self._findings.append(codes.INVALID_VALUE.error(node, f"{describe(node)} is not a version", help=help))
        return version or NEWEST

    def _operator_version(self, name: str, node: Node) -> Version:
        if name not in (known := self._catalogue.operator_names):
            help = did_you_mean(name, known, or_list="give its `crds` instead; kubeply knows")
            self._findings.append(codes.UNKNOWN_FIELD.error(node, f"unknown operator `{name}`", help=help))
        return self._version(node)


def _added_up(lineage: Sequence[Layer], key: str) -> list[Node]:
    """The names in a list to which each Cluster adds. `null` drops those of the Clusters that it extends."""
    names: list[Node] = []
    for layer in lineage:
        names = [] if removes(layer.node[key]) else [*names, *entries(layer.node[key])]
    return names


@memoize_reads
def _definitions(files: Files, names: tuple[str, ...]) -> Definitions:
    """Clusters that name the same files share one, and with it the results of their checks."""
    texts = {name: files.text(name, is_data=True).text for name in names}
    found = [DefinitionFile(text, partial(_crds_in, files, name)) for name, text in texts.items() if _CRD in text]
    return Definitions(found) if found else Definitions.of(())


def _crds_in(files: Files, name: str) -> list[Node]:
    return [manifest for manifest in files.manifests(name) if manifest["kind"].text == _CRD]
