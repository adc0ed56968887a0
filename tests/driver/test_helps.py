"""A help names the fix for the case at hand, where the general one would mislead."""

JOB = "type: Job\ncontainer: {image: 'a:1'}\n"
TRAIN_JOB = "@Cluster test\noperators: {trainer: 2.2.1}\n---\n@Task t\ntype: TrainJob\ncontainer: {image: 'a:1'}\n"


def test_two_tasks_that_get_an_object_from_one_line_cannot_rename_one(workspace):
    def built(name):
        shared = f"@Profile p\nobjects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}}}}]\n"
        return workspace.layers("---\n".join([shared, *(f"@Task {each}\nuses: [p]\n{JOB}" for each in "ab")])).run(
            "build"
        )

    assert "put `${{ workload.name }}` in its name" in built("c").stderr
    assert built("${{ workload.name }}-c").status == 0


def test_a_missing_field_comes_with_what_it_requires(workspace):
    assert "help: add `runtimeRef`, with `name`" in workspace.layers(TRAIN_JOB).run("build").stderr


def test_a_kind_without_roles_says_what_counts_its_pods(workspace):
    run = workspace.layers(TRAIN_JOB + "spec: {runtimeRef: {name: a}}\nroles: {worker: {replicas: 2}}\n").run("build")
    assert "`spec.trainer.numNodes` counts its pods" in run.stderr


def test_a_matrix_over_a_field_is_told_to_vary_a_var(workspace):
    workspace.layers(f"@Task t\n{JOB}")
    assert "a matrix varies only vars" in workspace.run("render", "t", "--matrix", "container.image=[a,b]").stderr
    assert "a matrix varies only vars" not in workspace.run("render", "t", "--matrix", "size=[1,2]").stderr
