"""Reads from a pod, and from what it names, where it may run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubeply.checks.cluster import World
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.namespaces import NamespaceState
from kubeply.checks.placement.nodes.matching import REQUIRED, NodeConstraints, matches
from kubeply.checks.placement.nodes.pools import Fleet
from kubeply.checks.placement.nodes.room import Room, footprint_of, room_for, spread_constraints
from kubeply.checks.placement.queueing import Steering
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.resources import is_extended, is_part_of_a_gpu

_DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
_DEVICE_CLASS = "resource.k8s.io/DeviceClass"


def room_of(
    incoming: AdmissionRequest,
    fleet: Fleet,
    setting: NamespaceState,
    world: World,
    steerings: Sequence[Steering] | None,
) -> Room:
    """`steerings` is None where a queue that is not in sight may add anything."""
    spec, scheduling = incoming.spec, incoming.runtime["scheduling"]
    annotations = setting.namespace["metadata"]["annotations"]
    namespace, affinity = setting.name, spec["affinity"]
    requests = {name: amount for name, amount in incoming.sizes.requests.items() if _is_counted(name, fleet, world)}
    terms = [*affinity["podAffinity"][REQUIRED].items, *spread_constraints(spec)]
    keys = [term["topologyKey"] for term in terms]
    if incoming.pods.exclusive:
        keys.append(incoming.pods.exclusive.key)
    volumes = _volume_affinities(spec, world, namespace) if setting.knows_volumes else ()
    has_unseen_class = bool(spec["runtimeClassName"]) and not incoming.runtime
    own = NodeConstraints(
        (spec["nodeSelector"], scheduling["nodeSelector"]),
        (affinity["nodeAffinity"][REQUIRED], *volumes),
        (spec["tolerations"], scheduling["tolerations"], _parsed(annotations[_DEFAULT_TOLERATIONS])),
        () if spec["nodeName"] else tuple(keys),
        spec["nodeName"],
        frozenset(filter(is_extended, incoming.sizes.requests)) if fleet.tolerates_devices else frozenset(),
        incoming.pods.is_partial or has_unseen_class or steerings is None,
    )
    choices = tuple(
        own._replace(selectors=own.selectors + each.selectors, tolerations=own.tolerations + each.tolerations)
        for each in steerings or ()
    )
    return room_for(matches(fleet, choices or (own,)), footprint_of(incoming.pod, requests, namespace))


def _is_counted(name: str, fleet: Fleet, world: World) -> bool:
    """Some resources are met by a scheduler's extension or by a DRA driver, and no Node lists them."""
    if "/" not in name:
        return True
    return not world.recall(_is_served_by_a_driver, name) and (name in fleet.resources or not is_part_of_a_gpu(name))


def _is_served_by_a_driver(name: str, world: World) -> bool:
    named = (each["spec"]["extendedResourceName"].text for each in world.all(_DEVICE_CLASS))
    return name.startswith("deviceclass.resource.kubernetes.io/") or name in named


def _volume_affinities(spec: Node, world: World, namespace: str) -> Iterator[Node]:
    for volume in spec["volumes"].items:
        if name := volume["persistentVolumeClaim"]["claimName"].text:
            bound = world.get("PersistentVolumeClaim", name, namespace)["spec"]["volumeName"].text
            if required := world.get("PersistentVolume", bound).at("spec", "nodeAffinity", "required"):
                yield required


@memoize
def _parsed(annotation: Node) -> Node:
    with suppress(ValueError, RecursionError):
        return node_of(json.loads(annotation.text), annotation.origin)
    return ABSENT
