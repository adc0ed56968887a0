"""Settles one task on one cluster: its vars and names, which overrides hold, and its template or manifests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, node_of, with_field
from kubeply.kube.kinds import Kind, group_of
from kubeply.language.documents.conditions import When
from kubeply.language.documents.layers import Layer, Section, document_kind
from kubeply.language.documents.library import Library
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.expressions import Scope, is_dynamic
from kubeply.language.evaluate.operands import value_of
from kubeply.language.evaluate.patches import (
    Patches,
    base_patches,
    patches_of,
    plain_workload,
    removes,
    says_something,
    template_workload,
)
from kubeply.language.evaluate.templates import Template, Templates
from kubeply.language.evaluate.variables import Growing, merge_vars
from kubeply.language.roster import Cluster, Task


class Applied(NamedTuple):
    """A section that holds, evaluated. A condition on `role` or `resource` is still to be judged, pod by pod."""

    layer: Layer
    when: When | None
    patches: Patches
    merge_rules: tuple[Rule, ...]  # those of the layers below
    faults: Sequence[Finding] = ()  # of its expressions, which count only if the section reaches a pod


@shared
def _base_layer(kind: str, name: Node) -> Layer:
    return Layer(kind, name.text, name, ())


class Plan:
    """`scope.findings` holds faults that still let the merge go on; others raise `Refusal`."""

    def __init__(
        self, task: Task, cluster: Cluster, above: Sequence[Layer], library: Library, templates: Templates
    ) -> None:
        self.task = task
        self.cluster = cluster
        self.catalogue = cluster.target.catalogue
        self.template: Template | None = None
        self.base = self._plain_manifests(library) if task.file.is_set else _NO_BASE
        self.type = task.type.text or self.base.workload["kind"].text
        self.layers = [*cluster.layers, *above]
        self.namespace: Node | None = None
        self.variables, self.stated_name = self.merged_vars(self.layers)
        self.scope = self.scope_for(self.variables)
        if task.type.is_set and not task.file.is_set:
            self.template = templates.find(task.type)
            self.base = self._rendered(self.scope)
        self.workload_name = self.scope.var(self.scope.workload_name, "workload.name")
        self._add_base_layers(above, library)
        self.applied, self.rules, self.allowed = self.apply(self.layers, self.scope, self.type)

    def _plain_manifests(self, library: Library) -> Patches:
        file = self.task.file
        (name,) = library.files.named_by(file)
        found = library.files.manifests(name)
        manifests = tuple(node for node in found if document_kind(node) in (None, "PodTemplate"))
        if not manifests:
            help = "to build on another Task, use `extends`"
            raise Refusal(codes.INVALID_VALUE.error(file, f"`{file.text}` holds no manifests", help=help))
        return base_patches(manifests, plain_workload(manifests, file, self.task.type, self.catalogue))

    def _rendered(self, scope: Scope) -> Patches:
        if self.template is None:
            return self.base
        try:
            manifests = tuple(self.template.render(scope))
        except Refusal as refusal:
            raise Refusal(*scope.findings, *refusal.findings) from None
        if not manifests:
            raise Refusal(codes.INVALID_VALUE.error(self.task.type, "this type's template gives no manifest"))
        return base_patches(manifests, template_workload(manifests, self.catalogue))

    def merged_vars(self, layers: Sequence[Layer]) -> tuple[Node, Node]:
        """The vars of these layers and their `workloadName`, both unevaluated."""
        variables = name = ABSENT
        growing: Growing = ()
        for layer in layers:
            below = growing
            for section in layer.sections:
                if section.when is None or self._holds(section.when, self.type):
                    if section.vars is not ABSENT:
                        variables = merge_vars(variables, section.vars, below)
                    if section.workload_name is not ABSENT:
                        name = merge_vars(name, section.workload_name)
                    for rule in section.rules:
                        if rule.merge and rule.path[0] == "vars":
                            growing += ((tuple(map(str, rule.path[1:])), rule.merge),)
        return variables, name

    def scope_for(self, variables: Node) -> Scope:
        name = self.stated_name
        if not name.is_set:
            name = self.base.workload["metadata"]["name"] if self.task.file.is_set else ABSENT
        if not name.is_set:
            name = _name_of(self.task)
        return Scope(variables, self.cluster.facts, self.task.name, name)

    def _holds(self, when: When, kind: str) -> bool:
        return (
            (when.cluster is None or when.cluster.matches(self.cluster.name))
            and (when.task is None or when.task.matches(self.task.name))
            and (when.type is None or when.type.matches(kind))
        )

    def _add_base_layers(self, above: Sequence[Layer], library: Library) -> None:
        """Settles the namespace, which chooses a PodTemplate, and gives the template or `from` its place."""
        lowest = [_base_layer("type", self.task.type)] if self.template else []
        middle = [_base_layer("from", self.task.file)] if self.task.file.is_set else []
        self.platform = self.cluster.layers
        self.layers = [*lowest, *self.platform, *middle, *above]
        depends = len(library.defaults) > ("" in library.defaults) or any(
            section.when and section.when.namespace for layer in self.layers for section in layer.sections[1:]
        )
        if depends:
            applied = self.apply(self.layers, self.scope, self.type)[0]
            self.namespace = self._stated_namespace(applied) or default_namespace(applied)
            if self.namespace.text and (own := library.defaults.get(self.namespace.text)):
                if own.is_broken:
                    raise Refusal
                self.platform = [*self.platform, own]
                self.layers = [*lowest, *self.platform, *middle, *above]

    def _stated_namespace(self, applied: Sequence[Applied]) -> Node:
        namespace = ABSENT
        for step in applied:
            for node in (step.patches.workload, *filter(self.is_workload, step.patches.objects)):
                namespace = merge_vars(namespace, node["metadata"]["namespace"])
        return namespace

    def is_workload(self, manifest: Node) -> bool:
        """Whether an entry of `objects` is a patch on the workload, under its first name or its final one."""
        workload = self.base.workload
        return (
            workload.is_set
            and manifest["kind"].text == workload["kind"].text
            and group_of(manifest["apiVersion"].text) == group_of(workload["apiVersion"].text)
            and manifest["metadata"]["name"].text
            in (self.workload_name.text, workload["metadata"]["name"].text or None)
        )

    def apply(
        self, layers: Sequence[Layer], scope: Scope, kind: str
    ) -> tuple[list[Applied], list[tuple[Layer, Rule]], list[Node]]:
        """The sections that hold, their rules, and the codes that they allow. `kind` is what `when.type` sees."""
        applied: list[Applied] = []
        rules: list[tuple[Layer, Rule]] = []
        allowed: list[Node] = []
        merge_rules: tuple[Rule, ...] = ()
        for layer in layers:
            below = merge_rules
            if not layer.sections:
                base = self.base if scope is self.scope else self._rendered(scope)
                applied.append(Applied(layer, None, base, below))
            for section in layer.sections:
                if section.when is None or self.applies(section.when, scope, kind):
                    if section.body.fields:
                        body, faults = self._evaluated(section, scope)
                        applied.append(Applied(layer, section.when, patches_of(body), below, faults))
                    allowed += section.allow
                    for rule in section.rules:
                        rules.append((layer, rule))
                        if rule.is_merge_rule:
                            merge_rules += (rule,)
        return applied, rules, allowed

    def _evaluated(self, section: Section, scope: Scope) -> tuple[Node, Sequence[Finding]]:
        """What is meant for other pods may need vars that this task has no reason to define."""
        body: Node = section.body
        when = section.when
        if not section.has_expressions:
            return body, ()
        if when and (when.role or when.resource):
            apart = self.scope_for(scope.variables)
            return apart.evaluate(body), apart.findings
        if "roles" in body.fields:
            body = _for_kind(body, self.catalogue.kind_of(self.base.workload))
        return scope.evaluate(body), ()

    def applies(self, when: When, scope: Scope, kind: str) -> bool:
        if not self._holds(when, kind):
            return False
        if when.namespace and (self.namespace is None or not when.namespace.matches(self.namespace.text)):
            return False
        return not when.test.is_set or _is_true(when.test, scope)

    def for_companion(self, layers: Sequence[Layer], scope: Scope, kind: str) -> list[Applied]:
        """What styles a companion's pods: the platform's layers, with `when.type` seeing its own kind."""
        return self.apply([layer for layer in layers if layer in self.platform], scope, kind)[0]


_NO_BASE = Patches()


@shared
def _name_of(task: Task) -> Node:
    return node_of(task.name, task.origin)


@shared
def _for_kind(body: Node, kind: Kind) -> Node:
    """The body, with nothing left to evaluate in the roles that the workload's kind lacks."""
    for name, role in body["roles"].fields.items():
        if name not in kind.role_names and name != "$patch" and is_dynamic(role):
            body = with_field(body, ("roles", name), Map({}, role.origin))
    return body


def _is_true(test: Node, scope: Scope) -> bool:
    known = len(scope.findings)
    result = scope.evaluate(test)
    if type(result) is Scalar and type(verdict := value_of(result)) is bool:
        return verdict
    if len(scope.findings) == known and (result.is_set or removes(result)):
        help = "compare it, as in `${{ vars.size == 'large' }}`"
        if "${{" not in test.text and type(test) is not Map:
            help = f'write it as an expression: `if: "${{{{ {test.text} }}}}"`'
        scope.findings.append(
            codes.EXPRESSION.error(result, f"`if` must be true or false, not {describe(result)}", help=help)
        )
    return False


def default_namespace(applied: Sequence[Applied]) -> Node:
    """The namespace of the objects that state none."""
    for step in reversed(applied):
        if (namespace := step.patches.namespace) is not ABSENT and says_something(namespace):
            return namespace if namespace.is_set else ABSENT
    return ABSENT
