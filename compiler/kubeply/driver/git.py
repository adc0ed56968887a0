"""Runs the user's own git."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubeply.core.processes import run_limited

# git sets these for its hooks. Left as they are, they would make any folder look like the top of that repository.
_OF_ONE_REPOSITORY = re.compile("GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX)")
# These say where the project's own objects are, which is right for its repository and for no other.
_OF_ITS_OBJECTS = re.compile("GIT_(NAMESPACE|SHALLOW_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))")


class TreeEntry(NamedTuple):
    mode: str  # a file's starts with 100
    id: str
    size: int


class GitError(Exception):
    """`said` is the first line of git's complaint, without the credentials of any address in it."""

    def __init__(self, stderr: bytes) -> None:
        self.said = re.sub(r"://[^/@\s]+@", "://", stderr.decode(errors="replace").strip().partition("\n")[0])
        super().__init__(self.said)


class Git:
    """The repository that holds `folder` or, with `git_dir`, that one. `seconds` is for all its commands together.

    Each method raises `OSError` if git cannot run, and `subprocess.TimeoutExpired` past the limit.
    """

    def __init__(self, folder: str, git_dir: str = "", settings: Sequence[str] = (), seconds: float = 0) -> None:
        self.folder = folder
        self._deadline = seconds and time.monotonic() + seconds
        self._command = ["git", *(word for setting in settings for word in ("-c", setting))]
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not (_OF_ONE_REPOSITORY.fullmatch(name) or (git_dir and _OF_ITS_OBJECTS.fullmatch(name)))
        }
        self._environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        # A work tree whose repository is kept elsewhere can only be found through both variables.
        stated = {key: os.path.realpath(os.environ[key]) for key in ("GIT_DIR", "GIT_WORK_TREE") if os.environ.get(key)}
        if git_dir:
            self._command.append(f"--git-dir={git_dir}")
        elif len(stated) == 2 and os.path.isdir(stated["GIT_DIR"]) and _is_inside(folder, stated["GIT_WORK_TREE"]):
            self._environment |= stated

    def run(self, *arguments: str, input: bytes = b"", index: str = "") -> subprocess.CompletedProcess[bytes]:
        command = [*self._command, *arguments]
        environment = self._environment | ({"GIT_INDEX_FILE": index} if index else {})
        if self._deadline:
            return run_limited(command, self.folder, environment, self._deadline - time.monotonic(), input=input)
        return subprocess.run(command, cwd=self.folder, input=input, capture_output=True, env=environment, check=False)

    def output(self, *arguments: str, input: bytes = b"") -> bytes:
        """Raises `GitError` if the command fails."""
        done = self.run(*arguments, input=input)
        if done.returncode:
            raise GitError(done.stderr)
        return done.stdout

    def tree(self, commit: str, *folders: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule, by its path from this folder. Raises `GitError`."""
        entries = {}
        for line in filter(None, self.output("ls-tree", "-r", "-z", "--long", commit, "--", *folders).split(b"\0")):
            about, _, path = line.partition(b"\t")
            mode, _, id, size = about.decode().split()
            entries[os.fsdecode(path)] = TreeEntry(mode, id, int(size) if size.isdecimal() else 0)
        return entries

    def blobs(self, entries: Iterable[TreeEntry]) -> dict[TreeEntry, bytes]:
        """Raises `GitError`, also if the repository lacks one."""
        wanted = list(dict.fromkeys(entries))
        names = "".join(f"{each.id}\n" for each in wanted).encode()
        output = self.output("cat-file", "--batch=", "--buffer", input=names)
        contents, start = {}, 0
        for entry in wanted:  # each stands between two line feeds
            if output[start : start + 1] != b"\n":
                raise GitError(output[start : start + 100])
            contents[entry] = output[start + 1 : start + 1 + entry.size]
            start += entry.size + 2
        return contents


def untracked_files(root: str, *folders: str, with_ignored: bool = False) -> list[str]:
    """What the next commit will lack, by path from `root`. Outside a repository there is no commit to lack anything."""
    git = Git(root)
    try:
        repository = git.run("rev-parse", "--absolute-git-dir")
    except OSError:
        return []
    # `git commit -a` and `git commit PATH` show their hooks an index of their own.
    index = os.environ.get("GIT_INDEX_FILE", "")
    is_ours = os.path.isabs(index) and _is_inside(index, os.fsdecode(repository.stdout.rstrip(b"\n")))
    options = ["-z", "--others", *([] if with_ignored else ["--exclude-standard"])]
    listed = git.run("ls-files", *options, "--", *folders, index=index if is_ours else "")
    return [os.fsdecode(name) for name in listed.stdout.split(b"\0") if name]


def _is_inside(path: str, folder: str) -> bool:
    return f"{os.path.realpath(path)}{os.sep}".startswith(os.path.join(os.path.realpath(folder), ""))
