"""The operators that kubeply ships. Each is one package, whose `OPERATOR` is all that kubeply knows of it."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from kubeply.kube.catalogue import Catalogue, Operator, OperatorEntry


def _package(name: str) -> Callable[[], Operator]:
    return lambda: import_module(f"{__name__}.{name}").OPERATOR


OPERATORS = [
    OperatorEntry(("kuberay",), ("ray.io",), _package("ray")),
    OperatorEntry(("training-operator", "mpi-operator"), ("kubeflow.org",), _package("kubeflow")),
    OperatorEntry(("trainer",), ("trainer.kubeflow.org",), _package("trainer")),
    OperatorEntry(("kueue",), ("kueue.x-k8s.io",), _package("kueue"), marks=("kueue.x-k8s.io",)),
    OperatorEntry(("argo-cd",), ("argoproj.io",), _package("argocd"), marks=("argocd.argoproj.io",)),
    OperatorEntry(("argo-workflows",), ("argoproj.io",), _package("workflows")),
    OperatorEntry(("jobset",), ("jobset.x-k8s.io",), _package("jobset")),
    OperatorEntry(("lws",), ("leaderworkerset.x-k8s.io",), _package("lws")),
    OperatorEntry(
        ("volcano",),
        ("batch.volcano.sh", "scheduling.volcano.sh"),
        _package("volcano"),
        ("scheduling.volcano.sh", "scheduling.k8s.io"),
    ),
    OperatorEntry(("spark-operator",), ("sparkoperator.k8s.io",), _package("spark")),
    OperatorEntry(("kserve",), ("serving.kserve.io",), _package("kserve")),
]


def shipped_catalogue() -> Catalogue:
    return Catalogue(tuple(OPERATORS))
