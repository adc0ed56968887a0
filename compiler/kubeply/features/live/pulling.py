"""`pull`: a live cluster's version and CRD schemas, saved into the project."""

from __future__ import annotations

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from kubeply.build.compiler import Compiler, diagnosed, refusals
from kubeply.core import codes
from kubeply.core.diagnostics import Refusal
from kubeply.core.nodes import ABSENT, Node, Origin, Source
from kubeply.core.versions import Version, show_version
from kubeply.features.live.crd_files import crd_text
from kubeply.features.live.editing import Value, with_keys
from kubeply.features.live.kubectl import CLUSTER_ACCESS, Kubectl
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.layers import Layer
from kubeply.language.roster import Cluster
from kubeply.language.selection import COMMAND_LINE
from kubeply.syntax import read_bytes

# The `_` keeps these files from being read as layers.
_PULLED = "profiles/_crds"


@dataclass(frozen=True)
class Pulled:
    context: str  # empty where kubectl used its pod's service account
    kubernetes: str
    crds: tuple[str, ...]  # their names
    written: tuple[str, ...]  # the paths of new and changed files, the Cluster's own among them
    removed: tuple[str, ...]


def pull(compiler: Compiler, cluster: str, context: str | None, timeout: float) -> Pulled:
    # Faults elsewhere are no obstacle: they may be the very ones that this mends.
    chosen = compiler.roster.clusters.get(cluster)
    if chosen is None or chosen.layer.is_broken:
        compiler.judge(diagnosed(compiler.select([], cluster)[1]), strict=False)
    assert chosen is not None
    with refusals():
        kubectl = Kubectl(context, timeout)
        version = kubectl.server_version()
        crds = _crds(kubectl)
        root, folder = os.path.realpath(compiler.root), f"{_PULLED}/{cluster}"
        old = dict(_pulled_before(root, folder))
        new = {(path := f"{folder}/{name}.yaml"): _header(path) + text.encode() for name, text in crds.items()}
        for path in sorted(new.keys() - old.keys()):
            if os.path.lexists(f"{root}/{path}"):
                raise _refusal(path, "is in the way, and is not kubeply's", "move it elsewhere")
        if values := _keys_to_set(compiler, chosen, version, bool(crds)):
            path = chosen.layer.origin.source.name
            old[path] = read_bytes(f"{root}/{path}", path)
            new[path] = _edited(old[path], chosen.layer, values)
        changed = {path: content for path, content in new.items() if content != old.get(path)}
        removed = sorted(old.keys() - new.keys())
        _replace_all(root, changed | dict.fromkeys(removed), old)
    return Pulled(kubectl.context or "", show_version(version), tuple(crds), tuple(changed), tuple(removed))


def _crds(kubectl: Kubectl) -> dict[str, str]:
    answer: dict[str, Any] = kubectl.read("get", "customresourcedefinitions.apiextensions.k8s.io", "--output=json")
    try:
        texts = {crd["metadata"]["name"]: crd_text(crd) for crd in answer["items"]}
        # The names become those of files.
        if all(re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name) for name in texts):
            return dict(sorted(texts.items()))
    except (KeyError, TypeError, AttributeError):
        pass
    raise Refusal(CLUSTER_ACCESS.error(COMMAND_LINE, "the answer is not a list of CRDs", help="check the context"))


def _header(path: str) -> bytes:
    return f"# Pulled by kubeply as {path} from the live cluster. Do not edit.\n".encode()


def _pulled_before(root: str, folder: str) -> Iterator[tuple[str, bytes]]:
    """A file is kubeply's only if its header names that very path."""
    for path in (_PULLED, folder):
        if os.path.islink(f"{root}/{path}"):
            raise _refusal(path, "is a link, and kubeply does not write through links", "move it elsewhere")
    try:
        names = os.listdir(f"{root}/{folder}")
    except FileNotFoundError:
        return
    except OSError as error:
        raise _refusal(folder, f"cannot be read: {error.strerror}") from None
    for path in (f"{folder}/{name}" for name in names if name.endswith(".yaml")):
        is_plain = os.path.isfile(f"{root}/{path}") and not os.path.islink(f"{root}/{path}")
        if is_plain and (content := read_bytes(f"{root}/{path}", path)).startswith(_header(path).rstrip()):
            yield path, content


