"""No command replaces or removes what it cannot show that it made."""

import os
import signal
import subprocess
import sys

import pytest

JOB = '@Task t\ntype: Job\ncontainer: {image: "a:1"}\n'
STAGE = ".kubeply-unfinished"
# Runs `init --complete`, and is killed just after the user's own file has been moved aside.
KILLED = """
import os, signal, kubeply
rename = os.rename
def dying(source, target):
    rename(source, target)
    if "old" in str(target).split(os.sep):
        os.kill(os.getpid(), signal.SIGKILL)
os.rename = dying
kubeply.init(".", complete=True)
"""


def test_build_clears_away_only_its_own_leavings(workspace):
    workspace.layers(JOB)
    own, mine = (workspace.write(f"golden/test/{name}{STAGE}", "text") for name in (".0.123", "notes"))
    assert workspace.run("build").status == 0
    assert (own.exists(), mine.exists()) == (False, True)


@pytest.mark.parametrize("entry", ["vendor/lib", " vendor/lib", f"{'0' * 64} vendor/lib"])
def test_a_stage_that_came_with_a_clone_replaces_nothing(workspace, entry):
    mine = workspace.write("vendor/lib/mine.yaml", "only copy")
    workspace.write(f"{STAGE}/new/vendor/lib/theirs.yaml", "")
    workspace.write(f"{STAGE}/moves", entry)
    assert workspace.run("init").status == 0
    assert os.listdir(mine.parent) == ["mine.yaml"]


def test_a_killed_init_does_not_lose_the_file_that_it_was_adding_to(workspace):
    attributes = workspace.layers(JOB).write(".gitattributes", "*.bin binary\n")
    attributes.chmod(0o600)
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=workspace.root).returncode == -signal.SIGKILL
    assert workspace.run("init", "--complete").status == 0
    assert attributes.read_text().startswith("*.bin binary\n")
    assert (attributes.read_text().count("golden/**") > 0, attributes.stat().st_mode & 0o777) == (True, 0o600)
