"""Kubeflow Trainer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.registry import Checks
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting, PodSet, count_of
from kubeply.kube.kinds import Kind, Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import job_health
from kubeply.language.importing import Importing
from kubeply.language.merge.flattening import Flattening
from kubeply.language.merge.updates import Frozen, Immutable, Update, by_crd, set_in_both
from kubeply.operators.trainer.pod import lift_pod, lower_pod

_PATCHED_POD = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*].template.spec.template.spec"
_PATCHED = ("containers", "imagePullSecrets", "initContainers", "securityContext", "serviceAccountName", "volumes")


def _is_under_way(update: Update) -> bool:
    return not update.old["spec"]["suspend"] and not update.new["spec"]["suspend"]


def _pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    trainer = job.spec["trainer"]
    spec = node_of({"containers": [{"name": "node", "resources": trainer["resourcesPerNode"]}]}, trainer.origin)
    nodes = count_of(trainer["numNodes"], 1)
    pod = Pod("", "", (), ABSENT, node_of({"spec": spec}), spec, spec["containers"].first)
    yield PodSet(pod, nodes, nodes, bool(job.spec["suspend"]), gang=nodes)


_IMMUTABLE = Immutable(
    [
        *by_crd("trainer", (2, 0), "spec.runtimeRef", "spec.managedBy"),
        *by_crd("trainer", (2, 2), "spec.trainer", "spec.initializer", "spec.activeDeadlineSeconds"),
        *(
            Frozen(f"{_PATCHED_POD}.{key}", set_in_both, ("trainer", (2, 2)), shown=f"`{key}` in `spec.runtimePatches`")
            for key in _PATCHED
        ),
        Frozen("spec.podTemplateOverrides", _is_under_way, ("trainer", (2, 1)), is_by_webhook=True),
        Frozen("spec.runtimePatches", _is_under_way, ("trainer", (2, 2)), is_by_webhook=True),
    ]
)
_TRAITS = Flattening(lift_pod, lower_pod), Counting(_pod_sets), _IMMUTABLE, job_health("Complete")

OPERATOR = Operator(
    [Kind("trainer.kubeflow.org", "TrainJob", (), ("trainer",), is_batch=True, implied_main="node", traits=_TRAITS)],
    traits=[Checks(f"{__name__}.checks"), Importing(f"{__name__}.importing")],
)
