"""A cluster's tasks are judged together, however the build is narrowed or spread."""

import random

import pytest

import kubeply
from kubeply.driver.pipeline import Pipeline
from support.objects import stream, workload

CLUSTER = """
    apiVersion: kubeply/v1
    kind: Cluster
    metadata: {name: prod, namespace: ml}
    inventory: [_held.yaml]
"""
HELD = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: ml}}"


def task(name, uses=None, owns=None, more=""):
    lines = [f"@Task {name}", "type: Job", 'container: {image: "a:1"}', more]
    lines += [f"pod: {{serviceAccountName: {uses}}} # {name}"] if uses else []
    lines += [f"objects: [{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {owns}}}}}]"] if owns else []
    return "\n".join(lines)


@pytest.fixture
def project(workspace):
    def write(*tasks):
        workspace.write("profiles/cluster.yaml", CLUSTER)
        workspace.write("profiles/_held.yaml", HELD)
        workspace.write("profiles/tasks.yaml", "\n---\n".join(tasks))
        return workspace

    return write


@pytest.mark.parametrize("command", [["build"], ["render", "user"], ["diff"], ["diff", "user"]])
def test_another_synced_task_may_hold_the_object(project, command):
    assert project(task("user", "runner"), task("owner", owns="runner")).run(*command, "--strict").status == 0
    workspace = project(task("user", "runner"), task("owner", owns="runner", more="manual: true"))
    assert workspace.run(*command).faults == [("missing-object", workspace.place("user"))]


def test_a_manual_task_sees_its_own_objects_and_the_synced_ones(project):
    manual = "manual: true"
    tasks = task("a", "own", "own", manual), task("b", "runner", more=manual), task("owner", owns="runner")
    assert project(*tasks).run("build", "--strict").faults == []


def test_only_the_chosen_tasks_are_reported_and_take_settings(project):
    workspace = project(task("wrong", "ghost"), task("user", "runner"), task("owner", owns="runner"))
    assert workspace.run("render", "user", "--strict").faults == []
    result = workspace.run("render", "user", "--set", "pod.serviceAccountName=runer")
    assert result.status == 1
    assert "did you mean `runner`?" in result.stderr


def test_it_can_be_allowed(project):
    assert project(task("user", "ghost", more="allow: [missing-object]")).run("build", "--strict").status == 0


def test_a_task_that_does_not_compile_makes_nothing_absent(project):
    workspace = project(task("user", "runner"), task("owner", owns="runner", more="uses: [nothing]"))
    assert [code for code, _ in workspace.run("build").faults] == ["unknown-reference"]


def test_lint_sees_the_clusters_tasks_and_more_inventory(project):
    workspace = project(task("owner", owns="runner"))
    workspace.write("more.yaml", HELD.replace("default", "guest"))

    def codes(account, *options):
        text = stream([workload(namespace="ml", pod={"serviceAccountName": account})])
        return [code for code, _ in workspace.run("lint", "-", "--cluster", "prod", *options, input=text).faults]

    assert (codes("runner"), codes("guest")) == ([], ["missing-object"])
    assert codes("guest", "--inventory", "more.yaml") == codes("runner", "--inventory", "m*.yaml") == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("kind: Node # here\nmetadata: {name: a}", "missing-field"),
        ("apiVersion: v1\nkind: Node\nmetadata: {name: a}\nstatus: {allocatable: {cpu: lots}} # here", "invalid-value"),
        ("apiVersion: v1\nkind: Node\nmetadata: {name: a}\ntaints: [] # here", "unknown-field"),
        (
            "apiVersion: v1\nkind: Node\nmetadata: {name: a, annotations: {kubeply.dev/max-nodes: x}} # here",
            "invalid-value",
        ),
    ],
)
def test_a_faulty_inventory_is_an_error_at_its_own_line(project, text, code):
    workspace = project(task("user"))
    workspace.write("profiles/_held.yaml", text)
    wanted = {(code, workspace.place("here"))}
    assert set(workspace.run("build").faults) == wanted
    assert set(workspace.run("lint", "-", "--inventory", "profiles/_held.yaml", input=HELD).faults) == wanted


def diagnostics(root, tasks=None, jobs=1):
    try:
        return kubeply.Project(root, jobs=jobs).compile(tasks).diagnostics
    except kubeply.KubeplyError as error:
        return error.diagnostics


@pytest.mark.parametrize("seed", range(4))
def test_the_build_agrees_with_lint_and_with_any_narrowing_or_number_of_workers(project, seed):
    chance = random.Random(seed)
    names = ["runner", "runer", "runner-v2", "loader", "loadr", "ghost", "other"]
    owned = chance.sample(names, 3) + [None] * 5
    workspace = project(*(task(f"t{number}", chance.choice(names), owns) for number, owns in enumerate(owned)))
    whole = diagnostics(workspace.root)
    assert whole
    assert diagnostics(workspace.root, jobs=3) == whole
    assert {each for number in range(len(owned)) for each in diagnostics(workspace.root, [f"t{number}"])} == set(whole)
    workspace.write("profiles/cluster.yaml", CLUSTER + "    allow: [missing-object]\n")
    linted = kubeply.lint(
        kubeply.Project(workspace.root).compile().yaml, inventory=[workspace.root / "profiles/_held.yaml"]
    )
    assert sorted((each.field, each.message, each.help) for each in linted) == sorted(
        (each.field, each.message, each.help) for each in whole
    )


def test_tasks_that_need_nothing_of_each_other_are_compiled_once(project, monkeypatch):
    again = []

    def noting(method):
        return lambda self, task, *more: again.append(task.name) or method(self, task, *more)

    for name in ("outcome", "merging"):
        monkeypatch.setattr(Pipeline, name, noting(getattr(Pipeline, name)))
    tasks = [task(f"t{number}", f"own-{number}", f"own-{number}") for number in range(20)]
    workspace = project(*tasks, task("user", "own-3"))
    assert workspace.run("build", "--strict").status == 0
    assert sorted(again) == ["t3", "user"]
    again.clear()
    assert workspace.run("render", "t5", "--strict").status == 0
    assert again == []
