"""The health of JobSets, LeaderWorkerSets and VolcanoJobs."""

import pytest
from test_argocd_health import conditions, health


@pytest.mark.parametrize(
    ("kind", "status", "expected"),
    [
        ("JobSet", conditions("Completed"), "Healthy"),
        ("JobSet", conditions("Failed"), "Degraded"),
        ("JobSet", conditions("Suspended"), "Suspended"),
        ("JobSet", conditions("Suspended=False", "RestartingJobSet"), "Progressing"),
        ("LeaderWorkerSet", conditions("Available") | {"readyReplicas": 2}, "Healthy"),
        ("LeaderWorkerSet", conditions("Available") | {"readyReplicas": 1}, "Progressing"),
        ("LeaderWorkerSet", conditions("Available", "UpdateInProgress") | {"readyReplicas": 2}, "Progressing"),
        ("Job", {"state": {"phase": "Running"}}, "Progressing"),
        ("Job", {"state": {"phase": "Completed"}}, "Healthy"),
        ("Job", {"state": {"phase": "Aborted"}}, "Suspended"),
        ("Job", {"state": {"phase": "Failed"}}, "Degraded"),
    ],
)
def test_health(kind, status, expected):
    assert health(kind, {"spec": {"replicas": 2}, "status": status}, library="")[0] == expected
