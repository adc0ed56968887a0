"""Kubeflow Trainer."""

from __future__ import annotations

from kubeply.checks.injection import PodInjection
from kubeply.checks.registry import Checks
from kubeply.core.nodes import ABSENT
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.dependents import Dependent
from kubeply.kube.inventory import Inventoried
from kubeply.kube.kinds import UNDESCRIBED, Kind
from kubeply.kube.live_pods import Observed
from kubeply.kube.pod_fields import LooseContainer
from kubeply.kube.syncing import job_health
from kubeply.language.importing import Importing
from kubeply.language.merge.differences import Comparing
from kubeply.language.merge.updates import Frozen, Immutable, Update, by_crd, set_in_both
from kubeply.language.workloads import Workload
from kubeply.operators.trainer.counting import pod_sets
from kubeply.operators.trainer.layout import TRAINER, TrainJobLayout
from kubeply.operators.trainer.overrides import OVERRIDE_FIELDS
from kubeply.operators.trainer.runtimes import GROUP, RUNTIME_KINDS

_PATCHED_POD = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*].template.spec.template.spec"
_PATCHED = ("containers", "imagePullSecrets", "initContainers", "securityContext", "serviceAccountName", "volumes")


def _is_under_way(update: Update) -> bool:
    return not update.old["spec"]["suspend"] and not update.new["spec"]["suspend"]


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
_INITIALIZERS = [LooseContainer(("spec", "initializer", key), f"{key}-initializer") for key in ("dataset", "model")]
_TRAIN_JOB = Workload(
    GROUP,
    "TrainJob",
    TrainJobLayout(TRAINER, containers=_INITIALIZERS),
    ("trainer",),
    is_batch=True,
    counting=Counting(pod_sets, count_field="spec.trainer.numNodes"),
    health=job_health("Complete"),
    immutable=_IMMUTABLE,
    rollout=None,
    traits=[
        Comparing(wrapping=frozenset([*OVERRIDE_FIELDS, "replicatedJobs"])),
        # The runtime may mount `/dev/shm`, and has the containers that an override only names.
        PodInjection(
            is_partial=True,
            mounts_shared_memory=True,
            decides_success=lambda job, pod: False,
            dependents=lambda job: [Dependent("Job", ABSENT)],
        ),
    ],
)
# A runtime has no roles, so layers reach all its pods alike. None of them runs until a TrainJob names it.
_OF_RUNTIMES = Counting(lambda runtime, neighbours: ()), PodInjection(is_partial=True)

OPERATOR = Operator(
    [
        _TRAIN_JOB,
        *(Kind(GROUP, name, UNDESCRIBED, traits=_OF_RUNTIMES) for name in RUNTIME_KINDS),
    ],
    traits=[
        Checks(f"{__name__}.checks"),
        Observed(f"{__name__}.live"),
        Importing(f"{__name__}.importing"),
        Inventoried([f"{kind.lower()}s.{GROUP}" for kind in RUNTIME_KINDS]),
    ],
)
