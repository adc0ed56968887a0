"""The ways to write a family as one Task and its environments' rests, the best first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from kubeply.core.nodes import ABSENT, node_of, with_field
from kubeply.features.importing.bodies import config_maps_body, task_body
from kubeply.features.importing.bundles import CRD, Bundle
from kubeply.features.importing.environments.conventions import Environment, generalised
from kubeply.features.importing.environments.families import Family, Form
from kubeply.features.importing.environments.splitting import split, split_bodies
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.style import escaped
from kubeply.features.importing.tasks import why_copied
from kubeply.language.importing import Data
from kubeply.language.merge.table import place_of

Writing = Callable[[Family, Kinds], Form | None]


def _members(family: Family, kinds: Kinds) -> dict[Environment, Bundle]:
    return {
        each: replace(
            member,
            name=family.name,
            workload=each.stripped(member.workload, kinds) if member.workload.is_set else ABSENT,
            companions=[each.stripped(companion, kinds) for companion in member.companions],
            generated={key: each.stripped(one, kinds) for key, one in member.generated.items()},
        )
        for each, member in family.members.items()
    }


def _form(family: Family, bodies: Mapping[Environment, Data], kinds: Kinds) -> Form:
    names = {each: member.workload["metadata"]["name"].text for each, member in family.members.items()}
    if all(names.values()) and set(names.values()) != {family.name}:
        bodies = {each: body | {"workloadName": names[each]} for each, body in bodies.items()}
    general = {each.name: body for each, body in generalised(bodies).items()}
    shared, rests = split_bodies(general, kinds.schema_of(family.workload), kinds.target)
    return Form(shared or {}, {name: rest for name, rest in rests.items() if rest})


def is_only_data(family: Family) -> bool:
    """Whether long objects are better copied: they are the same everywhere, or are CRDs, which nobody edits."""
    if not why_copied(family):
        return False
    first, *others = ([each.plain() for each in member.manifests] for member in family.members.values())
    return family.companions[0]["kind"].text == CRD or all(other == first for other in others)


def _typed(family: Family, kinds: Kinds, has_conveniences: bool) -> Form | None:
    if kinds.why_untyped(family.workload) or is_only_data(family) or not (has_conveniences or family.workload.is_set):
        return None
    bodies = {each: task_body(member, kinds, has_conveniences) for each, member in _members(family, kinds).items()}
    return _form(family, bodies, kinds)


def _from_shared_workload(family: Family, kinds: Kinds) -> Form | None:
    """The copy holds what the workloads share, and each overlay patches it in `objects`."""
    if "name" not in family.workload["metadata"]:
        return None
    members = _members(family, kinds)
    companions = {each: [escaped(one.plain()) for one in member.companions] for each, member in members.items()}
    bodies = {
        each: ({"objects": own} if own else {}) | config_maps_body(members[each], {})
        for each, own in companions.items()
    }
    form = _form(family, bodies, kinds)
    workloads = {
        each.name: with_field(member.workload, ("metadata", "name"), node_of(family.name)).plain()
        for each, member in members.items()
    }
    shared, rests = split(workloads, place_of(kinds.schema_of(family.workload)))
    for name, rest in rests.items():
        head = {key: workloads[name][key] for key in ("apiVersion", "kind")}
        patch = head | {"metadata": {}} | rest | {"metadata": {"name": family.name, **rest.get("metadata", {})}}
        own = form.rests.setdefault(name, {})
        own["objects"] = [escaped(patch), *own.get("objects", ())]
    return form._replace(copied=[shared])


def whole_copy(family: Family, kinds: Kinds) -> Form | None:
    """The last resort, for objects that are the same wherever they are."""
    first, *others = (
        Form(config_maps_body(member, {}), {}, [each.plain() for each in member.manifests])
        for member in _members(family, kinds).values()
    )
    return first if all(other == first for other in others) else None


WRITINGS: tuple[Writing, ...] = (
    partial(_typed, has_conveniences=True),
    partial(_typed, has_conveniences=False),
    _from_shared_workload,
    whole_copy,
)
