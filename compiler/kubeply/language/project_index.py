"""A project's clusters and tasks: their own keys settled through `extends`, and each matrix spelt out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import product
from math import prod

from kubeply.core import codes
from kubeply.core.diagnostics import CODES, CompileError, Finding, describe
from kubeply.core.limits import MAX_MATRIX_TASKS
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, node_of
from kubeply.core.reads import NotedDict
from kubeply.kube.catalogue import Catalogue, OperatorEntry
from kubeply.language.clusters import Cluster as Cluster
from kubeply.language.documents.conditions import Patterns
from kubeply.language.documents.files import qualified
from kubeply.language.documents.layers import NAME, NAME_HELP, Layer, Section
from kubeply.language.documents.loading import Documents, duplicate_name
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.evaluate.variables import merge_vars
from kubeply.language.lineage import lineage_of, own_flag, own_key
from kubeply.language.stack import stack_layers


class Task:
    __slots__ = (
        "callers",
        "clusters",
        "conveniences",
        "file",
        "former_name",
        "has_conveniences",
        "is_launched",
        "is_manual",
        "key",
        "launch",
        "layer",
        "made_name",
        "manifests",
        "name",
        "only_on",
        "origin",
        "tags",
        "tops",
        "type",
    )

    def __init__(
        self, name: str, lineage: Sequence[Layer], combination: Layer | None = None, made_name: Node = ABSENT
    ) -> None:
        self.name = name
        self.made_name = made_name  # in a matrix, the name with the vars behind it
        self.layer = lineage[-1]
        self.tops = [self.layer, combination] if combination else [self.layer]
        self.type = own_key(lineage, "type")
        self.file = own_key(lineage, "from")
        self.is_manual = own_flag(lineage, "manual", default=False)
        self.conveniences = own_key(lineage, "conveniences")
        self.has_conveniences = own_flag(lineage, "conveniences", default=True)
        clusters = own_key(lineage, "clusters")
        self.clusters = Patterns(clusters) if clusters.is_set and type(clusters) is not Map else None
        self.tags = Patterns(clusters["tag"]) if "tag" in clusters else None
        self.origin = self.layer.origin
        # A launch works on copies of the project's tasks, which differ from them in these.
        self.key = name  # tells it from the other launches of one task: `tune[3]`
        self.launch: Sequence[Layer] = ()  # the layers above the overlays
        self.is_launched = False  # its output is applied, so no param's `example` may stand in for a value
        self.manifests: tuple[Node, ...] = ()  # those of `--from`, in place of the files that `file` would name
        self.only_on: Cluster | None = None
        self.former_name = ""  # its workload's, before a run added to it, by which patches still find it
        self.callers: tuple[str, ...] = ()  # the tasks whose steps launch it, outermost first

    @property
    def is_as_written(self) -> bool:
        """False for a launch with values or manifests of its own."""
        return not (self.launch or self.manifests or self.only_on or self.callers)

    def runs_on(self, cluster: Cluster) -> bool:
        if self.only_on:
            return cluster is self.only_on
        if self.tags:
            return self.tags.matches_any(cluster.tags)
        return self.clusters is None or self.clusters.matches_document(cluster.name, "Cluster", cluster.layers)


class ProjectIndex:
    def __init__(
        self, documents: Documents, operators: Sequence[OperatorEntry], like: ProjectIndex | None = None
    ) -> None:
        """One `like` another differs from it only in its Tasks, and shares its clusters."""
        self.documents = documents
        own = {name: layer for name, layer in sorted(documents.clusters.items()) if not layer.library}
        stated = (own_key(lineage_of(layer, documents.clusters), "operators").fields for layer in own.values())
        listed = {name for each in stated for name in each if each[name].is_set}
        self.catalogue: Catalogue = like.catalogue if like else Catalogue(operators, listed)
        self._kind_faults: list[Finding] = like._kind_faults if like else []
        if documents.workload_kinds and not like:
            from kubeply.language.documents.workload_kinds import describe_kinds  # most projects have none

            self._kind_faults += describe_kinds(documents.workload_kinds, self.catalogue)
        self.findings = list(self._kind_faults)
        self.clusters: dict[str, Cluster] = (
            like.clusters if like else {name: Cluster(layer, documents, self.catalogue) for name, layer in own.items()}
        )
        self.tags = frozenset(tag for cluster in self.clusters.values() for tag in cluster.tags)
        # A fault in a file belongs to no cluster, so any of them may accept it.
        allowed = {code for cluster in self.clusters.values() for code in cluster.allowed}
        documents.findings = [
            finding
            for finding in documents.findings
            if finding.severity == "error" or finding.code not in allowed or not CODES[finding.code].allowable
        ]
        tasks: dict[str, Task] = {}
        for layer in documents.tasks.values():
            try:
                for task in () if layer.library else _tasks_of(lineage_of(layer, documents.tasks)):
                    if (first := tasks.setdefault(task.name, task)) is not task:
                        raise CompileError(_same_name(task, first))
            except CompileError as refusal:
                self.findings += refusal.findings
        self.tasks: dict[str, Task] = NotedDict("task", *sorted(tasks.items()))
        bases = (
            qualified(layer.head["extends"]) for layer in documents.tasks.values() if "extends" in layer.head.fields
        )
        self.extended: Mapping[str, None] = NotedDict("extended", *((name, None) for name in bases))  # by another Task

    @cached_property
    def overlay_layers(self) -> frozenset[Layer]:
        """Those that some cluster has as an overlay, or that one `uses`."""
        found: set[Layer] = set()
        for cluster in self.clusters.values():
            with suppress(CompileError):
                found.update(layer.whole for layer in stack_layers(self.documents, cluster.overlays, cluster.layers))
        return frozenset(found)

    @cached_property
    def exact_images(self) -> list[tuple[str, Node]]:
        """The project's own entries of `images` that name one repository. A library cannot know which are in use."""
        bodies = (
            section.body
            for layer in self.documents.layers("images:")
            if not layer.library
            for section in layer.sections
        )
        entries = (item for body in bodies if "images" in body.fields for item in body["images"].fields.items())
        return [(key, entry) for key, entry in entries if entry.fields and not key.endswith("*")]


