"""Compiles layered profiles into Kubernetes manifests."""

__version__ = "0.1.0"

from kubeply.linting import lint

__all__ = ["lint"]
