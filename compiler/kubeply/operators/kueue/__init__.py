"""Kueue, which queues the workloads of other operators."""

from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator

OPERATOR = Operator(traits=[Checks(f"{__name__}.checks")])
