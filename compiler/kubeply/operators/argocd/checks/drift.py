"""Values that a controller rewrites, so that the cluster never agrees with git."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from kubeply.checks.cluster import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import canonical_quantity
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import Rewriting
from kubeply.operators.argocd.syncing import dropped_switches

ARGOCD_DRIFT = Code(
    "argocd-drift",
    trigger="A synced object states what a controller rewrites: autoscaled `replicas`, a queued `suspend`, a "
    "quantity, or a zero value that it leaves out.",
    effect="The Application stays out of sync, and each sync undoes the controller's work.",
    fix="Remove the field. Write quantities as the API server does, as `build` always will.",
    versions="Argo CD, all",
)

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_RESPECT = "RespectIgnoreDifferences=true"


def drift_faults(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    suspend = (spec if "suspend" in spec else spec["runPolicy"])["suspend"]
    if manifest.metadata["labels"][_QUEUE_LABEL] and suspend.is_set and manifest.kind.name != "CronJob":
        message = "Kueue clears `suspend` to start the job, and Argo CD then sets it again"
        if not suspend:
            message = "Kueue sets `suspend` to hold the job back, and Argo CD then clears it again"
        yield ARGOCD_DRIFT.warning(suspend, message, help="remove it; Kueue suspends the job by itself")
    if (manifest.kind.group, manifest.kind.name) == ("argoproj.io", "Application"):
        for key in dropped_switches(spec["syncPolicy"], manifest.target):
            yield _dropped(spec["syncPolicy"]["automated"][key], key, "this version of Argo CD")
    if (rewriting := manifest.kind.trait(Rewriting)) and rewriting.applies(manifest):
        for keys, zero in rewriting.dropped(manifest):
            # A layer may need the value, to undo a lower one or a convenience; `argocd apps` has those ignored.
            if zero.origin.source.is_data or (len(keys) == 1 and keys[0] != "shutdownAfterJobFinishes"):
                yield _dropped(zero, keys[-1], "the operator")
        for pod in manifest.pods:
            for container in containers_of(pod.spec):
                yield from _respelt_quantities(container["resources"])


def count_faults(cluster: Manifest, world: World) -> Iterator[Finding]:
    if not (autoscaling := cluster.spec["enableInTreeAutoscaling"]):
        return
    if any(option.text == _RESPECT for option in cluster.target.sync_options):
        return  # its Application ignores these counts
    for index, group in enumerate(cluster.spec["workerGroupSpecs"]):
        is_scaled = "replicas" in group and group["minReplicas"].text != (group["maxReplicas"].text or None)
        if is_scaled and not any(_keeps_count(entry, index) for entry in _respected(cluster, world)):
            yield ARGOCD_DRIFT.warning(
                group["replicas"],
                "the autoscaler writes `replicas`, and each sync by Argo CD puts this value back",
                help="remove it; `minReplicas` sets the smallest size",
                also=[("autoscaling is turned on", autoscaling)],
            )


def _respected(manifest: Manifest, world: World) -> Iterator[Node]:
    """The entries of `ignoreDifferences` in sight under which a sync leaves this object's live values alone."""
    own = {"group": manifest.kind.group, "kind": manifest.kind.name}
    named = {"name": manifest.name.text, "namespace": manifest.metadata["namespace"].text}
    for spec in (each["spec"] for each in world.all("argoproj.io/Application")):
        if _RESPECT in (option.text for option in spec["syncPolicy"]["syncOptions"]):
            yield from (
                entry
                for entry in spec["ignoreDifferences"]
                if all(fnmatchcase(value, entry[key].text) for key, value in own.items())
                and all(not value or entry[key].text in ("", value) for key, value in named.items())
            )


def _keeps_count(entry: Node, index: int) -> bool:
    count = f"/spec/workerGroupSpecs/{index}/replicas/"
    jq = rf"\.workerGroupSpecs(\[({index})?\]\??(.*\.replicas)?)?\s*$"
    return (
        bool(entry["managedFieldsManagers"])
        or any(count.startswith(f"{pointer.text}/") for pointer in entry["jsonPointers"])
        or any(re.search(jq, expression.text) for expression in entry["jqPathExpressions"])
    )


def _dropped(zero: Node, key: str, who: str) -> Finding:
    message = f"{who} writes the object back without this `{key}`, which Argo CD shows as a difference for ever"
    return ARGOCD_DRIFT.warning(zero, message, help="remove it; it means the same as none")


@memoize
def _respelt_quantities(resources: Node) -> tuple[Finding, ...]:
    return tuple(
        ARGOCD_DRIFT.warning(
            amount,
            f"KubeRay writes this `{name}` back in another form, which Argo CD shows as a difference for ever",
            help=f'write `"{canonical}"`',
        )
        for side in ("requests", "limits")
        for name, amount in resources[side].fields.items()
        if (canonical := canonical_quantity(amount.text)) and canonical != amount.value
    )
