"""`diff --against`, on real repositories."""

import pytest

from support.reviews import built, commit, edit, edits, git, places, reviewed
from support.workspace import Workspace

TASK = '@Task web\ntype: Deployment\nvars:\n  tag: 1 # TAG\ncontainer: {image: "app:${{ vars.tag }}"}\n'
BUMPED = [("changed", "container.image", "app:1", "app:2")]


def refusal(workspace, ref, **options):
    run = workspace.run("diff", f"--against={ref}", **options)
    assert (run.status, run.stdout) == (1, "")
    assert "error[git-ref]" in run.stderr
    return run.stderr


@pytest.mark.parametrize("folder", [".", "ml platform/é [x]"])
@pytest.mark.parametrize("ref", ["HEAD~1", "v1", ":/base"])
def test_a_ref_is_compared_though_golden_is_rebuilt(workspace, folder, ref):
    project = Workspace(workspace.root / folder)
    built(project, TASK)
    commit(workspace.root)
    git(workspace.root, "commit", "--allow-empty", "--message=base")
    git(workspace.root, "tag", "--annotate", "--message=v1", "v1")
    edit(project, "tag: 1", "tag: 2")
    built(project)
    commit(workspace.root)
    review = reviewed(project, "--against", ref)
    assert (edits(review), review["against"]) == (BUMPED, ref)
    assert places(review["changes"][0]["causes"]) == [project.place("TAG")]
    assert reviewed(project)["changes"] == []
    assert git(workspace.root, "status", "--porcelain") == ""


def test_a_ref_with_no_golden_yet_makes_everything_new(workspace):
    commit(workspace.root)
    built(workspace, TASK)
    review = reviewed(workspace, "--against", "HEAD")
    assert edits(review) == [("created", "", None, None)]
    assert "no `golden/`" in review["notes"][0]


def test_files_that_are_not_kubeplys_are_passed_over(workspace):
    built(workspace, TASK)
    workspace.write("golden/test/extra.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: x}\n")
    (workspace.root / "golden/test/link.yaml").symlink_to("web.yaml")
    commit(workspace.root)
    assert reviewed(workspace, "--against", "HEAD")["changes"] == reviewed(workspace)["changes"] == []


@pytest.mark.parametrize(
    ("ref", "words"),
    [
        ("mian", "`main`"),
        ("HEAD~5", "knows no commit"),
        ("HEAD:golden", "knows no commit"),
        ("HEAD..HEAD", "knows no commit"),
        ("0" * 40, "knows no commit"),
        ("--all", "starts with `-`"),
        ("", "is not a git ref"),
    ],
)
def test_a_bad_ref_is_explained(workspace, ref, words):
    built(workspace, TASK, in_git=True)
    assert words in refusal(workspace, ref)


def test_a_shallow_clone_is_explained(workspace):
    origin, clone = Workspace(workspace.root / "origin"), Workspace(workspace.root / "clone")
    built(origin, TASK, in_git=True)
    commit(origin.root)
    git(workspace.root, "clone", "--depth=1", origin.root.as_uri(), "clone")
    assert "shallow clone" in refusal(clone, "HEAD~1")
    assert reviewed(clone, "--against", "HEAD")["changes"] == []


def test_no_repository_is_explained(workspace):
    built(workspace, TASK)
    assert "not in one" in refusal(workspace, "HEAD", env={"GIT_CEILING_DIRECTORIES": str(workspace.root.parent)})


def test_only_a_ref_needs_git(workspace):
    built(workspace, TASK, in_git=True)
    edit(workspace, "tag: 1", "tag: 2")
    no_git = {"PATH": str(workspace.root / "empty")}
    assert "not installed" in refusal(workspace, "HEAD", env=no_git)
    assert "app:1 → app:2" in workspace.run("diff", env=no_git).stdout


def test_a_missing_blob_is_explained(workspace):
    built(workspace, TASK, in_git=True)
    blob = git(workspace.root, "rev-parse", "HEAD:golden/test/web.yaml")
    (workspace.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "cannot read `golden/test/web.yaml`" in refusal(workspace, "HEAD")
