"""Each row changes a sound workload, and gives all that `lint` then says under the versions given."""

import pytest

from support.workloads import DELETE, JOB, PYTORCH_JOB, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, manifest, ray_group, said

LABEL = "kueue.x-k8s.io/queue-name"
QUEUED = {f"metadata labels {LABEL}": "team"}
BYPASSED = f"error kueue-bypassed {LABEL}"
AUTOSCALED = QUEUED | {"spec enableInTreeAutoscaling": True}
ELASTIC = AUTOSCALED | {"metadata annotations kueue.x-k8s.io/elastic-job": "true"}
SELECTED = QUEUED | {"spec rayClusterSpec": DELETE, "spec clusterSelector": {"ray.io/cluster": "big"}}
CRON_JOB = manifest("batch/v1", "CronJob", {"schedule": "@daily", "jobTemplate": {"spec": JOB["spec"]}})


def groups(count):
    return [ray_group(f"g{index}") for index in range(count)]


ROWS = [
    (JOB, QUEUED, {}, ""),
    (JOB, {f"spec template metadata labels {LABEL}": "team"}, {}, BYPASSED),
    (JOB, QUEUED | {f"spec template metadata labels {LABEL}": "team"}, {}, ""),
    (JOB, {f"metadata labels {LABEL}": "Team_A"}, {}, f"error kueue-refused {LABEL}"),
    (CRON_JOB, QUEUED, {}, f"warning kueue-bypassed {LABEL}"),
    (CRON_JOB, {f"spec jobTemplate metadata labels {LABEL}": "team"}, {}, ""),
    (PYTORCH_JOB, QUEUED, {"training-operator": "1.6"}, BYPASSED),
    (PYTORCH_JOB, QUEUED, {"training-operator": "1.7"}, ""),
    (RAY_CLUSTER, QUEUED, {"kuberay": "1.0"}, BYPASSED),
    (RAY_CLUSTER, QUEUED, {"kuberay": "1.1"}, ""),
    (RAY_SERVICE, QUEUED, {"kueue": "0.16"}, BYPASSED),
    (RAY_SERVICE, QUEUED, {"kueue": "0.17"}, ""),
    (RAY_JOB, QUEUED, {}, ""),
    (
        RAY_JOB,
        QUEUED | {"spec shutdownAfterJobFinishes": False},
        {},
        "error kueue-refused shutdownAfterJobFinishes, warning ray-no-shutdown shutdownAfterJobFinishes",
    ),
    (RAY_JOB, SELECTED, {"kueue": "0.14"}, "error kueue-refused clusterSelector"),
    (RAY_JOB, SELECTED, {"kueue": "0.15"}, f"warning kueue-bypassed {LABEL}"),
    (RAY_CLUSTER, AUTOSCALED, {}, "error kueue-refused enableInTreeAutoscaling"),
    (RAY_CLUSTER, ELASTIC, {"kueue": "0.13"}, "error kueue-refused enableInTreeAutoscaling"),
    (RAY_CLUSTER, ELASTIC, {"kueue": "0.14"}, ""),
    (RAY_CLUSTER, QUEUED | {"spec workerGroupSpecs": groups(7)}, {"kueue": "0.17"}, ""),
    (RAY_CLUSTER, QUEUED | {"spec workerGroupSpecs": groups(8)}, {"kueue": "0.17"}, "error kueue-refused -"),
    (RAY_CLUSTER, QUEUED | {"spec workerGroupSpecs": groups(8)}, {"kueue": "0.18"}, ""),
    (RAY_JOB, QUEUED | {"spec rayClusterSpec workerGroupSpecs": groups(7)}, {"kueue": "0.17"}, "error kueue-refused -"),
    (RAY_CLUSTER, QUEUED | {"spec workerGroupSpecs 0 groupName": "head"}, {}, "error kueue-refused groupName"),
    (RAY_CLUSTER, {"spec workerGroupSpecs 0 groupName": "head"}, {}, ""),
]


@pytest.mark.parametrize(("base", "changes", "operators", "expected"), ROWS)
def test_queued_workload(base, changes, operators, expected):
    assert said(base, changes, operators) == expected
