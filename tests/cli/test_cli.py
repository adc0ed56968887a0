"""What every command has in common: finding the project, exit status, streams and the terminal."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import kubeply
from support.layering import cluster, pod_template, profile, task, write
from support.workspace import Workspace

COMMANDS = [["build"], ["check"], ["render"], ["explain", "job"], ["list"], ["rules"]]
KUBEPLY = [sys.executable, "-m", "kubeply"]


def test_version(workspace):
    assert workspace.run("--version") == (0, f"kubeply {kubeply.__version__}\n", "")


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_the_project_is_named_or_found_upward(workspace, command):
    project = write(Workspace(workspace.root / "project"), task())
    project.run("build")
    inside = Workspace(project.write("docs/deep/a.txt", "").parent)
    assert inside.run(*command) == workspace.run(*command, "-C", "project") == project.run(*command)
    assert project.run(*command).status == 0
    for run in (workspace.run(*command), workspace.run(*command, "-C", "absent")):
        assert (run.status, run.stdout) == (1, "")
        assert "profiles/" in run.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_fault_prints_no_result(workspace, command):
    run = write(workspace, task(), {"profiles/broken.yaml": "a: ["}).run(*command)
    assert (run.status, run.stdout, [code for code, _ in run.faults]) == (1, "", ["yaml-syntax"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["biuld"],
        ["explain"],
        ["render", "--format", "xml"],
        ["render", "--diagnostics", "xml"],
        ["render", "--set", "container.image"],
        ["build", "--set", "container.image=a"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(workspace, arguments):
    run = write(workspace, task()).run(*arguments)
    assert (run.status, run.stdout) == (2, "")


@pytest.mark.parametrize(
    "setting",
    [
        *("=a", "container..image=a", "container.env[=a", "container.args[0]=a", "pod.containers[*].image=a"),
        *("container.image=[a", "container.image=a: b: c", "containr.image=a", "container.imag=a", "type=Pod"),
        *("container=a", "container.image=*a", "container.image=a\n---\nb", "metadata.name=b", "container.image="),
    ],
)
def test_a_bad_setting_is_refused(workspace, setting):
    run = write(workspace, task()).run("render", "--set", setting)
    assert run.status in (1, 2)
    assert (run.stdout, "--set" in run.stderr) == ("", True)


def test_render_needs_a_cluster_only_where_the_tasks_have_several(workspace):
    write(workspace, cluster(name="a"), cluster(name="b"), task(), task("clusters: [b]", name="one"))
    for command in ("render", "explain"):
        assert workspace.run(command, "one").status == 0
        assert workspace.run(command, "job", "--cluster", "a").status == 0
        assert workspace.run(command, "one", "--cluster", "a").status == 1
        run = workspace.run(command, "job")
        assert (run.stdout, "--cluster" in run.stderr) == ("", True)
    assert len(workspace.run("render", "--cluster", "a").manifests) == 1


def test_json_is_a_list_of_the_same_manifests_and_a_task_named_twice_comes_once(workspace):
    write(workspace, task("container: {args: ['1', 'no', é]}", name="a"), task(name="b"))
    items = workspace.run("render", "b", "*", "b").manifests
    assert len(items) == 2
    listed = json.loads(workspace.run("render", "--format", "json").stdout)
    assert listed == {"apiVersion": "v1", "kind": "List", "items": items}


def test_a_setting_reaches_every_chosen_task(workspace):
    write(workspace, task(name="a"), task(name="b"))
    assert workspace.run("render", "--set", "pod.hostname=h").stdout.count("hostname: h") == 2


def test_list_gives_each_tasks_layers_in_order(workspace):
    documents = cluster(name="a"), cluster(name="idle"), pod_template("{}"), profile("p")
    tasks = task("uses: [p]", "clusters: [a]"), task("extends: job", "manual: true", name="try", type=None)
    lines = write(workspace, *documents, *tasks).run("list").stdout.splitlines()
    layers = "image < Cluster a < PodTemplate default < p < Task job"
    assert [" ".join(line.split()) for line in lines] == [
        "a",
        f"job type Job < {layers}",
        f"try (manual) type Job < {layers} < Task try",
        "idle",
    ]


def test_rules_shows_those_in_force(workspace):
    site = cluster("rules: [{field: pod.hostPID, locked: true, why: Nodes are shared.}] # LOCK")
    limit = profile("p", "rules: [{field: spec.backoffLimit, max: 4}, {field: container.args, merge: append}]")
    write(workspace, site, limit, task(name="a"), task("uses: [p]", name="b"))
    everything, for_a, for_b = (workspace.run("rules", *task).stdout for task in ([], ["a"], ["b"]))
    for part in ("tolerations", "volumeMounts", "pod.hostPID: locked", "Nodes are shared.", workspace.place("LOCK")):
        assert part in for_a
    for part in ("spec.backoffLimit: max 4", "container.args: merge append"):
        assert (part in everything, part in for_a, part in for_b) == (True, False, True)


def on_a_terminal(workspace, *arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | variables
    with subprocess.Popen([*KUBEPLY, *arguments], cwd=workspace.root, env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # a terminal ends with an error, not with an empty read
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("command", [["build"], ["explain", "job"]], ids=" ".join)
def test_colour_appears_only_on_a_terminal_and_not_with_no_color(workspace, command):
    write(workspace, task("vars: {spare: a}"))
    assert "\x1b[" in on_a_terminal(workspace, *command)
    plain = on_a_terminal(workspace, *command, NO_COLOR="1")
    assert ("unused-var" in plain, "\x1b[1m" in plain, "\x1b[3" in plain) == (True, False, False)
    assert "\x1b" not in "".join(workspace.spawn(*command)[1:])


def test_the_first_line_of_a_diagnostic_is_never_wrapped(workspace):
    write(workspace, task("uses: [a-profile-with-quite-a-long-name]"))
    first = on_a_terminal(workspace, "list", COLUMNS="20", NO_COLOR="1").splitlines()[0]
    assert first.endswith("`a-profile-with-quite-a-long-name`")


@pytest.mark.parametrize("command", [["render"], ["explain", "job"], ["rules"], ["build"]], ids=" ".join)
@pytest.mark.parametrize("size", [1, 100_000])
def test_a_reader_that_has_left_causes_no_complaint(workspace, command, size):
    write(workspace, task(f"container: {{args: [{'a' * size}]}}"))
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*KUBEPLY, *command], cwd=workspace.root, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.stderr == ""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("size", [1, 100_000])
def test_output_that_cannot_be_written_is_a_failure(workspace, size):
    write(workspace, task(f"container: {{args: [{'a' * size}]}}"))
    with open("/dev/full", "w") as full:
        done = subprocess.run([*KUBEPLY, "render"], cwd=workspace.root, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "No space left" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.parametrize(
    ("words", "offered"),
    [("re", ["render"]), ("render t", ["train", "tune"]), ("build --cluster ", ["test"]), ("explain j", ["job"])],
)
def test_completion(workspace, words, offered):
    write(workspace, task(), task(name="train"), task(name="tune"))
    line = f"kubeply {words}"
    request = {"_KUBEPLY_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert workspace.spawn(env=os.environ | request).stdout.split() == offered
