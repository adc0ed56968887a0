"""What KubeRay does with a RayCluster, a RayJob or a RayService. Importing a module registers its checks."""

from kubeply.checks.ray import (  # noqa: F401
    capacity,
    cleanup,
    command,
    job,
    params,
    pods,
    ports,
    reconciler,
    scaling,
    service,
    submitter,
)
