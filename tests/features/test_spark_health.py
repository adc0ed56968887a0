"""Argo CD has no check for a ScheduledSparkApplication, whose faults show only in its status."""

import pytest

from support.argocd import health


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ({"status": {"scheduleState": "Scheduled"}}, ("Healthy", "Scheduled")),
        ({"status": {"scheduleState": "FailedValidation", "reason": "no such zone"}}, ("Degraded", "no such zone")),
        ({"spec": {"suspend": True}, "status": {"scheduleState": "Scheduled"}}, ("Suspended", "Suspended")),
    ],
)
def test_a_schedules_health(manifest, expected):
    assert health("ScheduledSparkApplication", manifest) == expected
