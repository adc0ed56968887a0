"""The kinds whose operators a Cluster must list are imported as typed tasks too."""

import pytest

import kubeply
from support.importing import layers, manifest, save, template

POD = {"spec": {**template("main")["spec"], "restartPolicy": "Never"}}


def replicated(name, **job):
    return {"name": name, "replicas": 1, "template": {"spec": {**job, "template": POD}}}


JOB_SET = manifest(
    "jobset.x-k8s.io/v1alpha2", "JobSet", "a", spec={"replicatedJobs": [replicated("b", parallelism=2, completions=2)]}
)
IN_ORDER = {"startupPolicy": {"startupPolicyOrder": "InOrder"}}
ORDERED = JOB_SET | {"spec": IN_ORDER | {"replicatedJobs": [replicated("b"), replicated("c")]}}
VOLCANO = manifest(
    "batch.volcano.sh/v1alpha1", "Job", "a", spec={"tasks": [{"name": "b", "replicas": 2, "template": POD}]}
)
CONTAINER = {"container": {"image": "app:1"}}
ONCE = {"pod": {"restartPolicy": "Never"}}


@pytest.mark.parametrize(
    ("original", "task"),
    [
        (JOB_SET, {"type": "JobSet", **CONTAINER, **ONCE, "roles": {"b": {"replicas": 1, "job": {"parallelism": 2}}}}),
        (
            ORDERED,
            {
                "type": "JobSet",
                **CONTAINER,
                **ONCE,
                "spec": IN_ORDER | {"replicatedJobs": [{"name": "b"}, {"name": "c"}]},
                "roles": {"b": {"replicas": 1}, "c": {"replicas": 1}},
            },
        ),
        (VOLCANO, {"type": "VolcanoJob", **CONTAINER, "roles": {"b": {"replicas": 2}}}),
    ],
)
def test_freely_named_roles(workspace, original, task):
    workspace.write("profiles/cluster.yaml", "@Cluster test\noperators: {jobset: 0.12.0, volcano: 1.15.1}\n")
    assert workspace.run("import", save(workspace, original)).status == 0
    assert layers(workspace) == {"a": task}
    assert workspace.run("render").manifests == [original]


def test_a_project_that_does_not_list_the_operator_is_told_to(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run = workspace.run("import", save(workspace, JOB_SET))
    assert "does not build yet" in run.stdout and "jobset" in run.stdout
    workspace.write("profiles/cluster.yaml", "@Cluster test\noperators: {jobset: 0.12.0}\n")
    assert workspace.run("render").manifests == [JOB_SET]


def test_values_are_spelt_as_a_build_would_spell_them(workspace):
    def queue(cpu):
        return manifest("scheduling.volcano.sh/v1beta1", "Queue", "a", spec={"capability": {"cpu": cpu}})

    workspace.write("profiles/cluster.yaml", "@Cluster test\noperators: {volcano: 1.15.1}\n")
    assert workspace.run("import", save(workspace, queue(4))).status == 0
    assert workspace.run("render").manifests == [queue("4")]


def test_new_clusters_list_it(workspace):
    imported = kubeply.import_environments({"dev": workspace.root / save(workspace, VOLCANO)}, workspace.root)
    assert imported.tasks == {"a": "VolcanoJob"}
    assert workspace.run("render").manifests == [VOLCANO]
