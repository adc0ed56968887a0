"""A large project is parsed before the arguments are read, and a wrong guess at the project changes nothing."""

import subprocess
import sys

import pytest

from support.workspace import Workspace

FILES = 500
# The command on two cores. At each fork it says whether typer is loaded yet.
WATCHED = """
import os, sys
os.sched_getaffinity = lambda pid: {0, 1}
os.register_at_fork(before=lambda: print("late" if "typer" in sys.modules else "early", file=sys.stderr, flush=True))
import kubeply.__main__
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Two large projects whose files have the same names."""
    folder = tmp_path_factory.mktemp("projects")
    for name in ("one", "two"):
        project = Workspace(folder / name)
        project.write("profiles/cluster.yaml", "@Cluster test\n@versions\n")
        for number in range(FILES):
            project.write(f"profiles/t{number}.yaml", f"@Task t{number}\ntype: Job\ncontainer: {{image: {name}:1}}\n")
    return folder


def watched(folder, *arguments):
    command = [sys.executable, "-c", WATCHED, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("folder", "options", "image", "forks"),
    [
        ("one", [], "one:1", ["early"]),
        ("one/profiles", [], "one:1", ["early"]),
        ("one", ["-C", "../two"], "two:1", ["early"]),
        ("one", ["-C../two"], "two:1", ["early", "late"]),
        (".", ["-Ctwo"], "two:1", ["late"]),
        ("one", ["-j1"], "one:1", []),
        ("one", ["--jobs=1"], "one:1", []),
    ],
)
def test_the_project_that_is_named_is_read_once_and_as_early_as_may_be(root, folder, options, image, forks):
    done = watched(root / folder, "render", "t7", *options)
    assert (done.returncode, done.stderr.split()) == (0, forks)
    assert f"image: {image}\n" in done.stdout


def test_a_wrong_argument_is_still_reported(root):
    done = watched(root / "one", "build", "--colour")
    assert done.returncode == 2
    assert "No such option" in done.stderr
    assert not (root / "one/golden").exists()


def test_a_missing_project_is_reported_in_the_chosen_format(root):
    done = watched(root, "build", "--diagnostics", "github")
    assert done.returncode == 1
    assert done.stderr.startswith("::error ")
