"""Settles one task on one cluster: its vars and names, which overrides hold, and its template or manifests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.core.reads import note
from kubeply.kube.kinds import group_of
from kubeply.kube.objects import ObjectId
from kubeply.language.applied import Applied, default_namespace, selected_patches
from kubeply.language.charts import codes as chart_codes  # noqa: F401 (`allow` must know them)
from kubeply.language.documents.conditions import When, entries
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.documents.sections import sections_for, tests_type
from kubeply.language.evaluate.expressions import Scope, is_dynamic
from kubeply.language.evaluate.operands import truth_of
from kubeply.language.evaluate.patches import (
    Patches,
    base_patches,
    patches_of,
    removes,
    template_workload,
)
from kubeply.language.evaluate.templates import Template, Templates
from kubeply.language.evaluate.variables import Growing, growing_of, layer_mentions, merge_vars
from kubeply.language.free_roles import has_role
from kubeply.language.merge.nulls import without_typed_nulls
from kubeply.language.params import Param, param_faults, params_in, with_examples, with_types
from kubeply.language.plain import plain_manifests, plain_workload
from kubeply.language.project_index import Cluster, Task, name_of
from kubeply.language.role_vars import role_vars
from kubeply.language.stack import Stacker

if TYPE_CHECKING:
    from kubeply.language.charts.release import TaskChart


@memoize
def _base_layer(kind: str, name: Node) -> Layer:
    return Layer(kind, ", ".join(each.text for each in entries(name)), name, ())


@memoize
def _chart_layer(chart: str, file: Node) -> Layer:
    """A chart's objects stand with those of `from`."""
    names = (f"the chart {chart}", *(each.text for each in entries(file)))
    return Layer("from", ", ".join(names), file, ())


@memoize
def _names_namespace(key: str) -> bool:
    """Of a key in `Library.defaults`."""
    return bool(key.rpartition("/")[2])


@memoize
def _tests_namespace(layer: Layer) -> bool:
    return any(section.when and section.when.namespace for section in layer.sections)


