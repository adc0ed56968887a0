"""Kinds whose roles spread a pod's fields among their own. Each role's `template` is an implied pod.

Before the merge, whatever a layer says natively is lifted into that pod, where it meets `pod` and `container` at its
own height. After the merge the pod is spread over the native fields again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, product
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Path
from kubeply.core.memory import interned, memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.kube.kinds import Kind, Role
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.documents.parts import moved
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.patches import Patches, patches_of, removes
from kubeply.language.merge.objects import Draft
from kubeply.language.merge.pods import DraftPod, Step, fill_pod, shape_pod
from kubeply.language.merge.sites import DEFAULT_CONTAINER_NAMES, IMPLIED_POD, site_of

# A role's pod as the patches so far leave it, for a patch whose meaning depends on that.
Below = Callable[[Role], DraftPod]

_CONTAINERS = (IMPLIED_POD, "spec", "containers")


class Spreading(NamedTuple):
    """A kind's trait."""

    # A patch on the whole object, with what it says of each role's pod moved to the implied one.
    lift: Callable[[Node, Kind, Below], Node]
    # Writes each merged pod to its holder or to the object. It is also given the new names of the task's ConfigMaps.
    spread: Callable[[Draft, Mapping[str, str], list[Finding]], None]
    # The pod template that the operator would build from the finished manifest, for a role and one of its groups.
    build: Callable[[Node, Role, str], Node]
    # Where a field of the manifest lies in an implied pod, if it does.
    locate: Callable[[Draft, Path], Path | None]
    # A path among a role's native fields, as `pod` or `container` would name it, if they can.
    as_styling: Callable[[Role, Path], Path | None]
    # What a patch says of all its roles at once, as a patch on their implied pods. It yields to what names a role.
    lift_general: Callable[[Node, Kind], Node] = lambda patch, kind: ABSENT
    # Those of a merged object's fields that decide how its pods are built, and that a lock on a pod must not hold.
    outline: Callable[[Draft], Node] = lambda draft: ABSENT
    own_template: str = ""  # a native field that holds a real pod template, which `pod` and `container` leave alone


def lift_roles(draft: Draft, spreading: Spreading, like: Draft | None = None) -> None:
    """Rewrites the steps so that only patches on the whole object speak natively, and only of what is no pod's."""
    kind, lifted = draft.kind, list[Step]()
    if like and (outline := spreading.outline(like)).is_set:
        lifted.append(Step(like.steps[0].applied, outline))
    draft.type = _with_implied_pods(draft.type, kind)
    roles = tuple(role for role in _named_roles(kind) if _is_wanted(role, draft.steps))

    def below(role: Role) -> DraftPod:
        pod = shape_pod(lifted, site_of(role, "", role.main), draft.type, [])
        fill_pod(pod, lifted, draft.type, (role.main,), [])
        return pod

    for _, section in groupby(draft.steps, lambda step: id(step.applied)):
        steps = list(section)
        applied = steps[0].applied
        if applied.merge_rules:
            applied = applied._replace(merge_rules=_with_pod_rules(applied.merge_rules, kind, spreading))
            steps = [step._replace(applied=applied) for step in steps]
        of_roles: list[Step] = []
        for step in (step for step in steps if step.native is None):
            general, *specific = _parted(step, roles)
            lifted.append(general)
            of_roles += specific
        natives = [step for step in steps if step.native is not None]
        shared_parts = (spreading.lift_general(step.native or ABSENT, kind) for step in natives)
        lifted += [Step(applied, part) for part in shared_parts if part.is_set]
        for step in of_roles + natives:
            lifted.append(
                step if step.native is None else step._replace(native=spreading.lift(step.native, kind, below))
            )
    draft.steps = lifted
    if draft.is_workload:
        for role in kind.roles:
            draft.identity = _with_containers(draft, role)


@memoize
def _with_pod_rules(rules: tuple[Rule, ...], kind: Kind, spreading: Spreading) -> tuple[Rule, ...]:
    """A merge rule on a native field holds for its counterpart in the implied pod, where the field is merged."""
    found = []
    for rule in rules:
        found.append(rule)
        for role in _named_roles(kind):
            for start in (role.holder, ("roles", role.name), ("roles", None), ("roles", "*")):
                if rule.path[: len(start)] == start and (path := spreading.as_styling(role, rule.path[len(start) :])):
                    found.append(moved(rule, ("roles", role.name, *path)))
    return tuple(found)


def _named_roles(kind: Kind) -> Iterator[Role]:
    """Of several roles with one name, the first has the fields that `roles.NAME` writes."""
    return iter({role.name: role for role in reversed(kind.roles)}.values())


def _is_wanted(role: Role, steps: Sequence[Step]) -> bool:
    """A shared layer styles a role that the object may lack, but does not bring it into being."""
    for step in steps:
        if step.native is not None and role.is_possible(step.native):
            return True
        if step.native is None and step.applied.layer.is_own and role.name in step.applied.patches.roles:
            return True
    return False