def _keys_to_set(compiler: Compiler, cluster: Cluster, version: Version, has_crds: bool) -> dict[str, Value]:
    values: dict[str, Value] = {}
    if cluster.target.kubernetes[:2] != version:
        values["kubernetes"] = show_version(version)
    here = posixpath.dirname(cluster.layer.origin.source.name)
    own = f"{_PULLED}/{cluster.name}/*.yaml"
    paths, listed = [], []
    for entry in entries(_stated_crds(compiler, cluster.layer)):
        there = posixpath.dirname(entry.origin.source.name)
        paths.append(path := posixpath.normpath(posixpath.join(there, entry.text)))
        # What was pulled for a Cluster that this one extends describes that cluster.
        if (path == own and has_crds) or not re.fullmatch(rf"{_PULLED}/[^/]+/\*\.yaml", path):
            listed.append(entry.text if there == here else posixpath.relpath(path, here))
    is_whole = len(listed) == len(paths)
    # Whoever has narrowed the glob to some of the files keeps that choice.
    if has_crds and posixpath.dirname(own) not in map(posixpath.dirname, paths):
        values["crds"] = [*listed, posixpath.relpath(own, here)]  # of two CRDs for a kind, the later counts
    elif not is_whole:
        values["crds"] = listed
    return values


def _stated_crds(compiler: Compiler, layer: Layer | None) -> Node:
    """A Cluster's `crds` replace those of the one that it extends."""
    seen = []
    while layer is not None and layer not in seen:
        if (stated := layer.node["crds"]) is not ABSENT and not getattr(stated, "is_blank", False):
            return stated
        seen.append(layer)
        layer = compiler.roster.library.clusters.get(layer.node["extends"].text)
    return ABSENT


def _edited(content: bytes, layer: Layer, values: Mapping[str, Value]) -> bytes:
    if (edited := with_keys(content, layer.node.origin.line, values)) is not None:
        return edited
    lines = " and ".join(f"`{key}: {json.dumps(value)}`" for key, value in values.items())
    message = "this Cluster cannot be edited without losing a comment or changing what shares its anchors"
    raise Refusal(codes.FILE_ACCESS.error(layer.origin, message, help=f"write {lines} by hand, and pull again"))


def _replace_all(root: str, changes: Mapping[str, bytes | None], old: Mapping[str, bytes]) -> None:
    """All or nothing: each step that was taken is taken back if a later one fails or is interrupted."""
    with ExitStack() as undo:
        for path, content in changes.items():
            real = os.path.realpath(f"{root}/{path}")  # a Cluster's file may be a link within the project
            try:
                for folder in (_PULLED, posixpath.dirname(path)) if path.startswith(_PULLED) else ():
                    if not os.path.isdir(f"{root}/{folder}"):
                        os.mkdir(f"{root}/{folder}")
                        undo.callback(_remove_if_empty, f"{root}/{folder}")
                undo.callback(_restore, real, old.get(path))
                _put(real, content)
            except OSError as error:
                raise _refusal(path, f"cannot be written: {error.strerror}") from None
        undo.pop_all()


def _put(path: str, content: bytes | None) -> None:
    if content is None:
        os.unlink(path)
        return
    aside = os.path.join(os.path.dirname(path), f".{os.getpid()}.kubeply-unfinished")
    try:
        with open(aside, "wb") as file:
            file.write(content)
        with suppress(FileNotFoundError):
            shutil.copymode(path, aside)
        os.replace(aside, path)
    finally:
        with suppress(OSError):
            os.unlink(aside)


def _restore(path: str, content: bytes | None) -> None:
    with suppress(OSError):
        _put(path, content)


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _refusal(path: str, what: str, help: str = "") -> Refusal:
    return Refusal(codes.FILE_ACCESS.error(Origin(Source(path)), f"`{path}` {what}", help=help))
