"""The Spark operator."""

from kubeply.kube.catalogue import Operator

OPERATOR = Operator()
