"""The operators that kubeply ships. Each is one package, whose `OPERATOR` is all that kubeply knows of it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from importlib import import_module

from kubeply.kube.catalogue import Catalogue, Offer, Operator


def _package(name: str) -> Callable[[], Operator]:
    return lambda: import_module(f"{__name__}.{name}").OPERATOR


OFFERS = [
    Offer(("kuberay",), ("ray.io",), _package("ray")),
    Offer(("training-operator", "mpi-operator"), ("kubeflow.org",), _package("kubeflow")),
    Offer(("trainer",), ("trainer.kubeflow.org",), _package("trainer")),
    Offer(("kueue",), ("kueue.x-k8s.io",), _package("kueue"), marks=("kueue.x-k8s.io",)),
    Offer(("argo-cd",), ("argoproj.io",), _package("argocd"), marks=("argocd.argoproj.io",)),
    Offer((), ("argoproj.io",), _package("workflows")),
    Offer(("jobset",), ("jobset.x-k8s.io",), _package("jobset"), is_opt_in=True),
    Offer(("lws",), ("leaderworkerset.x-k8s.io",), _package("lws"), is_opt_in=True),
    Offer(
        ("volcano",),
        ("batch.volcano.sh", "scheduling.volcano.sh"),
        _package("volcano"),
        ("scheduling.volcano.sh",),
        is_opt_in=True,
    ),
    Offer(("spark-operator",), ("sparkoperator.k8s.io",), _package("spark"), is_opt_in=True),
    Offer(("kserve",), ("serving.kserve.io",), _package("kserve"), is_opt_in=True),
]


def shipped_catalogue(listed: Collection[str] | None = None) -> Catalogue:
    """For a project whose Clusters list these operators; by default, with every operator active."""
    return Catalogue(tuple(OFFERS), listed)