def _same_name(task: Task, first: Task) -> Finding:
    if task.layer is not first.layer:
        return duplicate_name(task.name, task.layer, first.layer)
    help = 'name it after every var of the matrix: `name: "train-${{ vars.size }}"`'
    return codes.DUPLICATE_NAME.error(task.origin, f"this matrix gives the name `{task.name}` twice", help=help)


def _tasks_of(lineage: Sequence[Layer]) -> Iterator[Task]:
    layer = lineage[-1]
    matrix = own_key(lineage, "matrix")
    axes = {key: values for key, values in matrix.fields.items() if values.is_set}
    if not axes or layer.is_broken:
        if "${{" not in layer.name:
            yield Task(layer.name, lineage)
        elif not layer.is_broken:
            help = "to name the workload by an expression, use `workloadName`"
            raise CompileError(
                codes.MISPLACED.error(
                    layer.origin, "only a Task with a `matrix` can be named by an expression", help=help
                )
            )
        return
    if (count := prod(len(values.items) for values in axes.values())) > MAX_MATRIX_TASKS:
        raise CompileError(
            codes.LIMIT.error(
                matrix,
                f"this matrix makes {count:,} tasks; the limit is {MAX_MATRIX_TASKS:,}",
                help="use fewer values, or split the Task",
            )
        )
    own = reduce(merge_vars, (each.sections[0].vars for each in lineage), ABSENT)
    for values in product(*(values.items for values in axes.values())):
        body = Map({"vars": Map(dict(zip(axes, values, strict=True)), matrix.origin)}, matrix.origin)
        scope = Scope(merge_vars(own, body["vars"]), ABSENT, "", ABSENT)
        result = scope.evaluate(layer.node["metadata"]["name"])
        if scope.findings:
            raise CompileError(*scope.findings)
        if not NAME.fullmatch(result.text):
            raise CompileError(
                codes.INVALID_VALUE.error(result, f"{describe(result)} cannot be a Task's name", help=NAME_HELP)
            )
        yield Task(result.text, lineage, Layer("matrix", result.text, body, [Section(body)]), result)


@memoize
def name_of(task: Task) -> Node:
    return node_of(task.name, task.origin)