class Plan:
    """The `settle_` methods are called in the order in which they stand, and none depends on a later one.

    `scope.findings` holds faults that still let the merge go on; others raise `CompileError`.
    """

    def __init__(
        self,
        task: Task,
        cluster: Cluster,
        documents: Documents,
        templates: Templates,
        find: Callable[[Plan, ObjectId], Node],
    ) -> None:
        self.task = task
        self.cluster = cluster
        self.catalogue = cluster.target.catalogue
        self.documents = documents
        self.templates = templates
        self.find = find  # another object of the cluster
        note("task", "get", task.name)
        self.template: Template | None = None
        self.chart: TaskChart | None = None
        self._from: tuple[Node, ...] = ()
        self.namespace: Node | None = None
        self.params: Mapping[str, Param] = {}
        self.findings: list[Finding] = []  # warnings about the files of `from`, and about the chart

    def settle_layers(self, settings: Sequence[Layer]) -> None:
        stacker = Stacker(self.documents, self.cluster.layers)
        own, overlays = stacker.add(self.task.tops), self.cluster.overlays
        self.overlays = stacker.add_overlays(overlays, self.cluster.overlay_names) if overlays else []
        self._above = own + self.overlays + (stacker.add(settings) if settings else [])
        self.layers = [*self.cluster.layers, *self._above]
        self.type = self.task.type.text
        charted = [layer for layer in self.layers if layer.has_chart]
        self.speaks_of_chart = bool(charted) and any(
            _may_name_chart(section, layer) for layer in charted for section in sections_for(layer, self.task.name)
        )
        self.base = _NO_BASE
        if self.task.file.is_set:
            given = self.task.manifests or plain_manifests(self.task.file, self.documents.files, self.findings)
            self._from = tuple(without_typed_nulls(each, self.cluster.target) for each in given)
            self.settle_base()
        elif self.type:
            self.type = self.templates.full_name(self.task.type)

    def settle_base(self) -> None:
        """Plain manifests, whose workload gives the task its type."""
        self.base = self._plain_base(self.chart)
        self.type = self.task.type.text or (self.type_of(self.base.workload) if self.base.workload.is_set else "")

    def settle_vars(self) -> None:
        layers = [layer for layer in self.layers if layer.has_vars]
        if declaring := [section for section in self.sections_of(layers) if section.params]:
            self.params = params_in(tuple(declaring))
        self.variables, self.stated_name = self.merged_vars(self.layers) if layers else (ABSENT, ABSENT)
        self.scope = self.scope_for(self.variables)

    def settle_params(self, is_launch: bool) -> None:
        """A manual task may leave a param to `--set`. Until it is launched, the param's `example` stands in."""
        self.is_launch = is_launch
        if not self.params:
            return
        if self.task.is_manual and not is_launch:
            self.variables = with_examples(self.variables, self.params)
            self.scope = self.scope_for(self.variables)
        own = self.sections_of([layer for layer in self.layers if layer.is_own])
        mentions = frozenset().union(*map(layer_mentions, self.layers))
        if self.type in self.templates.paths and self.task.type.is_set and not self.task.file.is_set:
            mentions |= self.templates.find(self.task.type).mentions
        if faults := list(param_faults(self.params, self.scope, self.task, own, mentions)):
            raise CompileError(*self.scope.findings, *faults)

    def settle_template(self) -> None:
        if self.speaks_of_chart:
            from kubeply.language.chart_planning import settle_chart

            settle_chart(self)
        if self.task.type.is_set and not self.task.file.is_set and not self.chart:
            self.template = self.templates.find(self.task.type)
            self.base = self._rendered(self.scope)
        self.workload_name = self.scope.var(self.scope.workload_name, "workload.name")
        if self.chart and not self.stated_name.is_set:
            self.workload_name = self.base.workload["metadata"]["name"] or self.workload_name

    def settle_namespace(self) -> None:
        """The namespace chooses a PodTemplate. The template or `from` gets its place too."""
        lowest = [_base_layer("type", self.task.type)] if self.template else []
        middle = [_base_layer("from", self.task.file)] if self.task.file.is_set else []
        if self.chart:
            middle = [_chart_layer(str(self.chart), self.task.file)]
        below = self.cluster.layers
        self.layers = [*lowest, *below, *middle, *self._above]
        conditional = [layer for layer in self.layers if len(layer.sections) > 1]
        if any(map(_names_namespace, self.documents.defaults)) or any(map(_tests_namespace, conditional)):
            applied = self.apply(self.layers, self.scope, self.type)[0]
            self.namespace = self._stated_namespace(applied) or default_namespace(applied)
            if self.namespace.text and (own := self.cluster.defaults(self.namespace.text)):
                if any(layer.is_broken for layer in own):
                    raise CompileError
                below = [*below, *own]
                self.layers = [*lowest, *below, *middle, *self._above]
        self.platform = [*below, *self.overlays] if self.overlays else below  # those that style companions too

    def settle_overrides(self) -> None:
        self.applied, self.rules, self.allowed = self.apply(self.layers, self.scope, self.type)

    def type_of(self, manifest: Node) -> str:
        """What `when.type` sees of an object that no template made."""
        return self.catalogue.kind_of(manifest).type_name

    def _plain_base(self, chart: TaskChart | None) -> Patches:
        file, manifests = self.task.file, self._from
        if self.speaks_of_chart and not chart:
            return base_patches(manifests, ABSENT, self.catalogue)  # until the chart's objects have joined them
        if chart:
            file, manifests = Seq([node_of(str(chart))], chart.settings.stated), manifests + chart.manifests
        # Many workloads are no fault unless a layer speaks of "the" one.
        own = (layer for layer in self._above if layer not in self.overlays)
        needs_one = any(_speaks_of_workload(section) for layer in own for section in layer.sections)
        return base_patches(
            manifests, plain_workload(manifests, file, self.task.type, self.catalogue, needs_one), self.catalogue
        )

    def _base_for(self, layers: Sequence[Layer], scope: Scope) -> Patches:
        """As a lock's baseline has it: with the vars and the chart's values of these layers alone."""
        if not self.chart:
            return self._rendered(scope)
        from kubeply.language.chart_planning import sections_for_helm

        with suppress(CompileError):  # such as a `type` that only a higher layer's values bring
            base = self._plain_base(self.chart.with_values_of(sections_for_helm(self, layers, scope)))
            if self.type_of(base.workload) == self.type_of(self.base.workload):
                return base
        return self.base

    def _rendered(self, scope: Scope) -> Patches:
        if self.template is None:
            return self.base
        try:
            manifests = tuple(self.template.render(scope))
        except CompileError as refusal:
            raise CompileError(*scope.findings, *refusal.findings) from None
        if not manifests:
            raise CompileError(
                codes.INVALID_VALUE.error(
                    self.task.type,
                    "this type's template gives no manifest",
                    help="make the template print one object, with `apiVersion` and `kind`",
                )
            )
        return base_patches(manifests, template_workload(manifests, self.catalogue), self.catalogue)

    def sections_of(self, layers: Sequence[Layer]) -> list[Section]:
        """Those whose conditions on the cluster, the task and the type hold."""
        return [
            section
            for layer in layers
            for section in sections_for(layer, self.task.name)
            if section.when is None or self._holds(section.when, self.type)
        ]

    def merged_vars(self, layers: Sequence[Layer]) -> tuple[Node, Node]:
        """The vars of these layers and their `workloadName`, both unevaluated."""
        variables = name = ABSENT
        growing: Growing = ()
        for layer in layers:
            below = growing + growing_of(layer.own_merge_rules) if layer.own_merge_rules else growing
            for section in sections_for(layer, self.task.name):
                if section.when is None or self._holds(section.when, self.type):
                    if section.vars is not ABSENT:
                        variables = merge_vars(variables, section.vars, below)
                    if section.workload_name is not ABSENT:
                        name = merge_vars(name, section.workload_name)
                    if section.rules:
                        growing += growing_of(tuple(section.rules))
        return with_types(variables, self.params) if self.params else variables, name

    def scope_for(self, variables: Node) -> Scope:
        name = self.stated_name
        if not name.is_set:
            is_of_file = self.task.file.is_set and not self.speaks_of_chart  # a chart's values may need the name
            name = self.base.workload["metadata"]["name"] if is_of_file else ABSENT
        if not name.is_set:
            name = name_of(self.task)
        scope = Scope(variables, self.cluster.facts, self.task.name, name)
        if self.params:
            scope.readers = {variables[key]: param.read for key, param in self.params.items()}
        return scope

    def _holds(self, when: When, kind: str) -> bool:
        return (
            (when.cluster is None or when.cluster.matches_document(self.cluster.name, "Cluster", self.cluster.layers))
            and (when.task is None or when.task.matches_document(self.task.name, "Task", self.layers))
            and (when.type is None or when.has_type(kind))
            and (when.tag is None or when.tag.matches_any(self.cluster.tags))
        )

    def _stated_namespace(self, applied: Sequence[Applied]) -> Node:
        namespace, patches = ABSENT, selected_patches(applied)
        for index, step in enumerate(applied):
            own = (
                patch.body for patch in patches.get(index, ()) if patch.selects(self.base.workload, self.workload_names)
            )
            for node in (step.patches.workload, *own, *filter(self.is_workload, step.patches.objects)):
                namespace = merge_vars(namespace, node["metadata"]["namespace"])
        return namespace

    @property
    def workload_names(self) -> tuple[str, ...]:
        """Its final name, its first, and the one that a launch renamed it from."""
        first = self.base.workload["metadata"]["name"].text
        return tuple(filter(None, (self.workload_name.text, first, self.task.former_name)))

    def is_workload(self, manifest: Node) -> bool:
        """Whether an entry of `objects` is a patch on the workload, under its first name or its final one."""
        workload = self.base.workload
        return (
            workload.is_set
            and manifest["kind"].text == workload["kind"].text
            and group_of(manifest["apiVersion"].text) == group_of(workload["apiVersion"].text)
            and manifest["metadata"]["name"].text in self.workload_names
        )

    def apply(
        self, layers: Sequence[Layer], scope: Scope, kind: str, part: Callable[[Node], Node] | None = None
    ) -> tuple[list[Applied], list[tuple[Layer, Rule]], list[Node]]:
        """The sections that hold, their rules, and the codes that they allow.

        `kind` is what `when.type` sees. `part` picks what is to be evaluated of each body.
        """
        applied: list[Applied] = []
        rules: list[tuple[Layer, Rule]] = []
        allowed: list[Node] = []
        merge_rules: tuple[Rule, ...] = ()
        roles = role_vars(self)
        for layer in layers:
            own = roles.scope_for(layer, scope) if roles else scope
            below = merge_rules + layer.own_merge_rules
            if not layer.sections:
                base = self.base if scope is self.scope else self._base_for(layers, scope)
                applied.append(Applied(layer, None, base, below))
            for section in sections_for(layer, self.task.name):
                if section.when is None or self.applies(section.when, own, kind):
                    if section.body.fields:
                        body, faults = self._evaluated(section, own, part)
                        step = Applied(layer, section.when, patches_of(body), below, faults)
                        applied.append(roles.by_pod(step, scope) if roles else step)
                    allowed += section.allow
                    for rule in section.rules:
                        rules.append((layer, rule))
                        if rule.is_merge_rule:
                            merge_rules += (rule,)
        return applied, rules, allowed

    def _evaluated(
        self, section: Section, scope: Scope, part: Callable[[Node], Node] | None
    ) -> tuple[Node, Sequence[Finding]]:
        """What is meant for other pods may need vars that this task has no reason to define."""
        body: Node = part(section.body) if part else section.body
        when = section.when
        if not (section.has_expressions and is_dynamic(body)):
            return body, ()
        if when and (when.role or when.resource):
            apart = self.scope_for(scope.variables)
            return apart.evaluate(body), apart.findings
        if "roles" in body.fields:
            kind, workload = self.catalogue.kind_of(self.base.workload), self.base.workload
            lacking = (name for name in body["roles"].fields if not has_role(kind, name, self.layers, workload))
            body = _without_roles(body, tuple(lacking))
        return scope.evaluate(body), ()

    def applies(self, when: When, scope: Scope, kind: str) -> bool:
        if not self._holds(when, kind):
            return False
        if when.namespace and (self.namespace is None or not when.namespace.matches(self.namespace.text)):
            return False
        return not when.test.is_set or _is_true(when.test, scope)

    def styling_layers(self, companion: Node) -> Sequence[Layer]:
        """Those whose `pod` and `container` reach an object that is not the task's one workload."""
        return self.layers if companion in self.base.workloads else self.platform

    def for_companion(self, layers: Sequence[Layer], scope: Scope, companion: Node) -> list[Applied]:
        """What styles a companion's pods, with `when.type` seeing its own kind."""
        styling = self.styling_layers(companion)
        applied = self.apply([layer for layer in layers if layer in styling], scope, self.type_of(companion))[0]
        return [step for step in applied if self.reaches_companion(step, companion)]

    def reaches_companion(self, step: Applied, companion: Node) -> bool:
        is_for_the_task = step.when and step.when.task and step.layer in self.overlays
        return companion in self.base.workloads or (step.layer in self.platform and not is_for_the_task)

    def is_alike_for(self, companion: Node, applied: Sequence[Applied]) -> bool:
        """Whether `for_companion` would only give some of these again."""
        layers = self.styling_layers(companion)
        return not any(map(tests_type, layers)) and not any(step.merge_rules for step in applied)

    def as_companion(self, manifest: Node) -> Plan | None:
        """The plan with the rules whose conditions a companion meets and the workload does not, if there are any."""
        guarded = (
            (layer, section)
            for layer in self.layers
            for section in sections_for(layer, self.task.name)
            if section.rules and section.when and (section.when.type or section.when.namespace)
        )
        plan = None
        for layer, section in guarded:
            if plan is None:
                plan = copy(self)
                plan.namespace, plan.rules = manifest["metadata"]["namespace"], []
            if section.when and plan.applies(section.when, self.scope, self.type_of(manifest)):
                rules = (rule for rule in section.rules if not rule.path or rule.path[:1] in _OF_COMPANIONS)
                plan.rules += ((layer, rule) for rule in rules if (layer, rule) not in self.rules)
        return plan if plan and plan.rules else None