def _parted(step: Step, roles: tuple[Role, ...]) -> list[Step]:
    """What styles every pod; then what styles a role's; then the roles' native fields, as a patch on the object."""
    applied, when = step.applied, step.applied.when
    if step.is_companion or not applied.patches.roles or (when and when.resource):
        return [step]
    if when and when.role:
        roles = tuple(role for role in roles if when.role.matches(role.name))
    general, specific, native = _parts(applied.patches, roles)
    steps = [step._replace(applied=applied._replace(patches=patches)) for patches in (general, specific)]
    return [*steps, Step(applied, native)] if native.is_set else steps


@memoize
def _parts(patches: Patches, roles: tuple[Role, ...]) -> tuple[Patches, Patches, Node]:
    styled, native = patches.body["roles"], ABSENT
    for name, styling in patches.roles.items():
        styled = with_field(styled, [name], without(styling.node, frozenset(styling.native.fields)))
    for role in roles:
        if own := patches.roles.get(role.name):
            if not removes(own.node):
                native = with_field(native, role.holder, own.native)
            elif not role.is_possible(ABSENT):
                native = with_field(native, role.holder, own.node)
    general = without(patches.body, frozenset(["roles"]))
    return patches_of(general), patches_of(Map({"roles": styled}, styled.origin)), native


def _with_containers(draft: Draft, role: Role) -> Node:
    """The identity, with the containers that decide which is a role's main one, and which come first."""
    natives = [step.native for step in draft.steps if step.native is not None]
    if role.group_key:
        groups = (found for native in reversed(natives) if (found := native.at(*role.holder)))
        return with_field(draft.identity, role.holder, next(groups, ABSENT))
    holders = [holder for native in natives if (holder := native.at(*role.holder)).at(*_CONTAINERS).items]
    if not holders:
        return draft.identity
    containers = holders[0].at(*_CONTAINERS)
    if not containers.named(role.main):
        is_named_later = any(not removes(main) for each in holders if (main := each.at(*_CONTAINERS).named(role.main)))
        if is_named_later or (draft.is_typed and _is_given_an_image(role, draft.steps)):
            containers = node_of([{"name": role.main}, *containers.items], containers.origin)
    template = with_field(holders[0][IMPLIED_POD], _CONTAINERS[1:], containers)
    return with_field(draft.identity, (*role.holder, IMPLIED_POD), template)


def _is_given_an_image(role: Role, steps: Sequence[Step]) -> bool:
    """A Task that gives `container` an image means a container other than those that it lists under `spec`."""
    bodies = (step.applied.patches.body for step in steps if step.native is None and step.applied.layer.is_own)
    return any("image" in part["container"] for body in bodies for part in (body, body["roles"][role.name]))


@interned
def _with_implied_pods(type: Type, kind: Kind) -> Type:
    for role in kind.roles:
        if not role.group_key:
            type = _with_type(type, (*role.holder, IMPLIED_POD), named_type("PodTemplateSpec"))
            continue
        # Groups stand apart from the object's own fields, and are like the first role of their name.
        like = type
        for key in next(other for other in kind.roles if other.name == role.name).holder:
            like = like.child(key)
        type = _with_type(type, role.holder, Type("list", values=like))
    return type


def _with_type(type: Type, path: Sequence[str], inner: Type) -> Type:
    if not path:
        return inner
    fields = {**type.fields, path[0]: _with_type(type.child(path[0]), path[1:], inner)}
    return Type("mapping", type.name, fields=fields, values=ANY if type is ANY else type.values)


def change_own_templates(draft: Draft, change: Callable[[Node], Node]) -> None:
    """Changes each container that lies in a role's real template."""
    spreading = draft.kind.trait(Spreading)
    if spreading and spreading.own_template:
        for pod, key in product(draft.pods, DEFAULT_CONTAINER_NAMES):
            if (containers := pod.holder.at(*(path := (spreading.own_template, "spec", key)))).items:
                pod.holder = with_field(pod.holder, path, Seq(list(map(change, containers)), containers.origin))


def spread_roles(draft: Draft, spreading: Spreading, renames: Mapping[str, str], findings: list[Finding]) -> None:
    for pod in draft.pods:
        if pod.holder.is_set and type(pod.holder) is not Map:
            message = f"`{pod.site.role.holder[-1]}` takes a mapping, not {describe(pod.holder)}"
            findings.append(codes.WRONG_TYPE.error(pod.holder, message))
    spreading.spread(draft, renames, findings)


def without_implied_pods(draft: Draft, spreading: Spreading, assembled: Node) -> tuple[Node, Node]:
    """The manifest; and the same with the pods that the operator would build, for rules to judge."""
    manifest = assembled
    for role in draft.kind.roles:
        manifest = with_field(manifest, role.holder if role.group_key else (*role.holder, IMPLIED_POD), ABSENT)
    judged = manifest
    for pod in draft.pods:
        role, template = pod.site.role, spreading.build(manifest, pod.site.role, pod.site.group)
        if role.group_key:
            groups = [*judged.at(*role.holder).items, with_field(pod.holder, [IMPLIED_POD], template)]
            judged = with_field(judged, role.holder, Seq(groups, pod.holder.origin))
        else:
            judged = with_field(judged, (*role.holder, IMPLIED_POD), template)
    return manifest, judged


def implied_path(draft: Draft, path: Path) -> Path:
    """The path by which layers reach a field of the manifest."""
    spreading = draft.kind.trait(Spreading)
    return (spreading and spreading.locate(draft, path)) or path
