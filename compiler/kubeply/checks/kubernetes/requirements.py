"""Moved to `kubeply.checks.requirements`."""

from kubeply.checks.requirements import *  # noqa: F403