_NO_BASE = Patches()
_OF_COMPANIONS = (("pod",), ("container",), ("metadata",), ("objects",))
_OF_WORKLOADS = ("wrapper", "roles", "spec")


def _may_name_chart(section: Section, layer: Layer) -> bool:
    """Or is a Task's own, which is an error if none does."""
    chart = section.body["chart"]
    return chart.is_set and (layer.is_own or "name" in chart or "path" in chart or type(chart) is not Map)


def _speaks_of_workload(section: Section) -> bool:
    return section.workload_name.is_set or any(key in section.body for key in _OF_WORKLOADS)


@memoize
def _without_roles(body: Node, lacking: tuple[str, ...]) -> Node:
    """The body, with nothing left to evaluate in the roles that the workload lacks."""
    for name, role in body["roles"].fields.items():
        if name in lacking and name != "$patch" and is_dynamic(role):
            body = with_field(body, ("roles", name), Map({}, role.origin))
    return body


def _is_true(test: Node, scope: Scope) -> bool:
    known = len(scope.findings)
    result = scope.evaluate(test)
    if (verdict := truth_of(result)) is not None:
        return verdict
    if len(scope.findings) == known and (result.is_set or removes(result)):
        help = "compare it, as in `${{ vars.size == 'large' }}`"
        if "${{" not in test.text and type(test) is not Map:
            help = f'write it as an expression: `if: "${{{{ {test.text} }}}}"`'
        scope.findings.append(
            codes.EXPRESSION.error(result, f"`if` must be true or false, not {describe(result)}", help=help)
        )
    return False
