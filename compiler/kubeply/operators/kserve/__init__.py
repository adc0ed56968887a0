"""KServe."""

from kubeply.kube.catalogue import Operator

OPERATOR = Operator()
