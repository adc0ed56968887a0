"""Reads one commit of a library through the user's own git, into a bare repository that is then thrown away.

Nothing is checked out, so no hook, filter or submodule of the library's can run.
"""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, describe, did_you_mean
from kubeply.language.documents.vendored import LibraryDocument

FETCH_FAILED = Code(
    "fetch-failed",
    trigger="`vendor` cannot get a library: git is missing or fails, the ref is not there, or time runs out.",
    effect="`vendor/` stays as it was.",
    fix="Check that `git ls-remote URL REF` works where you run kubeply.",
    allowable=False,
)

COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
# git would hand any other scheme, and `NAME::ADDRESS`, to a program of that name.
_SCHEMES = ("https", "http", "ssh", "git", "file", "git+ssh", "ssh+git")
# What git takes for an option or for the syntax of a refspec, and what no ref may hold.
_NO_REF = re.compile(r"^[-+]|[\x00-\x20\x7f:^~?*\[\\]|\.\.|@\{")
# Inside a hook, these name the project's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    "GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|NAMESPACE|SHALLOW_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))"
)
_SETTINGS = ("protocol.ext.allow=never", f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")


class TreeEntry(NamedTuple):
    mode: str
    id: str
    size: int


def check_arguments(library: LibraryDocument) -> None:
    """Raises `CompileError` for a URL or ref that git would not take as one."""
    url, ref = library.model.git, library.model.ref
    scheme = re.match(r"([\w+.-]*)(://|::)", url)
    is_option = re.match(r"([^/]*://)?([^/@]*@)?\[?-", url)
    if is_option or not url.isprintable() or (scheme and (scheme[2] == "::" or scheme[1] not in _SCHEMES)):
        help = "write it as `https://HOST/PATH`, `ssh://HOST/PATH`, `USER@HOST:PATH`, `file:///PATH` or a folder's path"
        message = f"{describe(library.node['git'])} is not the address of a repository"
        raise CompileError(codes.INVALID_VALUE.error(library.node["git"], message, help=help))
    if _NO_REF.search(ref):
        message, help = f"{describe(library.node['ref'])} is not a git ref", "name a tag, a branch or a commit"
        raise CompileError(codes.INVALID_VALUE.error(library.node["ref"], message, help=help))


class Remote:
    """`folder` is empty, and is the caller's to remove. A relative address starts at `home`."""

    def __init__(self, library: LibraryDocument, folder: str, home: str, timeout: float) -> None:
        self.library = library
        self.folder = folder
        self.home = home
        self.timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._must("init", "--quiet", "--bare", "--template=")

    def fetch(self, ref: str) -> str:
        """The commit that a ref names."""
        url = self.library.model.git
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        direct = self._run(*fetch, "--depth=1", "--", url, ref)
        if not direct.returncode and (commit := self._commit("FETCH_HEAD")):
            return commit
        listed = self._must("ls-remote", "--refs", "--", url).decode(errors="replace")
        names = re.findall(r"(?m)\trefs/(?:heads|tags)/(.+)$", listed)
        if ref in names or re.fullmatch("[0-9a-f]{4,64}", ref):
            # A short commit cannot be asked for by name, and some servers give no shallow copy.
            self._must(*fetch, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            if commit := self._commit(ref):
                return commit
        if ref == self.library.model.ref:
            message, help = (
                f"the repository has no tag, branch or commit `{ref}`",
                did_you_mean(ref, names, or_list="it has"),
            )
        else:
            message = f"the repository no longer has `{ref[:12]}`, the commit that was vendored"
            help = f"run `kubeply vendor --update {self.library.name}` to take what the ref now names"
        raise CompileError(FETCH_FAILED.error(self.library.node["ref"] or self.library.node["git"], message, help=help))

    def _commit(self, name: str) -> str:
        return self._run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.decode().strip()

    def tree(self, commit: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule, by its path."""
        entries = {}
        for line in filter(None, self._must("ls-tree", "-r", "-z", "--long", "--full-tree", commit).split(b"\0")):
            about, _, path = line.partition(b"\t")
            mode, _, id, size = about.decode().split()
            entries[os.fsdecode(path)] = TreeEntry(mode, id, int(size) if size.isdecimal() else 0)
        return entries

    def contents(self, entries: Iterable[TreeEntry]) -> dict[TreeEntry, bytes]:
        wanted = list(dict.fromkeys(entries))
        output = self._must("cat-file", "--batch=", input="".join(f"{each.id}\n" for each in wanted).encode())
        contents, start = {}, 0
        for entry in wanted:  # each stands between two line feeds
            contents[entry] = output[start + 1 : start + 1 + entry.size]
            start += entry.size + 2
        return contents

    def _must(self, *arguments: str, input: bytes = b"") -> bytes:
        done = self._run(*arguments, input=input)
        if done.returncode:
            said = re.sub(r"://[^/@\s]+@", "://", done.stderr.decode(errors="replace").strip().partition("\n")[0])
            help = "check the address, your connection and your access; git cannot ask for a password here"
            raise self._failure("git cannot read this repository", help, said and f"git says: {said}")
        return done.stdout

    def _run(self, *arguments: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        command = ["git", *settings, f"--git-dir={self.folder}", *arguments]
        environment = {key: value for key, value in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(key)}
        environment |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
        pipe = subprocess.PIPE
        try:
            git = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.home, env=environment, start_new_session=True
            )
        except OSError as error:
            why = "is not installed" if isinstance(error, FileNotFoundError) else f"cannot run: {error.strerror}"
            raise self._failure(f"`vendor` needs git, which {why}", "install git") from None
        with git:
            try:
                output, said = git.communicate(input, max(self._deadline - time.monotonic(), 0))
            except BaseException as error:
                _stop(git)
                if isinstance(error, subprocess.TimeoutExpired):
                    message = f"git did not finish within {self.timeout:g} seconds"
                    raise self._failure(message, "check your connection, or give it longer with `--timeout`") from None
                raise
        return subprocess.CompletedProcess(command, git.returncode, output, said)

    def _failure(self, message: str, help: str, note: str = "") -> CompileError:
        return CompileError(FETCH_FAILED.error(self.library.node["git"], message, help=help, note=note))


def _stop(git: subprocess.Popen[bytes]) -> None:
    """With what it started, such as ssh."""
    with suppress(OSError):
        if sys.platform == "win32":
            git.kill()
        else:
            os.killpg(git.pid, signal.SIGKILL)
