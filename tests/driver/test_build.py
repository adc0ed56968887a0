"""`build` and `check`: `golden/` follows the sources, and nothing is lost."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from support.layering import cluster, task, write


def secret(name):
    return f"objects: [{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}]"


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def build(workspace, *documents, arguments=()):
    """What the build said. The Cluster and tasks are these alone."""
    run = write(workspace, *documents).run("build", *arguments)
    assert run.status == 0, run.stderr
    return run.stdout + run.stderr


@pytest.fixture
def golden(workspace):
    build(workspace, task(name="a"), task(name="b"))
    return workspace.root / "golden"


def test_an_unchanged_file_is_untouched_and_a_changed_one_is_replaced_whole(workspace, golden):
    before = {name: (golden / f"test/{name}.yaml").stat() for name in "ab"}
    with (golden / "test/b.yaml").open() as reader:
        build(workspace, task(name="a"), task("pod: {hostname: new}", name="b"))
        assert "app:1" in (old := reader.read())
    assert "hostname" not in old
    assert "hostname: new" in (golden / "test/b.yaml").read_text()
    after = (golden / "test/a.yaml").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before["a"].st_ino, before["a"].st_mtime_ns)
    assert (golden / "test/b.yaml").stat().st_mode == before["b"].st_mode


@pytest.mark.parametrize(
    ("documents", "files", "departed"),
    [
        ([task(name="a")], ["test/a.yaml"], ["Job/b"]),
        ([], [], ["Job/a", "Job/b"]),
        ([cluster(name="new"), task(name="a")], ["new/a.yaml"], ["Job/a", "Job/b"]),
        ([task(name="a"), task("folder: f", name="b")], ["test/a.yaml", "test/f/b.yaml"], []),
        ([task(name="a"), task("workloadName: b", name="c")], ["test/a.yaml", "test/c.yaml"], []),
        ([task(name="a"), task("workloadName: c", name="b")], ["test/a.yaml", "test/b.yaml"], ["Job/b"]),
        ([task(name="a"), task(name="b, namespace: ml")], ["test/a.yaml", "test/b.yaml"], ["Job/b"]),
        ([task(name="a"), task(name="b", type="Pod")], ["test/a.yaml", "test/b.yaml"], ["Job/b"]),
        ([task(name="a"), task("manual: true", name="b")], ["_manual/test/b.yaml", "test/a.yaml"], ["Job/b"]),
    ],
)
def test_what_is_gone_is_removed_and_each_object_that_leaves_is_listed(workspace, golden, documents, files, departed):
    said = build(workspace, *documents)
    assert sorted(tree(golden)) == files
    assert [name for name in ("Job/a", "Job/b") if name in said] == departed
    assert workspace.run("check").status == 0


def test_a_companion_that_moves_between_tasks_does_not_leave(workspace):
    build(workspace, task(secret("s"), name="a"), task(name="b"))
    assert "Secret/s" not in build(workspace, task(name="a"), task(secret("s"), name="b"))
    assert "Secret/s" in build(workspace, task(name="a"), task(name="b"))


def test_a_narrowed_build_lists_only_what_leaves_golden(workspace):
    build(workspace, task(secret("s"), name="a"))
    assert "Secret/s" in build(workspace, task(name="a"), arguments=["a"])


@pytest.mark.parametrize("arguments", [["a"], ["*"], ["a", "--cluster", "test"]])
def test_a_build_of_some_tasks_removes_no_file_of_another(workspace, golden, arguments):
    assert "Job/b" not in build(workspace, task("pod: {hostname: new}", name="a"), arguments=arguments)
    assert sorted(tree(golden)) == ["test/a.yaml", "test/b.yaml"]
    assert workspace.run("check", *arguments).status == 0


def test_a_narrowed_command_reports_reading_faults_anywhere_and_compiling_faults_in_its_tasks(workspace):
    write(workspace, task(name="a"), task("pod: {hostnme: h}", "uses: [absent]", name="b"))
    assert (workspace.run("build", "a").status, workspace.run("build", "b").status) == (0, 1)
    workspace.write("profiles/broken.yaml", "a: [")
    assert [code for code, _ in workspace.run("build", "a").faults] == ["yaml-syntax"]


@pytest.mark.parametrize("arguments", [["c"], ["a", "c*"], ["--cluster", "prod"]])
def test_a_selection_that_matches_nothing_is_an_error(workspace, golden, arguments):
    run = workspace.run("build", *arguments)
    assert (run.status, run.stdout) == (1, "")


def test_files_that_are_not_its_own_stay(workspace, golden):
    own = (golden / "test/b.yaml").read_text()
    others = {"test/copy.yaml": own, "other/b.yaml": own, "test/b.yaml.yaml": own, "test/empty.yaml": "", "README": "a"}
    for name, text in others.items():
        workspace.write(f"golden/{name}", text)
    build(workspace, task(name="a"))
    assert sorted(tree(golden)) == sorted([*others, "test/a.yaml"])
    assert workspace.run("check").status == 0


@pytest.mark.parametrize("obstacle", ["test/c.yaml", "test/c.yaml/inner", "test/f"])
def test_anything_in_the_way_stops_the_whole_build(workspace, golden, obstacle):
    workspace.write(f"golden/{obstacle}", (golden / "test/a.yaml").read_text())
    before = tree(golden)
    run = write(workspace, task("pod: {hostname: h}", name="a"), task(name="c"), task("folder: f", name="d")).run(
        "build"
    )
    assert (run.status, run.stdout, tree(golden)) == (1, "", before)
    assert obstacle.removesuffix("/inner") in run.stderr


@pytest.mark.parametrize("linked", ["golden", "golden/test", "golden/test/a.yaml"])
@pytest.mark.parametrize("tasks", [[task("pod: {hostname: h}", name="a")], []], ids=["changed", "gone"])
def test_nothing_is_written_or_removed_through_a_link(workspace, golden, linked, tasks):
    target = workspace.root / "elsewhere" / "target"
    target.parent.mkdir()
    (workspace.root / linked).rename(target)
    (workspace.root / linked).symlink_to(target)
    before = tree(target.parent)
    run = write(workspace, *tasks).run("build")
    assert tree(target.parent) == before
    assert (workspace.root / linked).is_symlink()
    assert run.status == 1 or not tasks


def test_strict_refuses_a_warning_and_writes_nothing(workspace):
    write(workspace, task("vars: {spare: a}"))
    assert workspace.run("build", "--strict").status == 1
    assert not (workspace.root / "golden").exists()
    assert workspace.run("build").status == 0


@pytest.mark.parametrize(
    ("tasks", "shown"),
    [
        ([task("pod: {hostname: new}", name="a"), task(name="b")], ["golden/test/a.yaml", "hostname: new"]),
        ([task(name=name) for name in "abc"], ["golden/test/c.yaml", "missing"]),
        ([task(name="a")], ["golden/test/b.yaml", "gone"]),
    ],
)
def test_check_shows_the_difference_and_writes_nothing(workspace, golden, tasks, shown):
    before = tree(golden)
    run = write(workspace, *tasks).run("check")
    assert (run.status, tree(golden)) == (1, before)
    assert [part for part in shown if part not in run.stderr] == []


def test_the_bytes_do_not_depend_on_the_folder_locale_or_hash_seed(workspace):
    lines = "container: {args: [é日本]}", "configMaps: {b: {data: {a: é}}, a: {data: {b: c}}}", secret("s")
    trees = []
    for seed, locale in enumerate(("C", "C.UTF-8")):
        project = write(type(workspace)(workspace.root / f"é {seed}"), task(*lines))
        environment = os.environ | {
            "PYTHONHASHSEED": str(seed),
            "LC_ALL": locale,
            "PYTHONUTF8": "0",
            "PYTHONCOERCECLOCALE": "0",
        }
        assert project.spawn("build", env=environment).status == 0
        trees.append(tree(project.root / "golden"))
    assert trees[0] == trees[1]
    assert "é日本".encode() in trees[0]["test/job.yaml"]


# Stops a build just before its Nth change to a file in golden/.
STOPPED_BUILD = """
import os, sys, kubeply
left, number = map(int, sys.argv[1:])
def stop(event, arguments):
    global left
    is_change = event in ("os.rename", "os.remove") or event == "open" and arguments[2] & os.O_CREAT
    if is_change and "golden" in str(arguments[0]):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), number)
