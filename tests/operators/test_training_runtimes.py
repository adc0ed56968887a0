"""A TrainJob beside its runtime, wherever that is held."""

import json

import pytest

import kubeply
from support.workloads import DELETE, GPU, TRAIN_JOB, changed, container, manifest, said, template

STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
JOBS = "spec template spec replicatedJobs"


def job(name, step=None):
    labels = {"metadata": {"labels": {STEP: step}}} if step else {}
    return {"name": name, "template": {**labels, "spec": {"template": template("node")}}}


def runtime(policy, *jobs):
    spec = {"mlPolicy": {"numNodes": 1, **policy}, "template": {"spec": {"replicatedJobs": list(jobs)}}}
    return changed(manifest("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", spec), {"metadata name": "own"})


TORCH = runtime({"torch": {}}, job("learner", "trainer"))
NAMED = runtime({"torch": {}}, job("node", "trainer"))
MPI = runtime({"mpi": {"runLauncherAsNode": True}}, job("launcher", "trainer"), job("node"))
XGBOOST = runtime({"xgboost": {}}, job("node", "trainer"))
POD = f"{JOBS} 0 template spec template"


def project(workspace, held="", cluster="", name="own", version="2.2.1", task="pod: {nodeSelector: {pool: a}}"):
    return workspace.layers(
        f"@Cluster prod\noperators: {{trainer: {version}}}\n{cluster}\n---\n@Task tune\ntype: TrainJob\n"
        f"spec: {{runtimeRef: {{name: {name}}}, trainer: {{numNodes: 3}}}}\ncontainer: {{image: 'a:1'}}\n{task}\n{held}"
    )


def patched(manifests):
    (spec,) = (each["spec"] for each in manifests if each["kind"] == "TrainJob")
    jobs = (
        job
        for patch in spec["runtimePatches"]
        for job in patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    )
    return [(each["name"], each["template"]["spec"]["template"]["spec"]) for each in jobs]


HOLDERS = {
    "its own task": lambda text: {"held": f"objects: [{text}]"},
    "a task of objects": lambda text: {"held": f"---\n@Task z\nobjects: [{text}]"},
    "a task from a file": lambda text: {"held": "---\n@Task z\nfrom: _runtime.yaml"},
    "a profile of a task with a workload": lambda text: {
        "held": f"---\n@Profile p\nobjects: [{text}]\n---\n@Task z\nuses: [p]\ntype: Job\ncontainer: {{image: 'a:1'}}"
    },
    "the inventory": lambda text: {"cluster": "inventory: [_runtime.yaml]"},
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("held", "expected"), [(TORCH, ["learner"]), (MPI, ["launcher", "node"])])
def test_pod_settings_reach_the_jobs_of_a_held_runtime(workspace, holder, held, expected):
    workspace.write("profiles/_runtime.yaml", json.dumps(held))
    project(workspace, **HOLDERS[holder](json.dumps(held)))
    for chosen in ([], ["tune"]):
        assert patched(workspace.run("render", *chosen).manifests) == [
            (name, {"nodeSelector": {"pool": "a"}}) for name in expected
        ]


def test_a_manual_task_holds_nothing_for_others(workspace):
    project(workspace, held=f"---\n@Task z\nmanual: true\nobjects: [{json.dumps(TORCH)}]")
    assert [name for name, _ in patched(workspace.run("render", "tune").manifests)] == ["node"]


@pytest.mark.parametrize(("version", "field"), [("2.0.1", "podSpecOverrides"), ("2.1.0", "podTemplateOverrides")])
def test_older_fields_name_both_jobs_of_a_stock_mpi_runtime(workspace, version, field):
    (made,) = project(workspace, name="mlx-distributed", version=version).run("render").manifests
    assert [entry["targetJobs"] for entry in made["spec"][field]] == [[{"name": "node"}, {"name": "launcher"}]]


@pytest.mark.parametrize("styling", ["", "pod: {serviceAccountName: a}"])
def test_a_native_override_keeps_its_job(workspace, styling):
    own = {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"pool": "a"}}}
    plain = changed(TRAIN_JOB, {"spec runtimeRef name": "deepspeed-distributed", "spec podTemplateOverrides": [own]})
    workspace.write("profiles/_job.yaml", json.dumps(plain))
    workspace.layers(f"@Cluster prod\noperators: {{trainer: 2.1.0}}\n---\n@Task tune\nfrom: _job.yaml\n{styling}")
    (made,) = workspace.run("render").manifests
    account = {"serviceAccountName": "a"}
    both = [own | {"spec": own["spec"] | account}, {"targetJobs": [{"name": "launcher"}], "spec": account}]
    assert made["spec"]["podTemplateOverrides"] == (both if styling else [own])


