import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import kubeply
from support import needs
from support.workspace import load_yaml

DEPLOY = Path(__file__).parents[2] / "deploy/argocd"
PROD = {"name": "cluster", "string": "prod"}
TASKS = """\
@Task train
type: Job
vars: {retries: 1, model: {size: small}, "a.b": dotted, "odd = [name]": odd}
spec: {backoffLimit: "${{ vars.retries }}"}
container:
  image: app:1
  args: ["${{ cluster.name }}", "${{ vars.model.size }}", "${{ vars['a.b'] }}", "${{ vars['odd = [name]'] }}"]
---
@Task debug
manual: true
type: Pod
container: {image: "app:1"}
"""


@pytest.fixture
def project(workspace):
    return workspace.layers(f"@Cluster dev\n---\n@Cluster prod\n---\n{TASKS}")


def generate(workspace, parameters):
    text = parameters if parameters is None or isinstance(parameters, str) else json.dumps(parameters)
    return workspace.run("argocd", "generate", env={"ARGOCD_APP_PARAMETERS": text})


def test_the_announced_command_runs_with_no_home_and_writes_nothing(project):
    (config,) = project.run("argocd", "plugin").manifests
    assert (config["kind"], set(config["spec"])) == ("ConfigManagementPlugin", {"generate", "parameters"})
    announced = {each["name"]: each["collectionType"] for each in config["spec"]["parameters"]["static"]}
    assert announced == {"cluster": "string", "tasks": "array", "vars": "map"}
    before = sorted(project.root.rglob("*"))
    env = {"PATH": os.path.dirname(sys.executable), "ARGOCD_APP_PARAMETERS": json.dumps([PROD])}
    env |= dict.fromkeys(["HOME", "TMPDIR"], str(project.root))
    output = subprocess.check_output(config["spec"]["generate"]["command"], cwd=project.root / "profiles", env=env)
    assert output.decode() == project.run("render", "train", "--cluster", "prod").stdout
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.parametrize("parameters", [None, "", "null", "[]", [{"name": "cluster", "string": ""}, {"name": "vars"}]])
def test_with_no_parameters_one_cluster_will_do(workspace, parameters):
    assert [each["kind"] for each in generate(workspace.layers(TASKS), parameters).manifests] == ["Job"]
    workspace.write("profiles/other.yaml", "@Cluster other\n")
    run = generate(workspace, parameters)
    assert (run.status, run.stdout) == (1, "")
    assert "set the parameter `cluster` to one of `other`, `test`" in run.stderr


def test_vars_are_read_as_yaml_whatever_their_names(project):
    values = {"retries": "4", "model.size": "1.10", "a.b": "'x: y'", "odd = [name]": "k=v"}
    (job,) = generate(project, [PROD, {"name": "vars", "map": values}]).manifests
    assert job["spec"]["backoffLimit"] == 4
    assert job["spec"]["template"]["spec"]["containers"][0]["args"] == ["prod", "1.10", "x: y", "k=v"]


def test_a_glob_passes_over_manual_tasks(project):
    assert [each["kind"] for each in generate(project, [PROD, {"name": "tasks", "array": ["*"]}]).manifests] == ["Job"]


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ({"name": "tasks", "array": ["train", "gone-*"]}, "no task matches `gone-*`"),
        ({"name": "tasks", "array": ["train", "debug"]}, "only manual tasks"),
        ({"name": "tasks", "array": []}, "selects nothing"),
        ({"name": "tasks", "string": "train"}, "array: [train"),
        ({"name": "tasks", "array": [1]}, "has the wrong type"),
        ({"name": "task", "array": ["train"]}, "did you mean `tasks`?"),
        (PROD, "given twice"),
        ({"name": "vars", "map": {"retries": "many"}}, "wrong-type"),
        ({"name": "vars", "map": {"retries": "["}}, "yaml-syntax"),
        ({"name": "vars", "map": {"retries": "1\ncontainer: {image: evil}"}}, "yaml-syntax"),
        ({"name": "vars", "map": {"retries=2 #": "3"}}, "unused-var"),
        ({"name": "vars", "map": {'"].x': "3"}}, "unused-var"),
        ({"name": "vars", "map": {"": "3"}}, "unused-var"),
        ({"name": "vars", "map": {"$patch": "replace"}}, "cannot be the name"),
    ],
)
def test_a_bad_parameter_prints_nothing(project, parameter, words):
    run = generate(project, [PROD, parameter])
    assert (run.status, run.stdout) == (1, "")
    assert words in run.stderr
    assert run.stderr.isascii()
    assert "\x1b" not in run.stderr


@pytest.mark.parametrize("text", ["{", "{}", "[1]", "0", '"a"', '[{"name": {}}]', "[" * 100_000], ids=range(7))
def test_malformed_parameters(project, text):
    run = generate(project, text)
    assert (run.status, run.stdout, run.faults) == (1, "", [("invalid-value", "plugin.parameters:1")])


def test_one_bad_task_holds_back_all(project):
    project.write("profiles/z.yaml", "@Task zebra\ntype: Job\n")
    assert generate(project, [PROD])[:2] == (1, "")


def test_having_only_manual_tasks_is_a_failure(workspace):
    run = generate(workspace.layers(TASKS.partition("---\n")[2]), None)
    assert (run.status, run.stdout) == (1, "")
    assert "nothing is selected" in run.stderr


def test_the_sidecar_patch_makes_a_sound_deployment(workspace):
    labels = {"app": "repo-server"}
    pod = {
        "containers": [{"name": "argocd-repo-server", "image": "argocd:3"}],
        "volumes": [{"name": name, "emptyDir": {}} for name in ("var-files", "plugins", "tmp")],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    base = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argocd-repo-server"}, "spec": spec}
    command = [needs.program("kubectl"), "patch", "--local", "--output=yaml"]
    command += ["-f", workspace.write("base.json", json.dumps(base)), "--patch-file", DEPLOY / "repo-server-patch.yaml"]
    patched = subprocess.check_output(command, text=True, env={"KUBECONFIG": str(workspace.write("kubeconfig", ""))})
    assert len(load_yaml(patched)[0]["spec"]["template"]["spec"]["containers"]) == 2
    assert kubeply.lint(patched) == ()
