"""Moves what a patch says of the driver and the executors to their implied pods."""

from __future__ import annotations

from functools import partial

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Scalar, Seq, node_of, with_field, without
from kubeply.kube.kinds import Kind, Role
from kubeply.language.evaluate.patches import discards, removes, says_something
from kubeply.language.merge.objects import Draft
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.spread_fields import beside_main, gathered
from kubeply.language.merge.spreading import Below
from kubeply.operators.spark.fields import IN_BOTH_MAINS, IN_BOTH_PODS, IN_MAIN, IN_POD, is_device, is_heeded

_LIFTED = frozenset([*IN_POD, *IN_MAIN])


def general_pod(application: Node, role: Role) -> Node:
    """What the application's own fields give one role's pod."""
    secrets = application["imagePullSecrets"]
    if secrets.items:
        named = [node_of({"name": item}, item.origin) if type(item) is Scalar else item for item in secrets.items]
        application = with_field(application, ["imagePullSecrets"], Seq(named, secrets.origin))
    template, main = gathered(application, IN_BOTH_PODS), gathered(application, IN_BOTH_MAINS)
    if main.is_set:
        template = with_field(
            template, ("spec", "containers"), node_of([{"name": role.main, **main.fields}], main.origin)
        )
    return template


@memoize
def lift_general(patch: Node, kind: Kind) -> Node:
    general = ABSENT
    for role in kind.roles:
        general = with_field(general, (*role.holder, IMPLIED_POD), general_pod(patch.at(*role.holder[:-1]), role))
    return general


def outline(draft: Draft) -> Node:
    """The language decides the overhead."""
    path = (*draft.kind.roles[0].holder[:-1], "type")
    return with_field(ABSENT, path, draft.node.at(*path))


def lift(patch: Node, kind: Kind, below: Below) -> Node:
    for role in kind.roles:
        application, holder = patch.at(*role.holder[:-1]), patch.at(*role.holder)
        if type(holder) is Map and not removes(holder):
            # What discards the lower layers also discards what `lift_general` made of this very patch.
            is_fresh = any(discards(patch.at(*role.holder[:depth])) for depth in range(len(role.holder) + 1))
            general = general_pod(application, role) if is_fresh else ABSENT
            patch = with_field(patch, role.holder, _lifted(holder, role, general, below))
    return patch


def _lifted(holder: Node, role: Role, general: Node, below: Below) -> Node:
    main = gathered(holder, IN_MAIN, general["spec"]["containers"].first or node_of({"name": role.main}, holder.origin))
    if says_something(holder["gpu"]):
        holder, main = _with_device(holder, main, below(role))
    # An empty or ill-formed list stays where it is, to come out as it went in.
    sidecars = holder["sidecars"]
    containers = beside_main(main, sidecars, partial(below, role))
    template = with_field(gathered(holder, IN_POD, general), ("spec", "containers"), containers)
    rest = without(holder, _LIFTED | {"sidecars"} if sidecars.items else _LIFTED)
    return with_field(rest, [IMPLIED_POD], template)


def _with_device(holder: Node, main: Node, lower: DraftPod) -> tuple[Node, Node]:
    """`gpu` takes the place of the device that lower layers gave, and may state only its name or its quantity."""
    gpu, resources = holder["gpu"], lower.main["resources"]
    whole = ABSENT if discards(gpu) else lower.holder["gpu"]
    for side in ("requests", "limits"):
        for name, amount in resources[side].fields.items():
            if is_device(name):
                main = with_field(main, ("resources", side, name), Null(gpu.origin))
                whole = whole if discards(gpu) else node_of({"name": name, "quantity": amount}, amount.origin)
    if type(gpu) is not Map or removes(gpu):
        return holder, main
    whole = Map({**whole.fields, **gpu.fields}, gpu.origin)
    if is_heeded(whole):
        main = with_field(main, ("resources", "limits", whole["name"].text), whole["quantity"])
    return with_field(holder, ["gpu"], whole), main
