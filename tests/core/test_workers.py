"""Builds in real processes: many give what one gives, and a build that is cut short does no harm."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from support.needs import program
from support.workspace import Workspace

PATIENCE = 120  # seconds; it only keeps a hang from lasting for ever
_PASSED_ON = ("PATH", "PYTHONPATH", "KUBEPLY_CACHE_DIR")
CLUSTERS = ("east", "west")
SHARED = """
    @Cluster east
    @versions
    container:
      env: [{name: RUN, value: "runs/${{ task.name }}"}]
    rules: [{field: pod.hostNetwork, locked: true}]
    ---
    @Cluster west
    extends: east
    pod: {nodeSelector: {site: west}}
    ---
    @Profile common
    container:
      resources: {limits: {cpu: 2, memory: 4Gi}}
"""
BODIES = (
    "type: Job",
    "type: PyTorchJob\nroles: {worker: {replicas: 2}}",
    "type: RayJob\nspec: {entrypoint: python fit.py}\nroles: {worker: {replicas: 2}}",
)
MIXED_TASKS = 48
# Far more than can be compiled between a worker's start and the signal. The tests never wait for the end.
ENDLESS = 6000
KILLED_TASKS = 200


def write_mixed(workspace, extra="", uses="common"):
    """A file for each task, of three types. Every fifth task ends in `extra`."""
    workspace.write("profiles/shared.yaml", SHARED)
    for number in range(MIXED_TASKS):
        lines = [f"@Task t{number}", f"uses: [{uses}]", BODIES[number % 3], f"container: {{image: fit:{number}}}"]
        workspace.write(f"profiles/tasks/t{number}.yaml", "\n".join([*lines, "" if number % 5 else extra, ""]))


def write_sweep(workspace, count, tag):
    workspace.write("profiles/shared.yaml", SHARED)
    head = f'@Task "s${{{{ vars.seed }}}}"\nmatrix: {{seed: {list(range(count))}}}\nuses: [common]'
    workspace.write("profiles/sweep.yaml", f"{head}\n{BODIES[2]}\ncontainer: {{image: fit:{tag}}}\n")


def tree(workspace):
    """Every file and folder but the sources, hidden ones too."""
    paths = {path.relative_to(workspace.root).as_posix(): path for path in workspace.root.rglob("*")}
    return {name: path.is_file() and path.read_bytes() for name, path in paths.items() if name[:8] != "profiles"}


def same_with_any_jobs(workspace, *arguments):
    results = []
    for jobs in (1, 2, 5):
        shutil.rmtree(workspace.root / "golden", ignore_errors=True)
        results.append((workspace.spawn(*arguments, "--jobs", jobs), tree(workspace)))
    assert results[1] == results[0]
    assert results[2] == results[0]
    return results[0]


@contextmanager
def started(workspace, *arguments, stderr=subprocess.PIPE):
    """A command in a process group of its own, as a shell would start it."""
    with subprocess.Popen(
        [sys.executable, "-m", "kubeply", *arguments],
        cwd=workspace.root,
        env={"TERM": "xterm", **{key: os.environ[key] for key in _PASSED_ON if key in os.environ}},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        start_new_session=True,
        # Tests that run in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            if living_in_group(process):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def living_in_group(process):
    table = subprocess.check_output([program("ps"), "-A", "-o", "pid=", "-o", "pgid=", "-o", "stat="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid) for pid, group, state in rows if int(group) == process.pid and not state.startswith("Z")}


def wait_for(condition, process):
    """What the condition gives once it holds, or None if the process ends first."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if process.poll() is not None:
            return None
        assert time.monotonic() < deadline, "the command hangs"
        time.sleep(0.0005)
    return result


def a_worker_of(process):
    workers = wait_for(lambda: living_in_group(process) - {process.pid}, process)
    assert workers, f"no worker was seen: {process.communicate()}"
    return min(workers)


def test_a_clean_project_is_the_same_with_any_number_of_processes(workspace):
    write_mixed(workspace)
    built, files = same_with_any_jobs(workspace, "build", "--strict")
    assert (built.status, built.stderr) == (0, "")
    assert sum(name.endswith(".yaml") for name in files) == MIXED_TASKS * len(CLUSTERS)
    assert b"value: runs/t7\n" in files["golden/west/t7.yaml"]

    rendered, _ = same_with_any_jobs(workspace, "render", "--cluster", "west")
    assert [each["metadata"]["name"] for each in rendered.manifests] == sorted(f"t{n}" for n in range(MIXED_TASKS))