@pytest.mark.parametrize(("held", "cores"), [(TORCH, 6), (MPI, 6), (changed(TORCH, {f"{JOBS} 1": job("cache")}), 8)])
def test_totals_count_the_pods_of_the_runtime(workspace, held, cores):
    workspace.write("profiles/_runtime.yaml", json.dumps(held))
    for most, status in ((cores, 0), (cores - 1, 1)):
        project(workspace, cluster="inventory: [_runtime.yaml]", task=f"rules: [{{field: total.cpu, max: {most}}}]")
        assert workspace.run("render").status == status


def test_a_total_is_unknown_without_the_runtime(workspace):
    run = project(workspace, task="rules: [{field: total.cpu, max: 99}]").run("render")
    assert run.status == 1
    assert "leaves `resourcesPerNode` to its runtime `own`" in run.stderr


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ""),
        ({f"{POD} spec containers 0 image": DELETE}, ""),
        ({f"{JOBS} 0 template metadata": DELETE}, "warning training-runtime replicatedJobs"),
        (
            {f"{JOBS} 0 template metadata": DELETE, f"{POD} metadata labels {STEP}": "trainer"},
            f"warning training-runtime {STEP}",
        ),
        ({f"{JOBS} 0 replicas": 2}, "error training-runtime replicas"),
        ({f"{POD} spec containers 0 name": "main"}, "error training-runtime name"),
        ({f"{JOBS} 0 template spec parallelism": 4}, "warning training-runtime parallelism"),
        ({"spec mlPolicy mpi": {}}, "error training-runtime mpi"),
        ({"spec template spec suspend": True}, "warning training-runtime suspend"),
    ],
)
def test_runtime(changes, expected):
    assert said(TORCH, changes, {"trainer": "2.3"}) == expected


def test_a_runtime_gets_the_checks_of_a_job_set_where_no_cluster_lists_that(workspace):
    broken = changed(TORCH, {f"{JOBS} 0 dependsOn": [{"name": "nothing", "status": "Ready"}]})
    run = project(workspace, held=f"objects: [{json.dumps(broken)}]").run("render")
    assert run.status == 1
    assert {code.partition("-")[0] for code, _ in run.faults} == {"jobset", "trainjob"}  # three nodes, none a `node`


def override(name, **spec):
    return {"spec podTemplateOverrides": [{"targetJobs": [{"name": name}], "spec": spec}]}


def mounting(name):
    return {"name": "node", "volumeMounts": [{"name": name, "mountPath": "/a"}]}


PLAIN = changed(NAMED, {"spec mlPolicy": DELETE})
TARGET = {"jobName": "node", "containerNames": ["absent"]}
FETCHER = changed(
    job("model-initializer", "model-initializer"), {"template spec template": template("model-initializer")}
)
FETCHING = changed(NAMED, {f"{JOBS} 1": FETCHER})


def variable(name):
    return {"spec trainer env": [{"name": name, "value": "1"}]}


