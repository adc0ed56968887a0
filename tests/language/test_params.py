"""`params`, and `uses` on a role or group."""

import json
import shutil
from pathlib import Path

import pytest

import kubeply


def project(workspace, declared, task=""):
    return workspace.layers(
        f"@Profile p\nparams:\n  x: {declared}\n"
        'container: {image: "a:1", args: ["${{ vars.x | tojson }}"]}\n---\n'
        f"@Task t\ntype: Pod\nuses: [p]\n{task}"
    )


@pytest.mark.parametrize(
    ("type_", "written", "value"),
    [
        ("string", "1.10", "1.10"),
        ("string", "true", "true"),
        ("integer", '"3"', 3),
        ("integer", "${{ '4' }}", 4),
        ("number", '"0.5"', 0.5),
        ("boolean", "yes", True),
        ("boolean", "Off", False),
        ("quantity", "0.5", "500m"),
        ("quantity", "1.5Gi", "1536Mi"),
        ("list", "[a]", ["a"]),
        ("mapping", "{a: 1}", {"a": 1}),
    ],
)
def test_the_type_decides_how_a_value_is_read(workspace, type_, written, value):
    (pod,) = project(workspace, f"{{type: {type_}}}", f"vars:\n  x: {written}\n").run("render", "--strict").manifests
    assert json.loads(pod["spec"]["containers"][0]["args"][0]) == value


@pytest.mark.parametrize(
    ("declared", "written", "said"),
    [
        ("{type: integer}", "1.5", "a whole number"),
        ("{type: integer}", "010", "a whole number"),
        ("{type: integer, min: 1, max: 16}", "17", "from 1 to 16"),
        ("{type: integer, min: 1}", "${{ 1 - 1 }}", "at least 1"),
        ("{type: number}", "banana", "a number"),
        ("{type: boolean}", "maybe", "`true` or `false`"),
        ("{type: quantity, max: 1Gi}", "2Gi", "at most 1Gi"),
        ("{oneOf: [bf16, fp8]}", "fp16", "`bf16`, `fp8`"),
        ("{pattern: '[a-z]+/[a-z]+'}", "model", "[a-z]+/[a-z]+"),
        ("{}", "[a]", "text"),
        ("{type: list, oneOf: [a]}", "[a, b]", "not `b`"),
        ("{default: a}", "null", "no value"),
    ],
)
def test_a_wrong_value_is_one_error_where_it_was_set(workspace, declared, written, said):
    run = project(workspace, declared, f"vars:\n  x: {written} # here\n").run("render")
    assert run.faults == [("param", workspace.place("here"))]
    assert said in run.stderr


def test_the_limits_of_every_declaration_hold(workspace):
    project(workspace, "{type: integer, default: 2, min: 2, max: 8, doc: Nodes.}", "params: {x: {max: 99}}\n")
    assert workspace.run("render", "--set", "vars.x=8").status == 0
    assert "from 2 to 8" in workspace.run("render", "--set", "vars.x=9").stderr
    (param,) = kubeply.Project(workspace.root).params("t")
    assert (param.type, param.doc, param.min, param.max, param.value) == ("integer", "Nodes.", "2", "8", 2)


def test_a_missing_value(workspace):
    project(workspace, "{doc: The model., example: small}")
    run = workspace.run("build")
    assert [code for code, _ in run.faults] == ["param"]
    assert "The model." in run.stderr
    assert workspace.run("params", "t").stdout.startswith("x is missing")
    assert json.loads(workspace.run("params", "t", "--format", "json").stdout)[0]["is_missing"] is True


def test_a_manual_task_builds_with_the_example_and_renders_only_with_a_value(workspace):
    project(workspace, "{example: small}", "manual: true\n")
    assert workspace.run("build", "--strict").status == 0
    assert "small" in (workspace.root / "golden/_manual/test/t.yaml").read_text()
    assert "--set vars.x=" in workspace.run("render", "t").stderr
    assert "large" in workspace.run("render", "t", "--set", "vars.x=large").stdout
    assert "`example`" in project(workspace, "{}", "manual: true\n").run("build").stderr


def test_a_null_default_makes_a_param_optional(workspace):
    assert project(workspace, "{default: null}").run("render").status == 0


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("params: {x: 4}", "wrong-type"),
        ("params: {x: null}", "misplaced"),
        ("params: {x: {type: int}}", "invalid-value"),
        ("params: {x: {maximum: 4}}", "unknown-field"),
        ("params: {x: {max: many}}", "wrong-type"),
        ("overrides: [{when: {if: '${{ true }}'}, params: {x: {max: 1}}}]", "misplaced"),
    ],
)
def test_a_faulty_declaration(workspace, line, code):
    assert project(workspace, "{default: a}", line + " # here\n").run("render").faults == [
        (code, workspace.place("here"))
    ]


