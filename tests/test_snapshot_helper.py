"""`kubeply.testing.golden_test`, tried as a user would: by running pytest on a project."""

import os
import re
import shutil
import subprocess
import sys

import pytest

TASKS = """
    @Task train.v1.2
    type: Job
    folder: vision
    container: {image: "train:1"} # TRAIN
    ---
    @Task train.v1
    type: Job
    container: {image: "train:0", env: [{name: GREETING, value: "héllo\\r\\n"}]}
    ---
    @Task shell
    type: Pod
    manual: true
    container: {image: "shell:1"}
"""


@pytest.fixture
def project(workspace):
    workspace.layers(TASKS)
    workspace.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    workspace.write("tests/test_golden.py", "from kubeply.testing import golden_test\ntest_all = golden_test(__file__)")
    return workspace


def run_pytest(project, *arguments):
    """Each test's outcome by its id, and the output."""
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider", *arguments]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=300)
    outcomes = {name: word for word, name in re.findall(r"(?m)^(PASSED|FAILED|ERROR) \S+\[(.+?)\]", done.stdout)}
    assert done.returncode == int("FAILED" in outcomes.values()), done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return outcomes, done.stdout


def failed(outcomes):
    return {name for name, word in outcomes.items() if word != "PASSED"}


def golden(project):
    """Every file's bytes, and None for each folder."""
    paths = (project.root / "golden").rglob("*")
    return {str(path.relative_to(project.root)): path.read_bytes() if path.is_file() else None for path in paths}


def edit(project, old, new):
    path = project.root / "profiles/p.yaml"
    path.write_text(path.read_text().replace(old, new))


def test_update_writes_the_bytes_of_a_build(project):
    outcomes, output = run_pytest(project, "--snapshot-update")
    assert outcomes == dict.fromkeys(["test/shell", "test/train.v1", "test/train.v1.2", "left-overs"], "PASSED")
    assert "3 snapshots generated" in output
    updated = golden(project)
    shutil.rmtree(project.root / "golden")
    assert project.run("build").status == 0
    assert golden(project) == updated
    assert "3 snapshots passed" in run_pytest(project)[1]


def test_stale_missing_and_left_over_files_each_fail_their_own_test(project):
    project.run("build")
    edit(project, "train:1", "train:2")
    edit(project, "name: shell", "name: debug")
    before = golden(project)
    outcomes, output = run_pytest(project)
    assert failed(outcomes) == {"test/train.v1.2", "test/debug", "left-overs"}
    assert re.search(r"- +image: train:1\n +\+ +image: train:2", output)
    assert "golden/_manual/test/shell.yaml:1:1: error[stale-golden]" in output
    assert golden(project) == before


def test_update_removes_left_overs_and_nothing_else(project):
    project.run("build")
    copy = (project.root / "golden/test/train.v1.yaml").read_text()
    names = ["README.md", "test/copy.yaml", "test/train.v1.yaml.tmp", "test/train.v1.yaml.lock"]
    others = [project.write(f"golden/{name}", copy) for name in names]
    edit(project, "train:0", "train:3")
    edit(project, "folder: vision", "folder: search")
    assert not failed(run_pytest(project, "--snapshot-update")[0])
    assert [path.read_text() for path in others] == [copy] * 4
    assert not (project.root / "golden/test/vision").exists()
    assert project.run("check").status == 0


@pytest.mark.parametrize("is_link", [False, True])
def test_update_never_overwrites_anothers_file(project, is_link):
    mine = project.write("mine.yaml" if is_link else "golden/test/train.v1.yaml", "kind: Mine\n")
    if is_link:
        (project.root / "golden/test").mkdir(parents=True)
        (project.root / "golden/test/train.v1.yaml").symlink_to(mine)
    before = golden(project)
    outcomes, output = run_pytest(project, "--snapshot-update")
    assert "test/train.v1" in failed(outcomes)
    assert "golden/test/train.v1.yaml:1:1: error[file-access]" in output
    assert golden(project) == before


def test_a_narrowed_update_touches_only_what_was_chosen(project):
    project.run("build")
    before = golden(project)
    edit(project, "train:", "other:")
    edit(project, "name: shell", "name: debug")
    assert run_pytest(project, "--snapshot-update", "-k", "v1.2")[0] == {"test/train.v1.2": "PASSED"}
    path = "golden/test/vision/train.v1.2.yaml"
    assert golden(project) == before | {path: before[path].replace(b"train:1", b"other:1")}


def test_left_overs_stay_when_syrupy_is_told_to_keep_them(project):
    project.run("build")
    edit(project, "name: shell", "name: debug")
    assert "kept as asked" in run_pytest(project, "--snapshot-update", "--snapshot-no-cleanup")[1]
    assert {"golden/_manual/test/shell.yaml", "golden/_manual/test/debug.yaml"} <= golden(project).keys()


def test_a_compile_error_fails_the_tests_and_writes_nothing(project):
    project.run("build")
    before = golden(project)
    edit(project, '{image: "train:1"}', '{imgae: "train:1"}')
    edit(project, "train:0", "train:3")
    project.write("tests/test_other.py", "import pytest\n@pytest.mark.parametrize('x', 'a')\ndef test_it(x): assert x")
    outcomes, output = run_pytest(project, "--snapshot-update")
    assert failed(outcomes) == {"test/shell", "test/train.v1", "test/train.v1.2", "left-overs"}
    assert outcomes["a"] == "PASSED"
    assert re.search(rf"{project.place('TRAIN')}:\d+: error\[unknown-field\]", output)
    assert "did you mean `image`?" in output
    assert golden(project) == before


def test_no_project_is_a_failure(project):
    shutil.rmtree(project.root / "profiles")
    outcomes, output = run_pytest(project)
    assert outcomes == {"left-overs": "FAILED"}
    assert "no `profiles/` folder" in output


def test_strict_refuses_warnings(project):
    edit(project, "manual: true", "manual: true\nvars: {idle: 1}")
    assert project.run("build").status == 0
    source = "from kubeply.testing import golden_test\ntest_all = golden_test(__file__, strict=True)"
    project.write("tests/test_golden.py", source)
    outcomes, output = run_pytest(project)
    assert "test/shell" in failed(outcomes)
    assert "warning[unused-var]" in output


def test_parallel_workers_write_the_bytes_of_a_build(project):
    sweep = '@Task "sweep-${{ vars.n }}"\ntype: Job\nfolder: sweep\ncontainer: {image: "a:1"}\nmatrix: {n: %s}'
    project.write("profiles/sweep.yaml", sweep % list(range(100, 110)))
    project.run("build")
    project.write("profiles/sweep.yaml", sweep % list(range(40)))
    outcomes, _ = run_pytest(project, "--snapshot-update", "-n", "2")
    assert (len(outcomes), failed(outcomes)) == (44, set())
    updated = golden(project)
    assert project.run("build").stdout == "golden/: 43 unchanged\n"
    assert golden(project) == updated


def test_an_update_does_not_write_the_data_of_anothers_secret(project):
    project.write("profiles/_s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: h0rse-42}}")
    project.write("profiles/s.yaml", "@Task s\nfrom: _s.yaml\n")
    outcomes, output = run_pytest(project, "--snapshot-update")
    assert "test/s" in failed(outcomes)
    assert ("secret-in-git" in output, "h0rse" in output, golden(project)) == (True, False, {})
