"""`kubeply init`, and the snapshot test and CI recipe that it writes."""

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


def test_the_project_builds_a_job_from_all_its_layers(project):
    (job,) = load_yaml((project.root / "golden/dev/hello.yaml").read_text())
    (container,) = job["spec"]["template"]["spec"]["containers"]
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


def test_the_recipe_pushes_a_new_tag_with_its_manifests(repository):
    recipe = re.findall("(?m)^#   (.+)", (repository.root / "ci/bump-image.sh").read_text())
    setup = ["git init -q --bare ../origin", "git remote add origin ../origin", "TAG=1.40"]
    run = shell(repository, "\n".join(setup + recipe))
    assert run.returncode == 0, run.stderr
    assert "busybox:1.40" in run.stdout
    pushed = shell(repository, "git -C ../origin diff --name-only bump-1.40~ bump-1.40; git status --porcelain")
    assert pushed.stdout.split() == ["golden/dev/hello.yaml", "profiles/images.yaml"]
    assert "image: busybox:1.40\n" in (repository.root / "golden/dev/hello.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "status"), [("busybox 1.36", 0), ("other 1", 1), ("busybox 'a/b&'", 2), ("busybox ::", 1), ("", 2)]
)
def test_a_bump_that_fails_or_is_not_needed_changes_nothing(repository, arguments, status):
    assert shell(repository, f"sh ci/bump-image.sh {arguments}").returncode == status
    assert shell(repository, "git status --porcelain; git log --format=%s").stdout == "Start\n"
