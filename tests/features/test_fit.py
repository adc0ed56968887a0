"""`fit`, and placement's findings in a project of layers."""

import json

import pytest

from kubeply import Project

NODES = """
    apiVersion: v1
    kind: Node
    metadata: {name: general, labels: {pool: general}, annotations: {kubeply.dev/max-nodes: "10"}}
    status: {allocatable: {cpu: 15890m, memory: 58Gi, pods: "110"}}
    ---
    apiVersion: v1
    kind: Node
    metadata: {name: h100, labels: {pool: h100}, annotations: {kubeply.dev/max-nodes: "2"}}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
    status: {allocatable: {cpu: "207", memory: 1800Gi, nvidia.com/gpu: "8", pods: "110"}}
    ---
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: gpus, namespace: ml}
    spec: {hard: {requests.nvidia.com/gpu: "32"}}
"""
LAYERS = """
    apiVersion: kubeply/v1
    kind: Cluster
    metadata: {name: prod, namespace: ml}
    @versions
    inventory: [_nodes.yaml]
    ---
    @Profile a100
    pod: {nodeSelector: {pool: a100}} # SELECTOR
    ---
    @Task train
    type: PyTorchJob
    container: {image: "a:1", resources: {limits: {cpu: 96, memory: 900Gi, nvidia.com/gpu: 8}}}
    pod: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}
    roles: {worker: {replicas: 1}}
    allow: [kubeflow-retries, shared-memory]
    ---
    @Task old
    type: Job
    uses: [a100]
    container: {image: "a:1"}
    ---
    @Task accounts
    objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}]
"""


@pytest.fixture
def project(workspace):
    workspace.write("profiles/_nodes.yaml", NODES)
    return workspace.layers(LAYERS)


def test_the_table(project):
    role = [
        "1 pod, requesting cpu 96, memory 900Gi, nvidia.com/gpu 8",
        "    yes  h100     room for 2: 1 per node, on up to 2 nodes",
        "    no   general  has no nvidia.com/gpu",
    ]
    assert project.run("fit", "train") == (
        0,
        "prod/train: PyTorchJob/train in ml can run\n"
        + "".join(f"  {name}: " + "\n".join(role) + "\n" for name in ("master", "worker"))
        + "  gang: 2 pods must start together\n"
        + "  quota: gpus\n    yes  requests.nvidia.com/gpu  needs 16 of 32\n",
        "",
    )


def test_it_answers_for_a_task_that_is_refused_and_points_at_the_layer(project):
    run = project.run("fit", "old")
    assert (run.status, run.faults) == (1, [("unschedulable", project.place("SELECTOR"))])
    assert "Job/old in ml cannot run\n" in run.stdout
    assert "no   general  has pool=general, not a100\n" in run.stdout


def test_a_warning_leaves_it_in_doubt_and_is_no_failure(project):
    run = project.run("fit", "train", "--set", "roles.worker.replicas=4")
    assert run.status == 0
    assert "may never run\n  because 5 pods must start together" in run.stdout
    assert "no   requests.nvidia.com/gpu  needs 40 of 32" in run.stdout


def test_what_a_task_allows_is_still_shown(project):
    project.layers(LAYERS.replace("uses: [a100]", "uses: [a100]\n    allow: [unschedulable]"))
    run = project.run("fit", "old")
    assert (run.status, run.faults) == (0, [])
    assert "cannot run" in run.stdout


def test_with_no_inventory_it_gives_the_requests_and_says_what_it_lacks(project):
    project.layers(LAYERS.replace("inventory: [_nodes.yaml]", ""))
    run = project.run("fit", "train", "accounts")
    assert "is not fully judged" in run.stdout
    assert "kubeply pull" in run.stdout
    assert "requesting cpu 96" in run.stdout
    assert "prod/accounts makes no pods" in run.stdout


def test_a_task_that_cannot_be_made_is_named(project):
    run = project.run("fit", "train", "--set", "uses=[nothing]")
    assert (run.status, run.stdout) == (1, "prod/train cannot be judged until its errors are fixed\n")


def test_json_and_the_api_give_the_same(project):
    (record,) = json.loads(project.run("fit", "train", "--format", "json").stdout)
    (fit,) = Project(project.root).fit(["train"])
    (workload,) = fit.workloads
    assert (record["cluster"], record["task"]) == (fit.cluster, fit.task) == ("prod", "train")
    assert record["workloads"][0]["verdict"] == workload.verdict == "fits"
    pools = [(pool.name, pool.room, pool.reason) for pool in workload.roles[1].pools]
    assert pools == [("h100", 2, ""), ("general", 0, "has no nvidia.com/gpu")]
    assert [
        (each["name"], each["room"], each["reason"]) for each in record["workloads"][0]["roles"][1]["pools"]
    ] == pools
