"""`golden/` under narrowed builds, moved files, builds that overlap, and git hooks."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.layering import cluster, task, write
from support.reviews import commit, git

CLUSTERS = cluster(name="dev"), cluster(name="prod")


def files(workspace):
    golden = workspace.root / "golden"
    return sorted(str(path.relative_to(golden)) for path in golden.rglob("*") if path.is_file())


@pytest.fixture
def built(workspace):
    assert write(workspace, *CLUSTERS, task(name="a"), task(name="b")).run("build").status == 0
    return workspace


@pytest.mark.parametrize(
    ("edit", "arguments", "left"),
    [
        ("folder: f", ["a"], ["dev/b", "dev/f/a", "prod/b", "prod/f/a"]),
        ("folder: f", ["?", "--cluster", "dev"], ["dev/b", "dev/f/a", "prod/a", "prod/b"]),
        ("manual: true", ["a"], ["_manual/dev/a", "_manual/prod/a", "dev/b", "prod/b"]),
        ("clusters: [dev]", ["a"], ["dev/a", "dev/b", "prod/b"]),
        ("clusters: [dev]", ["--cluster", "prod"], ["dev/a", "dev/b"]),
        ("folder: f", ["--cluster", "dev"], ["dev/f/a", "prod/a", "prod/b"]),
    ],
)
def test_a_narrowed_build_answers_for_its_own_part(built, edit, arguments, left):
    write(built, *CLUSTERS, task(edit, name="a"))
    assert built.run("check", *arguments).status == 1
    assert built.run("build", *arguments).status == 0
    assert files(built) == [f"{name}.yaml" for name in left]
    assert built.run("check", "--strict", *arguments).status == 0


@pytest.mark.parametrize("new", ["dev/f/b.yaml", "dev/old-b.yaml", "dev/b.yml", "other/b.yaml"])
def test_a_moved_file_is_kept_and_named(built, new):
    old = built.root / "golden/dev/b.yaml"
    moved = built.write(f"golden/{new}", old.read_text())
    old.unlink()
    for command in ("build", "check"):
        run = built.run(command)
        assert (run.status, run.faults) == (0, [("stray-golden", f"golden/{new}:1")])
        assert built.run(command, "--strict", "b").status == 1
        assert built.run(command, "--strict", "a").status == 0
    moved.write_text(moved.read_text().partition("\n")[2])
    assert built.run("check", "--strict").status == 0


# A build that says when it has set its first file aside, and then waits for a line.
PAUSED_BUILD = """
import sys, kubeply
def pause(event, arguments, seen=[]):
    if event == "os.rename" and "golden" in str(arguments[0]) and not seen:
        seen.append(print(flush=True) or input())
sys.addaudithook(pause)
kubeply.Project().build()
"""


def test_a_build_waits_for_another(built):
    write(built, *CLUSTERS, task("pod: {hostname: h}", name="a"))
    command = [sys.executable, "-c", PAUSED_BUILD]
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, cwd=built.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first,
    ):
        first.stdout.readline()
        second = pool.submit(built.run, "build")
        with pytest.raises(TimeoutError):
            second.result(timeout=1)
        first.communicate(b"\n")
    assert (first.returncode, second.result().stdout) == (0, "golden/: 2 unchanged\n")


@pytest.mark.parametrize("command", ["build", "check"])
def test_tracked_refuses_what_the_commit_would_lack(built, command):
    commit(built.root)
    assert built.run(command, "--tracked").status == 0
    built.write("profiles/c.yaml", task("clusters: [dev]", name="c"))
    built.run("build")
    assert [place for _, place in built.run(command, "--tracked").faults] == [
        "golden/dev/c.yaml:1",
        "profiles/c.yaml:1",
    ]
    git(built.root, "add", "--all")
    assert built.run(command, "--tracked").status == 0


@pytest.mark.parametrize("start", ["", "cd ml && "])
def test_commands_work_from_a_hook_in_a_linked_worktree(workspace, start):
    project = write(type(workspace)(workspace.root / "main/ml"), task(name="a"))
    project.run("build")
    commit(top := workspace.root / "main")
    run = f"{sys.executable} -m kubeply {{}} {'' if start else '-C ml'}"
    hook = top / ".git/hooks/pre-commit"
    hook.write_text(
        f"#!/bin/sh\n{start}{run.format('diff --against HEAD --exit-code')} && {run.format('check --tracked')}\n"
    )
    hook.chmod(0o755)
    git(top, "worktree", "add", workspace.root / "linked")
    git(workspace.root / "linked", "commit", "--all", "--allow-empty", "--message=nothing")
    assert git(workspace.root / "linked", "log", "-1", "--format=%s") == "nothing"


@pytest.mark.parametrize(
    ("closed", "arguments", "status", "said"),
    [(1, ["render"], 1, "the output"), (0, ["import", "-"], 1, "standard input is closed"), (2, ["render"], 0, "")],
)
def test_a_closed_stream_is_no_internal_error(workspace, closed, arguments, status, said):
    run = write(workspace, task("vars: {spare: 1}")).spawn(*arguments, preexec_fn=lambda: os.close(closed))
    assert run.status == status
    assert said in run.stderr
    assert "unused" not in run.stdout
