"""Argo CD, as it bears on the objects that it syncs."""

from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator

OPERATOR = Operator(traits=[Checks(f"{__name__}.checks")])
