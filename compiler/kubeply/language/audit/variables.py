"""Vars that nothing reads, and those that are read where they have no single value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node, walk, without
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.documents.parts import STYLING
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.templates import Templates
from kubeply.language.evaluate.variables import layer_mentions, leaves
from kubeply.language.merge.idle import is_slip
from kubeply.language.params import param_faults, params_in
from kubeply.language.plan import Plan
from kubeply.language.project_index import ProjectIndex
from kubeply.language.role_vars import RoleVars, keys_read_by

AMBIGUOUS_VAR = Code(
    "ambiguous-var",
    trigger="The Profiles of two roles or groups give a var different values, and it is read outside any pod.",
    effect="The value of whichever role or group is last by name is taken.",
    fix="Give the Profiles' vars different names, or write the value out.",
)
Var = tuple[Mention, Node]


def mentions_in(plan: Plan) -> frozenset[Mention]:
    return frozenset().union(*map(layer_mentions, plan.layers), plan.template.mentions if plan.template else ())


def unmentioned(variables: Iterable[Var], mentions: Set[Mention]) -> list[Var]:
    """A mention of a mapping reads all that is in it, and one inside a var reads that var."""
    left = [each for each in variables if not any(each[0][:size] in mentions for size in range(len(each[0]) + 1))]
    return [each for each in left if not any(mention[: len(each[0])] == each[0] for mention in mentions)]


def unused(variables: Iterable[Var], mentions: Set[Mention], is_error: bool = False) -> Iterator[Finding]:
    for path, node in variables:
        name, known = ".".join(path), {".".join(mention) for mention in mentions}
        help = did_you_mean(name, known, or_list="the task's expressions use") or "remove it"
        if path[1:] and path[0] in BODY_KEYS and node.origin.source.name in ("--matrix", "matrix"):
            help = "a matrix varies only vars: write `${{ vars.NAME }}` in that field, and vary NAME"
        report = codes.UNUSED_VAR.error if is_error else codes.UNUSED_VAR.warning
        yield report(node, f"no expression of the task mentions `vars.{name}`", help=help)


class ProjectMentions:
    """What all of a project's expressions mention. No more layers are read than it takes to find each var."""

    def __init__(self, project_index: ProjectIndex, templates: Templates) -> None:
        self._project_index = project_index
        self._templates = templates
        self._unread = iter(project_index.documents.layers("${{"))
        self._mentions: set[Mention] = set()

    def unused_in(self, layer: Layer) -> Iterator[Finding]:
        """An overlay's var is there to change something. Another layer's may be for tasks to come, or a slip."""
        sections = (section for section in layer.sections if not (section.when and section.when.task))
        left = unmentioned((var for section in sections for var in _stated_in(section)), self._mentions)
        while left and (other := next(self._unread, None)):
            self._mentions |= layer_mentions(other)
            left = unmentioned(left, layer_mentions(other))
        for path, node in left:
            name = ".".join(path)
            guess = nearest(name, self._names)
            is_told = is_slip(name, guess or "") or layer in self._project_index.overlay_layers
            if is_told and not self._templates.any_mentions(path[0]):
                message = f"no expression of the project mentions `vars.{name}`"
                yield codes.UNUSED_VAR.warning(node, message, help=suggest(guess) or "remove it")

    @cached_property
    def _names(self) -> frozenset[str]:
        """Only once every layer is read."""
        return frozenset(".".join(mention) for mention in self._mentions)


def _stated_in(section: Section) -> Iterator[Var]:
    return leaves(without(section.vars, frozenset(each.name for each in section.params)))


def role_var_faults(roles: RoleVars) -> Iterator[Finding]:
    plan = roles.plan
    for reach, seen in roles.plans():
        declaring = tuple(section for section in plan.sections_of(roles.layers_of(reach)) if section.params)
        params = {name: param for name, param in params_in(declaring).items() if name in roles.own[reach]}
        yield from param_faults(params, seen.scope, plan.task, (), ())
    contested = {key: node for reach in sorted(roles.reaches) for key, node in roles.own[reach].items()}
    for node in _outside_pods(plan.sections_of([layer for layer in plan.layers if not layer.reach])):
        for key in sorted(keys_read_by([node], plan) & contested.keys()):
            values = (contested[key], plan.variables[key])
            yield AMBIGUOUS_VAR.warning(
                node.origin,
                f"`vars.{key}` differs from pod to pod, and this belongs to no pod",
                also=[(f"it is {describe(value)}", value.origin) for value in values],
                help="give the Profiles' vars different names, or write the value out",
            )


def _outside_pods(sections: Sequence[Section]) -> Iterator[Node]:
    for section in sections:
        nodes = [without(section.body, STYLING | {"roles"}), section.workload_name]
        nodes += [section.when.test] if section.when and section.body.fields else []
        yield from (inner for node in nodes for inner in walk(node) if "${{" in inner.text)
