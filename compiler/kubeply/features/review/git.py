"""What a review asks of git: the golden files of a commit, and the source lines edited since."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubeply.core.diagnostics import Code
from kubeply.core.nodes import COMMAND_LINE
from kubeply.driver.git import Git, GitError
from kubeply.driver.golden import GOLDEN
from kubeply.driver.report import failure

GIT_REF = Code(
    "git-ref",
    trigger="`diff --against` names something that is not a commit of the project's repository, or git cannot run.",
    effect="There is nothing to compare with.",
    fix="Correct the ref, or fetch it. In GitHub Actions, check out with `fetch-depth: 0`.",
    allowable=False,
)

_DEEPEN = "run `git fetch --unshallow` and fetch that branch; in GitHub Actions, check out with `fetch-depth: 0`"
_ON_DISK = "leave out `--against` to compare with `golden/` on disk"


class Hunk(NamedTuple):
    """Neighbouring lines that were edited."""

    file: str
    old_line: int
    new_line: int  # with nothing added, the line before the gap
    deleted: tuple[str, ...]
    added: tuple[str, ...]


def _refused(message: str, help: str, said: bytes = b"") -> Exception:
    note = said.decode(errors="replace").strip().partition("\n")[0]
    return failure(GIT_REF.error(COMMAND_LINE, message, help=help, note=note and f"git says: {note}"))


def commit_of(root: str, ref: str) -> str:
    if not ref or ref.startswith("-") or not ref.isprintable():
        why = "starts with `-`, as no ref does" if ref.startswith("-") else "is not a git ref"
        raise _refused(f"`{ref}` {why}", "name a branch, a tag or a commit, as in `--against origin/main`")
    try:
        repository = Git(root).run("rev-parse", "--is-shallow-repository")
    except OSError as error:
        why = "is not installed" if isinstance(error, FileNotFoundError) else f"cannot run: {error.strerror}"
        raise _refused(f"`--against` needs git, which {why}", f"install git, or {_ON_DISK}") from None
    if b"not a git repository" in repository.stderr:
        raise _refused("`--against` needs a git repository, and the project is not in one", _ON_DISK)
    if repository.returncode:
        raise _refused("git cannot read the project's repository", _ON_DISK, repository.stderr)
    is_shallow = repository.stdout.strip() == b"true"
    # As in `git diff A...B`, a side that is left out is HEAD. A ref such as `:/message...` is a search.
    if "..." in ref and not ref.startswith(":") and "{" not in ref.partition("...")[0].rpartition("}")[2]:
        left, _, right = ref.partition("...")
        return _merge_base(root, left or "HEAD", right or "HEAD", is_shallow)
    return _resolved(root, ref, is_shallow)


def _merge_base(root: str, left: str, right: str, is_shallow: bool) -> str:
    if base := Git(root).run("merge-base", commit_of(root, left), commit_of(root, right)).stdout.decode().strip():
        return base
    if is_shallow:
        raise _refused(f"this shallow clone does not reach back to where `{left}` and `{right}` diverge", _DEEPEN)
    raise _refused(f"`{left}` and `{right}` have no commit in common", f"compare with `{left}` itself, without `...`")


def _resolved(root: str, ref: str, is_shallow: bool) -> str:
    # In two steps, since a suffix would become part of the pattern in a ref such as `:/message`.
    named = Git(root).run("rev-parse", "--verify", "--quiet", ref).stdout.decode().strip()
    if named.isalnum() and (commit := Git(root).run("rev-parse", "--verify", "--quiet", named + "^{commit}").stdout):
        return commit.decode().strip()
    if is_shallow:
        raise _refused(f"`{ref}` is not in this shallow clone", _DEEPEN)
    from kubeply.core.diagnostics import did_you_mean

    names = Git(root).run("for-each-ref", "--format=%(refname:short)").stdout.decode(errors="replace").split()
    help = did_you_mean(ref, names) or "name a branch, a tag or a commit; `git fetch` brings those of others"
    raise _refused(f"git knows no commit `{ref}`", help if names else "the repository has no branches yet")


def golden_at(root: str, commit: str) -> dict[str, bytes]:
    """The YAML files under the project's `golden/`, by their paths from the project's root."""
    help = "the clone may be partial or damaged; fetch that commit again"
    git, entries = Git(root), {}
    try:
        listed = git.tree(commit, f"{GOLDEN}/").items()
        # Neither links nor submodules.
        entries = {path: entry for path, entry in listed if entry.mode.startswith("100") and path.endswith(".yaml")}
        contents = git.blobs(entries.values())
    except GitError as error:
        what = next((f"`{path}` in" for path, entry in entries.items() if entry.id in error.said), "the files of")
        raise _refused(f"git cannot read {what} that commit", help, error.said.encode()) from None
    return {path: contents[entry] for path, entry in entries.items()}


def edits_since(root: str, commit: str) -> dict[str, list[Hunk]]:
    """By file. They only sharpen causes, so where git cannot tell there are none."""
    options = ["-p", "-U0", "-M", "--relative", "--no-prefix", "--no-ext-diff", "--no-textconv"]
    try:
        patch = Git(root).run("-c", "core.quotePath=false", "diff-index", *options, commit, "--", ".", f":!{GOLDEN}")
    except OSError:
        return {}
    edits: dict[str, list[Hunk]] = {}
    for section in re.split(r"(?m)^diff --git ", patch.stdout.decode(errors="replace")):
        head, *hunks = re.split(r"(?m)^@@ -(\d+)\S* \+(\d+).*\n", section)
        names = [name for name in re.findall(r"(?m)^(?:---|\+\+\+) ([^\t\n]+)", head) if name != "/dev/null"]
        for old_line, new_line, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            deleted, added = (tuple(line[1:] for line in body.split("\n") if line[:1] == sign) for sign in "-+")
            edits.setdefault(names[-1], []).append(Hunk(names[-1], int(old_line), int(new_line), deleted, added))
    return edits
