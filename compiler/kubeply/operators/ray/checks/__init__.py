"""What KubeRay does with a RayCluster, a RayJob or a RayService. Importing a module registers its checks."""

from kubeply.operators.ray.checks import (  # noqa: F401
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
