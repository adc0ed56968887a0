"""What Argo CD needs to sync a project: Applications, health checks and a config management plugin."""

from kubeply.features.argocd.apps import Applications, applications
from kubeply.features.argocd.health import health_checks

__all__ = ["Applications", "applications", "health_checks"]
