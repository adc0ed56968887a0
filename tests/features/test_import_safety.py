"""Importing harms nothing, writes all or nothing, and says what the project will make of it."""

import json
import os
import signal
import subprocess
import sys

import pytest

import kubeply
from support.importing import deployment, job, layers, manifest, ray_cluster, save


def files_in(workspace):
    return {path: path.is_file() and path.read_bytes() for path in workspace.root.rglob("*")}


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_secrets_data_is_never_copied_silently(workspace, is_copied):
    secret = manifest("v1", "Secret", "login", stringData={"password": "hunter2"})
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [job(), secret]})
    run = workspace.run("import", "-", *(["--with-secrets"] if is_copied else []), input=text)
    assert (run.status, run.faults) == (0, [("secret-data", "<stdin>:1")])
    assert "hunter2" not in run.stdout + run.stderr
    assert any(b"hunter2" in content for content in files_in(workspace).values() if content) == is_copied


def test_a_folder_that_is_no_project_yet(workspace):
    run = workspace.run("import", save(workspace, ray_cluster({}, worker={})))
    assert "the project needs a Cluster, with its version of `kuberay`" in run.stdout
    assert layers(workspace)["ray"]["type"] == "RayCluster"


def test_names_and_files_that_are_taken_are_left_alone(workspace):
    workspace.layers("@Task web\ntype: Job\ncontainer: {image: a}\n---\n@Task bad\nuses: [missing]\n")
    workspace.write("profiles/broken.yaml", "@Task db\ntype: [\n")
    workspace.write("profiles/tasks/cache.yaml", "# mine\n")
    before = files_in(workspace)
    file = workspace.root / save(workspace, deployment("web"), deployment("db"), deployment("cache"))
    imported = kubeply.import_files([file], workspace.root)
    assert list(imported.tasks) == ["web-deployment", "db-deployment", "cache"]
    assert imported.written[-1] == "profiles/tasks/cache-2.yaml"
    assert before.items() <= files_in(workspace).items()
    (workspace.root / "profiles/broken.yaml").unlink()
    assert workspace.run("render", "web-deployment").manifests == [deployment("web")]


@pytest.mark.parametrize("cluster", ["@Cluster test\n", ""])
@pytest.mark.parametrize("original", [job(), deployment("once") | {"kind": "DaemonSet"}])
def test_importing_twice_is_refused(workspace, cluster, original):
    workspace.write("profiles/cluster.yaml", cluster)
    assert workspace.run("import", save(workspace, original)).status == 0
    save(workspace, job("new"), original)
    before = files_in(workspace)
    run = workspace.run("import", "in.yaml")
    assert (run.status, [code for code, _ in run.faults]) == (1, ["duplicate-name"])
    assert files_in(workspace) == before


def test_two_objects_of_one_name_are_not_both_synced(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run = workspace.run("import", save(workspace, job(), job(), job(container={"image": "app:2"})))
    assert [code for code, _ in run.faults] == ["import-differs"]
    assert {name: task.get("manual") for name, task in layers(workspace).items()} == {"once": None, "once-job": True}
    assert workspace.run("build").status == 0


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a: [", "yaml-syntax"),
        ("", "not-imported"),
        ("replicaCount: 1\n", "not-imported"),
        ("just words\n", "not-imported"),
        ("{apiVersion: v1, kind: Pod}\n", "missing-field"),
        ("{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 010}}\n", "wrong-type"),
    ],
)
def test_one_bad_input_means_that_nothing_is_written(workspace, text, code):
    workspace.write("bad.yaml", text)
    run = workspace.run("import", save(workspace, job()), "bad.yaml")
    assert (run.status, [(found, place.partition(":")[0]) for found, place in run.faults]) == (1, [(code, "bad.yaml")])
    assert not (workspace.root / "profiles").exists()


def test_a_failed_write_leaves_nothing(workspace):
    workspace.write("profiles/tasks", "a file where a folder is needed")
    save(workspace, job("a"), job("b"))
    before = files_in(workspace)
    run = workspace.run("import", "in.yaml")
    assert (run.status, [code for code, _ in run.faults]) == (1, ["file-access"])
    assert files_in(workspace) == before


def test_nothing_is_written_through_a_link_out_of_the_project(workspace, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    (workspace.root / "profiles/tasks").symlink_to(outside)
    assert workspace.run("import", save(workspace, job())).status == 1
    assert not list(outside.iterdir())


def test_what_the_project_will_add_is_told(workspace):
    workspace.write("profiles/prod.yaml", "@Cluster prod\npod: {serviceAccountName: runner}\n---\n@Cluster dev\n")
    notes = [line for line in workspace.run("import", save(workspace, job())).stdout.split("\n") if "note:" in line]
    assert notes == ["note: on `prod`, profiles/prod.yaml will add to or change `pod.serviceAccountName`"]


def test_a_fault_of_the_input_is_kept_and_told(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run = workspace.run("import", save(workspace, job(container={"image": "$IMAGE"})))
    assert "`once` does not build yet: `$IMAGE` is not an image reference" in run.stdout


KILLED = """
import os, sys, kubeply
real, calls = getattr(os, sys.argv[1]), []
def dying(*arguments):
    calls.append(arguments)
    if len(calls) == 2:
        os.kill(os.getpid(), int(sys.argv[2]))
    return real(*arguments)
setattr(os, sys.argv[1], dying)
kubeply.import_files(["in.yaml"])
"""


@pytest.mark.parametrize(
    ("call", "how", "at_once", "after_the_next_import"),
    [
        ("write", signal.SIGKILL, "", "d"),
        ("rename", signal.SIGTERM, "abc", "abcd"),
        ("rename", signal.SIGKILL, "a", "abcd"),
    ],
)
def test_a_kill_leaves_no_part_of_an_import(workspace, call, how, at_once, after_the_next_import):
    def tasks():
        return "".join(sorted(path.name[0] for path in workspace.root.glob("profiles/tasks/*")))

    (workspace.root / "profiles/tasks").mkdir(parents=True)
    save(workspace, *(job(name, {"image": f"{name}:1"}) for name in "abc"))
    assert subprocess.run([sys.executable, "-c", KILLED, call, str(int(how))], cwd=workspace.root).returncode == -how
    assert tasks() == at_once
    assert workspace.run("import", save(workspace, job("d"))).status == 0
    assert tasks() == after_the_next_import
    assert {path.name for path in workspace.root.iterdir()} == {"in.yaml", "profiles"}


def test_a_closed_stdin(workspace):
    run = workspace.spawn("import", "-", preexec_fn=lambda: os.close(0))
    assert (run.status, run.faults) == (1, [("file-access", "<stdin>:1")])
