"""An operator is one record, and its code loads only when it is used."""

import json
import subprocess
import sys

import pytest

from kubeply.checks.registry import Checks, check
from kubeply.core.codes import INVALID_VALUE
from kubeply.kube.catalogue import Operator, OperatorEntry
from kubeply.kube.counting import Counting, PodSet, count_of
from kubeply.kube.kinds import Kind, PodLayout, Presence, Role
from kubeply.operators import OPERATORS


def pod_sets(job, neighbours):
    for pod in job.pods:
        count = count_of(pod.holder["size"], 1) * count_of(job.spec["shards"], 1)
        yield PodSet(pod, count, count, gang=count)


@check(["ToyJob"])
def crew_is_even(job):
    size = job.spec["crew"]["size"]
    if (size.integer or 0) % 2:
        yield INVALID_VALUE.error(size, "a crew works in pairs")


ROLES = [
    Role("lead", ("spec", "lead"), ("template",), "main"),
    Role("crew", ("spec", "crew"), ("template",), "main", counts=("size",), presence=Presence.COUNTED),
]
TOY = Operator(
    [Kind("toy.example.com", "ToyJob", PodLayout(*ROLES), ("toy",), is_batch=True, traits=[Counting(pod_sets)])],
    traits=[Checks(__name__)],
)
PROJECT = """\
@Cluster test
operators: {toy: 1.0.0}
container: {env: [{name: REGION, value: eu}]} # region
rules: [{field: roles.crew.container.resources.limits.cpu, max: 8}, {field: roles.lead.container.env, locked: true}]
---
@Task t
type: ToyJob
spec: {shards: 3}
container: {image: "a:1"}
roles:
  crew:
    size: 2 # size
    container: {resources: {limits: {nvidia.com/gpu: 1}}}
"""


@pytest.fixture
def toy(workspace):
    OPERATORS.append(OperatorEntry(("toy",), ("toy.example.com",), lambda: TOY))
    workspace.write("templates/ToyJob.yaml.j2", "apiVersion: toy.example.com/v1\nkind: ToyJob\n")
    yield workspace.layers(PROJECT)
    OPERATORS.pop()


def test_layers_reach_its_roles(toy):
    spec = toy.run("render", "--strict").manifests[0]["spec"]
    lead, crew = (spec[role]["template"]["spec"]["containers"][0] for role in ("lead", "crew"))
    assert lead == {"name": "main", "image": "a:1", "env": [{"name": "REGION", "value": "eu"}]}
    assert crew == {**lead, "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    assert toy.place("region") in toy.run("explain", "t", "roles.crew.container.env").stdout


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("roles.crew.size=3", "invalid-value"),
        ("container.resources.limits.cpu=9", "constraint"),
        ("container.env[name=REGION].value=us", "locked"),
    ],
)
def test_its_check_and_the_rules_hold(toy, setting, code):
    assert toy.run("render", "--set", setting).faults == [(code, "--set:1")]


def test_diff_totals_count_as_it_says(toy):
    assert toy.run("build").status == 0
    toy.layers(PROJECT.replace("size: 2", "size: 4"))
    assert "6 -> 12" in toy.run("diff").stdout.replace("→", "->")


@pytest.mark.parametrize(("type_", "loaded"), [("Job", []), ("PyTorchJob", ["kubeflow"])])
def test_only_the_operators_in_use_are_loaded(workspace, type_, loaded):
    workspace.layers(f'@Task t\ntype: {type_}\ncontainer: {{image: "a:1"}}\n')
    script = "import json, sys, kubeply; kubeply.Project().compile(); print(json.dumps(list(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", script], cwd=workspace.root, capture_output=True, check=True)
    names = (name.split(".") for name in json.loads(done.stdout) if name.startswith("kubeply.operators."))
    assert sorted({name[2] for name in names}) == loaded
