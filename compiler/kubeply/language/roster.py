"""A project's clusters and tasks: their own keys settled through `extends`, and each matrix spelt out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import product
from math import prod

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe, did_you_mean
from kubeply.core.limits import MAX_MATRIX_TASKS
from kubeply.core.nodes import ABSENT, Map, Node, node_of
from kubeply.core.scalars import BOOLEANS
from kubeply.core.versions import Version, parse_version, show_version
from kubeply.kube.catalogue import Catalogue, Offer
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.target import NEWEST, Target
from kubeply.language.documents.conditions import Patterns, entries
from kubeply.language.documents.layers import NAME, NAME_HELP, Layer, Section
from kubeply.language.documents.library import Library, duplicate_name
from kubeply.language.documents.models import ArgoCDModel
from kubeply.language.documents.validation import validate
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.evaluate.variables import merge_vars
from kubeply.language.stack import stack_layers


def _lineage(layer: Layer, siblings: dict[str, Layer]) -> list[Layer]:
    """The layer and those it extends, lowest first. A broken link is the stack's to report."""
    chain = [layer]
    while (base := siblings.get(chain[-1].node["extends"].text)) and base not in chain:
        chain.append(base)
    return chain[::-1]


def _own_key(lineage: Sequence[Layer], key: str) -> Node:
    if len(lineage) == 1:
        return lineage[0].node[key]
    return reduce(merge_vars, (layer.node[key] for layer in lineage), ABSENT)


def _flag(node: Node, default: bool) -> bool:
    text = node.text.lower()
    return BOOLEANS.get(text, text in ("1", "t")) if node.is_set else default


class Cluster:
    def __init__(self, layer: Layer, library: Library, catalogue: Catalogue) -> None:
        self.name = layer.name
        self.layer = layer
        self.layers: list[Layer] = []  # with the default PodTemplate that has no namespace
        self._library = library
        self._catalogue = catalogue
        self._findings: list[Finding] = []
        lineage = _lineage(layer, library.clusters)
        self.argocd = _own_key(lineage, "argocd")
        if self.argocd.is_set and not layer.is_broken:
            validate(ArgoCDModel, self.argocd, self._findings)
        self._crds = _own_key(lineage, "crds")
        self._kubernetes = _own_key(lineage, "kubernetes")
        self._operators = {name: node for name, node in _own_key(lineage, "operators").fields.items() if node.is_set}
        try:
            self.layers = stack_layers(library, [layer, *filter(None, [library.defaults.get("")])])
        except Refusal as refusal:
            self._findings += refusal.findings
        shown = self._kubernetes.text or show_version(NEWEST_KUBERNETES)
        stated = {name: node.text for name, node in self._operators.items()}
        self.facts = node_of({"name": self.name, "kubernetes": shown, "operators": stated}, layer.origin)

    @cached_property
    def target(self) -> Target:
        """Made when first needed, since a cluster's own CRDs may run to megabytes."""
        crds: list[Node] = []
        for reference in entries(self._crds):
            try:
                crds += _crds_in(reference, self._library)
            except Refusal as refusal:
                self._findings += refusal.findings
        kubernetes, operators = self._kubernetes, self._operators
        return Target(
            self.name,
            kubernetes=self._version(kubernetes) if kubernetes.is_set else NEWEST,
            operators={name: self._operator_version(name, node) for name, node in operators.items()},
            crds=crds,
            has_argocd=self.argocd.is_set,
            catalogue=self._catalogue,
            origin=self.layer.origin,
            version_origins={name: node.origin for name, node in (operators | {"kubernetes": kubernetes}).items()},
        )

    @cached_property
    def findings(self) -> list[Finding]:
        self.target  # noqa: B018 (making it finds the faults in versions and CRDs)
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


def _crds_in(reference: Node, library: Library) -> list[Node]:
    files = library.files
    manifests = [manifest for name in files.named_by(reference, globs=True) for manifest in files.manifests(name)]
    crds = [manifest for manifest in manifests if manifest["kind"].text == "CustomResourceDefinition"]
    if not crds:
        raise Refusal(codes.INVALID_VALUE.error(reference, f"`{reference.text}` holds no CustomResourceDefinition"))
    return crds


