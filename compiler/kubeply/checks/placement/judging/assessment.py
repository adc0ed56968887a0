"""One workload, through admission, its queue and the scheduler. The checks report from this, and `fit` shows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.checks.cluster import Objects, World
from kubeply.checks.injection import injection_of
from kubeply.checks.placement.admission.limit_ranges import limit_range_faults, possible_defaults
from kubeply.checks.placement.admission.meshes import injected, injection_into, sidecar_faults
from kubeply.checks.placement.admission.pod_security import enforced_in, pod_security_faults
from kubeply.checks.placement.admission.quotas import Quota, quota_faults, quotas_on
from kubeply.checks.placement.admission.requests import AdmissionRequest, runtime_class_faults
from kubeply.checks.placement.admission.sizes import NO_DEFAULTS, Defaults
from kubeply.checks.placement.codes import ROLLOUT_HAS_NO_ROOM
from kubeply.checks.placement.judging.gangs import Crowd
from kubeply.checks.placement.judging.placing import room_of
from kubeply.checks.placement.judging.reasons import unschedulable
from kubeply.checks.placement.namespaces import RUNTIME_CLASS, NamespaceState, namespace_state
from kubeply.checks.placement.nodes.matching import Sort
from kubeply.checks.placement.nodes.pools import fleet_of
from kubeply.checks.placement.nodes.room import Room, ceiling_of
from kubeply.checks.placement.queueing import Queued, queueings
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.kube.counting import Counting, PodSet, pod_sets, share_of
from kubeply.kube.manifest import Manifest


class Assessment(NamedTuple):
    """The first three lists have an item for each sort of pod, but `rooms` is empty where nodes are not judged."""

    requests_to_admit: Sequence[AdmissionRequest]
    together: Sequence[int]  # how many must start together
    rooms: Sequence[Room]
    quotas: Sequence[Quota]
    queued: Sequence[Queued]
    findings: Sequence[Finding]


def assess(manifest: Manifest, world: World) -> Assessment:
    is_partial = injection_of(manifest.kind).is_partial and not manifest.kind.trait(Counting)
    sets = [
        pods._replace(is_partial=True) if is_partial else pods
        for pods in pod_sets(manifest, world.neighbours(manifest))
        if pods.most and pods.pod.spec["containers"].items
    ]
    if not sets:
        return Assessment((), (), (), (), (), ())
    setting = namespace_state(manifest.namespace, world)
    tried = [(_assess(manifest, sets, each, setting, world), each) for each in possible_defaults(setting.ranges)]
    plain, defaults = min(tried, key=lambda each: len(each[0].findings))
    assessment = _with_meshes(plain, manifest, sets, defaults, setting, world)
    if manifest.kind.is_described:
        return assessment
    note = f"kubeply does not know what the operator of a {manifest.kind.name} adds to its pods"
    return assessment._replace(findings=[_likely(finding, note) for finding in assessment.findings])


def _likely(finding: Finding, why: str) -> Finding:
    return finding._replace(severity="warning", note="; ".join(filter(None, (finding.note, why))))


def _with_meshes(
    plain: Assessment,
    manifest: Manifest,
    sets: Sequence[PodSet],
    defaults: Defaults,
    setting: NamespaceState,
    world: World,
) -> Assessment:
    """What goes wrong only once a mesh has added its containers depends on how that is set up."""
    injections = [injection_into(pods.pod, setting.namespace) for pods in sets]
    if not (first := next(filter(None, injections), None)):
        return plain

    def has_daemon(name: str) -> bool:
        return world.get("apps/DaemonSet", name).is_set

    pairs = list(zip(sets, injections, strict=True))
    meshed = _assess(
        manifest, [injected(pods, its, has_daemon) if its else pods for pods, its in pairs], defaults, setting, world
    )
    known = {(finding.code, finding.role) for finding in plain.findings}
    note = f"this includes the containers that {first.mesh.name} injects by default"
    findings = [*plain.findings]
    findings += (_likely(each, note) for each in meshed.findings if (each.code, each.role) not in known)
    for pods, injection in pairs:
        if injection and manifest.kind.is_batch and injection_of(manifest.kind).decides_success(manifest, pods.pod):
            findings += () if pods.is_partial else sidecar_faults(pods.pod, injection, manifest.target.kubernetes)
    return meshed._replace(findings=findings)


def _assess(
    manifest: Manifest, sets: Sequence[PodSet], defaults: Defaults, setting: NamespaceState, world: World
) -> Assessment:
    requests_to_admit = [
        AdmissionRequest.of(
            pods,
            NO_DEFAULTS if pods.is_partial else defaults,
            world.get(RUNTIME_CLASS, pods.pod.spec["runtimeClassName"].text),
        )
        for pods in sets
    ]
    quotas: list[Quota] = []
    if setting.quotas:
        quotas += quotas_on(
            requests_to_admit, setting.quotas, _default_priority(world.all("scheduling.k8s.io/PriorityClass"))
        )
    verdicts = (each.admit(manifest, requests_to_admit, world) for each in queueings(manifest, world))
    queued = [each for each in verdicts if each]
    together = next((each.together for each in queued if each.together), [pods.gang for pods in sets])
    findings = [finding for each in queued for finding in each.findings]
    if any(each.is_elsewhere for each in queued):
        return Assessment(requests_to_admit, together, (), (), queued, findings)
    rooms, unplaced = _placed(manifest, requests_to_admit, queued, setting, world)
    refusals = [*_refusals(manifest, requests_to_admit, quotas, setting), *unplaced]
    if not refusals and not findings and not any(pods.unknown for pods in sets):
        if manifest.kind.name != "DaemonSet":
            findings += Crowd(manifest, requests_to_admit, rooms, quotas).faults(together)
        elif rooms:
            findings += _daemon_surge(manifest, requests_to_admit[0], rooms[0])
    return Assessment(requests_to_admit, together, rooms, quotas, queued, refusals + findings)


@memoize
def _default_priority(classes: Objects) -> str:
    defaults = (each for each in classes if each["globalDefault"].value is True)
    lowest = min(defaults, key=lambda each: each["value"].integer or 0, default=None)
    return lowest["metadata"]["name"].text if lowest else ""


def _refusals(
    manifest: Manifest, requests_to_admit: Sequence[AdmissionRequest], quotas: Sequence[Quota], setting: NamespaceState
) -> Iterator[Finding]:
    standard = enforced_in(setting.namespace, manifest.target.kubernetes)
    for incoming in requests_to_admit:
        if incoming.runtime:
            yield from runtime_class_faults(incoming)
        if setting.ranges:
            yield from limit_range_faults(incoming, setting.ranges)
        if standard:
            yield from pod_security_faults(incoming, standard)
    for quota in quotas:
        yield from quota_faults(quota)


def _placed(
    manifest: Manifest,
    requests_to_admit: Sequence[AdmissionRequest],
    queued: Sequence[Queued],
    setting: NamespaceState,
    world: World,
) -> tuple[list[Room], list[Finding]]:
    if not setting.knows_pools:
        return [], []
    fleet = fleet_of(setting.nodes, setting.node_pools)
    is_known = all(each.is_known for each in queued)
    steerings = next((each.steerings for each in queued if each.steerings), {})
    rooms, findings = [], []
    for index, incoming in enumerate(requests_to_admit):
        room = room_of(incoming, fleet, setting, world, steerings.get(index, ()) if is_known else None)
        rooms.append(room)
        if room.has_nodes(1) or (incoming.runtime and any(runtime_class_faults(incoming))):
            continue
        finding = unschedulable(incoming, room)
        if manifest.kind.name == "DaemonSet":
            # One that is for nodes that this cluster lacks makes no pods, and is often meant to.
            if max(each.sort for each in room.nearest()[0].obstacles) < Sort.SELECTOR:
                findings.append(finding._replace(severity="warning"))
        elif setting.knows_nodes:
            findings.append(finding)
        else:
            findings.append(_likely(finding, "the inventory has NodePools but no Node, so there may be other pools"))
    return rooms, findings


def _daemon_surge(manifest: Manifest, incoming: AdmissionRequest, room: Room) -> Iterator[Finding]:
    """A DaemonSet that surges runs its old and new pods on the same node."""
    strategy = manifest.spec["updateStrategy"]
    surge = strategy["rollingUpdate"]["maxSurge"]
    is_surging = strategy["type"].text != "OnDelete" and share_of(surge, 100, "0", rounds_up=True)
    if is_surging and room.open and all(place.per_node == 1 for place in room.open):
        ceiling = ceiling_of(incoming.pods, room, manifest.namespace)
        yield ROLLOUT_HAS_NO_ROOM.warning(
            surge,
            "an update starts each new pod beside the old one, but no node can hold both",
            help="set `maxSurge: 0` and `maxUnavailable: 1`",
            also=[(ceiling.why, ceiling.at)] if ceiling.why else [],
        )
