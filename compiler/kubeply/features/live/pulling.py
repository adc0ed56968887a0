"""`pull`: a live cluster's version, CRD schemas and inventory, saved into the project."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from glob import glob
from typing import Any

from kubeply.checks.placement.nodes.pools import MAX_NODES, likeness
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding
from kubeply.core.nodes import ABSENT, COMMAND_LINE, Node, Origin, Source, node_of
from kubeply.core.versions import show_version
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import diagnosed, refusals
from kubeply.features.live.crd_files import crd_text
from kubeply.features.live.inventories import NODES, deployed_on, list_all, resources_to_pull, saved_forms, skipped
from kubeply.features.live.kubectl import CLUSTER_ACCESS, Forbidden, Kubectl
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.layers import Layer
from kubeply.language.project_index import Cluster
from kubeply.syntax import decode, read_bytes
from kubeply.syntax.editing import with_values
from kubeply.syntax.manifests import manifests_in
from kubeply.syntax.styles import emit_readable
from kubeply.syntax.writing import write_files

# By the Cluster's key that names them. The `_` keeps these files from being read as layers.
_FOLDERS = {"crds": "profiles/_crds", "inventory": "profiles/_inventory"}
_CRDS = "customresourcedefinitions.apiextensions.k8s.io"


@dataclass(frozen=True)
class Pulled:
    context: str  # empty where kubectl used its pod's service account
    kubernetes: str
    crds: tuple[str, ...]  # their names
    written: tuple[str, ...]  # the paths of new and changed files, the Cluster's own among them
    removed: tuple[str, ...]
    pools: tuple[str, ...] = ()  # the names of those in the inventory, if that was pulled
    objects: int = 0  # how many other objects were saved there
    diagnostics: tuple[Diagnostic, ...] = ()  # a warning for each kind that could not be listed


class _Folder:
    """The files that pulls keep for one key of one Cluster, as they are and as they will be."""

    def __init__(self, root: str, key: str, cluster: Cluster) -> None:
        self.root = root
        self.key = key
        self.path = f"{_FOLDERS[key]}/{cluster.name}"
        self.old = dict(_pulled_before(root, self.path))
        self.new = dict(self.old)

    def put(self, name: str, text: str) -> None:
        """A file with no text is removed."""
        path = f"{self.path}/{name}.yaml"
        if not text:
            self.new.pop(path, None)
        elif path not in self.old and os.path.lexists(f"{self.root}/{path}"):
            raise _refusal(path, "is in the way, and kubeply did not generate it", "move it elsewhere")
        else:
            self.new[path] = _header(path) + text.encode()


def pull(compiler: Compiler, cluster: str, context: str | None, timeout: float, inventory: bool = False) -> Pulled:
    # Faults elsewhere are no obstacle: they may be the very ones that this mends.
    chosen = compiler.project_index.clusters.get(cluster)
    if chosen is None or chosen.layer.is_broken:
        compiler.judge(diagnosed(compiler.select([], cluster)[1]), strict=False)
    assert chosen is not None
    root, warnings = os.path.realpath(compiler.root), list[Finding]()
    with refusals():
        kubectl = Kubectl(context, timeout)
        version = kubectl.server_version()
        folders = [_Folder(root, key, chosen) for key in _FOLDERS if inventory or key == "crds"]
        crds, saved = None, {}
        try:
            crds = _pull_crds(kubectl, folders[0])
        except Forbidden:
            if not inventory:
                raise
            warnings.append(skipped(_CRDS))
        if inventory:
            listed = list_all(kubectl, resources_to_pull(compiler.project_index.catalogue, crds), warnings)
            before = _pools_in(folders[1])
            saved = dict(saved_forms(listed, before, deployed_on(compiler, chosen)))
            for resource, objects in saved.items():
                if resource == NODES and (path := f"{folders[1].path}/{NODES}.yaml") in folders[1].old:
                    folders[1].new[path] = _grown(path, folders[1].old[path], before, objects)
                else:
                    folders[1].put(resource, _text_of(objects))
        old = {path: content for folder in folders for path, content in folder.old.items()}
        new = {path: content for folder in folders for path, content in folder.new.items()}
        values: dict[str, Any] = (
            {} if chosen.target.kubernetes[:2] == version else {"kubernetes": show_version(version)}
        )
        values |= (pair for folder in folders for pair in _entries_to_set(compiler, chosen, folder))
        if values:
            path = chosen.layer.origin.source.name
            old[path] = read_bytes(f"{root}/{path}", path)
            new[path] = _edited(old[path], chosen.layer, values)
        changed = {path: content for path, content in new.items() if content != old.get(path)}
        removed = sorted(old.keys() - new.keys())
        write_files(root, {**changed, **dict.fromkeys(removed)})
    pools = tuple(pool["metadata"]["name"] for pool in saved.pop(NODES, ()))
    counts = pools, sum(map(len, saved.values())), tuple(diagnosed(warnings))
    return Pulled(
        kubectl.context or "", show_version(version), tuple(crds or ()), tuple(changed), tuple(removed), *counts
    )


def _pull_crds(kubectl: Kubectl, folder: _Folder) -> list[str]:
    answer: dict[str, Any] = kubectl.read("get", _CRDS, "--output=json")
    try:
        texts = {crd["metadata"]["name"]: crd_text(crd) for crd in answer["items"]}
        # The names become those of files.
        are_plain = all(re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name) for name in texts)
    except (KeyError, TypeError, AttributeError):
        are_plain = False
    if not are_plain:
        raise CompileError(
            CLUSTER_ACCESS.error(COMMAND_LINE, "the answer is not a list of CRDs", help="check the context")
        )
    folder.new.clear()
    for name in sorted(texts):
        folder.put(name, texts[name])
    return sorted(texts)


def _pools_in(folder: _Folder) -> list[Node]:
    """The pools that were saved before, with whatever their owners have since added."""
    path, faults = f"{folder.path}/{NODES}.yaml", list[Finding]()
    pools = manifests_in(decode(folder.old.get(path, b""), path, is_data=True), faults)
    if errors := [fault for fault in faults if fault.severity == "error"]:
        raise CompileError(*errors)
    return pools


def _text_of(objects: Sequence[dict[str, Any]]) -> str:
    return emit_readable(objects, always_block={"labels", "metadata"})


def _grown(path: str, content: bytes, before: Sequence[Node], pools: Sequence[dict[str, Any]]) -> bytes:
    """Its owners edit this file too, so a number is raised where it stands and a new pool goes at the end."""
    wanted = {(pool["metadata"]["name"], likeness(node_of(pool))): pool for pool in pools}
    keys = "metadata", "annotations", MAX_NODES
    for pool in reversed(before):  # so that an added line moves none that is still to be edited
        name = pool["metadata"]["name"].text
        if (size := node_of(wanted.pop((name, likeness(pool)), None)).at(*keys).text) not in ("", pool.at(*keys).text):
            if (edited := with_values(content, pool.origin.line, {keys: size})) is None:
                help = f'give the pool `{name}` the annotation `{MAX_NODES}: "{size}"` by hand, and pull again'
                raise _refusal(path, "cannot be edited without losing what you wrote in it", help)
            content = edited
    if not wanted:
        return content
    added = "\n" * (not content.endswith(b"\n")) + "---\n" + _text_of(list(wanted.values()))
    return content + added.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()


def _header(path: str) -> bytes:
    is_of_pools = path.startswith(_FOLDERS["inventory"]) and path.endswith(f"/{NODES}.yaml")
    advice = "You may raise `max-nodes` and add pools." if is_of_pools else "Do not edit."
    return f"# Pulled by kubeply as {path} from the live cluster. {advice}\n".encode()


def _pulled_before(root: str, folder: str) -> Iterator[tuple[str, bytes]]:
    """A file is kubeply's only if its header names that very path."""
    for path in (posixpath.dirname(folder), folder):
        if os.path.islink(f"{root}/{path}"):
            raise _refusal(path, "is a link, and kubeply does not write through links", "move it elsewhere")
    try:
        names = os.listdir(f"{root}/{folder}")
    except FileNotFoundError:
        return
    except OSError as error:
        raise _refusal(folder, f"cannot be read: {error.strerror}") from None
    for path in (f"{folder}/{name}" for name in sorted(names) if name.endswith(".yaml")):
        is_plain = os.path.isfile(f"{root}/{path}") and not os.path.islink(f"{root}/{path}")
        if is_plain and (content := read_bytes(f"{root}/{path}", path)).startswith(_header(path).rstrip()):
            yield path, content


