"""Which files of a commit are copied: `profiles/`, `templates/`, and those that their documents name."""

from __future__ import annotations

import fnmatch
import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, listing
from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import node_of
from kubeply.driver.git import TreeEntry
from kubeply.features.vendoring.git import Remote
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.vendored import RECORD, LibraryDocument
from kubeply.syntax.sources import Memory

_FOLDERS = ("profiles/", "templates/")
_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS_IN_A_ROW = 8
_MOST_FILES = 100_000
_MOST_BYTES = 16 * MAX_BYTES
_UNSAFE = re.compile(r"(?i)(^|/)(\.{0,2}|\.git[. ]*|git~1)(/|$)|[\\\x00-\x1f\udc80-\udcff]")


def library_files(library: LibraryDocument, remote: Remote, commit: str) -> dict[str, bytes]:
    """By their paths in the library. A link becomes a copy of what it points to. Raises `CompileError`."""
    entries = _followed(library, remote, _in_folder(library, remote.tree(commit)))
    own = [name for name in entries if f"{name}/".startswith(_FOLDERS) and "/." not in name]
    contents = _read(library, remote, entries, own)
    named = _named(library, remote.folder, dict.fromkeys(entries, b"") | contents)
    return contents | _read(library, remote, entries, named - {*contents, RECORD})


def _in_folder(library: LibraryDocument, tree: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    start = f"{posixpath.normpath(library.model.path)}/".removeprefix("./")
    entries = {name.removeprefix(start): entry for name, entry in tree.items() if name.startswith(start)}
    if not any(f"{name}/".startswith(_FOLDERS) for name in entries):
        homes = sorted({found[1] or "." for name in tree if (found := re.match("(?:(.*?)/)?profiles/", name))})
        help = f"set `path` to one of {listing(homes, 8)}" if homes else "check `git` and `ref`"
        where = library.node["path"] or library.node["git"]
        raise CompileError(codes.UNKNOWN_REFERENCE.error(where, f"this commit has no `{start}profiles/`", help=help))
    return entries


def _followed(library: LibraryDocument, remote: Remote, entries: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    """With each link replaced by the files that it leads to. One that leads to none of the library's stays a link."""
    targets = remote.contents(each for each in entries.values() if each.mode == _LINK and each.size < 4096)
    links = {name: os.fsdecode(targets[entry]) for name, entry in entries.items() if entry in targets}

    def real(name: str, turns: int) -> str | None:
        path = ""
        for part in name.split("/"):
            path = posixpath.normpath(posixpath.join(path, part))
            if path in links:
                target = posixpath.join(posixpath.dirname(path), links[path])
                path = (real(target, turns - 1) if turns and not target.startswith("/") else None) or ".."
            if path == "..":
                return None
        return path

    def reached(name: str, link: str, way: frozenset[str]) -> Iterator[tuple[str, TreeEntry]]:
        target = real(link, _MOST_LINKS_IN_A_ROW) if link not in way else None
        inside = [each for each in entries if target and (each == target or each.startswith(f"{target}/"))]
        for each in inside:
            alias = name + each.removeprefix(target or "")
            yield from reached(alias, each, way | {link}) if each in links else [(alias, entries[each])]
        if not inside:
            yield name, entries[link]

    followed = {name: entry for name, entry in entries.items() if name not in links}
    for name, entry in (pair for link in links for pair in reached(link, link, frozenset())):
        followed[name] = entry
        if len(followed) > len(entries) + _MOST_FILES:
            raise CompileError(
                codes.LIMIT.error(
                    library.node["git"],
                    f"its links lead to over {_MOST_FILES:,} files",
                    help="replace the library's links to folders with the files that it needs",
                )
            )
    return followed


def _read(
    library: LibraryDocument, remote: Remote, entries: dict[str, TreeEntry], names: Iterable[str]
) -> dict[str, bytes]:
    wanted, where = {name: entries[name] for name in sorted(names)}, library.node["git"]

    def refusal(name: str, what: str) -> CompileError:
        help = "the library must hold the file itself, under a plain name"
        return CompileError(codes.FILE_ACCESS.error(where, f"the library's `{name}` {what}", help=help))

    for name, entry in wanted.items():
        if entry.mode == _LINK:
            raise refusal(name, "is a link that leads out of the library, or to nothing")
        if entry.mode == _SUBMODULE:
            raise refusal(name, "is a submodule")
        if _UNSAFE.search(name):
            raise refusal(name, "has a name that cannot be written safely")
        if entry.size > MAX_BYTES:
            raise CompileError(
                codes.LIMIT.error(
                    where,
                    f"the library's `{name}` is larger than {MAX_BYTES >> 20} MiB",
                    help="move the file out of the library, to an image or a bucket",
                )
            )
    if sum(entry.size for entry in wanted.values()) > _MOST_BYTES:
        raise CompileError(
            codes.LIMIT.error(
                where,
                f"the library's files come to more than {_MOST_BYTES >> 20} MiB",
                help="set `path` to a smaller folder, or split the library",
            )
        )
    contents = remote.contents(wanted.values())
    for name, entry in wanted.items():
        if contents[entry].startswith(b"version https://git-lfs."):
            raise refusal(name, "is kept in Git LFS")
    return {name: contents[entry] for name, entry in wanted.items()}


def _named(library: LibraryDocument, scratch: str, contents: dict[str, bytes]) -> set[str]:
    """Reads the library as a project that exists only in memory. A file that it lacks is for a build to report."""
    root = os.path.join(os.path.realpath(scratch), "library")
    project = Documents(root, Memory({f"{root}/{name}": content for name, content in contents.items()}))
    named: set[str] = set()
    for layer in (each for each in project.layers() if not each.library):
        for path in (section.body["chart"]["path"] for section in layer.sections):
            folder = posixpath.normpath(posixpath.join(posixpath.dirname(path.origin.source.name), path.text))
            start = re.sub(r"\$\{\{.*?\}\}", "*", glob.escape(folder))
            named.update(fnmatch.filter(contents, "*" if folder == "." else f"{start}/*") if path.text else ())
        for reference, may_be_folder in layer.file_references:
            pattern = node_of(re.sub(r"\$\{\{.*?\}\}", "*", reference.text), reference.origin)
            try:
                named.update(project.files.named_by(pattern, globs=True, folders=may_be_folder))
            except CompileError:
                if (
                    project.files.inside(
                        os.path.join(root, os.path.dirname(reference.origin.source.name), pattern.text)
                    )
                    is None
                ):
                    message = f"`{reference.text}`, at the library's {reference.origin}, leads out of the library"
                    help = "the library must hold the files that it names, inside its `path`"
                    raise CompileError(codes.FILE_ACCESS.error(library.node["git"], message, help=help)) from None
    return named