@pytest.mark.parametrize(
    ("held", "changes", "version", "expected"),
    [
        (TORCH, override("learner", containers=[{"name": "node"}]), "2.1", []),
        (TORCH, override("node", serviceAccountName="a"), "2.1", ["error trainjob-runtime"]),
        (TORCH, override("learner", containers=[{"name": "proxy"}]), "2.1", ["error trainjob-runtime"]),
        (TORCH, {"spec initializer dataset storageUri": "hf://a/b"}, "2.1", ["error trainjob-runtime"]),
        (TORCH, {"spec runtimeRef kind": "TrainingRuntime"}, "2.1", ["warning missing-object"]),
        (TORCH, {"spec runtimeRef name": "own-v2"}, "2.1", ["warning missing-object"]),
        (changed(TORCH, {f"{POD} spec containers 0 image": DELETE}), {}, "2.1", ["error trainjob-runtime"]),
        (changed(MPI, {f"{JOBS} 1": DELETE}), {}, "2.1", ["error trainjob-runtime"]),
        (TORCH, {"spec trainer numNodes": 2}, "2.3", ["warning trainjob-runtime"]),
        (NAMED, {"spec trainer numNodes": 2}, "2.3", []),
        (
            changed(TORCH, {"spec mlPolicy numNodes": 2}),
            {"spec trainer numNodes": 2},
            "2.3",
            ["warning training-runtime"],
        ),
        (
            changed(NAMED, {"spec template spec network subdomain": "a"}),
            {"spec trainer numNodes": 2},
            "2.3",
            ["warning trainjob-runtime"],
        ),
        (changed(NAMED, {"spec mlPolicy torch envInjection targets": [TARGET]}), {}, "2.3", ["error training-runtime"]),
        (NAMED, {"spec trainer": DELETE}, "2.3", ["warning trainjob-no-trainer"]),
        (
            changed(XGBOOST, {"spec mlPolicy numNodes": 2}),
            {"spec trainer": DELETE},
            "2.3",
            ["error trainjob-no-trainer"],
        ),
        (
            changed(PLAIN, {"metadata name": "torchy"}),
            {"spec trainer": DELETE, "spec runtimeRef name": "torchy"},
            "2.3",
            [],
        ),
        (PLAIN, {"spec trainer resourcesPerNode limits": GPU}, "2.2", []),
        (PLAIN, {"spec trainer resourcesPerNode limits": GPU}, "2.3", ["warning trainjob-runtime"]),
        (TORCH, {"metadata name": "a" * 45}, "2.3", []),
        (TORCH, {"metadata name": "a" * 46}, "2.3", ["error workload-name"]),
        (FETCHING, {"spec initializer model storageUri": "hf://a/b"}, "2.2", []),
        (FETCHING, {"spec initializer model storageUri": "hf://a/b"}, "2.3", ["error trainjob-runtime"]),
        (NAMED, override("node", containers=[mounting("data")]), "2.1", ["error missing-volume"]),
        (NAMED, override("node", containers=[mounting("data")], volumes=[{"name": "data", "emptyDir": {}}]), "2.1", []),
        (MPI, override("node", containers=[mounting("mpi-ssh-auth")]), "2.1", []),
        (NAMED, {"spec trainer resourcesPerNode requests cpu": "4"}, "2.2", []),
        (NAMED, {"spec trainer resourcesPerNode requests cpu": "4"}, "2.3", ["error request-over-limit"]),
        (XGBOOST, variable("DMLC_NUM_WORKER"), "2.3", ["error trainjob-env"]),
        (XGBOOST, variable("PET_NNODES"), "2.3", []),
        (TORCH, variable("DMLC_NUM_WORKER"), "2.3", []),
        (
            TORCH,
            variable("DMLC_TASK_ID") | {"spec runtimeRef name": "xgboost-distributed"},
            "2.2",
            ["error trainjob-env"],
        ),
        (TORCH, variable("DMLC_TASK_ID") | {"spec runtimeRef name": "trees"}, "2.2", ["warning trainjob-env"]),
    ],
)
def test_job_beside_runtime(held, changes, version, expected):
    assert beside(held, changes, version) == expected


def beside(held, changes, version):
    changes = {"spec trainer numNodes": 1 + ("mpi" in held["spec"].get("mlPolicy", ()))} | changes
    text = "\n---\n".join(
        json.dumps(each, indent=1) for each in (held, changed(TRAIN_JOB, {"spec runtimeRef name": "own"} | changes))
    )
    return [f"{each.severity} {each.code}" for each in kubeply.lint(text, operators={"trainer": version})]


@pytest.mark.parametrize(("version", "expected"), [("2.2", ["warning trainjob-runtime"]), ("2.3", [])])
def test_resources_replace_those_of_the_runtime_before_2_3(version, expected):
    held = changed(TORCH, {f"{POD} spec containers 0": container("node", resources={"limits": GPU})})
    assert beside(held, {"spec trainer resourcesPerNode limits cpu": "4"}, version) == expected


def test_layers_join_the_patch_of_a_manifest_that_kubeply_wrote(workspace):
    workspace.write("profiles/_job.yaml", project(workspace, name="deepspeed-distributed").run("render").stdout)
    task = "@Task tune\nfrom: _job.yaml\npod: {serviceAccountName: a}"
    made = workspace.layers(f"@Cluster prod\noperators: {{trainer: 2.2.1}}\n---\n{task}").run("render").manifests
    pod = {"nodeSelector": {"pool": "a"}, "serviceAccountName": "a"}
    assert patched(made) == [("node", pod), ("launcher", pod)]
