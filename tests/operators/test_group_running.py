"""JobSet, LeaderWorkerSet and Volcano once they run: their pods' counts, and the updates that they refuse."""

import json

import pytest
from test_group_checks import (
    GROUP,
    JOB,
    JOB_SET,
    LWS,
    MAIN,
    MASTER,
    PARTS,
    ROLLOUT,
    SERVER,
    VERSIONS,
    VOLCANO,
    WORKER,
    A,
    B,
    job,
    pod,
    waits,
)

from kubeply.core.nodes import node_of
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target
from kubeply.operators import shipped_catalogue
from support.workloads import changed

BIG_MASTER = {f"{MASTER} template spec containers 0 resources limits": {"nvidia.com/gpu": 1}}


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (JOB_SET, {f"{A} replicas": 3}, "a 6 6, b 2 2"),
        (JOB_SET, {f"{JOB} completions": 1, f"{B} dependsOn": waits("a")}, "a 1 1, b 2 2"),
        (
            JOB_SET,
            {f"{B} dependsOn": waits("a", "Complete"), "spec replicatedJobs 2": job("c", dependsOn=waits("b"))},
            "a 2 2, b 2 0, c 2 0",
        ),
        (LWS, {"spec replicas": 3}, "worker 12 4"),
        (LWS, {"spec replicas": 3, f"{GROUP} leaderTemplate": pod()}, "leader 3 1, worker 9 3"),
        (VOLCANO, {}, "master 2 2, worker 2 2"),
        (VOLCANO, {f"{WORKER} minAvailable": 1}, "master 2 2, worker 2 1"),
        (VOLCANO, BIG_MASTER | {"spec minAvailable": 3}, "master 2 1, worker 2 2"),
    ],
)
def test_each_role_s_pods_and_gang(base, changes, expected):
    manifest = Manifest(node_of(changed(base, changes)), Target(catalogue=shipped_catalogue()))
    assert ", ".join(f"{each.pod.role} {each.most} {each.gang}" for each in pod_sets(manifest)) == expected


SELECTOR = {f"{JOB} template spec nodeSelector": {"a": "b"}}


@pytest.mark.parametrize(
    ("base", "changes", "is_refused"),
    [
        (JOB_SET, {f"{MAIN} image": "a:2"}, True),
        (JOB_SET, {f"{A} replicas": 2}, True),
        (
            JOB_SET,
            {f"{A} replicas": 1, f"{JOB} completionMode": "Indexed", "spec successPolicy operator": "All"},
            False,
        ),
        (JOB_SET, {"spec successPolicy operator": "Any"}, True),
        (JOB_SET, {"spec ttlSecondsAfterFinished": 5, "spec failurePolicy maxRestarts": 1}, False),
        (JOB_SET, SELECTOR, True),
        (JOB_SET, SELECTOR | {"spec suspend": True}, False),
        (LWS, {f"{SERVER} image": "a:2", f"{GROUP} size": 2, f"{ROLLOUT} maxSurge": 1}, False),
        (LWS, {PARTS: 2}, True),
        (VOLCANO, {f"{WORKER} replicas": 5, "spec minAvailable": 2, "spec queue": "default"}, False),
        (VOLCANO, {f"{WORKER} template spec containers 0 image": "a:2"}, True),
        (VOLCANO, {"spec queue": "other"}, True),
    ],
)
def test_diff_knows_what_is_refused(workspace, base, changes, is_refused):
    workspace.layers(f"@Cluster c\noperators: {json.dumps(VERSIONS)}\n---\n@Task t\nfrom: _m.yaml")
    workspace.write("profiles/_m.yaml", json.dumps(base))
    assert workspace.run("build").status == 0
    workspace.write("profiles/_m.yaml", json.dumps(changed(base, changes)))
    told = workspace.run("diff").stdout
    assert "t" in told
    assert ("refuse" in told) == is_refused, told
