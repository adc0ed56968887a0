"""A command prefix under which the main process runs."""

import json
import os
import subprocess

import pytest

from support.layering import ENTRYPOINT, cluster, manifest, profile, refused, render, task

COMMAND = "container: {command: [run], args: [a]}"
WORKERS = "roles: {worker: {replicas: 1}}"


@pytest.mark.parametrize(
    ("wrappers", "command"),
    [
        (["[a, 1]", "[b]", "[c]"], "a 1 b c run"),
        (["[a]", "[b]", "[a]"], "a b run"),
        (["[a, --]", "[b, --]", ""], "a -- b -- run"),
        (["[a]", "null", "[c]"], "c run"),
        (["[a]", "null", "[a]"], "a run"),
        (["[a]", "[b]", "null"], "run"),
        (["[a]", "[b]", "[{$patch: replace}, c]"], "c run"),
    ],
)
def test_wrappers_nest_with_the_lowest_outermost(workspace, wrappers, command):
    low, middle, high = (f"wrapper: {each}" for each in wrappers)
    out = render(workspace, cluster(low), profile("p", middle), task("uses: [p]", high, COMMAND))
    assert out["main.command", "main.args"] == [command.split(), ["a"]]


def test_a_wrapper_takes_the_final_command_of_the_main_container_only(workspace):
    own = task(COMMAND, "pod: {containers: [{name: s, image: s, command: [s]}]}")
    out = render(workspace, cluster("wrapper: [w]"), own, settings=["container.command=[new]"])
    assert out["pod.containers.*.command"] == [["w", "new"], ["s"]]


def test_a_roles_wrapper_lies_inside_the_general_one(workspace):
    roles = "roles: {worker: {replicas: 1, wrapper: [in]}, master: {wrapper: null}}"
    out = render(workspace, task(roles, "wrapper: [out]", COMMAND, type="PyTorchJob"))
    assert out["master.main.command", "worker.main.command"] == [["run"], ["out", "in", "run"]]


def test_an_mpi_worker_is_wrapped_only_by_name(workspace):
    own = task(WORKERS, "wrapper: [w]", COMMAND, type="MPIJob")
    out = render(workspace, own)
    assert out["launcher.main.command", "worker.main.command"] == [["w", "run"], None]
    out = render(workspace, own, settings=["roles.worker={wrapper: [v], container: {command: [sshd]}}"])
    assert out["worker.main.command"] == ["v", "sshd"]


def test_a_plain_manifests_command_is_wrapped(workspace):
    files = {"profiles/_m.yaml": manifest("v1", "Pod", "p", "spec: {containers: [{name: c, command: [run]}]}")}
    assert render(workspace, files, task("from: _m.yaml", "wrapper: [w]", type=None))["main.command"] == ["w", "run"]


def test_a_ray_wrapper_runs_the_generated_start_command_and_spares_the_submitter(workspace):
    words = ["env", 'WORD=it\'s $HOME; `a` "b" *']
    out = render(workspace, task(ENTRYPOINT, WORKERS, f"wrapper: {json.dumps(words)}", type="RayJob"))
    assert out["submitter.main.command", "submitter.main.args"] == [None, None]
    group = "job.spec.rayClusterSpec.headGroupSpec", "job.spec.rayClusterSpec.workerGroupSpecs.0"
    for role, path in zip(("head", "worker"), group, strict=True):
        annotations = (out[f"{path}.template.metadata.annotations"] or {}) | (out["job.metadata.annotations"] or {})
        assert annotations["ray.io/overwrite-container-cmd"] == "true"
        generated = {"KUBERAY_GEN_RAY_START_CMD": "printenv 'WORD'", "PATH": os.defpath, "HOME": str(workspace.root)}
        command = out[f"{role}.main.command"] + (out[f"{role}.main.args"] or [])
        done = subprocess.run(command, env=generated, capture_output=True, text=True, timeout=60)
        assert done.stdout == words[1].removeprefix("WORD=") + "\n"


@pytest.mark.parametrize(
    "documents",
    [
        [task("wrapper: [w] # !wrapper", "container: {args: [a]}")],
        [task("wrapper: w x # !wrong-type", COMMAND)],
        [task("wrapper: [[w]] # !wrong-type", COMMAND)],
        [task("wrapper: [w]", "container: {command: [a]} # !ray-start-command", type="RayCluster")],
        [task("wrapper: [w]", "container: {args: [a]} # !ray-start-command", type="RayCluster")],
        [cluster(versions="operators: {kuberay: 1.0.0}"), task("wrapper: [w] # !wrapper", type="RayCluster")],
        [task(ENTRYPOINT, "roles: {submitter: {wrapper: [w]}} # !wrapper", type="RayJob")],
    ],
)
def test_a_wrapper_that_cannot_work_is_refused(workspace, documents):
    refused(workspace, *documents)


def test_a_rule_makes_a_higher_wrapper_replace_the_lower(workspace):
    site = cluster("wrapper: [a]", "rules: [{field: wrapper, merge: replace}]")
    assert render(workspace, site, task("wrapper: [b]", "container: {command: [c]}"))["main.command"] == ["b", "c"]
