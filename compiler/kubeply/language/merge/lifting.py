"""Lifts an object's patches in order, for kinds in which the meaning of one depends on those below it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.kube.kinds import Role
from kubeply.language.evaluate.patches import Patches, discards, is_replace_marker, patches_of, removes
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.layouts import FieldMap
from kubeply.language.merge.pods import DraftPod, Step, fill_pod, shape_pod
from kubeply.language.merge.sites import Slot, site_of

# A role's pod as the patches so far leave it.
Below = Callable[[Role], DraftPod]


class Lifted(NamedTuple):
    rest: Node = ABSENT  # the patch, less what it says of pods
    pods: Mapping[Slot, Node] = MappingProxyType({})


class LiftingFieldMap(FieldMap):
    def lift_patch(self, patch: Node, below: Below) -> Lifted:
        raise NotImplementedError

    def lift_general(self, patch: Node) -> Lifted:
        """What a patch says of all its roles at once. It yields to what names a role."""
        return Lifted()

    def outline(self, draft: Draft) -> Lifted:
        """Those of a merged object's fields that decide how its pods are built, and that a lock must not hold."""
        return Lifted()

    def lift(self, draft: Draft, like: Draft | None) -> None:
        """Afterwards only patches on the whole object speak natively, and only of what is no pod's."""
        lifted: list[Step] = []
        # Of several roles with one name, the first has the fields that `roles.NAME` writes.
        roles = tuple(r for r in map(draft.kind.role, draft.kind.role_names) if r and _is_wanted(r, draft.steps))

        def add(step: Step, parts: Lifted) -> None:
            if parts.rest.is_set:
                lifted.append(Step(step.applied, parts.rest, pods=parts.pods))

        def below(role: Role) -> DraftPod:
            pod = shape_pod(lifted, site_of(role, "", role.main), draft.type, [])
            pod.first = (role.main,)
            fill_pod(pod, lifted, draft.type, [])
            return pod

        if like:
            add(like.steps[0], self.outline(like))
        for _, section in groupby(draft.steps, lambda step: id(step.applied)):
            steps, of_roles = list(section), list[Step]()
            for step in (step for step in steps if step.native is None):
                general, *specific = _parted(step, roles)
                lifted.append(general)
                of_roles += specific
            natives = [step for step in steps if step.native is not None]
            for step in natives:
                add(step, self.lift_general(step.native or ABSENT))
            for step in of_roles + natives:
                if step.native is None:
                    lifted.append(step)
                else:
                    add(step, self.lift_patch(step.native, below))
        draft.steps = lifted
        draft.first_pods = {slot: _first_pod(draft, slot) for slot in {s for step in lifted for s in step.pods}}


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
    steps = [replace(step, applied=replace(applied, patches=patches)) for patches in (general, specific)]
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


def _first_pod(draft: Draft, slot: Slot) -> Node:
    """With the containers that decide which is the main one, and which come first."""
    role = slot[0]
    pods = [pod for step in draft.steps if (pod := step.pods.get(slot, ABSENT))["spec"]["containers"].items]
    if not pods:
        return ABSENT
    containers = pods[0]["spec"]["containers"]
    if not containers.named(role.main):
        is_named_later = any(not removes(main) for pod in pods if (main := pod["spec"]["containers"].named(role.main)))
        if is_named_later or not role.name or (draft.is_typed and _is_given_an_image(role, draft.steps)):
            containers = node_of([{"name": role.main}, *containers.items], containers.origin)
    return with_field(pods[0], ("spec", "containers"), containers)


def _is_given_an_image(role: Role, steps: Sequence[Step]) -> bool:
    """A Task that gives `container` an image means a container other than those that it lists under `spec`."""
    bodies = (step.applied.patches.body for step in steps if step.native is None and step.applied.layer.is_own)
    return any("image" in part["container"] for body in bodies for part in (body, body["roles"][role.name]))


def beside_main(main: Node, others: Node, below: Callable[[], DraftPod]) -> Node:
    """A patch on all the containers, where the native list lacks the main one and so cannot discard it."""
    items = [item for item in others.items if not is_replace_marker(item)]
    if discards(others):
        pod = below()
        names = [name for key, name in pod.tracks if key == "containers" and name != pod.site.main]
        items[:0] = (node_of({"name": name, "$patch": "delete"}, others.origin) for name in names)
    return Seq([main, *items], main.origin)
