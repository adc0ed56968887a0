"""What training-operator and mpi-operator do with Kubeflow's jobs. Importing a module registers its checks."""

from kubeply.operators.kubeflow.checks import mpi, pytorch, roles, running

__all__ = ["mpi", "pytorch", "roles", "running"]
