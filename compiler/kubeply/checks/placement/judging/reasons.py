"""Why a pool cannot take a pod, in words; and the finding for a pod that none can take."""

from __future__ import annotations

from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.codes import UNSCHEDULABLE
from kubeply.checks.placement.judging.wording import show_pair, the_pod
from kubeply.checks.placement.nodes.matching import Obstacle, Sort
from kubeply.checks.placement.nodes.pools import MAX_NODES, NODE_NAME, Pool, Taint
from kubeply.checks.placement.nodes.room import PoolRoom, Room, on_one_node
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.nodes import Node, Origin, walk
from kubeply.kube.labels import Requirement

_MOST_NOTES = 3


def reason(place: PoolRoom, room: Room) -> str:
    """The weightiest of a pool's obstacles, and any others of the same sort."""
    weightiest = max(each.sort for each in place.obstacles)
    alike = [each for each in place.obstacles if each.sort == weightiest]
    if weightiest is Sort.TAINT and len(alike) > 1:
        return f"needs tolerations for the taints {' and '.join(str(each.what) for each in alike)}"
    return "; ".join(_words(each, place.pool, room) for each in alike)


def _words(obstacle: Obstacle, pool: Pool, room: Room) -> str:
    sort, what = obstacle
    if isinstance(what, Taint):
        return f"needs a toleration for the taint {what}"
    if isinstance(what, Requirement):
        if sort is Sort.TOPOLOGY:
            return f"has no label {what.key}, which the pod's topology spread or affinity uses"
        if what.key == NODE_NAME:
            return f"is {'ruled out' if what.operator == 'NotIn' else 'not chosen'} by the pod's node name"
        if (key := pool.reads(what.key)) in pool.labels:
            wanted = f"not {' or '.join(what.values)}" if what.operator == "In" else f"and the pod wants {what}"
            return f"has {key}={pool.labels[key]}, {wanted}"
        if offered := pool.requirements.get(key):
            return f"makes nodes with {offered[0]}, and the pod wants {what}"
        return f"has no label {what.key}" + (f", and the pod wants {what}" if what.values else "")
    if sort is Sort.EMPTY:
        return "may make no nodes" if pool.is_unsized else f"has `{MAX_NODES}` at 0"
    if sort is Sort.DEVICE:
        return f"makes no node with {what}" if pool.is_unsized else f"has no {what}"
    most = on_one_node(pool, what)
    has, needs = show_pair(what, most, dict(room.footprint)[what])
    verb = "makes nodes with at most" if most < pool.has(what) else "is limited to" if pool.is_unsized else "has"
    return f"{verb} {has} of {what}, and the pod needs {needs}"


def unschedulable(incoming: AdmissionRequest, room: Room) -> Finding:
    """It points at what keeps the pod off the pool that comes nearest."""
    first, *others = room.nearest()
    obstacle = max(first.obstacles, key=lambda each: (each.sort, _is_everywhere(each, room)))
    pool, what, note = first.pool, obstacle.what, ""
    cause = f"the nearest, `{pool.name}`, {reason(first, room)}"
    also: list[tuple[str, Node | Origin]] = [(f"`{pool.name}` is described", pool.node)]
    if isinstance(what, Taint):
        at = _what_sends_it_there(incoming, room)
        help = f"if the pod belongs there, add `{{key: {what.key}, operator: Exists}}` to its `tolerations`"
    elif isinstance(what, Requirement):
        at, help = what.at, _selector_help(what, room)
        if _is_everywhere(obstacle, room):
            cause, also, others = f"none has `{what}`" if what.operator == "In" else f"none meets `{what}`", [], []
        is_exclusive = incoming.pods.exclusive and at is incoming.pods.exclusive.key
        if not (
            is_exclusive or any(node is at for node in walk(incoming.spec))
        ):  # a class, a flavor or a volume asks for it
            also.insert(0, (f"`{what}` is asked for", at))
            at = incoming.spec["runtimeClassName"] or _what_sends_it_there(incoming, room)
    elif obstacle.sort is Sort.EMPTY:
        at, help = _what_sends_it_there(incoming, room), "let that pool have nodes"
    else:
        at, note = incoming.place_of("requests", what), incoming.sizes.makeup("requests", what)
        help = "ask for less: a node offers pods only its `allocatable`, which is less than its size"
        if obstacle.sort is Sort.DEVICE:
            known = {name for place in room.places for name in place.pool.allocatable if "/" in name}
            help = "select a pool that has it" if what in known else did_you_mean(what, known, or_list="the pools have")
    also += (
        (f"`{each.pool.name}` {reason(each, room)}, as described", each.pool.node) for each in others[:_MOST_NOTES]
    )
    message = f"no pool can take {the_pod(incoming.pod)}: {cause}"
    help = help or "if the cluster has a pool for it, add that to the inventory"
    return UNSCHEDULABLE.error(at, message, help=help, note=note, also=also, role=incoming.pod.role)


def _is_everywhere(obstacle: Obstacle, room: Room) -> bool:
    return all(obstacle in place.obstacles for place in room.places)


def _what_sends_it_there(incoming: AdmissionRequest, room: Room) -> Node:
    """What keeps the pod off the other pools, which is what its author chose; or else its tolerations."""
    spec = incoming.spec
    own = set(walk(spec))
    elsewhere = [each for place in room.places for each in place.obstacles]
    for each in elsewhere:
        if isinstance(each.what, Requirement) and each.what.at in own:
            return each.what.at
    for each in elsewhere:
        if each.sort is Sort.DEVICE:
            return incoming.place_of("requests", str(each.what))
    return spec["tolerations"] or spec


def _selector_help(wanted: Requirement, room: Room) -> str:
    pools = [place.pool for place in room.places]
    values = {pool.labels[wanted.key] for pool in pools if wanted.key in pool.labels}
    values |= {
        value
        for pool in pools
        for each in pool.requirements.get(pool.reads(wanted.key), ())
        for value in (each.values if each.operator == "In" else ())
    }
    if not values:
        return did_you_mean(wanted.key, {key for pool in pools for key in (*pool.labels, *pool.requirements)})
    shown = ", ".join(f"`{value}`" for value in sorted(values)[:12])
    return f"the pools have `{wanted.key}` as {shown}"
