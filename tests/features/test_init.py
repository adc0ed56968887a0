"""`kubeply init`, and the snapshot test that it writes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

import kubeply
from support.needs import program
from support.workspace import Workspace, load_yaml


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(workspace):
    kubeply.init(workspace.root / "a demo")
    project = Workspace(workspace.root / "a demo")
    assert project.run("build", "--strict").stderr == ""
    return project


def shell(project, script):
    """With this Python's `kubeply`, and none of the user's own git configuration."""
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        **{f"GIT_{who}_{what}": "ci" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    }
    return subprocess.run(["sh", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True, timeout=300)


@pytest.fixture
def repository(project):
    program("git")
    shell(project, "git init -q -b main; git add .; git commit -qm Start").check_returncode()
    return project


def test_it_lists_what_it_wrote_and_what_to_do_next(workspace):
    run = workspace.run("init", "new/a demo")
    assert run.status == 0
    assert set(re.findall("(?m)^created (.+)", run.stdout)) == set(files_in(workspace.root))
    assert "  cd 'new/a demo'\n  kubeply build" in run.stdout


def test_the_project_builds_a_cron_job_from_all_its_layers(project):
    (job,) = load_yaml((project.root / "golden/dev/hello.yaml").read_text())
    (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert job["spec"]["schedule"] == "*/10 * * * *"
    assert (container["image"], container["command"]) == ("busybox:1.36", ["echo", "Hello from dev"])
    assert container["resources"]["limits"] == {"memory": "256Mi"}


def test_each_file_names_a_schema_that_accepts_it(project):
    paths = list(project.root.glob("profiles/**/*.yaml"))
    assert len(paths) == 4
    for path in paths:
        named = re.match(r"# yaml-language-server: \$schema=(\S+)", path.read_text())[1]
        schema = json.loads((path.parent / named).read_text())
        Draft7Validator(schema).validate(*load_yaml(path.read_text()))
    assert (project.root / "kubeply.schema.json").read_text() == project.run("schema").stdout


def test_other_files_in_the_folder_stay(workspace):
    workspace.write("tests/test_mine.py", "mine")
    assert workspace.run("init").status == 0
    assert (workspace.root / "tests/test_mine.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("existing", "cause"),
    [
        ("profiles/mine.yaml", "already a project"),
        ("tests/test_golden.py", "overwrites nothing"),
        ("kubeply.schema.json", "overwrites nothing"),
        ("tests", "cannot be created"),  # met only after the other files were written
    ],
)
def test_it_writes_nothing_unless_it_can_write_everything(workspace, existing, cause):
    workspace.write(existing, "mine")
    before = sorted(workspace.root.rglob("*"))
    run = workspace.run("init")
    assert (run.status, run.stdout) == (1, "")
    assert cause in run.stderr
    assert sorted(workspace.root.rglob("*")) == before
    assert files_in(workspace.root) == {existing: b"mine"}


def test_it_does_not_write_through_a_dangling_link(workspace):
    (workspace.root / "kubeply.schema.json").symlink_to("elsewhere.json")
    with pytest.raises(kubeply.KubeplyError, match="overwrites nothing"):
        kubeply.init(workspace.root)
    assert not (workspace.root / "elsewhere.json").exists()


def test_the_snapshot_test_notices_a_change(project):
    command = f"'{sys.executable}' -m pytest -q"
    assert shell(project, command).returncode == 0
    profile = project.root / "profiles/small.yaml"
    profile.write_text(profile.read_text().replace("256Mi", "512Mi"))
    failed = shell(project, command)
    assert failed.returncode == 1
    assert "512Mi" in failed.stdout


def test_the_pin_that_the_overlay_suggests_changes_one_line(repository):
    (command,) = re.findall("`(kubeply pin .+)`", (repository.root / "profiles/dev-settings.yaml").read_text())
    run = shell(repository, f"{command} >&2; git diff --numstat")
    assert run.stdout == "1\t1\tgolden/dev/hello.yaml\n1\t1\tprofiles/dev-settings.yaml\n", run.stderr
    assert "image: busybox:1.37\n" in (repository.root / "golden/dev/hello.yaml").read_text()


def test_a_clone_that_converts_line_ends_still_checks(repository):
    repository.write("profiles/_run.sh", "#!/bin/sh\necho hi\n")
    repository.write("profiles/run.yaml", "@Task run\nconfigMaps: {s: {files: [_run.sh]}}\n")
    script = "kubeply build; git add .; git commit -qm More; git clone -qc core.autocrlf=true . ../clone"
    run = shell(repository, f"{script}; kubeply check -C ../clone")
    assert run.returncode == 0, run.stderr


def test_attributes_that_exist_are_added_to(workspace):
    workspace.write(".gitattributes", "*.png binary")
    assert "added to .gitattributes" in workspace.run("init").stdout
    lines = (workspace.root / ".gitattributes").read_text().split("\n")
    assert lines[0] == "*.png binary" and "golden/** -text" in lines


def test_complete_adds_only_what_a_project_lacks(workspace):
    workspace.layers("@Task a\ntype: Job\ncontainer: {image: 'a:1'}\n").write("tests/test_golden.py", "mine")
    before = files_in(workspace.root)
    assert "--complete" in workspace.run("init").stderr
    run = Workspace(workspace.root / "profiles").run("init", "--complete")
    assert run.stdout == "created ../.gitattributes\ncreated ../kubeply.schema.json\n"
    assert before.items() <= files_in(workspace.root).items()
    assert workspace.run("init", "--complete").stdout == "this project lacks nothing\n"
