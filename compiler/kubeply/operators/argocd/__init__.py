"""Argo CD, as it bears on the objects that it syncs."""

from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.syncing import Syncer
from kubeply.operators.argocd.syncing import KEPT, folder_faults, hook_of, options_of

OPERATOR = Operator(traits=[Checks(f"{__name__}.checks"), Syncer(hook_of, options_of, KEPT, folder_faults)])
