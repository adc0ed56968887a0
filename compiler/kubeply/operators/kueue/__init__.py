"""Kueue, which queues the workloads of other operators."""

from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.live_pods import Observed
from kubeply.kube.syncing import Drift
from kubeply.operators.kueue.queueing import INVENTORIED, OUTLINE, QUEUEING
from kubeply.operators.kueue.syncing import written_by_kueue

OPERATOR = Operator(
    traits=[
        Checks(f"{__name__}.checks"),
        Observed(f"{__name__}.live"),
        Drift(written_by_kueue),
        QUEUEING,
        INVENTORIED,
        OUTLINE,
    ]
)
