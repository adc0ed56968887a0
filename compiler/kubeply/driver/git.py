"""Runs the user's own git on the repository that holds a folder."""

from __future__ import annotations

import os
import subprocess

# git sets these for its hooks. Left as they are, they would make any folder look like the top of that repository.
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")


def run_git(folder: str, *arguments: str, input: bytes = b"", index: str = "") -> subprocess.CompletedProcess[bytes]:
    """Raises `OSError` if git cannot run."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    # A work tree whose repository is kept elsewhere can only be found through both variables.
    stated = {name: os.path.realpath(os.environ[name]) for name in _OF_ONE_REPOSITORY[:2] if os.environ.get(name)}
    if len(stated) == 2 and os.path.isdir(stated["GIT_DIR"]) and _is_inside(folder, stated["GIT_WORK_TREE"]):
        environment |= stated
    if index:
        environment["GIT_INDEX_FILE"] = index
    command = ["git", *arguments]
    return subprocess.run(command, cwd=folder, input=input, capture_output=True, env=environment, check=False)


def untracked_files(root: str, *folders: str, with_ignored: bool = False) -> list[str]:
    """What the next commit will lack, by path from `root`. Outside a repository there is no commit to lack anything."""
    try:
        repository = run_git(root, "rev-parse", "--absolute-git-dir")
    except OSError:
        return []
    # `git commit -a` and `git commit PATH` show their hooks an index of their own.
    index = os.environ.get("GIT_INDEX_FILE", "")
    is_ours = os.path.isabs(index) and _is_inside(index, os.fsdecode(repository.stdout.rstrip(b"\n")))
    options = ["-z", "--others", *([] if with_ignored else ["--exclude-standard"])]
    listed = run_git(root, "ls-files", *options, "--", *folders, index=index if is_ours else "")
    return [os.fsdecode(name) for name in listed.stdout.split(b"\0") if name]


def _is_inside(path: str, folder: str) -> bool:
    return f"{os.path.realpath(path)}{os.sep}".startswith(os.path.join(os.path.realpath(folder), ""))
