"""The pods that Ray and Kubeflow make, with what their operators add."""

import pytest

from kubeply.core.nodes import node_of
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import pod_requests
from kubeply.kube.rollouts import restarts
from kubeply.kube.target import Target
from kubeply.operators import shipped_catalogue
from support.workloads import DELETE, MPI_JOB, PYTORCH_JOB, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, changed, manifest, role

TARGET = Target(catalogue=shipped_catalogue())
RANGE = {"spec workerGroupSpecs 0 minReplicas": 1, "spec workerGroupSpecs 0 maxReplicas": 5}
AUTOSCALED = RANGE | {"spec enableInTreeAutoscaling": True}
CRON_JOB = manifest("ray.io/v1", "RayCronJob", {"schedule": "@daily", "jobTemplate": RAY_JOB["spec"]})
HEAD, WORKERS, SUBMITTER = ("head", 1, 1, 1, 2000), ("worker", 2, 2, 2, 2000), ("submitter", 1, 1, 0, 500)
MASTER, LAUNCHER = ("master", 1, 1, 1, 2000), ("launcher", 1, 1, 1, 2000)


def sets_of(base, changes):
    return pod_sets(Manifest(node_of(changed(base, changes)), TARGET))


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (RAY_CLUSTER, RANGE, [HEAD, ("worker", 2, 2, 1, 2000)]),
        (RAY_CLUSTER, AUTOSCALED, [("head", 1, 1, 1, 2500), ("worker", 1, 5, 1, 2000)]),
        (
            RAY_CLUSTER,
            AUTOSCALED | {"spec autoscalerOptions resources limits cpu": "1"},
            [("head", 1, 1, 1, 3000), ("worker", 1, 5, 1, 2000)],
        ),
        (RAY_CLUSTER, {"spec workerGroupSpecs 0 numOfHosts": 4}, [HEAD, ("worker", 8, 8, 8, 2000)]),
        (RAY_JOB, {"spec rayClusterSpec workerGroupSpecs 0 minReplicas": 0}, [HEAD, WORKERS, SUBMITTER]),
        (RAY_JOB, {"spec submissionMode": "HTTPMode"}, [HEAD, WORKERS]),
        (RAY_JOB, {"spec submissionMode": "SidecarMode"}, [("head", 1, 1, 1, 2500), WORKERS]),
        (RAY_JOB, {"spec clusterSelector": {"ray.io/cluster": "a"}}, [SUBMITTER]),
        (CRON_JOB, {}, [(name, 0, *rest) for name, _, *rest in (HEAD, WORKERS, SUBMITTER)]),
        (
            PYTORCH_JOB,
            {"spec elasticPolicy": {"minReplicas": 2, "maxReplicas": 6}},
            [MASTER, ("worker", 2, 6, 2, 2000)],
        ),
        (PYTORCH_JOB, {"spec elasticPolicy": {"minReplicas": 2}}, [MASTER, WORKERS]),
        (PYTORCH_JOB, {"spec pytorchReplicaSpecs": {"worker": role("pytorch", 2)}}, [WORKERS]),
        (MPI_JOB, {"spec mpiReplicaSpecs Worker replicas": DELETE}, [LAUNCHER, ("worker", 0, 0, 0, 2000)]),
    ],
)
def test_role_least_most_gang_and_millicores(base, changes, expected):
    found = sets_of(base, changes)
    assert [
        (each.pod.role, each.least, each.most, each.gang, pod_requests(each.pod.spec)["cpu"]) for each in found
    ] == expected


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (RAY_CLUSTER, {}, [[], ["wait-gcs-ready"]]),
        (PYTORCH_JOB, {}, [[], ["init-pytorch"]]),
        (PYTORCH_JOB, {"spec pytorchReplicaSpecs Master": DELETE}, [[]]),
        (MPI_JOB, {}, [[], []]),
        (MPI_JOB, {"apiVersion": "kubeflow.org/v1"}, [["kubectl-delivery"], []]),
    ],
)
def test_init_containers(base, changes, expected):
    found = sets_of(base, changes)
    assert [[each["name"].text for each in pods.pod.spec["initContainers"]] for pods in found] == expected
    assert [list(pods.added) for pods in found] == expected


def test_a_ray_service_upgrades_beside_its_old_cluster():
    assert [each.surge for each in sets_of(RAY_SERVICE, {})] == [1, 2]
    assert [each.surge for each in sets_of(RAY_SERVICE, {"spec upgradeStrategy type": "None"})] == [0, 0]


@pytest.mark.parametrize(
    ("base", "strategy", "path", "expected"),
    [
        (RAY_SERVICE, "", ("rayClusterConfig", "headGroupSpec", "template", "spec", "containers"), True),
        (RAY_SERVICE, "None", ("rayClusterConfig", "rayVersion"), False),
        (RAY_SERVICE, "", ("rayClusterConfig", "workerGroupSpecs", 0, "maxReplicas"), False),
        (RAY_SERVICE, "", ("serveConfigV2",), False),
        (RAY_CLUSTER, "", ("rayVersion",), False),
        (RAY_CLUSTER, "Recreate", ("rayVersion",), True),
    ],
)
def test_which_edits_replace_a_ray_cluster(base, strategy, path, expected):
    node = node_of(changed(base, {"spec upgradeStrategy type": strategy}))
    assert restarts(TARGET.catalogue.kind_of(node), node, node, [("spec", *path)]) is expected
