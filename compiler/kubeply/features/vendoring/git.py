"""Reads one commit of a library through the user's own git, into a bare repository that is then thrown away.

Nothing is checked out, so no hook, filter or submodule of the library's can run.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, describe, did_you_mean
from kubeply.driver.git import Git, GitError, TreeEntry
from kubeply.language.documents.vendored import LibraryDocument

FETCH_FAILED = Code(
    "fetch-failed",
    trigger="`vendor` cannot get a library or a chart: git or Helm is missing or fails, or time runs out.",
    effect="`vendor/` stays as it was.",
    fix="Check that `git ls-remote URL REF` or `helm pull` works where you run kubeply.",
    allowable=False,
)

COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
# git would hand any other scheme, and `NAME::ADDRESS`, to a program of that name.
_SCHEMES = ("https", "http", "ssh", "git", "file", "git+ssh", "ssh+git")
# What git takes for an option or for the syntax of a refspec, and what no ref may hold.
_NO_REF = re.compile(r"^[-+]|[\x00-\x20\x7f:^~?*\[\\]|\.\.|@\{")
_SETTINGS = ("protocol.ext.allow=never", f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")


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
        self.timeout = timeout
        self._git = Git(home, folder, _SETTINGS, timeout)

    def fetch(self, ref: str) -> str:
        """The commit that a ref names."""
        git, url = self._git, self.library.model.git
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        with self._explained():
            listed = git.output("ls-remote", "--", url).decode(errors="replace")
            # git fetches only between repositories that name their objects alike.
            object_format = "sha256" if re.match("[0-9a-f]{64}\t", listed) else "sha1"
            git.output("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            if not git.run(*fetch, "--depth=1", "--", url, ref).returncode and (commit := self._commit("FETCH_HEAD")):
                return commit
            names = re.findall(r"(?m)\trefs/(?:heads|tags)/([^^\n]+)$", listed)
            if ref in names or re.fullmatch("[0-9a-f]{4,64}", ref):
                # A short commit cannot be asked for by name, and some servers give no shallow copy.
                git.output(*fetch, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                if commit := self._commit(ref):
                    return commit
        if ref == self.library.model.ref:
            message = f"the repository has no tag, branch or commit `{ref}`"
            help = did_you_mean(ref, names, or_list="it has")
        else:
            message = f"the repository no longer has `{ref[:12]}`, the commit that was vendored"
            help = f"run `kubeply vendor --update {self.library.name}` to take what the ref now names"
        raise CompileError(FETCH_FAILED.error(self.library.node["ref"] or self.library.node["git"], message, help=help))

    def _commit(self, name: str) -> str:
        return self._git.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.decode().strip()

    def tree(self, commit: str) -> dict[str, TreeEntry]:
        with self._explained():
            return self._git.tree(commit)

    def contents(self, entries: Iterable[TreeEntry]) -> dict[TreeEntry, bytes]:
        with self._explained():
            return self._git.blobs(entries)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except GitError as error:
            help = "check the address, your connection and your access; git cannot ask for a password here"
            raise self._failure(
                "git cannot read this repository", help, error.said and f"git says: {error.said}"
            ) from None
        except subprocess.TimeoutExpired:
            message = f"git did not finish within {self.timeout:g} seconds"
            raise self._failure(message, "check your connection, or give it longer with `--timeout`") from None
        except OSError as error:
            why = "is not installed" if isinstance(error, FileNotFoundError) else f"cannot run: {error.strerror}"
            raise self._failure(f"`vendor` needs git, which {why}", "install git") from None

    def _failure(self, message: str, help: str, note: str = "") -> CompileError:
        return CompileError(FETCH_FAILED.error(self.library.node["git"], message, help=help, note=note))
