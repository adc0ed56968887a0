"""Overlays and tags."""

import pytest

WEB = '@Task web\ntype: Deployment\nspec: {replicas: 1}\ncontainer: {image: "web:1"}\n'
PROD = "@Cluster prod\noverlays: [settings]\n---\n"
HELPER = """\
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: helper}
    spec: {priorityClassName: own, containers: [{name: a, image: "a:1"}]}
"""


def test_overlays_lie_in_order_above_the_task_and_below_set(workspace):
    workspace.layers(
        PROD
        + "@Cluster eu\nextends: prod\noverlays: [europe, settings]\n---\n"
        + "@Profile settings\nspec: {replicas: 5, minReadySeconds: 5}\n---\n@Profile europe\nspec: {replicas: 6}\n---\n"
        + WEB
    )
    assert workspace.run("render", "--cluster", "prod").manifests[0]["spec"]["replicas"] == 5
    spec = workspace.run("render", "--cluster", "eu").manifests[0]["spec"]
    assert (spec["replicas"], spec["minReadySeconds"]) == (6, 5)
    assert workspace.run("render", "--cluster", "eu", "--set", "spec.replicas=7").manifests[0]["spec"]["replicas"] == 7


def test_a_lock_below_holds_an_overlay(workspace):
    workspace.layers(
        PROD
        + "@Profile settings\nspec: {replicas: 5} # here\n---\n"
        + WEB
        + "rules: [{field: spec.replicas, locked: true}]"
    )
    assert workspace.run("render").faults == [("locked", workspace.place("here"))]


@pytest.mark.parametrize(("when", "in_companion"), [("{cluster: prod}", "high"), ("{task: web}", "own")])
def test_an_overlay_wins_in_companions_except_under_when_task(workspace, when, in_companion):
    overlay = f"@Profile settings\noverrides: [{{when: {when}, pod: {{priorityClassName: high}}}}]\n---\n"
    workspace.layers(PROD + overlay + WEB + HELPER)
    deployment, pod = workspace.run("render").manifests
    assert deployment["spec"]["template"]["spec"]["priorityClassName"] == "high"
    assert pod["spec"]["priorityClassName"] == in_companion


def test_an_overlay_cannot_also_lie_below(workspace):
    workspace.layers(PROD + "@Profile settings\n---\n" + WEB + "uses: [settings] # here\n")
    assert workspace.run("render").faults == [("layer-order", workspace.place("here"))]


def test_what_an_overlay_only_uses_keeps_its_first_place(workspace):
    profiles = "@Profile settings\nuses: [base]\n---\n@Profile base\nspec: {replicas: 9}\n---\n"
    workspace.layers(PROD + profiles + WEB + "uses: [base]\n")
    assert workspace.run("render", "--strict").manifests[0]["spec"]["replicas"] == 1


def test_an_overlay_cannot_set_a_var_of_the_matrix(workspace):
    workspace.layers(
        PROD + "@Profile settings\nvars: {n: 3} # here\n---\n"
        '@Task "t-${{ vars.n }}"\ntype: Job\nmatrix: {n: [1, 2]}\ncontainer: {image: "a:${{ vars.n }}"}\n'
    )
    assert workspace.run("render").faults == [("misplaced", workspace.place("here"))]


def test_an_overlay_that_does_not_exist(workspace):
    workspace.layers("@Cluster prod\noverlays: [setings] # here\n---\n@Profile settings\n---\n" + WEB)
    run = workspace.run("build")
    assert run.faults == [("unknown-reference", workspace.place("here"))]
    assert "did you mean `settings`" in run.stderr


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("spec: {replicas: 5}", True),
        ('container: {image: "web:2"}', True),
        ("spec: {minReadySeconds: 3}", False),
        ("pod: {tolerations: [{key: a, operator: Exists}]}", False),
    ],
)
def test_an_override_below_that_can_never_win(workspace, body, warns):
    cluster = f"@Cluster prod\noverrides:\n  - when: {{task: web}} # here\n    {body}\n---\n"
    workspace.layers(cluster + WEB + "pod: {tolerations: [{key: b, operator: Exists}]}\n")
    assert workspace.run("build").faults == [("never-wins", workspace.place("here"))] * warns


def test_an_override_that_wins_in_one_of_its_tasks_is_quiet(workspace):
    cluster = "@Cluster prod\noverrides: [{when: {task: 'w*'}, spec: {replicas: 5}}]\n---\n"
    workspace.layers(cluster + WEB + '---\n@Task www\ntype: Deployment\ncontainer: {image: "web:1"}\n')
    assert workspace.run("build").faults == []


TAGGED = "@Cluster dev\n---\n@Cluster prod\ntags: [production]\n---\n@Cluster eu\nextends: prod\ntags: gke\n---\n"


@pytest.mark.parametrize(
    ("choice", "clusters"),
    [
        ("production", ["eu", "prod"]),
        ('"!production"', ["dev"]),
        ('[production, "!gke"]', ["prod"]),
        ('"g*"', ["eu"]),
    ],
)
def test_tags_choose_clusters_and_overrides(workspace, choice, clusters):
    other = (
        f'@Task job\ntype: Job\ncontainer: {{image: "a:1"}}\noverrides: [{{when: {{tag: {choice}}}, folder: hit}}]\n'
    )
    workspace.layers(TAGGED + WEB + f"clusters: {{tag: {choice}}}\n---\n" + other)
    assert workspace.run("build", "--strict").status == 0
    assert sorted(path.parts[-2] for path in workspace.root.glob("golden/*/web.yaml")) == clusters
    assert sorted(path.parts[-3] for path in workspace.root.glob("golden/*/hit/job.yaml")) == clusters


@pytest.mark.parametrize("line", ["clusters: {tag: prodution}", "overrides: [{when: {tag: prodution}, folder: a}]"])
def test_a_tag_that_no_cluster_has(workspace, line):
    workspace.layers(TAGGED + WEB + line + " # here\n")
    run = workspace.run("build")
    assert run.faults == [("unknown-reference", workspace.place("here"))]
    assert "did you mean `production`" in run.stderr
