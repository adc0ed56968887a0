"""A new project: the files of `files/`, and the editor schema that they name."""

from __future__ import annotations

import os
from pathlib import Path

from kubeply.core import codes
from kubeply.core.nodes import Origin, Source
from kubeply.driver.report import failure, refusals
from kubeply.features.editor_schema import schema_text
from kubeply.features.staging import finish_interrupted, put_in_place
from kubeply.syntax.files import read_bytes

SCHEMA_FILE = "kubeply.schema.json"
_ATTRIBUTES = ".gitattributes"
# Each file here ends in this, so that no tool takes it for part of kubeply itself.
_SUFFIX = ".in"


def init(directory: str | os.PathLike[str] = ".", *, complete: bool = False) -> list[str]:
    """Writes a small project, and returns its files' names. It writes all of them or, raising `KubeplyError`, none.

    With `complete`, a project that exists gets those that it lacks, other than the example's profiles. A
    `.gitattributes` that exists keeps its lines, and gets those for `golden/` if it has none.
    """
    root = Path(directory)
    if complete:
        finish_interrupted(root)  # it may have moved `.gitattributes` aside
    contents = _contents()
    taken = [name for name in contents if name != _ATTRIBUTES and os.path.lexists(root / name)]
    if os.path.lexists(root / "profiles"):
        if not complete:
            help = "name a new folder, or add the schema and test files to this project with `kubeply init --complete`"
            message = "there is already a project here"
            raise failure(codes.FILE_ACCESS.error(_place(root / "profiles"), message, help=help))
        contents = {name: each for name, each in contents.items() if not name.startswith("profiles/")}
    if taken and not complete:
        message, help = "this file exists, and `init` overwrites nothing", "move it away, or name a new folder"
        raise failure(*(codes.FILE_ACCESS.error(_place(root / name), message, help=help) for name in taken))
    contents = {name: each for name, each in contents.items() if name not in taken}
    with refusals():
        if os.path.lexists(root / _ATTRIBUTES):
            contents |= _added_to(root / _ATTRIBUTES, contents.pop(_ATTRIBUTES))
        put_in_place(root, contents, replacing=[_ATTRIBUTES])
    return sorted(contents)


def _contents() -> dict[str, bytes]:
    folder = Path(__file__).with_name("files")
    contents = {SCHEMA_FILE: schema_text().encode()}
    for path in folder.rglob(f"*{_SUFFIX}"):
        contents[path.relative_to(folder).as_posix().removesuffix(_SUFFIX)] = path.read_bytes()
    return dict(sorted(contents.items()))


def _added_to(attributes: Path, lines: bytes) -> dict[str, bytes]:
    """Nothing if its owner has already said what to do with `golden/`."""
    own = read_bytes(str(attributes), _ATTRIBUTES)
    if b"golden/" in own or attributes.is_symlink():
        return {}
    return {_ATTRIBUTES: own + (b"\n" if own and not own.endswith(b"\n") else b"") + lines}


def _place(path: Path) -> Origin:
    return Origin(Source(str(path)))