@pytest.mark.parametrize("format", ["text", "json"])
def test_warnings_are_the_same_with_any_number_of_processes(workspace, format):
    write_mixed(workspace, extra="vars: {unread: 1}", uses="common, careless")
    workspace.write("profiles/careless.yaml", "@Profile careless\ncontainer:\n  env: null\n")
    built, files = same_with_any_jobs(workspace, "build", "--diagnostics", format)
    assert built.status == 0, built.stderr
    assert "golden/east/t0.yaml" in files
    assert "profiles/careless.yaml" in built.stderr
    assert all(f"profiles/tasks/t{number}.yaml" in built.stderr for number in range(0, MIXED_TASKS, 5))


@pytest.mark.parametrize("format", ["text", "json"])
@pytest.mark.parametrize("unreadable", [False, True])
def test_errors_are_the_same_with_any_number_of_processes(workspace, format, unreadable):
    write_mixed(workspace, extra="pod: {hostNetwork: true}", uses="common, faulty")
    faulty = """
        @Profile faulty
        overrides:
          - when: {task: "t*1"}
            pod: {priority: "${{ task.name }}"}
          - when: {task: "t*2"}
            container: {workingDir: "${{ vars.nowhere }}"}
          - when: {task: "t*3"}
            container: {imagePulPolicy: Always}
    """
    workspace.write("profiles/faulty.yaml", faulty)
    if unreadable:
        workspace.write("profiles/tasks/t14.yaml", "@Task t14\ntype: [Job\n")
        workspace.write("profiles/tasks/t44.yaml", "@Task t44\ntyp: Job\n")
    built, files = same_with_any_jobs(workspace, "build", "--diagnostics", format)
    assert (built.status, files) == (1, {})
    mentions = ["t14.yaml", "t44.yaml"] if unreadable else ["t0.yaml", "t45.yaml", "priority", "nowhere", "PulPolicy"]
    assert [each for each in mentions if each not in built.stderr] == []


@pytest.mark.parametrize(
    ("last", "code"),
    [("", None), ("d: &d {e: 1}, f: *d", None), ("d: 1, d: 2", "duplicate-key"), ("d: \u201ca\u201d", "yaml-syntax")],
)
def test_values_are_the_same_whichever_process_parsed_them(workspace, last, code):
    odd = f"[1.10, 0644, 1e3, {2**70}, on, 'on', '', \u00e9\U0001f600, {{}}, [], [[x]]]"
    extra = f"""objects:
      - apiVersion: example.com/v1
        kind: Sample
        metadata: {{name: "${{{{ task.name }}}}"}}
        spec: {{a: {odd}, b: null, c: , {last}}}
    """
    write_mixed(workspace, extra=extra.rstrip())
    rendered, _ = same_with_any_jobs(workspace, "render", "--cluster", "east")
    if code:
        assert [found for found, _ in rendered.faults] == [code] * len(range(0, MIXED_TASKS, 5))
    else:
        sample = next(each for each in rendered.manifests if each["kind"] == "Sample")
        assert sample["spec"]["a"][3:] == [2**70, True, "on", "", "\u00e9\U0001f600", {}, [], [["x"]]]


@pytest.mark.parametrize("last", ["a: b", "a: b, a: c", "a: [", "a: &a b, c: *a"])
def test_plain_manifests_are_the_same_with_any_number_of_processes(workspace, last):
    workspace.write("profiles/shared.yaml", SHARED)
    for number in range(12):
        heads = (f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: m{number}-{n}, labels: null}}" for n in range(9))
        data = last if number == 7 else "text: '${{ kept }}'"
        workspace.write(f"profiles/_{number}.yaml", "---\n".join(f"{head}\ndata: {{{data}}}\n" for head in heads))
        workspace.write(f"profiles/t{number}.yaml", f"@Task t{number}\nfrom: _{number}.yaml\n")
    built, files = same_with_any_jobs(workspace, "build", "--no-cache")
    assert built.status == (last in ("a: b, a: c", "a: ["))
    assert built.status or files["golden/east/t3.yaml"].count(b"${{ kept }}") == 9


def kill_a_worker(process, worker):
    os.kill(worker, signal.SIGKILL)


def press_control_c(process, worker):
    os.killpg(process.pid, signal.SIGINT)


