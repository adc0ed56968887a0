"""No command gives a cluster one object twice."""

import pytest

MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {a: '%s'}}"


def two_tasks(first="1", second="2", more=""):
    tasks = (f"@Task {name}\n{more}objects: [{MAP % ('c', value)}]\n" for name, value in (("a", first), ("b", second)))
    return "---\n".join(tasks)


@pytest.mark.parametrize("command", ["build", "check"])
def test_a_narrowed_build_sees_the_other_golden_files(workspace, command):
    workspace.layers(two_tasks())
    assert workspace.run("build", "a").status == 0
    assert ("duplicate-name", "profiles/p.yaml:9") in workspace.run(command, "b").faults
    assert not (workspace.root / "golden/test/b.yaml").exists()


def test_an_object_that_moved_is_built_with_both_tasks(workspace):
    workspace.layers(f"@Task a\nobjects: [{MAP % ('c', 1)}]\n").run("build")
    workspace.layers(f"@Task a\nobjects: [{MAP % ('d', 1)}]\n---\n@Task b\nobjects: [{MAP % ('c', 1)}]\n")
    assert "run `kubeply build`" in workspace.run("build", "b").stderr
    assert workspace.run("build", "a", "b").status == 0


def test_manual_tasks_may_share_a_name_until_they_are_launched_together(workspace):
    workspace.layers(two_tasks(more="manual: true\n"))
    assert [workspace.run("build", *tasks).status for tasks in (["a"], ["b"], [])] == [0, 0, 0]
    assert [code for code, _ in workspace.run("render").faults] == ["duplicate-name"]


@pytest.mark.parametrize("more", ["", "manual: true\n"])
def test_equal_copies_are_printed_once(workspace, more):
    workspace.layers(two_tasks("1", "1", more))
    assert len(workspace.run("render").manifests) == 1
    assert len(workspace.run("render", "--format", "json").manifests[0]["items"]) == 1


def test_one_task_that_gives_an_object_twice_is_named_once(workspace):
    objects = f"objects:\n- {MAP % ('c', 1)} # FIRST\n- {MAP % ('c, namespace: ml', 2)} # SECOND\n"
    run = workspace.layers(f"@Task t, namespace: ml\n{objects}").run("build")
    assert "the task `t` deploys the object `ConfigMap/c in ml` twice" in run.stderr
    assert workspace.place("FIRST") in run.stderr
    assert workspace.place("SECOND") in run.stderr
