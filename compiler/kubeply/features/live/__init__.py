"""What needs a live cluster. It goes through the user's own `kubectl`, and never changes the cluster."""

from kubeply.features.live.pulling import Pulled, pull
from kubeply.features.live.verifying import verify

__all__ = ["Pulled", "pull", "verify"]
