"""The pull-request workflow and the pre-commit hooks, with their commands really run. GitHub is a stand-in."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import program
from support.reviews import built, commit, edit, git
from support.workspace import Workspace, load_yaml

REPOSITORY = Path(__file__).parent.parent
WORKFLOW_FILE = REPOSITORY / ".github/workflows/review.yaml"
(WORKFLOW,) = load_yaml(WORKFLOW_FILE.read_text())
STEPS = {step.get("name") or step["uses"]: step for job in WORKFLOW["jobs"].values() for step in job["steps"]}
MARKER = STEPS["Post the review"]["env"]["MARKER"]
BOT = "github-actions[bot]"
TASK = '@Task web\ntype: Deployment\ncontainer: {image: "app:1"}\n'

# Keeps a pull request's comments in a file, and filters them with the real jq.
GH = """
import json, pathlib, subprocess, sys

arguments, store = sys.argv[1:], pathlib.Path("comments.json")
comments = json.loads(store.read_text())
path = next(each for each in arguments if each.startswith("repos/o/r/issues/")).removeprefix("repos/o/r/issues/")
after = dict(zip(arguments, arguments[1:]))
if "--jq" in after:
    assert path == "7/comments"
    sys.exit(subprocess.run(["jq", after["--jq"], store]).returncode)
body = pathlib.Path(after["--field"].removeprefix("body=@")).read_text()
if after["--method"] == "POST":
    assert path == "7/comments"
    comments.append({"id": len(comments) + 1, "user": {"login": "github-actions[bot]"}, "body": body})
else:
    next(each for each in comments if path == f"comments/{each['id']}")["body"] = body
store.write_text(json.dumps(comments))
"""


def run_step(name, folder, temporary, **variables):
    environment = {
        **os.environ,
        **WORKFLOW["env"],
        **STEPS[name].get("env", {}),
        "PATH": os.pathsep.join([str(temporary), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "RUNNER_TEMP": str(temporary),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary.md"),
        **variables,
    }
    command = ["bash", "-e", "-c", STEPS[name]["run"]]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_actionlint_accepts_the_workflow():
    done = subprocess.run([program("actionlint"), WORKFLOW_FILE], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_nothing_from_a_pull_request_runs_with_a_token_that_writes():
    assert (WORKFLOW["on"], WORKFLOW["permissions"]) == ("pull_request", {})
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []
    for job in WORKFLOW["jobs"].values():
        checks_out = any("checkout" in step.get("uses", "") for step in job["steps"])
        assert checks_out != ("write" in job["permissions"].values())


@pytest.mark.parametrize(
    ("image", "rebuilds", "statuses", "words"),
    [
        ('"app:2"', True, (0, 0), "`app:1` → `app:2`"),
        ('"app:2"', False, (0, 1), "`app:1` → `app:2`"),
        ("[", False, (1, 1), "no review, because of errors"),
    ],
)
def test_a_pull_request_is_described_and_checked(tmp_path, image, rebuilds, statuses, words):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    project = Workspace(origin / "ml platform")
    built(project, TASK)
    commit(origin)
    git(origin, "switch", "--create", "edit")
    edit(project, '"app:1"', image)
    if rebuilds:
        built(project)
    commit(origin)
    git(origin, "switch", "main")
    project.write("profiles/later.yaml", TASK.replace("web", "later"))
    built(project)
    commit(origin)
    git(origin, "merge", "--no-ff", "--no-edit", "edit")
    git(tmp_path, "clone", f"--depth={STEPS['actions/checkout@v4']['with']['fetch-depth']}", origin.as_uri(), clone)

    described, checked = (
        run_step(name, clone, tmp_path, KUBEPLY_PROJECT="ml platform") for name in ("Describe the change", "Check")
    )
    assert (described.returncode, checked.returncode) == statuses
    assert ("::error " in checked.stderr) == bool(checked.returncode)
    review = (tmp_path / "review.md").read_text()
    assert words in review
    assert "later" not in review
    assert (tmp_path / "summary.md").read_text() == review


def test_one_comment_is_kept_up_to_date(tmp_path):
    program("jq")
    (tmp_path / "gh.py").write_text(GH)
    (tmp_path / "gh").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} gh.py "$@"\n')
    (tmp_path / "gh").chmod(0o755)
    others = [
        {"id": 1, "user": {"login": "someone"}, "body": f"{MARKER} quoted"},
        {"id": 2, "user": {"login": BOT}, "body": "another workflow's"},
    ]
    (tmp_path / "comments.json").write_text(json.dumps(others))

    def posted(review):
        (tmp_path / "review.md").write_text(review)
        done = run_step("Post the review", tmp_path, tmp_path, NUMBER="7", GITHUB_REPOSITORY="o/r")
        assert done.returncode == 0, done.stderr
        comments = json.loads((tmp_path / "comments.json").read_text())
        assert comments[:2] == others
        return [comment["body"].removeprefix(f"{MARKER}\n") for comment in comments[2:]]

    project = Workspace(tmp_path / "project")
    built(project, TASK)
    nothing = project.run("diff", "--format", "markdown").stdout
    assert posted(nothing) == []
    for review in ("first $(echo x) `echo y` \"'\n", "second\n", nothing):
        assert posted(review) == [review]


def test_the_hooks_fail_on_stale_files_and_mend_them(workspace):
    (hooks,) = load_yaml((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert all(hook["always_run"] and not hook["pass_filenames"] for hook in hooks)
    commands = {hook["id"]: shlex.split(hook["entry"].removeprefix("kubeply ")) for hook in hooks}
    workspace.layers(TASK)
    order = ("kubeply-check", "kubeply-build", "kubeply-check")
    assert [workspace.run(*commands[name]).status for name in order] == [1, 0, 0]
