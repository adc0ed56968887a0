"""`fit`: for each sort of pod, which pools can take it and why the others cannot; then its quota and its queue."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kubeply.checks.cluster import World
from kubeply.checks.placement.judging.assessment import Assessment, assess
from kubeply.checks.placement.judging.reasons import reason
from kubeply.checks.placement.judging.wording import role_name, show_amount, show_pair
from kubeply.checks.placement.nodes.room import PoolRoom, Room, ceiling_of
from kubeply.checks.placement.queueing import Allowance
from kubeply.core.diagnostics import Diagnostic, KubeplyError
from kubeply.core.workers import Staged, paused_collector
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import diagnosed
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

if TYPE_CHECKING:
    from kubeply.language.launch import Launch
    from kubeply.language.project_index import Task
    from kubeply.language.rules.subjects import Outcome

Verdict = Literal["fits", "doubtful", "never", "unknown"]


@dataclass(frozen=True)
class PoolFit:
    """One pool, for one role. A count of None has no bound."""

    name: str
    nodes: int | None
    can_grow: bool  # `nodes` is the most that it may have
    per_node: int | None
    room: int | None  # how many of these pods it can hold
    reason: str  # why it can hold none


@dataclass(frozen=True)
class RoleFit:
    name: str  # empty in a kind with one sort of pod
    least: int
    most: int | None
    together: int  # how many must start at once
    requests: dict[str, str]  # of one pod, as the scheduler will see it
    pools: tuple[PoolFit, ...]  # those that can take it come first; empty where the inventory has no nodes
    room: int | None  # on all the pools
    held_back: str  # what bounds `room`, other than the pods' size


@dataclass(frozen=True)
class LimitFit:
    resource: str
    needed: str
    allowed: str
    fits: bool


@dataclass(frozen=True)
class QuotaFit:
    """A ResourceQuota, or a queue."""

    name: str
    limits: tuple[LimitFit, ...]
    is_known: bool = True  # False for a queue that is not in sight


@dataclass(frozen=True)
class WorkloadFit:
    name: str  # such as `RayJob/train`
    namespace: str
    verdict: Verdict
    reasons: tuple[str, ...]  # for any verdict but `fits`
    roles: tuple[RoleFit, ...]
    quotas: tuple[QuotaFit, ...]
    queues: tuple[QuotaFit, ...]


@dataclass(frozen=True)
class Fit:
    """One task on one cluster. `diagnostics` are those that `build` would give it, errors included."""

    cluster: str
    task: str
    workloads: tuple[WorkloadFit, ...]
    diagnostics: tuple[Diagnostic, ...]


def fit(compiler: Compiler, tasks: Sequence[str], cluster: str | None, launch: Launch) -> list[Fit]:
    selection, findings = compiler.select(tasks, cluster, launch)
    general = compiler.judge(diagnosed(findings), strict=False)
    try:
        diagnostics = compiler.compile(selection, [], with_yaml=False).diagnostics
    except KubeplyError as error:
        diagnostics = error.diagnostics
    by_task: defaultdict[str, list[Diagnostic]] = defaultdict(list)
    for diagnostic in (*general, *diagnostics):
        for affected in diagnostic.affects or [""]:
            by_task[affected].append(diagnostic)

    def work(task: Task) -> Staged[list[Fit]]:
        fits = []
        for each in selection.clusters_for(task):
            own, outcome = by_task[f"{each.name}/{task.key}"], compiler.pipeline.outcome(task, each)
            yield
            workloads = _workloads(*_running(compiler, outcome), own) if outcome else ()
            fits.append(Fit(each.name, task.key, tuple(workloads), (*by_task[""], *own)))
        return fits

    with paused_collector():
        for each in {cluster for task in selection.tasks for cluster in selection.clusters_for(task)}:
            compiler.world(each)  # once, and not in each worker
        found = compiler.for_each(work, selection.tasks, selection)
    return sorted((each for fits in found.values() for each in fits), key=lambda each: each.cluster)


def _running(compiler: Compiler, outcome: Outcome) -> tuple[list[Manifest], World]:
    """The task's objects, and those that its steps create."""
    manifests, world = compiler.whole_world(outcome)
    held = {each.node for each in manifests}
    made = (each.manifest for each in outcome.running if each.manifest not in held)
    return [*manifests, *(Manifest(each, outcome.plan.cluster.target, is_manual=True) for each in made)], world


