"""The health of JobSets, LeaderWorkerSets and VolcanoJobs."""

import pytest
from test_argocd_health import conditions

from support.argocd import health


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
        ("batch.volcano.sh_Job", {"state": {"phase": "Running"}}, "Progressing"),
        ("batch.volcano.sh_Job", {"state": {"phase": "Completed"}}, "Healthy"),
        ("batch.volcano.sh_Job", {"state": {"phase": "Aborted"}}, "Suspended"),
        ("batch.volcano.sh_Job", {"state": {"phase": "Failed"}}, "Degraded"),
    ],
)
def test_health(kind, status, expected):
    assert health(kind, {"spec": {"replicas": 2}, "status": status})[0] == expected