def test_a_misspelt_param_is_one_error(workspace):
    workspace.layers(
        "@Profile p\nparams: {nodes: {type: integer, default: 1, max: 4}}\n"
        'spec: {parallelism: "${{ vars.nodes }}"}\n---\n'
        '@Task t\ntype: Job\nuses: [p]\ncontainer: {image: "a:1"}\nvars: {node: 2} # here\n'
    )
    run = workspace.run("render")
    assert run.faults == [("param", workspace.place("here"))]
    assert "did you mean `nodes`" in run.stderr


PROFILES = """\
@Profile gpu
pod: {priorityClassName: gpu}
---
@Profile h100
uses: [gpu]
folder: big
pod: {nodeSelector: {pool: h100}}
overrides: [{when: {cluster: test}, pod: {nodeSelector: {zone: a}}}]
rules: [{field: pod.nodeSelector.pool, locked: true}]
---
@Profile l4
pod: {nodeSelector: {pool: l4}}
---
@Task t
type: PyTorchJob
container: {image: "a:1"}
"""


def pods(workspace, *settings):
    specs = workspace.run("render", *settings).manifests[0]["spec"]["pytorchReplicaSpecs"]
    return [specs[role]["template"]["spec"] for role in ("Master", "Worker")]


def test_a_role_uses_a_profile_with_all_that_it_stands_on(workspace):
    workspace.layers(PROFILES + "uses: [l4]\nroles: {worker: {replicas: 1, uses: [h100]}}\n")
    master, worker = pods(workspace)
    assert (master["nodeSelector"], "priorityClassName" in master) == ({"pool": "l4"}, False)
    assert (worker["nodeSelector"], worker["priorityClassName"]) == ({"pool": "h100", "zone": "a"}, "gpu")
    assert kubeply.Project(workspace.root).compile().renderings[0].path == "golden/test/big/t.yaml"
    assert workspace.run("render", "--set", "roles.master.pod.nodeSelector.pool=x").status == 0
    assert [code for code, _ in workspace.run("render", "--set", "pod.nodeSelector.pool=x").faults] == ["locked"]


def test_a_profile_that_a_role_uses_can_then_be_used_whole(workspace):
    workspace.layers(PROFILES + "roles: {worker: {replicas: 1, uses: l4}}\n")
    assert [pod["nodeSelector"] for pod in pods(workspace, "--set", "uses=[l4]")] == [{"pool": "l4"}] * 2
    assert [entry.task for entry in kubeply.Project(workspace.root).entries(uses="l4")] == ["t"]
    assert json.loads(workspace.run("list", "--uses", "gpu", "--format", "json").stdout) == []
    assert "did you mean `h100`" in workspace.run("list", "--uses", "h10").stderr


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("roles: {worker: {replicas: 1, uses: [h10]}} # here", "unknown-reference"),
        ("roles: {worker: {replicas: 1, uses: {a: b}}} # here", "wrong-type"),
        ("roles: {worker: {replicas: 1, uses: '${{ vars.p }}'}} # here", "misplaced"),
        ("overrides: [{when: {cluster: test}, roles: {worker: {uses: [l4]}}}] # here", "misplaced"),
        ("roles: {worker: {uses: [r]}}\n---\n@Profile r\nroles: {worker: {replicas: 1}} # here", "misplaced"),
    ],
)
def test_a_faulty_uses_on_a_role(workspace, text, code):
    assert workspace.layers(PROFILES + text + "\n").run("render").faults == [(code, workspace.place("here"))]


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ("nodes: 40", ["`nodes`", "from 1 to 4"]),
        ("nodes: two", ["`nodes`", "a whole number from 1 to 4"]),
        ("node: 2", ["`nodes`", "from 1 to 4"]),
        ("nodes: 2, precision: fp16", ["`precision`", "`bf16`, `fp8`"]),
        ("nodes: 2, model: vlm 7b", ["`model`", "matches"]),
    ],
)
def test_each_likely_slip_in_the_example_is_one_error(workspace, slip, said):
    shutil.copytree(Path(__file__).parents[2] / "profiles", workspace.root / "profiles")
    task = workspace.root / "profiles/teams/vision/finetuning.yaml"
    assert len(task.read_text().splitlines()) <= 10
    task.write_text(task.read_text().replace("nodes: 2, gpus: 4}", slip + ", gpus: 4} # here"))
    run = workspace.run("build")
    assert run.faults == [("param", workspace.place("here"))]
    assert all(words in run.stderr for words in said)