sys.addaudithook(stop)
sys.argv[1:] = ["build"]
from kubeply.cli import main
main()
"""


@pytest.mark.parametrize("step", [2, 4, 5])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_stopped_build_leaves_whole_files_and_the_next_one_mends_it(workspace, golden, step, number):
    before = tree(golden)
    write(workspace, task("pod: {hostname: h}", name="a"), task(name="c"))
    done = subprocess.run(
        [sys.executable, "-c", STOPPED_BUILD, str(step), str(int(number))],
        cwd=workspace.root,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == (-number if number == signal.SIGKILL else 130)
    assert "Traceback" not in done.stderr
    midway = tree(golden)
    assert workspace.run("build").status == 0
    after = tree(golden)
    assert sorted(after) == ["test/a.yaml", "test/c.yaml"]
    synced = {name: content for name, content in midway.items() if name.endswith((".yaml", ".yml", ".json"))}
    assert all(content in (before.get(name), after.get(name)) for name, content in synced.items())


def test_a_failed_write_leaves_golden_as_it_was(workspace, golden):
    before = tree(golden)
    write(workspace, task("pod: {hostname: h}", name="a"), task(f"container: {{args: [{'a' * 9000}]}}", name="c"))
    run = workspace.spawn(
        "build",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (run.status, [code for code, _ in run.faults], tree(golden)) == (1, ["file-access"], before)


def test_a_folder_named_like_a_tasks_file_writes_nothing(workspace):
    run = write(workspace, task("folder: b.yaml", name="a"), task(name="b")).run("build")
    assert (run.status, list(workspace.root.glob("golden/**/a.yaml"))) == (1, [])


def test_a_folder_too_large_for_argo_cd_is_a_warning(workspace):
    workspace.write("profiles/_weights.txt", "a" * 200_000)
    workspace.layers(f"""
        @Cluster test
        argocd: {{project: ml}} # ARGOCD
        ---
        @Task "part-${{{{ vars.n }}}}"
        matrix: {{n: {list(range(51))}}}
        configMaps: {{weights: {{files: [_weights.txt]}}}}
        """)
    assert workspace.run("build").faults == [("argocd-too-large", workspace.place("ARGOCD"))]
    assert workspace.run("build", "part-?").faults == []
