"""`kubeply vendor`, against repositories that each test makes on disk."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

import kubeply
from support.needs import program
from support.workspace import Workspace

BASE = "@Profile base\npod: {serviceAccountName: runner}\n"
TEAM = "@Cluster test\n---\n@Task a\ntype: Job\nuses: [platform/base]\ncontainer: {image: 'a:1'}\n"


class Repository(Workspace):
    def git(self, *arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def commit(self, files=None):
        for name, text in (files or {}).items():
            self.write(name, text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "A change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def platform(tmp_path_factory, monkeypatch):
    program("git")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repository = Repository(tmp_path_factory.mktemp("platform"))
    repository.git("init", "--quiet", "--initial-branch", "main")
    repository.commit({"profiles/base.yaml": BASE, "README.md": "Not copied.\n"})
    repository.git("tag", "--annotate", "--message", "The first", "v1")
    return repository


def declare(workspace, git, name="platform", **keys):
    document = {"apiVersion": "kubeply/v1", "kind": "Library", "metadata": {"name": name}, "git": str(git), **keys}
    workspace.write(f"profiles/{name}.yaml", json.dumps(document, indent=1))
    workspace.write("profiles/team.yaml", TEAM)


def files_in(workspace):
    paths = workspace.root.rglob("*")
    return {path.relative_to(workspace.root).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def account(workspace):
    return workspace.run("render").manifests[0]["spec"]["template"]["spec"]["serviceAccountName"]


def refused(workspace, *arguments):
    before = files_in(workspace)
    run = workspace.run("vendor", *arguments)
    assert run.status == 1, run.stdout
    assert files_in(workspace) == before
    return run.stderr


def test_it_copies_profiles_templates_and_what_they_name(workspace, platform):
    profile = BASE + "configMaps: {s: {files: [../scripts/run.sh, '../conf/${{ cluster.name }}.ini']}}\n"
    names = ["ml/templates/Own.yaml.j2", "ml/scripts/run.sh", "ml/conf/test.ini", "ml/scripts/other.sh"]
    commit = platform.commit(
        {"ml/profiles/base.yaml": profile, "ml/profiles/.gitignore": "*.log", **dict.fromkeys(names, "x")}
    )
    declare(workspace, platform.root, ref="main", path="ml/")
    project = kubeply.Project(workspace.root)
    assert project.vendor() == [kubeply.Vendored("platform", "main", commit, None, is_changed=True)]
    copied = {name.removeprefix("vendor/platform/") for name, content in files_in(workspace).items() if content}
    assert copied - {"profiles/platform.yaml", "profiles/team.yaml"} == {
        *("kubeply-vendor.json", "profiles/base.yaml", "templates/Own.yaml.j2", "scripts/run.sh", "conf/test.ini")
    }
    assert project.render().manifests[0]["data"] == {"run.sh": "x", "test.ini": "x"}


@pytest.mark.parametrize("ref", ["v1", "main", "refs/tags/v1", 40, 8, None])
def test_each_sort_of_ref(workspace, platform, ref):
    commit = platform.git("rev-parse", "HEAD")
    keys = {"ref": commit[:ref] if isinstance(ref, int) else ref} if ref else {}
    declare(workspace, os.path.relpath(platform.root, workspace.root / "profiles"), **keys)
    assert commit[:12] in workspace.run("vendor").stdout
    assert account(workspace) == "runner"


def test_the_commit_is_kept_until_it_is_asked_to_move(workspace, platform):
    declare(workspace, f"file://{platform.root}", ref="main")
    workspace.run("vendor")
    platform.commit({"profiles/base.yaml": BASE.replace("runner", "newer")})
    assert "unchanged" in workspace.run("vendor").stdout
    workspace.write("vendor/platform/profiles/base.yaml", BASE.replace("runner", "edited"))
    kept = workspace.run("vendor").stdout.partition("the edit is kept in ")[2].split()[0]
    assert "edited" in (workspace.root / kept).read_text()
    assert account(workspace) == "runner"
    assert ", was " in workspace.run("vendor", "--update", "platform").stdout
    assert account(workspace) == "newer"
    declare(workspace, f"file://{platform.root}", ref="v1")
    assert workspace.run("vendor").status == 0
    shutil.rmtree(platform.root)
    assert (workspace.run("vendor").status, account(workspace)) == (0, "runner")


def test_one_missing_ref_changes_no_library(workspace, platform):
    declare(workspace, platform.root, "first", ref="v1")
    declare(workspace, platform.root, ref="v11")
    assert "no tag, branch or commit `v11`" in (said := refused(workspace))
    assert "did you mean `v1`?" in said
    assert "did you mean `first`?" in refused(workspace, "frist")


def test_no_connection_and_no_answer(workspace, platform):
    declare(workspace, platform.root, ref="v1")
    workspace.run("vendor")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        declare(workspace, f"git://127.0.0.1:{server.getsockname()[1]}/platform", ref="v1")
        assert "git cannot read this repository" in refused(workspace)
        server.listen()
        assert "did not finish within 0.5 seconds" in refused(workspace, "--timeout", "0.5")


def test_without_git(workspace, platform, monkeypatch):
    declare(workspace, platform.root)
    monkeypatch.setenv("PATH", "")
    assert "needs git, which is not installed" in refused(workspace)


@pytest.mark.parametrize(
    "keys",
    [
        *({"git": url} for url in ("--upload-pack=x", "ext::x", "fd::0", "x://y", "ssh://-oX=y/z", "a@-oX:z", "a\nb")),
        *({"ref": ref} for ref in ("--upload-pack=x", "v1:refs/heads/x", "+v1", "v1 v2", "*", "v1^")),
    ],
)
def test_an_address_or_ref_that_git_would_misread_never_reaches_it(workspace, platform, monkeypatch, keys):
    declare(workspace, **{"git": platform.root, **keys})
    monkeypatch.setenv("PATH", "")
    assert "error[invalid-value]" in refused(workspace)


def test_links_inside_the_library_become_copies(workspace, platform):
    platform.write("common/more.yaml", "@Profile more\n")
    (platform.root / "profiles/common").symlink_to("../common")
    (platform.root / "unused").symlink_to("../elsewhere")
    platform.commit()
    declare(workspace, platform.root)
    assert workspace.run("vendor").status == 0
    copy = workspace.root / "vendor/platform/profiles/common"
    assert not copy.is_symlink() and "more" in (copy / "more.yaml").read_text()


@pytest.mark.parametrize("target", ["../../README.md", "../../../outside", "ABSOLUTE", "link.yaml", ".", "absent"])
def test_no_link_leaves_the_library(workspace, platform, target):
    platform.write("ml/profiles/base.yaml", BASE)
    (platform.root / "ml/profiles/link.yaml").symlink_to(target.replace("ABSOLUTE", str(platform.root / "README.md")))
    platform.commit()
    declare(workspace, platform.root, path="ml")
    assert "is a link that leads out of the library" in refused(workspace)


def test_no_path_leaves_the_library(workspace, platform):
    platform.commit({"ml/profiles/base.yaml": BASE + "configMaps: {s: {files: [../../README.md]}}\n"})
    declare(workspace, platform.root, path="ml")
    assert "`../../README.md`, at the library's profiles/base.yaml:5, leads out" in refused(workspace)
    declare(workspace, platform.root, path="../ml")
    assert "set `path` to one of `.`, `ml`" in refused(workspace)


def test_it_works_inside_a_hook_and_runs_no_filter(workspace, platform, monkeypatch):
    platform.commit({".gitattributes": "*.yaml filter=marks\n"})
    configuration = workspace.write("gitconfig", f'[filter "marks"]\nsmudge = touch {workspace.root}/ran\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(configuration))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(workspace.root / "objects"))
    declare(workspace, platform.root)
    assert workspace.run("vendor").status == 0
    assert {path.name for path in workspace.root.iterdir()} == {"gitconfig", "profiles", "vendor"}


def test_another_tools_folder_is_left_alone(workspace, platform):
    declare(workspace, platform.root)
    workspace.write("vendor/platform/main.go", "package main\n")
    assert "is in the way" in refused(workspace)


KILLED = """
import os, signal, sys, kubeply
rename, calls = os.rename, []
def dying(*paths):
    calls.append(paths)
    if len(calls) == int(sys.argv[1]):
        os.kill(os.getpid(), int(sys.argv[2]))
    rename(*paths)
