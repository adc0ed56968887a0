"""`vendor`: libraries and published charts, copied into `vendor/`. No other command touches the network."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from tempfile import TemporaryDirectory

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, KubeplyError, did_you_mean
from kubeply.core.nodes import COMMAND_LINE, Node
from kubeply.driver.report import collate, diagnosed, has_errors, refusals
from kubeply.features.staging import finish_interrupted, put_in_place
from kubeply.features.vendoring.charts import charts_in_use, vendor_charts
from kubeply.features.vendoring.choosing import library_files
from kubeply.features.vendoring.git import COMMIT, Remote, check_arguments
from kubeply.features.vendoring.ownership import edited_copies, refuse_strangers
from kubeply.features.vendoring.results import Changes, Vendored
from kubeply.language.documents.files import library_of
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.vendored import LIBRARY, RECORD, LibraryDocument, record_of, recorded, vendoring_fault
from kubeply.syntax.sources import Disk, Listed, Memory
from kubeply.syntax.writing import write_files

__all__ = ["Vendored", "vendor"]


def vendor(root: str, names: Sequence[str], update: bool, timeout: float) -> list[Vendored]:
    finish_interrupted(root)
    project, names = Documents(root), [names] if isinstance(names, str) else names
    changes = Changes([], {}, [])
    with refusals():
        libraries = _chosen(project, names)
        for library in libraries:
            check_arguments(library)
        for library in libraries:
            result, contents = _vendored(library, project, update, timeout)
            changes.results.append(result)
            changes.written.update(contents)
        charts = Changes([], {}, [])
        if not names or not project.declared.keys() >= set(names):
            in_use = charts_in_use(_with(changes.written, libraries, project))
            _refuse_unknown(names, {*project.declared, *(chart.name for chart in in_use.published)})
            charts = vendor_charts(in_use, project.files, names, update, timeout)
        replacing = [*(each.folder for each in libraries), *charts.written]
        put_in_place(root, changes.written | charts.written, replacing)
        write_files(root, dict.fromkeys(charts.removed))  # last, so that a kill leaves a file too many and not too few
    return changes.results + charts.results


def _chosen(project: Documents, names: Sequence[str]) -> list[LibraryDocument]:
    """A fault elsewhere in the project is no reason to stop: the library may be what mends it."""
    places = ((each, each.at.origin if isinstance(each.at, Node) else each.at) for each in project.findings)
    own = (each for each, place in places if "Library" in place.source.text and not library_of(place))
    if has_errors(diagnostics := collate(diagnosed(each for each in own if each.code != LIBRARY.name))):
        raise KubeplyError(diagnostics)
    return [library for name, library in sorted(project.declared.items()) if name in names or not names]


def _refuse_unknown(names: Sequence[str], known: Collection[str]) -> None:
    for name in (name for name in names if name not in known):
        help = did_you_mean(name, known, or_list="use one of") or "declare it with `kind: Library`, or in a `chart`"
        message = f"there is no Library or chart `{name}`"
        raise CompileError(codes.UNKNOWN_REFERENCE.error(COMMAND_LINE, message, help=help))


def _with(written: Mapping[str, bytes], libraries: Sequence[LibraryDocument], project: Documents) -> Documents:
    """The project as it will be, since a library may name a chart."""
    if not written:
        return project
    files = project.files
    replaced = tuple(files.path(f"{each.folder}/") for each in libraries if f"{each.folder}/{RECORD}" in written)
    contents = {os.path.realpath(files.path(name)): content for name, content in written.items()}
    return Documents(files.root, Memory(contents, _Without(replaced)))


class _Without(Disk):
    def __init__(self, folders: tuple[str, ...]) -> None:
        self.folders = folders

    def listing(self, folder: str) -> list[Listed]:
        return [] if f"{folder}/".startswith(self.folders) else super().listing(folder)


def _vendored(
    library: LibraryDocument, project: Documents, update: bool, timeout: float
) -> tuple[Vendored, dict[str, bytes]]:
    """With the files to write, which are none if it stays as it is."""
    record = recorded(library, project.files) or {}
    previous = record["commit"] if COMMIT.fullmatch(str(record.get("commit"))) else None
    is_sound = vendoring_fault(library, project.files) is None
    is_kept = not update and library.model.model_dump().items() <= record.items()
    if previous and is_kept and is_sound:
        return Vendored(library.name, library.model.ref, previous, previous, is_changed=False), {}
    with TemporaryDirectory(prefix="kubeply-") as folder:
        home = project.files.path(os.path.dirname(library.node.origin.source.name))
        remote = Remote(library, folder, home, timeout)
        commit = remote.fetch(previous if previous and is_kept else library.model.ref)
        contents = library_files(library, remote, commit)
    new = record_of(library, commit, contents)
    is_changed = new != record or not is_sound
    if not is_changed:
        return Vendored(library.name, library.model.ref, commit, previous, is_changed=False), {}
    files, old = project.files, record.get("files", {})
    refuse_strangers(files, library.folder, old, contents, library.node["metadata"]["name"])
    copies = edited_copies(files, library.folder, old, contents)
    contents[RECORD] = f"{json.dumps(new, indent=2)}\n".encode()
    written = {f"{library.folder}/{name}": content for name, content in contents.items()}
    written |= {name: content for name, content in copies.items() if not files.source.is_file(files.path(name))}
    return Vendored(library.name, library.model.ref, commit, previous, True, tuple(copies)), written
