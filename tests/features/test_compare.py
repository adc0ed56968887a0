"""`compare`, and what `diff` says of restarts, merge bases and pods that it cannot count."""

import json

import pytest

import kubeply
from support.reviews import built, commit, edit, edits, git, places, reviewed, risks

PROJECT = """
    @Profile base
    vars: {level: info} # INFO
    container: {args: ["${{ vars.level }}"], resources: {limits: {cpu: 2}}}
    ---
    @Cluster dev
    container: {env: [{name: DEBUG, value: "1"}]} # DEBUG
    ---
    @Cluster prod
    overlays: [large]
    ---
    @Profile large
    vars: {level: error} # ERROR
    overrides:
      - when: {type: Deployment}
        spec: {replicas: 5} # FIVE
    ---
    @Task "web-${{ vars.n }}"
    type: Deployment
    uses: [base]
    matrix: {n: [a, b]}
    spec: {replicas: 1} # ONE
    container: {image: "web:1"}
    objects:
      - {apiVersion: v1, kind: Secret, metadata: {name: "${{ task.name }}"}, stringData: {a: "x-${{ cluster.name }}"}}
    ---
    @Task backup
    type: Job
    uses: [base]
    clusters: [prod] # ONLY
    container: {image: "backup:1"}
"""


def compared(workspace, *arguments):
    run = workspace.run("compare", *arguments, "--format", "json")
    assert run.status == 0, run.stderr
    return json.loads(run.stdout)


def test_each_difference_stands_once_with_the_lines_of_both_sides(workspace):
    review = compared(workspace.layers(PROJECT), "dev", "prod")
    at = workspace.place
    lines = {each["field"]: (places(each["causes"]), places(each["via"])) for each in review["changes"]}
    assert lines["spec.replicas"] == ([at("FIVE")], [at("ONE")])
    assert lines["container.args"] == ([at("ERROR")], [at("INFO")])
    assert lines["container.env[name=DEBUG]"] == ([at("DEBUG")], [])
    assert lines[""] == ([at("ONLY")], [])
    assert len(review["changes"]) == 5
    assert ("changed", "spec.replicas", 1, 5) in edits(review)
    assert [(each["old"]["most"], each["new"]["most"]) for each in review["totals"]] == [(4, 22)]
    assert review == kubeply.Project(workspace.root).compare("dev", "prod").data
    backwards = compared(workspace, "prod", "dev")["changes"]
    assert {each["field"]: (places(each["causes"]), places(each["via"])) for each in backwards} == lines


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_a_secret_that_differs_is_not_shown(workspace, format):
    said = workspace.layers(PROJECT).run("compare", "dev", "prod", "--format", format).stdout
    assert ("stringData.a" in said, "x-prod" in said) == (True, False)


def test_the_choice_of_tasks_and_clusters(workspace):
    workspace.layers(PROJECT)
    assert edits(compared(workspace, "dev", "prod", "backup")) == [("created", "", None, None)]
    assert workspace.run("compare", "dev", "dev", "--exit-code").status == 0
    assert workspace.run("compare", "dev", "prod", "--exit-code").status == 1
    assert "did you mean `prod`" in workspace.run("compare", "dev", "prd").stderr
    assert "did you mean `backup`" in workspace.run("compare", "dev", "prod", "bakup").stderr


@pytest.mark.parametrize(
    ("kind", "spec", "change", "restarts"),
    [
        ("Deployment", "{}", ("web:1", "web:2"), True),
        ("Deployment", "{}", ("level: a", "level: b"), True),
        ("Deployment", "{replicas: 1}", ("replicas: 1", "replicas: 2"), False),
        ("Deployment", "{}", ("pod: {", "pod: {dnsPolicy: ClusterFirst, "), False),
        ("Deployment", "{replicas: 0}", ("web:1", "web:2"), False),
        ("Deployment", "{paused: true}", ("web:1", "web:2"), False),
        ("StatefulSet", "{}", ("web:1", "web:2"), True),
        ("StatefulSet", "{updateStrategy: {type: OnDelete}}", ("web:1", "web:2"), False),
        ("StatefulSet", "{updateStrategy: {rollingUpdate: {partition: 1}}}", ("web:1", "web:2"), False),
        ("Pod", "{restartPolicy: Always}", ("web:1", "web:2"), True),
        ("CronJob", "{schedule: '@daily'}", ("web:1", "web:2"), False),
        ("Job", "{}", ("web:1", "web:2"), False),
    ],
)
def test_pods_that_will_restart(workspace, kind, spec, change, restarts):
    built(
        workspace,
        f"""
        @Task web
        type: {kind}
        spec: {spec}
        container: {{image: "web:1"}}
        configMaps: {{settings: {{data: {{level: a}}}}}}
        pod: {{volumes: [{{name: settings, configMap: {{name: settings}}}}]}}
        """,
    )
    edit(workspace, *change)
    assert risks(reviewed(workspace)).get("restart") == ([f"{kind}/web"] if restarts else None)


def test_three_dots_mean_the_merge_base(workspace):
    built(workspace, '@Task web\ntype: Deployment\ncontainer: {image: "web:1", args: [old]}\n', in_git=True)
    git(workspace.root, "branch", "mine")
    edit(workspace, "web:1", "web:2")
    built(workspace, in_git=True)
    git(workspace.root, "switch", "mine")
    edit(workspace, "old", "new")
    for ref in ("main...", "main...HEAD"):
        assert edits(reviewed(workspace, "--against", ref)) == [("changed", "container.args", ["old"], ["new"])]
    assert len(reviewed(workspace, "--against", "main")["changes"]) == 2
    assert "did you mean `main`" in workspace.run("diff", "--against", "mainn...").stderr
    git(workspace.root, "checkout", "--orphan", "unrelated")
    commit(workspace.root)
    assert "no commit in common" in workspace.run("diff", "--against", "main...").stderr


@pytest.mark.parametrize(
    "spec",
    ["{size: 1, template: {spec: {containers: [{name: a, image: a}]}}}", "{size: 1, run: {image: a, args: [a]}}"],
)
def test_what_the_totals_leave_out_is_listed(workspace, spec):
    text = f"""
        @Task web
        type: Deployment
        container: {{image: "web:1", resources: {{limits: {{cpu: 1}}}}}}
        ---
        @Task other
        objects: [{{apiVersion: example.com/v1, kind: Herd, metadata: {{name: h}}, spec: {spec}}}]
    """
    for change, names in ((("web:1", "web:2"), []), (("cpu: 1", "cpu: 2"), ["h"]), (("size: 1", "size: 2"), ["h"])):
        built(workspace, text)
        edit(workspace, *change)
        assert [each["name"] for entry in reviewed(workspace)["uncounted"] for each in entry["objects"]] == names
    assert "Herd/h on test" in workspace.run("diff").stdout