@pytest.mark.parametrize("has_golden", [False, True])
@pytest.mark.parametrize(("mishap", "count", "status"), [(kill_a_worker, 600, 1), (press_control_c, ENDLESS, 130)])
def test_an_interrupted_build_says_so_and_changes_nothing(workspace, mishap, count, status, has_golden):
    if has_golden:
        write_sweep(workspace, 5, tag=1)
        assert workspace.run("build").status == 0
    before = tree(workspace)
    write_sweep(workspace, count, tag=2)
    with started(workspace, "build", "--jobs", "3") as process:
        mishap(process, a_worker_of(process))
        process.wait(PATIENCE)
        assert living_in_group(process) == set()
        stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (status, "")
    assert stderr.count("error[") == stderr.count("error[interrupted]") == 1
    assert "Traceback" not in stderr
    assert tree(workspace) == before


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """What undisturbed builds give before and after an edit that changes every task and drops some."""
    workspace = Workspace(tmp_path_factory.mktemp("undisturbed"))
    trees = []
    for count, tag in ((KILLED_TASKS + 5, 1), (KILLED_TASKS, 2)):
        write_sweep(workspace, count, tag)
        assert workspace.spawn("build").status == 0
        trees.append(tree(workspace))
    return trees


def moment_of(name, workspace, process, new):
    """A condition that comes to hold at that point of a build."""

    def entries():
        return sum(len(folders) + len(files) for _, folders, files in os.walk(workspace.root))

    def is_touched(path):
        with suppress(FileNotFoundError):
            return b"image: fit:1\n" not in (workspace.root / path).read_bytes()

    at_first = entries()
    manifests = sorted(path for path in new if path.endswith(".yaml"))
    return {
        "compiling": lambda: living_in_group(process) - {process.pid},
        "first-write": lambda: entries() != at_first or is_touched(manifests[0]),
        "first-result": lambda: is_touched(manifests[0]),
        "half-way": lambda: is_touched(manifests[len(manifests) // 2]),
    }[name]


@pytest.mark.parametrize(
    ("moment", "has_golden", "kill"),
    [
        ("compiling", True, os.kill),
        ("first-write", True, os.killpg),
        ("first-write", False, os.kill),
        ("first-result", True, os.kill),
        ("first-result", False, os.killpg),
        ("half-way", True, os.killpg),
    ],
)
def test_a_killed_build_leaves_whole_files_and_the_next_mends_the_rest(workspace, versions, moment, has_golden, kill):
    old, new = versions
    for name, content in sorted(old.items()) if has_golden else ():
        if content:
            (workspace.root / name).write_bytes(content)
        else:
            (workspace.root / name).mkdir()
    write_sweep(workspace, KILLED_TASKS, tag=2)
    with started(workspace, "build", "--jobs", "2") as process:
        if wait_for(moment_of(moment, workspace, process, new), process):
            kill(process.pid, signal.SIGKILL)
        _, stderr = process.communicate(timeout=PATIENCE)  # returns only when the workers have gone too
    assert process.returncode in (0, -signal.SIGKILL)
    assert stderr == ""
    left = {name: content for name, content in tree(workspace).items() if name.endswith((".yaml", ".yml", ".json"))}
    assert [name for name, content in left.items() if content not in (old.get(name), new.get(name))] == []
    if has_golden:
        assert {name for name in new if name.endswith(".yaml")} <= left.keys()

    assert workspace.spawn("build").status == 0
    assert tree(workspace) == new


def hold_up(process):
    """Makes a build a long one, however fast the machine is."""
    a_worker_of(process)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(1)
    os.killpg(process.pid, signal.SIGCONT)


def test_a_long_build_shows_progress_on_a_terminal(workspace):
    write_sweep(workspace, 500, tag=1)
    screen, terminal = pty.openpty()
    shown = b""
    with (
        open(screen, "rb", buffering=0) as reader,
        started(workspace, "build", "--jobs", "2", stderr=terminal) as process,
    ):
        os.close(terminal)
        hold_up(process)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := reader.read(4096):
                shown += chunk
        stdout, _ = process.communicate(timeout=PATIENCE)
    assert (process.returncode, stdout) == (0, "golden/: 1,000 written\n")
    assert b"Compiling" in shown
    assert b"%" in shown
    hide_cursor, show_cursor = b"\x1b[?25l", b"\x1b[?25h"
    assert shown.rfind(show_cursor) >= shown.rfind(hide_cursor)


def test_a_long_build_shows_no_progress_on_a_pipe(workspace):
    write_sweep(workspace, 500, tag=1)
    with started(workspace, "build", "--jobs", "2") as process:
        hold_up(process)
        assert process.communicate(timeout=PATIENCE) == ("golden/: 1,000 written\n", "")