def _has_files_of_others(root: str, folder: str) -> bool:
    if os.path.islink(f"{root}/{folder}"):
        return True
    paths = {f"{folder}/{name}" for name in glob("*.yaml", root_dir=f"{root}/{folder}")}
    return bool(paths - dict(_pulled_before(root, folder)).keys())


def _entries_to_set(compiler: Compiler, cluster: Cluster, folder: _Folder) -> Iterator[tuple[str, list[str]]]:
    """The Cluster's key, if it must change to name the folder's files."""
    here = posixpath.dirname(cluster.layer.origin.source.name)
    own, has_files = f"{folder.path}/*.yaml", bool(folder.new)
    paths, listed = [], []
    for entry in entries(_stated(compiler, cluster.layer, folder.key)):
        there = posixpath.dirname(entry.origin.source.name)
        paths.append(path := posixpath.normpath(posixpath.join(there, entry.text)))
        if path == own:
            is_kept = has_files or _has_files_of_others(folder.root, folder.path)
        elif entry in cluster.layer.node[folder.key].items or entry is cluster.layer.node[folder.key]:
            is_kept = True
        else:
            # What was pulled for a Cluster that this one extends describes that cluster.
            is_pulled = re.fullmatch(rf"{_FOLDERS[folder.key]}/[^/]+/\*\.yaml", path)
            is_kept = not is_pulled or _has_files_of_others(folder.root, posixpath.dirname(path))
        if is_kept:
            listed.append(entry.text if there == here else posixpath.relpath(path, here))
    # Whoever has narrowed the glob to some of the files keeps that choice.
    if has_files and folder.path not in (*paths, *map(posixpath.dirname, paths)):
        yield folder.key, [*listed, posixpath.relpath(own, here)]  # of two CRDs for a kind, the later counts
    elif len(listed) != len(paths):
        yield folder.key, listed


def _stated(compiler: Compiler, layer: Layer | None, key: str) -> Node:
    """A Cluster's list replaces that of the one that it extends."""
    seen = []
    while layer is not None and layer not in seen:
        if (stated := layer.node[key]) is not ABSENT and not getattr(stated, "is_blank", False):
            return stated
        seen.append(layer)
        layer = compiler.project_index.documents.clusters.get(layer.node["extends"].text)
    return ABSENT


def _edited(content: bytes, layer: Layer, values: Mapping[str, Any]) -> bytes:
    keyed: dict[tuple[str, ...], Any] = {(key,): value for key, value in values.items()}
    if (edited := with_values(content, layer.node.origin.line, keyed, after=("kubernetes", "metadata"))) is not None:
        return edited
    lines = " and ".join(f"`{key}: {json.dumps(value)}`" for key, value in values.items())
    message = "this Cluster cannot be edited without losing a comment or changing what shares its anchors"
    raise CompileError(codes.FILE_ACCESS.error(layer.origin, message, help=f"write {lines} by hand, and pull again"))


def _refusal(path: str, what: str, help: str = "") -> CompileError:
    return CompileError(codes.FILE_ACCESS.error(Origin(Source(path)), f"`{path}` {what}", help=help))
