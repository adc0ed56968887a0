"""The vars that differ from pod to pod, because Profiles that roles or groups use each set them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING

from msgspec.structs import replace

from kubeply.core.nodes import Map, Node, with_field
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.parts import STYLING, other_part
from kubeply.language.evaluate.expressions import Scope, is_dynamic, mentions_of
from kubeply.language.evaluate.patches import patches_of

if TYPE_CHECKING:
    from kubeply.language.applied import Applied
    from kubeply.language.plan import Plan

# A role and a group, a role alone, or nothing for the pods that no such Profile reaches.
Reach = tuple[str, ...]


class RoleVars:
    """A pod takes the value of its own Profiles, and not one that another pod's Profile sets for its own use."""

    def __init__(self, plan: Plan, parts: Mapping[Reach, Sequence[Layer]]) -> None:
        self.plan = plan
        self.reaches = frozenset(parts)
        sets = {reach: _keys_set_by(plan, [part.whole for part in own]) for reach, own in parts.items()}
        private = {key for reach, own in parts.items() for key in sets[reach] & _keys_styled_with(plan, own)}
        self.own: dict[Reach, dict[str, Node]] = {}  # only the values that differ from the task's
        for reach in {(), *parts}:
            merged = plan.merged_vars(self.layers_of(reach))[0]
            keys = private.union(*(keys for other, keys in sets.items() if reach[: len(other)] == other))
            found = ((key, merged[key]) for key in sorted(keys) if key in merged.fields)
            self.own[reach] = {key: node for key, node in found if node.plain() != plan.variables[key].plain()}

    def layers_of(self, reach: Reach) -> list[Layer]:
        """The stack as these pods see its vars: without the other pods' Profiles, and with their own in place."""
        layers = []
        for layer in self.plan.layers:
            if own := _reach_of(layer):
                layers += [other_part(layer.whole)] if reach[: len(own)] == own else []
            elif not layer.part_of or layer.whole.parts.get(()) in self.plan.layers:
                layers.append(layer)
        return layers

    def scope_of(self, reach: Reach, scope: Scope) -> Scope:
        """With `findings` of its own. A var that `scope` takes from elsewhere, as a lock's does, stays as it is."""
        stated, variables = self.plan.variables, scope.variables
        own = {key: node for key, node in self.own[reach].items() if variables[key] is stated[key]}
        return self.plan.scope_for(Map({**variables.fields, **own}, variables.origin))

    def scope_for(self, layer: Layer, scope: Scope) -> Scope:
        """The one in which a layer's conditions and body are evaluated."""
        if not layer.reach:
            return scope
        own = self.scope_of(_reach_of(layer), scope)
        own.findings = scope.findings
        return own

    def by_pod(self, step: Applied, scope: Scope) -> Applied:
        """The step, with its styling evaluated again for each sort of pod."""
        body = next(section.body for section in step.layer.sections if section.when is step.when)
        if not (step.patches.styles_pods and is_dynamic(body)):
            return step
        variants = {}
        for reach in self.own:
            own = self.scope_of(reach, scope)
            evaluated = own.evaluate(self._styling(body, reach))
            variants[reach] = replace(step, patches=patches_of(evaluated), faults=own.findings)
        return replace(step, by_pod=variants)

    def _styling(self, body: Node, reach: Reach) -> Node:
        """What a body says of these pods. The rest may need vars that they lack."""
        kept: Node = Map({key: node for key, node in body.fields.items() if key in {*STYLING, "roles"}}, body.origin)
        for name, role in body["roles"].fields.items():
            if role.fields and (reach[:1] != (name,) if reach else (name,) in self.reaches):
                kept = with_field(kept, ("roles", name), Map({}, role.origin))
                continue
            for group, styling in role["groups"].fields.items():
                if styling.fields and ((name, group) != reach if reach[1:] else (name, group) in self.reaches):
                    kept = with_field(kept, ("roles", name, "groups", group), Map({}, styling.origin))
        return kept

    def plans(self) -> Iterator[tuple[Reach, Plan]]:
        """The plan as each role or group with values of its own sees it, for what judges vars."""
        for reach in sorted(reach for reach in self.reaches if self.own[reach]):
            plan = copy(self.plan)
            plan.scope = self.scope_of(reach, plan.scope)
            plan.variables = plan.scope.variables
            yield reach, plan


def role_vars(plan: Plan) -> RoleVars | None:
    """None where every pod has the task's vars, as nearly all do."""
    if not plan.variables.is_set:
        return None
    parts: dict[Reach, list[Layer]] = {}
    for layer in plan.layers:
        if layer.reach:
            parts.setdefault(_reach_of(layer), []).append(layer)
    if not parts:
        return None
    found = RoleVars(plan, parts)
    return found if any(found.own.values()) else None


def _reach_of(layer: Layer) -> Reach:
    return tuple(layer.reach.split(" ", 1)) if layer.reach else ()


def _keys_set_by(plan: Plan, layers: Sequence[Layer]) -> set[str]:
    return {key for section in plan.sections_of(layers) for key in section.vars.fields}


def _keys_styled_with(plan: Plan, parts: Sequence[Layer]) -> set[str]:
    sections = plan.sections_of(parts)
    styling = [section for section in sections if section.body.fields]
    return keys_read_by([node for each in styling for node in (each.body, each.when and each.when.test) if node], plan)


def keys_read_by(nodes: Sequence[Node], plan: Plan) -> set[str]:
    """The vars that the expressions in these nodes name, and those that those name."""
    found: set[str] = set()
    pending = list(nodes)
    for node in pending:
        for mention in mentions_of(node):
            keys = set(mention[:1] or plan.variables.fields) - found
            found |= keys
            pending += (plan.variables[key] for key in keys)
    return found
