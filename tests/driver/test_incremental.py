"""The engine under `build --watch` and `lsp` agrees with a build from cold, and compiles only what an edit reaches."""

import os
import queue
import random
import signal
import subprocess
import sys
import threading

import pytest

import kubeply
from kubeply.core.workers import in_step
from kubeply.driver.incremental import Engine
from support.edits import JOB, VERSIONS, edit_at_random


@pytest.fixture
def project(workspace):
    for name, versions in VERSIONS.items():
        workspace.write(name, versions[0])
    return workspace


def outcome(build):
    try:
        return build()
    except kubeply.KubeplyError as error:
        return error.diagnostics


@pytest.mark.parametrize("seed", range(int(os.environ.get("KUBEPLY_EDIT_SEEDS", "6"))))
def test_after_any_edits_it_equals_a_build_from_cold(project, seed):
    rng, engine, built = random.Random(seed), Engine(str(project.root)), 0
    for step in range(40):
        name = edit_at_random(rng, project, VERSIONS)
        engine.refresh(disk=True)
        if rng.random() < 0.15:
            outcome(lambda: next(iter(engine.build()), None))  # a build that a newer edit cuts short
            continue
        result = outcome(lambda: in_step([engine.build()])[0])
        assert result == outcome(lambda: kubeply.Project(project.root, cache=False).compile()), (step, name)
        assert result == outcome(lambda: kubeply.Project(project.root).compile()), (step, name)
        built += 1
    assert built > 20


@pytest.mark.parametrize(
    ("name", "text", "compiled"),
    [
        ("profiles/a.yaml", "@Task a\n" + JOB, ["a"]),
        ("profiles/gpu.yaml", "@Profile gpu\n", ["a"]),
        ("profiles/default.yaml", "@Profile another\n", []),
        ("profiles/_data/3.txt", "three", ["c"]),
        ("templates/Own.yaml.j2", VERSIONS["templates/Own.yaml.j2"][0] + "# a note\n", ["b", "train"]),
        ("profiles/new.yaml", "@Task new\n" + JOB, ["new", "train"]),
    ],
)
def test_only_what_an_edit_reaches_is_compiled(project, name, text, compiled):
    """`train` looks for its runtime, which a template or a new task might hold."""
    engine = Engine(str(project.root), cache=False)
    assert not in_step([engine.build()])[0].diagnostics
    project.write(name, text)
    assert engine.refresh(disk=True)
    in_step([engine.build()])
    assert engine.compiled == compiled
    assert not engine.refresh(disk=True)


def test_watch_builds_on_each_save_and_outlives_a_fault(workspace):
    workspace.layers("@Task a\n" + JOB)
    command, lines = [sys.executable, "-m", "kubeply", "build", "--watch"], queue.Queue()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)

    def said_until(wanted):
        said = ""
        while wanted not in said or not said.endswith("Ctrl-C\n"):
            said += lines.get(timeout=60)
        return said

    with subprocess.Popen(command, cwd=workspace.root, **pipes) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            golden = workspace.root / "golden/test/a.yaml"
            said_until("1 written")
            workspace.write("profiles/p.yaml", "@Task a\n" + JOB.replace("a:1", "a 2"))
            assert "left as it was" in said_until("error[invalid-image]")
            assert "a:1" in golden.read_text()
            workspace.write("profiles/p.yaml", "@Task a\n" + JOB.replace("a:1", "a:2"))
            said_until("1 written")
            assert "a:2" in golden.read_text()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
            reader.join()
    assert lines.empty()
