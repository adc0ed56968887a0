"""Each row changes a sound workload, and gives all that `lint` then says under the versions given."""

import pytest

from support.workloads import (
    DELETE,
    JOB,
    MPI_JOB,
    PYTORCH_JOB,
    RAY_CLUSTER,
    RAY_JOB,
    RAY_SERVICE,
    changed,
    diagnostics,
    manifest,
    ray_group,
    said,
    template,
)

LABEL = "kueue.x-k8s.io/queue-name"
QUEUED = {f"metadata labels {LABEL}": "team"}
BYPASSED = f"error kueue-bypassed {LABEL}"
MAYBE_BYPASSED = f"warning kueue-bypassed {LABEL}"
ON_PODS = {f"spec template metadata labels {LABEL}": "team"}
TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
_LABELLED = {"metadata": {"labels": {"app": "a"}}, **template("main")}
DEPLOYMENT = manifest("apps/v1", "Deployment", {"selector": {"matchLabels": {"app": "a"}}, "template": _LABELLED})
_GROUP = {"size": 2, "workerTemplate": template("main")}
SERVING_SET = manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", {"leaderWorkerTemplate": _GROUP})
AUTOSCALED = QUEUED | {"spec enableInTreeAutoscaling": True}
ELASTIC = AUTOSCALED | {"metadata annotations kueue.x-k8s.io/elastic-job": "true"}
SELECTED = QUEUED | {"spec rayClusterSpec": DELETE, "spec clusterSelector": {"ray.io/cluster": "big"}}
CRON_JOB = manifest("batch/v1", "CronJob", {"schedule": "@daily", "jobTemplate": {"spec": JOB["spec"]}})


def job_set(count):
    jobs = [{"name": f"j{index}", "template": {"spec": JOB["spec"]}} for index in range(count)]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": jobs})


def groups(count):
    return [ray_group(f"g{index}") for index in range(count)]


ROWS = [
    (JOB, QUEUED, {}, ""),
    (JOB, ON_PODS, {"kueue": "0.15"}, BYPASSED),
    (JOB, ON_PODS, {"kueue": "0.16"}, ""),
    (JOB, ON_PODS | {"spec parallelism": 2}, {}, MAYBE_BYPASSED),
    (JOB, QUEUED | {f"metadata labels {TIME_LIMIT}": "1h"}, {}, f"error kueue-refused {TIME_LIMIT}"),
    (JOB, QUEUED | {f"metadata labels {TIME_LIMIT}": "3600"}, {}, ""),
    (PYTORCH_JOB, QUEUED, {"kueue": "0.18"}, ""),
    (PYTORCH_JOB, QUEUED, {"kueue": "0.19"}, MAYBE_BYPASSED),
    (MPI_JOB, QUEUED, {"kueue": "0.19"}, ""),
    (MPI_JOB, QUEUED | {"apiVersion": "kubeflow.org/v1"}, {"kueue": "0.18"}, MAYBE_BYPASSED),
    (DEPLOYMENT, QUEUED, {"kueue": "0.8"}, BYPASSED),
    (DEPLOYMENT, QUEUED, {"kueue": "0.15"}, MAYBE_BYPASSED),
    (DEPLOYMENT, QUEUED, {"kueue": "0.16"}, ""),
    (DEPLOYMENT, ON_PODS, {"kueue": "0.16"}, ""),
    (SERVING_SET, QUEUED, {"kueue": "0.15"}, MAYBE_BYPASSED),
    (SERVING_SET, QUEUED, {"kueue": "0.16"}, ""),
    (job_set(8), QUEUED, {"kueue": "0.17"}, ""),
    (job_set(9), QUEUED, {"kueue": "0.17"}, "error kueue-refused -"),
    (job_set(9), QUEUED, {"kueue": "0.18"}, ""),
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


@pytest.mark.parametrize(
    ("changes", "version", "expected"),
    [
        ({}, "0.16", ["error kueue-bypassed"]),
        ({}, "0.19", ["warning kueue-bypassed"]),
        ({"spec dynamicAllocation enabled": True}, "0.19", ["warning kueue-bypassed", "error kueue-refused"]),
    ],
)
def test_spark_is_never_queued_by_default(changes, version, expected):
    spark = manifest("sparkoperator.k8s.io/v1beta2", "SparkApplication", {"mode": "cluster"})
    found = diagnostics(changed(spark, QUEUED | changes), {"kueue": version})
    assert [f"{each.severity} {each.code}" for each in found if each.code.startswith("kueue")] == expected