class Task:
    __slots__ = (
        "clusters",
        "conveniences",
        "file",
        "has_conveniences",
        "is_manual",
        "layer",
        "name",
        "origin",
        "tops",
        "type",
    )

    def __init__(self, name: str, lineage: Sequence[Layer], combination: Layer | None = None) -> None:
        self.name = name
        self.layer = lineage[-1]
        self.tops = [self.layer, combination] if combination else [self.layer]
        self.type = _own_key(lineage, "type")
        self.file = _own_key(lineage, "from")
        self.is_manual = _flag(_own_key(lineage, "manual"), default=False)
        self.conveniences = _own_key(lineage, "conveniences")
        self.has_conveniences = _flag(self.conveniences, default=True)
        clusters = _own_key(lineage, "clusters")
        self.clusters = Patterns(clusters) if clusters.is_set else None
        self.origin = self.layer.origin

    def runs_on(self, cluster: Cluster) -> bool:
        return self.clusters is None or self.clusters.matches(cluster.name)


class Roster:
    def __init__(self, library: Library, offers: Sequence[Offer]) -> None:
        self.library = library
        self.findings: list[Finding] = []
        stated = (layer.node["operators"].fields.items() for layer in library.clusters.values())
        self.catalogue = Catalogue(offers, {name for each in stated for name, version in each if version.is_set})
        self.clusters = {
            name: Cluster(library.clusters[name], library, self.catalogue) for name in sorted(library.clusters)
        }
        tasks: dict[str, Task] = {}
        for layer in library.tasks.values():
            try:
                for task in _tasks_of(_lineage(layer, library.tasks)):
                    if (first := tasks.setdefault(task.name, task)) is not task:
                        raise Refusal(_same_name(task, first))
            except Refusal as refusal:
                self.findings += refusal.findings
        self.tasks = dict(sorted(tasks.items()))

    @cached_property
    def extended(self) -> frozenset[str]:
        """The names of the Tasks that another extends."""
        return frozenset(layer.node["extends"].text for layer in self.library.tasks.values())


def _same_name(task: Task, first: Task) -> Finding:
    if task.layer is not first.layer:
        return duplicate_name(task.name, task.layer, first.layer)
    help = 'name it after every var of the matrix: `name: "train-${{ vars.size }}"`'
    return codes.DUPLICATE_NAME.error(task.origin, f"this matrix gives the name `{task.name}` twice", help=help)


def _tasks_of(lineage: Sequence[Layer]) -> Iterator[Task]:
    layer = lineage[-1]
    matrix, name = _own_key(lineage, "matrix"), layer.node["metadata"]["name"]
    axes = {key: values for key, values in matrix.fields.items() if values.is_set}
    if not axes or layer.is_broken:
        if "${{" not in layer.name:
            yield Task(layer.name, lineage)
        elif not layer.is_broken:
            help = "to name the workload by an expression, use `workloadName`"
            raise Refusal(
                codes.MISPLACED.error(name, "only a Task with a `matrix` is named by an expression", help=help)
            )
        return
    if (count := prod(len(values.items) for values in axes.values())) > MAX_MATRIX_TASKS:
        raise Refusal(codes.LIMIT.error(matrix, f"this matrix makes {count:,} tasks; the most is {MAX_MATRIX_TASKS:,}"))
    own = reduce(merge_vars, (each.sections[0].vars for each in lineage), ABSENT)
    for values in product(*(values.items for values in axes.values())):
        body = Map({"vars": Map(dict(zip(axes, values, strict=True)), matrix.origin)}, matrix.origin)
        scope = Scope(merge_vars(own, body["vars"]), ABSENT, "", ABSENT)
        result = scope.evaluate(name)
        if scope.findings:
            raise Refusal(*scope.findings)
        if not NAME.fullmatch(result.text):
            raise Refusal(
                codes.INVALID_VALUE.error(result, f"{describe(result)} cannot be a Task's name", help=NAME_HELP)
            )
        yield Task(result.text, lineage, Layer("matrix", result.text, body, [Section(body)]))