os.rename = dying
kubeply.Project().vendor(update=True)
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_between_two_renames_loses_nothing(workspace, platform, how):
    declare(workspace, platform.root, ref="main")
    workspace.run("vendor")
    platform.commit({"profiles/base.yaml": BASE.replace("runner", "newer")})
    assert subprocess.run([sys.executable, "-c", KILLED, "2", str(int(how))], cwd=workspace.root).returncode == -how
    if how == signal.SIGKILL:
        assert "run `kubeply vendor platform`" in workspace.run("render").stderr
        assert "unchanged" in workspace.run("vendor").stdout
    assert account(workspace) == "newer"
    assert {path.name for path in workspace.root.iterdir()} == {"profiles", "vendor"}


@pytest.mark.parametrize(
    "name", ["templates/deployment.yaml", "profiles/mine.yaml", ".hidden", "kubeply-vendor.json/x"]
)
def test_a_folder_that_only_looks_like_a_library_is_left_alone(workspace, platform, name):
    declare(workspace, platform.root)
    workspace.write(f"vendor/platform/{name}", "the only copy\n")
    assert f"`{name}`" in refused(workspace)


def test_a_file_in_the_folders_place_is_left_alone(workspace, platform):
    declare(workspace, platform.root)
    workspace.write("vendor/platform", "the only copy\n")
    assert "is in the way" in refused(workspace)


@pytest.mark.parametrize("arguments", [(), ("--update",)])
def test_a_file_that_was_added_to_a_library_is_not_removed(workspace, platform, arguments):
    declare(workspace, platform.root)
    workspace.run("vendor")
    workspace.write("vendor/platform/profiles/mine.yaml", "@Profile mine\n")
    assert "`profiles/mine.yaml`" in refused(workspace, *arguments)


def test_a_lost_record_is_made_again_where_nothing_else_changes(workspace, platform):
    declare(workspace, platform.root)
    workspace.run("vendor")
    before = files_in(workspace)
    (workspace.root / "vendor/platform/kubeply-vendor.json").unlink()
    assert workspace.run("vendor").status == 0
    assert files_in(workspace) == before


@pytest.mark.parametrize(("own", "default"), [("sha256", "sha1"), ("sha1", "sha256")])
@pytest.mark.parametrize("ref", ["main", 8])
def test_either_object_format(workspace, platform, monkeypatch, own, default, ref):
    shutil.rmtree(platform.root / ".git")
    platform.git("init", "--quiet", "--initial-branch", "main", f"--object-format={own}")
    commit = platform.commit()
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    declare(workspace, platform.root, ref=ref if ref == "main" else commit[:ref])
    assert commit[:12] in workspace.run("vendor").stdout
    assert account(workspace) == "runner"
