"""Moves what a patch says of the driver and the executors into pod templates."""

from __future__ import annotations

from functools import partial

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Scalar, Seq, node_of, with_field, without
from kubeply.kube.kinds import Role
from kubeply.kube.pod_fields import gathered
from kubeply.language.evaluate.patches import discards, removes, says_something
from kubeply.language.merge.lifting import Below, Lifted, beside_main
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import Slot
from kubeply.operators.spark.fields import IN_BOTH, IN_MAIN, IN_POD, is_device, is_heeded

_LIFTED = frozenset(key for (key,) in (*IN_POD, *IN_MAIN))


def general_pod(application: Node, role: Role) -> Node:
    """What the application's own fields give one role's pod."""
    secrets = application["imagePullSecrets"]
    if secrets.items:
        named = [node_of({"name": item}, item.origin) if type(item) is Scalar else item for item in secrets.items]
        application = with_field(application, ["imagePullSecrets"], Seq(named, secrets.origin))
    return IN_BOTH.gathered(application, role.main)


@memoize
def lift_general(patch: Node, roles: tuple[Role, ...]) -> Lifted:
    rest, pods = ABSENT, dict[Slot, Node]()
    for role in roles:
        if (pod := general_pod(patch.at(*role.holder[:-1]), role)).is_set:
            rest, pods[role, ""] = with_field(rest, role.holder, Map({}, pod.origin)), pod
    return Lifted(rest, pods)


def lift(patch: Node, roles: tuple[Role, ...], below: Below) -> Lifted:
    pods: dict[Slot, Node] = {}
    for role in roles:
        application, holder = patch.at(*role.holder[:-1]), patch.at(*role.holder)
        if type(holder) is Map and not removes(holder):
            # What discards the lower layers also discards what `lift_general` made of this very patch.
            is_fresh = any(discards(patch.at(*role.holder[:depth])) for depth in range(len(role.holder) + 1))
            rest, pods[role, ""] = _lifted(holder, role, general_pod(application, role) if is_fresh else ABSENT, below)
            patch = with_field(patch, role.holder, rest)
    return Lifted(patch, pods)


def _lifted(holder: Node, role: Role, general: Node, below: Below) -> tuple[Node, Node]:
    main = gathered(holder, IN_MAIN, general["spec"]["containers"].first or node_of({"name": role.main}, holder.origin))
    if says_something(holder["gpu"]):
        holder, main = _with_device(holder, main, below(role))
    # An empty or ill-formed list stays where it is, to come out as it went in.
    sidecars = holder["sidecars"]
    containers = beside_main(main, sidecars, partial(below, role))
    template = with_field(gathered(holder, IN_POD, general), ("spec", "containers"), containers)
    rest = without(holder, _LIFTED | {"sidecars"} if sidecars.items else _LIFTED)
    return rest, template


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
