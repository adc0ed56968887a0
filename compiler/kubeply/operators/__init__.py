"""The operators that kubeply ships. Each is one package, whose `OPERATOR` is all that kubeply knows of it."""

from __future__ import annotations

from collections.abc import Callable, Collection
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
    OperatorEntry((), ("argoproj.io",), _package("workflows")),
    OperatorEntry(("jobset",), ("jobset.x-k8s.io",), _package("jobset"), is_opt_in=True),
    OperatorEntry(("lws",), ("leaderworkerset.x-k8s.io",), _package("lws"), is_opt_in=True),
    OperatorEntry(
        ("volcano",),
        ("batch.volcano.sh", "scheduling.volcano.sh"),
        _package("volcano"),
        ("scheduling.volcano.sh",),
        is_opt_in=True,
    ),
    OperatorEntry(("spark-operator",), ("sparkoperator.k8s.io",), _package("spark"), is_opt_in=True),
    OperatorEntry(("kserve",), ("serving.kserve.io",), _package("kserve"), is_opt_in=True),
]


def shipped_catalogue(listed: Collection[str] | None = None) -> Catalogue:
    """For a project whose Clusters list these operators; by default, with every operator active."""
    return Catalogue(tuple(OPERATORS), listed)
