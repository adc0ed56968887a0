"""Disruption budgets that let no pod be evicted, so that no node that holds one can be drained."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from kubeply.checks.cluster.index import pod_labels
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.selectors import BUDGET, MOST_MATCHES, selecting
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.kube.counting import pod_sets, share_of
from kubeply.kube.kinds import Pod
from kubeply.kube.labels import selects
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

BLOCKS_DRAINS = Code(
    "blocks-drains",
    trigger="A PodDisruptionBudget lets none of a service's pods be evicted, or two budgets select one pod.",
    effect="No node that holds such a pod can be drained, so upgrades and scale-downs hang.",
    fix="Use `maxUnavailable: 1`, run more replicas, or keep one budget.",
)


@cluster_check([BUDGET])
def budget_allows_an_eviction(manifest: Manifest, world: World) -> Iterator[Finding]:
    spec = manifest.spec
    if not spec["selector"].is_set:
        return
    selected = list(islice(world.selected(spec["selector"], manifest.namespace), MOST_MATCHES))
    # A job that is guarded until it ends is meant to be, and a DaemonSet's pods are never drained.
    kinds = [owner.kind for owner, _ in selected]
    if not 0 < len(selected) < MOST_MATCHES or any(kind.is_batch or kind.name == "DaemonSet" for kind in kinds):
        return
    yield from _overlap(manifest, *selected[0], world)
    total = 0
    for owner in dict.fromkeys(owner for owner, _ in selected):
        chosen = {pod.path for each, pod in selected if each is owner}
        for each in pod_sets(owner, world.neighbours(owner)):
            if each.unknown:
                return
            total += each.least * (each.pod.path in chosen)
    at = spec["maxUnavailable"] if "maxUnavailable" in spec else spec["minAvailable"]
    share = share_of(at, total, "0", rounds_up=True)
    if total and at.is_set and (share == 0 if "maxUnavailable" in spec else share >= total) and world.is_whole():
        owner = selected[0][0]
        pods = "the only pod" if total == 1 else f"any of the {total} pods"
        yield BLOCKS_DRAINS.warning(
            at,
            f"this never lets {pods} of `{label(owner.node)}` be evicted, so no node that holds one can be drained",
            help="write `maxUnavailable: 1`" + (" instead, or run more replicas" if "minAvailable" in spec else ""),
            also=[("the workload is", owner.name)],
        )


def _overlap(budget: Manifest, owner: Manifest, pod: Pod, world: World) -> Iterator[Finding]:
    labels = pod_labels(owner, pod)
    for other in selecting(world, BUDGET, labels, budget.namespace):
        if label(other) != label(budget.node) and selects(other["spec"]["selector"], labels):
            yield BLOCKS_DRAINS.warning(
                budget.spec["selector"],
                f"`{label(other)}` also selects the pods of `{label(owner.node)}`, and a pod with two budgets cannot "
                "be evicted",
                help="keep one budget for these pods",
                also=[("the other is", other["metadata"]["name"])],
            )
            return
