"""What Kubernetes itself refuses or gets wrong, in built-in kinds and in the pods that operators make."""

from kubeply.checks.kubernetes import (
    commands,
    containers,
    data,
    environment,
    jobs,
    metadata,
    pods,
    resources,
    schedules,
    scheduling,
    security,
    services,
    templates,
    volumes,
    workloads,
)

__all__ = [
    "commands",
    "containers",
    "data",
    "environment",
    "jobs",
    "metadata",
    "pods",
    "resources",
    "schedules",
    "scheduling",
    "security",
    "services",
    "templates",
    "volumes",
    "workloads",
]
