"""JobSet, LeaderWorkerSet and Volcano. Each row changes a sound object, and gives all that `lint` then says."""

import json
import random

import pytest
from test_operator_garbage import GARBAGE, paths

from support.workloads import DELETE, changed, diagnostics, said

VERSIONS = {"jobset": "0.12.0", "lws": "0.10.0", "volcano": "1.15.1"}


def pod(**more):
    return {"spec": {"containers": [{"name": "main", "image": "a:1"}], **more}}


def job(name, **more):
    return {"name": name, "template": {"spec": {"parallelism": 2, "completions": 2, "template": pod()}}, **more}


def workload(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "run"}, "spec": spec}


def waits(name, status="Ready"):
    return [{"name": name, "status": status}]


def address(value, name="MASTER_ADDR"):
    return {f"{MAIN} env": [{"name": name, "value": value}]}


def rule(**fields):
    return {"spec failurePolicy rules": [{"action": "FailJobSet", **fields}]}


JOB_SET = workload("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[job("a"), job("b")])
A, B = "spec replicatedJobs 0", "spec replicatedJobs 1"
JOB = f"{A} template spec"
MAIN = f"{JOB} template spec containers 0"
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
CLAIM = {"metadata": {"name": "data"}, "spec": STORAGE}
MOUNT = [{"name": "data", "mountPath": "/data"}]
CLAIMED = {"spec volumeClaimPolicies": [{"templates": [CLAIM]}]}
SIDECAR = {f"{JOB} template spec containers 1": {"name": "proxy", "image": "p:1"}}

JOB_SET_ROWS = [
    ({}, ""),
    ({"metadata name": "a" * 51}, ""),
    ({"metadata name": "a" * 52}, "error workload-name name"),
    ({"metadata name": "a" * 51, f"{A} replicas": 11}, "error workload-name name"),
    ({"metadata name": "7b"}, "error workload-name name"),
    ({f"{A} name": "A_1"}, "error jobset-name name"),
    ({f"{B} name": "a"}, "error duplicate-item name"),
    ({f"{JOB} completions": DELETE}, "error jobset-completions parallelism"),
    ({f"{JOB} completions": DELETE, f"{JOB} completionMode": "NonIndexed"}, ""),
    ({f"{JOB} completions": 1}, "warning jobset-completions parallelism"),
    ({f"{JOB} template spec restartPolicy": "Always"}, "error restart-policy restartPolicy"),
    ({f"{JOB} backoffLimitPerIndex": 1}, ""),
    ({f"{JOB} suspend": True}, "warning jobset-ignored suspend"),
    ({f"{A} template metadata name": "x"}, "warning jobset-ignored name"),
    ({f"{JOB} template spec subdomain": "x"}, "warning jobset-ignored subdomain"),
    ({f"{JOB} template spec subdomain": "x", "spec network enableDNSHostnames": False}, ""),
    ({f"{B} dependsOn": waits("a")}, ""),
    ({f"{A} dependsOn": waits("b")}, "error jobset-role name"),
    ({f"{B} dependsOn": waits("c")}, "error jobset-role name"),
    (
        {f"{B} dependsOn": waits("a"), "spec startupPolicy startupPolicyOrder": "InOrder"},
        "error conflicting-fields dependsOn",
    ),
    ({"spec successPolicy": {"operator": "All", "targetReplicatedJobs": ["c"]}}, "error jobset-role -"),
    (rule(), ""),
    (rule(name="no-dashes"), "error invalid-name name"),
    (rule(targetReplicatedJobs=["c"]), "error jobset-role -"),
    (rule(onJobFailureReasons=["Backoff"]), "error invalid-value -"),
    (rule(action="RestartJob"), "warning jobset-gate action"),
    ({"spec coordinator": {"replicatedJob": "a", "podIndex": 1}}, ""),
    ({"spec coordinator": {"replicatedJob": "a", "podIndex": 2}}, "error jobset-role podIndex"),
    ({"spec coordinator": {"replicatedJob": "a", "jobIndex": 1}}, "error jobset-role jobIndex"),
    ({"spec coordinator replicatedJob": "a", "metadata name": "a" * 28}, ""),
    ({"spec coordinator replicatedJob": "a", "metadata name": "a" * 29}, "error jobset-role replicatedJob"),
    ({"spec coordinator replicatedJob": "a", f"{JOB} completionMode": "NonIndexed"}, "error jobset-role replicatedJob"),
    (CLAIMED | {f"{MAIN} volumeMounts": MOUNT}, ""),
    (CLAIMED, "error jobset-claim name"),
    (
        CLAIMED | {f"{MAIN} volumeMounts": MOUNT, f"{JOB} template spec volumes": [{"name": "data", "emptyDir": {}}]},
        "error jobset-claim name",
    ),
    (SIDECAR, "warning endless-sidecar -"),
    (SIDECAR | {"spec successPolicy": {"operator": "All", "targetReplicatedJobs": ["b"]}}, ""),
    (address("run-a-0-1.run"), ""),
    (address("tcp://run-b-0-0.run.ml.svc:80"), ""),
    (address("run-a-0-0.run-a"), "warning jobset-host value"),
    (address("tcp://run-a-0-2.run:80", "URL"), "warning jobset-host value"),
    (address("run-c-0-0.run"), "warning jobset-host value"),
    (address("run-a-0-0"), "warning jobset-host value"),
    (address("old-a-0-0.old"), "warning jobset-host value"),
    (address("run-a-0-0.run") | {"spec network subdomain": "ranks"}, "warning jobset-host value"),
    (address("run-a-0-0.$(SUBDOMAIN)"), ""),
    (address("run-a-0-0.log", "FILE"), ""),
]

LWS = workload(
    "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", leaderWorkerTemplate={"size": 4, "workerTemplate": pod()}
)
GROUP = "spec leaderWorkerTemplate"
SERVER = f"{GROUP} workerTemplate spec containers 0"
ROLLOUT = "spec rolloutStrategy rollingUpdateConfiguration"
PARTS = f"{GROUP} subGroupPolicy subGroupSize"

LWS_ROWS = [
    ({}, ""),
    ({"metadata name": "a" * 50}, ""),
    ({"metadata name": "a" * 51}, "error workload-name name"),
    ({"metadata name": "a" * 50, "spec replicas": 11}, "error workload-name name"),
    ({f"{GROUP} size": 0}, "error invalid-value size"),
    ({f"{GROUP} size": 1}, ""),
    ({f"{GROUP} size": 1, f"{GROUP} leaderTemplate": pod()}, "warning lws-size size"),
    ({PARTS: 2}, ""),
    ({PARTS: 3}, ""),
    ({PARTS: 5}, "error lws-size subGroupSize"),
    ({PARTS: 4, f"{GROUP} size": 7}, "error lws-size subGroupSize"),
    ({PARTS: 2, f"{GROUP} subGroupPolicy subGroupPolicyType": "LeaderExcluded"}, "error lws-size subGroupSize"),
    (
        {"metadata annotations": {"leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology": "rack"}},
        "error conflicting-fields leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
    ),
    ({f"{ROLLOUT} maxUnavailable": "50%"}, "error lws-rollout maxUnavailable"),
    ({f"{ROLLOUT} maxUnavailable": "50%", "spec replicas": 2}, ""),
    ({f"{ROLLOUT} maxUnavailable": 0, f"{ROLLOUT} maxSurge": "1%"}, ""),
    ({f"{ROLLOUT} maxSurge": "101%"}, "error lws-rollout maxSurge"),
    ({f"{GROUP} workerTemplate spec restartPolicy": "Never"}, "error restart-policy restartPolicy"),
    ({f"{GROUP} restartPolicy": "Default"}, "warning lws-ignored restartPolicy"),
    ({f"{SERVER} env": [{"name": "LWS_GROUP_SIZE", "value": "2"}]}, "warning lws-ignored name"),
    ({f"{SERVER} command": ["python", "a.py", "--n=$LWS_GROUP_SIZE"]}, "warning unexpanded-variable -"),
    ({f"{SERVER} volumeMounts": MOUNT}, "error missing-volume name"),
    ({f"{SERVER} volumeMounts": MOUNT, f"{GROUP} volumeClaimTemplates": [CLAIM]}, ""),
]

TASKS = [{"name": name, "replicas": 2, "template": pod(restartPolicy="Never")} for name in ("master", "worker")]
VOLCANO = workload("batch.volcano.sh/v1alpha1", "Job", tasks=TASKS)
MASTER, WORKER = "spec tasks 0", "spec tasks 1"
FAILED = {"event": "PodFailed", "action": "RestartJob"}
ENDLESS = {f"{WORKER} template spec restartPolicy": DELETE}

VOLCANO_ROWS = [
    ({}, ""),
    ({"metadata name": "a" * 54}, ""),
    ({"metadata name": "a" * 54, f"{WORKER} replicas": 11}, ""),
    ({"metadata name": "a" * 54, f"{WORKER} replicas": 11, "spec plugins svc": []}, "error workload-name name"),
    ({"metadata name": "7b"}, ""),
    ({"metadata name": "7b", "spec plugins svc": []}, "error workload-name name"),
    ({f"{WORKER} name": "master"}, "error duplicate-item name"),
    ({f"{WORKER} replicas": DELETE}, "warning volcano-count -"),
    ({"spec minAvailable": 4}, ""),
    ({"spec minAvailable": 5}, "error volcano-count minAvailable"),
    ({f"{WORKER} minAvailable": 3}, "error volcano-count minAvailable"),
    ({f"{WORKER} partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}, "error volcano-count replicas"),
    (ENDLESS, "warning restart-policy spec"),
    (ENDLESS | {f"{MASTER} policies": [{"event": "TaskCompleted", "action": "CompleteJob"}]}, ""),
    ({f"{WORKER} template spec restartPolicy": "Always"}, ""),
    ({f"{WORKER} template spec schedulerName": "default-scheduler"}, "warning volcano-ignored schedulerName"),
    ({"spec maxRetry": 0}, "warning volcano-ignored maxRetry"),
    ({f"{WORKER} topologyPolicy": "restricted"}, "error conflicting-fields topologyPolicy"),
    ({f"{MASTER} dependsOn name": ["worker"]}, ""),
    ({f"{MASTER} dependsOn name": ["wroker"]}, "error volcano-order -"),
    ({f"{MASTER} dependsOn name": ["worker"], f"{WORKER} dependsOn name": ["master"]}, "error volcano-order name"),
    ({"spec plugins": {"pytorch": [], "ssh": []}}, ""),
    ({"spec plugins": {"torch": []}}, "error volcano-plugin torch"),
    ({"spec plugins mpi": [], f"{MASTER} name": "lead"}, "error volcano-plugin mpi"),
    ({"spec plugins mpi": ["--master", "lead"], f"{MASTER} name": "lead"}, ""),
    ({"spec plugins pytorch": ["--master=lead"]}, "warning volcano-plugin -"),
    ({"spec policies": [FAILED], f"{MASTER} policies": [FAILED]}, ""),
    ({"spec policies": [FAILED, FAILED]}, "error volcano-policy event"),
    ({"spec policies": [FAILED, FAILED | {"event": "*"}]}, "error volcano-policy event"),
    ({"spec policies": [FAILED | {"exitCode": 1}]}, "error volcano-policy exitCode"),
    ({"spec policies": [{"action": "AbortJob", "exitCode": 0}]}, "error volcano-policy exitCode"),
    ({"spec policies": [{"action": "AbortJob"}]}, "error volcano-policy -"),
    ({"spec policies": [FAILED | {"action": "Restart"}]}, "error volcano-policy action"),
    ({"spec volumes": [{"mountPath": "/a", "volumeClaimName": "a"}]}, ""),
    ({"spec volumes": [{"mountPath": "/a"}]}, "error missing-field -"),
]

ROWS = [
    (base, *row) for base, rows in ((JOB_SET, JOB_SET_ROWS), (LWS, LWS_ROWS), (VOLCANO, VOLCANO_ROWS)) for row in rows
]


@pytest.mark.parametrize(("base", "changes", "expected"), ROWS)
def test_each_row(base, changes, expected):
    assert said(base, changes, VERSIONS) == expected


@pytest.mark.parametrize(
    ("plugins", "codes"), [({"pytorch": []}, ["volcano-plugin"]), ({"svc": ["--disable-network-policy"]}, [])]
)
def test_volcano_s_network_policy_shuts_out_a_service(workspace, plugins, codes):
    selector = {"volcano.sh/job-name": "run", "volcano.sh/task-spec": "master"}
    service = workload("v1", "Service", selector=selector, ports=[{"port": 80}]) | {"metadata": {"name": "api"}}
    text = "\n---\n".join(map(json.dumps, [changed(VOLCANO, {"spec plugins": plugins}), service]))
    assert [code for code, _ in workspace.run("lint", "-", input=text).faults] == codes


def test_garbage_in_any_field(workspace):
    """Through the merge too, where a layer reaches each pod."""
    chance = random.Random(11)
    workspace.layers(
        f"@Cluster c\noperators: {json.dumps(VERSIONS)}\npod: {{hostPID: true}}\n---\n@Task t\nfrom: _m.yaml"
    )
    codes = set()
    for base, changes, _ in ROWS:
        document = changed(base, changes)
        document = changed(document, {chance.choice(list(paths(document))): chance.choice(GARBAGE)})
        codes |= {found.code for found in diagnostics(document, VERSIONS)}
        workspace.write("profiles/_m.yaml", json.dumps(document))
        run = workspace.run("render")
        assert run.status == 0 or run.faults
    assert len(codes) > 15


def test_volcano_s_checks_leave_kubernetes_own_job_alone():
    assert said(workload("batch/v1", "Job", template=pod(restartPolicy="Never")), {}, VERSIONS) == ""
