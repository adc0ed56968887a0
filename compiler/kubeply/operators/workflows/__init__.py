"""Argo Workflows. Its kinds are not described, and only the rights that its pods need are checked."""

from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator

OPERATOR = Operator(traits=[Checks(f"{__name__}.checks")])