def _workloads(manifests: Sequence[Manifest], world: World, told: Sequence[Diagnostic]) -> Iterator[WorkloadFit]:
    for manifest in manifests:
        found = assess(manifest, world)
        if found.requests_to_admit:
            name = label(manifest.node)
            own = [each for each in told if each.field.partition(" ")[0] in ("", name)]
            yield WorkloadFit(
                name,
                manifest.namespace,
                *_verdict(found, own),
                tuple(_roles(manifest, found)),
                tuple(_quotas(manifest, found)),
                tuple(QuotaFit(each.name, _limits(each.allowances), each.is_in_sight) for each in found.queued),
            )


def _verdict(found: Assessment, told: Sequence[Diagnostic]) -> tuple[Verdict, tuple[str, ...]]:
    """What a task allows is still so. Of the other checks, only an error bears on whether it will run."""
    errors = [each.message for each in found.findings if each.severity == "error"]
    if errors := errors + [each.message for each in told if each.severity == "error"]:
        return "never", tuple(dict.fromkeys(errors))
    if found.findings:
        return "doubtful", tuple(dict.fromkeys(each.message for each in found.findings))
    if any(each.is_elsewhere for each in found.queued):
        return "unknown", ("its queue sends it to another cluster",)
    if not found.rooms:
        return "unknown", ("the Cluster's `inventory` has no Node; `kubeply pull CLUSTER --inventory` saves them",)
    if not all(room.open for room in found.rooms):
        return "doubtful", ("it selects no node of this cluster, so it makes no pods",)
    if unknown := [each.pods.unknown for each in found.requests_to_admit if each.pods.unknown]:
        return "unknown", tuple(dict.fromkeys(unknown))
    if any(each.pods.is_partial for each in found.requests_to_admit):
        return "unknown", (
            "a runtime that is in no task or inventory completes its pods, so taints and defaults are not judged",
        )
    return "fits", ()


def _roles(manifest: Manifest, found: Assessment) -> Iterator[RoleFit]:
    for index, incoming in enumerate(found.requests_to_admit):
        pods, requests = incoming.pods, incoming.sizes.requests
        pools: tuple[PoolFit, ...] = ()
        most, why = math.inf, ""
        if found.rooms:
            room = found.rooms[index]
            pools = tuple(_pool(place, room) for place in (*room.open, *room.nearest()))
            most, why, _ = ceiling_of(pods, room, manifest.namespace)
        order = sorted(requests, key=lambda name: (name not in ("cpu", "memory"), name))
        shown = {name: show_amount(name, requests[name]) for name in order}
        name, together = role_name(pods.pod), found.together[index]
        yield RoleFit(name, pods.least, _count(pods.most), together, shown, pools, _count(most), why if most else "")


def _pool(place: PoolRoom, room: Room) -> PoolFit:
    pool, why = place.pool, reason(place, room) if place.obstacles else ""
    per_node = None if pool.is_unsized and not why else _count(place.per_node)
    return PoolFit(pool.name, _count(pool.count), pool.is_elastic, per_node, _count(place.seats), why)


def _count(number: float) -> int | None:
    return None if math.isinf(number) else int(number)


def _quotas(manifest: Manifest, found: Assessment) -> Iterator[QuotaFit]:
    """What is needed is that of the pods that must run at once, or of the largest one."""
    is_rolled_out = manifest.kind.group == "apps"
    counts = [each.pods.least for each in found.requests_to_admit] if is_rolled_out else found.together
    for quota in found.quotas:
        allowances = []
        for cap in quota.caps:
            needed = max(quota.needed(cap, counts), *(cap.use(each.sizes) for each in quota.requests_to_admit.values()))
            allowances += [Allowance(cap.key, needed, cap.most)] if needed else []
        if allowances:
            yield QuotaFit(quota.name, _limits(allowances))


def _limits(allowances: Sequence[Allowance]) -> tuple[LimitFit, ...]:
    return tuple(
        LimitFit(f"{name} ({part})" if part else name, *show_pair(name, needed, most), needed <= most)
        for name, needed, most, part in allowances
    )
