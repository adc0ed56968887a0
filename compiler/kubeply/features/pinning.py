"""`pin`: image tags written into a Cluster's own overlay, with no other line of the file changed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, Diagnostic, Finding, KubeplyError, did_you_mean, listing
from kubeply.core.images import Image, full_form, parse_image
from kubeply.core.nodes import COMMAND_LINE, Node
from kubeply.core.workers import Staged
from kubeply.driver.compiler import Compiler
from kubeply.driver.golden import Extent, Golden
from kubeply.driver.golden_sync import for_files
from kubeply.driver.opening import open_project
from kubeply.driver.report import diagnosed, refusals
from kubeply.driver.results import Compilation
from kubeply.language.clusters import Cluster
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import Layer
from kubeply.language.merge.images import as_written, images_of
from kubeply.language.project_index import Task
from kubeply.language.stack import stack_layers
from kubeply.syntax.editing import with_values
from kubeply.syntax.sources import Memory
from kubeply.syntax.writing import lock_directory, write_files

CANNOT_PIN = Code(
    "cannot-pin",
    trigger="`pin` has no overlay to write to, no single tag to write, or would miss or move more than was asked.",
    effect="Nothing is written.",
    fix="Give the Cluster an overlay of its own, and name each image as the tasks do.",
    allowable=False,
)

_REFERENCE = re.compile(r"[^\s@*]+?(:[\w][\w.-]{0,127})?(@[a-z0-9+._-]+:[0-9A-Za-z=_-]{32,})?", re.ASCII)


@dataclass(frozen=True)
class Pinned(Compilation):
    file: str  # the one that holds the overlay
    images: Mapping[str, str]  # each image that was asked for, with the tag or digest that it now has
    changed: Mapping[str, tuple[str, ...]]  # those of them that ran with others before, with those
    written: tuple[str, ...]  # that file, if it was edited, and the golden files that changed
    other_clusters: tuple[str, ...]  # beside the first, those that were named and have changed


class _Use(NamedTuple):
    """One container's image: its repository as the layers name it, and the tag and digest that it ends with."""

    image: Image
    text: str  # as the manifest has it
    task: str
    cluster: str
    node: Callable[[], Node]  # it merges the task again, so it is only for a fault


def pin(compiler: Compiler, images: Sequence[str], names: Sequence[str], from_cluster: str | None) -> Pinned:
    """`names` are all the clusters that may change."""
    with refusals():
        chosen = [_cluster(compiler, name) for name in names]
        overlay, where = _shared_overlay(compiler, chosen), "` or `".join(names)
        before = _uses(compiler, names)
        named = _named([images] if isinstance(images, str) else images, needs_version=from_cluster is None)
        wanted = named if from_cluster is None else _promoted(compiler, named, before, from_cluster)
        # An image that nobody named, and that runs as it should, needs no line.
        stated = {key: image for key, image in wanted.items() if named or _others(image, before[key])}
        file = overlay.origin.source.name
        old = compiler.project_index.documents.files.content(file)
        new = _edited(old, overlay, stated)
        path = os.path.realpath(os.path.join(compiler.root, file))
        (files := Files(compiler.root, Memory({path: new}))).read_layers()
        store = compiler.pipeline.cache.store
        edited = open_project(compiler.root, files, store, compiler.strict, compiler.jobs, compiler.on_progress)
        selection, findings = edited.select(None, None)
        after = _uses(edited, names)
        faults = list(_misses(stated, after, where))
    try:
        compilation = edited.compile(selection, findings + faults)
        with refusals():
            compilation = for_files(edited, compilation, Extent(), Golden(compiler.root))[0]
        compilation = replace(compilation, diagnostics=edited.judge(compilation.diagnostics))
    except KubeplyError as error:
        raise KubeplyError(_at_saved_lines(error.diagnostics, file, old, new)) from None
    with refusals(compilation.diagnostics):
        other_clusters = _changed_clusters(compiler, compilation, names[0]) if new != old else ()
        if unnamed := [each for each in other_clusters if each not in names]:
            raise CompileError(_also_changed(overlay, names, unnamed))
        written = _write(compiler.root, file, old, new, compilation)
    changed = {image.repository: _others(image, before.get(key, ())) for key, image in wanted.items()}
    return Pinned(
        compilation.renderings,
        compilation.diagnostics,
        applications=compilation.applications,
        file=file,
        images={image.repository: _version(image) for image in wanted.values()},
        changed={repository: versions for repository, versions in changed.items() if versions},
        written=written,
        other_clusters=other_clusters,
    )


def _also_changed(overlay: Layer, named: Sequence[str], others: Sequence[str]) -> Finding:
    message = f"this would also change {listing(others)}, since the overlay `{overlay.name}` applies there too"
    more = " ".join(f"--cluster {name}" for name in others)
    help = f"to move all at once, add `{more}`; or give `{named[0]}` a last overlay that no other Cluster has"
    return CANNOT_PIN.error(overlay.origin, message, help=help)


def _shared_overlay(compiler: Compiler, clusters: Sequence[Cluster]) -> Layer:
    """The own overlay of one of them, which all the others have too."""
    faults: list[Finding] = []
    for cluster in clusters:
        try:
            overlay = _own_overlay(cluster)
        except CompileError as refusal:
            faults += refusal.findings
            continue
        if all(overlay in stack_layers(compiler.project_index.documents, each.overlays) for each in clusters):
            return overlay
    if len(faults) < len(clusters):
        message = f"{listing(each.name for each in clusters)} share no overlay to write to"
        faults = [CANNOT_PIN.error(COMMAND_LINE, message, help="pin each separately")]
    raise CompileError(*faults or [CANNOT_PIN.error(COMMAND_LINE, "no cluster is named", help="add `--cluster NAME`")])


def _cluster(compiler: Compiler, name: str) -> Cluster:
    selection, findings = compiler.select(None, name)
    compiler.judge(diagnosed(findings), strict=False)
    if len(selection.clusters) != 1:
        raise CompileError(
            CANNOT_PIN.error(COMMAND_LINE, f"`{name}` is not one cluster", help="name one cluster, with no glob")
        )
    return selection.clusters[0]


def _own_overlay(cluster: Cluster) -> Layer:
    """The last that its own document lists, and that is not inherited, a library's or a PodTemplate."""
    listed = cluster.layer.node["overlays"]
    names = [each.text for each in entries(listed)]
    inherited = {each.text for each in cluster.overlay_names if each not in entries(listed)}
    own = (each for each in reversed(cluster.overlays) if each.name in names and each.name not in inherited)
    if overlay := next((each for each in own if each.kind == "Profile" and not each.library), None):
        return overlay
    name = f"{cluster.name}-settings"
    help = f"add `{name}` to its `overlays`, and write a Profile of that name, which may be empty"
    message = f"the Cluster `{cluster.name}` has no overlay of its own"
    raise CompileError(CANNOT_PIN.error(listed if listed.is_set else cluster.layer.origin, message, help=help))


def _uses(compiler: Compiler, clusters: Sequence[str]) -> dict[str, list[_Use]]:
    """By repository, in full form."""
    uses: dict[str, list[_Use]] = {}
    for name in clusters:
        selection = compiler.select(None, name)[0]
        (cluster,) = selection.clusters
        tasks = [task for task in selection.tasks if selection.clusters_for(task)]
        found = compiler.for_each(partial(_spellings, compiler, cluster), tasks, selection)
        for task in tasks:
            if (spellings := found[task.key]) is None:
                compiler.judge(compiler.pipeline.compile(task, cluster).diagnostics, strict=False)
            for index, (text, written) in enumerate(spellings or ()):
                image = parse_image(text)._replace(repository=parse_image(written).repository)
                use = _Use(image, text, task.name, cluster.name, partial(_image, compiler, cluster, task, index))
                uses.setdefault(full_form(image.repository), []).append(use)
    return uses


def _images(compiler: Compiler, cluster: Cluster, task: Task) -> list[Node] | None:
    """None if the task cannot be merged."""
    outcome = compiler.pipeline.outcome(task, cluster)
    return [image for each in outcome.running for image in images_of(each.draft)] if outcome else None


def _image(compiler: Compiler, cluster: Cluster, task: Task, index: int) -> Node:
    return (_images(compiler, cluster, task) or [])[index]


def _spellings(compiler: Compiler, cluster: Cluster, task: Task) -> Staged[list[tuple[str, str]] | None]:
    """Each image as it ends and as it was written, in a form that a worker can send."""
    yield
    images = _images(compiler, cluster, task)
    return None if images is None else [(node.text, as_written(node).text) for node in images]


def _named(arguments: Sequence[str], needs_version: bool) -> dict[str, Image]:
    images: dict[str, Image] = {}
    for argument in arguments:
        image = parse_image(argument)
        found = _REFERENCE.fullmatch(argument)
        if not found or str(image) != argument or bool(found[1]) != bool(image.tag):
            help = "write it as `IMAGE:TAG` or `IMAGE@sha256:DIGEST`"
            raise CompileError(
                codes.INVALID_VALUE.error(COMMAND_LINE, f"`{argument}` is not an image reference", help=help)
            )
        if needs_version and not _version(image):
            help = f"write `{argument}:TAG`, or take another cluster's with `--from CLUSTER`"
            raise CompileError(CANNOT_PIN.error(COMMAND_LINE, f"`{argument}` has no tag or digest", help=help))
        if _version(image) and not needs_version:
            message, help = f"`--from` gives the tag, and so does `{argument}`", f"write only `{image.repository}`"
            raise CompileError(CANNOT_PIN.error(COMMAND_LINE, message, help=help))
        if (first := images.setdefault(full_form(image.repository), image))[1:] != image[1:]:
            raise CompileError(
                CANNOT_PIN.error(COMMAND_LINE, f"`{first}` and `{image}` are one image", help="name it once")
            )
    if needs_version and not images:
        raise CompileError(
            CANNOT_PIN.error(COMMAND_LINE, "there is nothing to pin", help="name `IMAGE:TAG`, or use `--from`")
        )
    return images


def _promoted(
    compiler: Compiler, named: Mapping[str, Image], here: Mapping[str, Sequence[_Use]], source: str
) -> dict[str, Image]:
    """Unless an image is named, it moves only in the tasks in which `source` runs it."""
    there = _uses(compiler, [_cluster(compiler, source).name])
    if not named:
        tasks = {key: {each.task for each in uses} for key, uses in here.items()}
        there = {
            key: same for key, uses in there.items() if (same := [u for u in uses if u.task in tasks.get(key, ())])
        }
    wanted, faults = {}, []
    for key in named or sorted(there.keys() & here.keys()):
        if key not in there:
            faults.append(_not_run(named[key], there, source))
            continue
        first, *others = there[key]
        if other := next((each for each in others if _settled(each.image)[1:] != _settled(first.image)[1:]), None):
            message = f"`{source}` runs both `{first.image}` in `{first.task}` and `{other.image}` in `{other.task}`"
            help = f"pin the one that you mean as `{first.image.repository}:TAG`, or name only the other images"
            faults.append(CANNOT_PIN.error(other.node(), message, help=help, also=[("the first is", first.node())]))
        image = _settled(first.image)._replace(repository=here.get(key, there[key])[0].image.repository)
        untried = [] if named or other else _untried(image, here[key], there[key])
        if not untried:
            wanted[key] = image
        elif _others(image, [each for each in here[key] if each not in untried]):
            faults.append(_dragged_along(image, untried[0], source))
    if not (named or there):
        faults.append(
            CANNOT_PIN.error(
                COMMAND_LINE,
                f"`{source}` runs none of this cluster's images in the same task",
                help="name each image with its tag instead, as `IMAGE:TAG`",
            )
        )
    if faults:
        raise CompileError(*faults)
    return wanted


def _untried(image: Image, here: Sequence[_Use], there: Sequence[_Use]) -> list[_Use]:
    """The containers that a pin would move, and that have no like on the other cluster."""
    tried = {each.task for each in there}
    versions: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for each in here:
        versions[each.cluster, each.task].add(_version(_settled(each.image)))
    moved = (each for each in here if not _runs(image, each.image))
    return [each for each in moved if each.task not in tried or len(versions[each.cluster, each.task]) > 1]


def _dragged_along(image: Image, use: _Use, source: str) -> Finding:
    message = f"promoting `{image}` would also move `{use.image}` in `{use.task}`, which `{source}` does not run"
    help = f"to move it too, name `{image.repository}`; to leave it, name only the other images"
    return CANNOT_PIN.error(as_written(use.node()), message, help=help)


def _settled(image: Image) -> Image:
    return image if _version(image) else image._replace(tag="latest")


def _version(image: Image) -> str:
    return str(image._replace(repository="")).removeprefix(":")


def _runs(wanted: Image, found: Image) -> bool:
    """A digest alone says nothing of the tag, and a tag alone must not be overruled by a digest."""
    return found.digest == wanted.digest and wanted.tag in ("", _settled(found).tag)


def _others(wanted: Image, uses: Sequence[_Use]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_version(_settled(each.image)) for each in uses if not _runs(wanted, each.image)))


def _not_run(image: Image, uses: Mapping[str, Sequence[_Use]], cluster: str) -> Finding:
    every = [each for own in uses.values() for each in own]
    renamed = (each for each in every if full_form(parse_image(each.text).repository) == full_form(image.repository))
    if use := next(renamed, None):
        help = f"name it as it is before `images` renames it: `{use.image.repository}`"
    else:
        help = did_you_mean(image.repository, {each.image.repository for each in every}, or_list="it runs")
    return CANNOT_PIN.error(COMMAND_LINE, f"no task on `{cluster}` runs `{image.repository}`", help=help)


def _misses(wanted: Mapping[str, Image], uses: Mapping[str, Sequence[_Use]], cluster: str) -> Iterator[Finding]:
    for key, image in wanted.items():
        if key not in uses:
            yield _not_run(image, uses, cluster)
        for use in (each for each in uses.get(key, ()) if not _runs(image, each.image)):
            message = f"`{use.task}` would still run `{use.image}` on `{cluster}`, since this overrides the pin"
            yield CANNOT_PIN.error(use.node(), message, help="change the tag here, or remove it")


def _edited(content: bytes, overlay: Layer, images: Mapping[str, Image]) -> bytes:
    spellings = {full_form(key): key for key in overlay.node["images"].fields}
    values: dict[tuple[str, ...], str | None] = {}
    for key, image in images.items():
        entry = ("images", spellings.get(key, image.repository))
        values |= {(*entry, "tag"): image.tag} if image.tag else {}
        values[*entry, "digest"] = image.digest or None
    edited = with_values(content, overlay.node.origin.line, values, after=("metadata",)) if values else content
    if edited is None:
        message = f"`images` in `{overlay.name}` cannot be edited without a change to something else"
        help = "write it as a plain mapping, with no anchor, alias or expression, or edit it by hand"
        raise CompileError(CANNOT_PIN.error(overlay.node["images"] or overlay.origin, message, help=help))
    return edited


def _at_saved_lines(diagnostics: Sequence[Diagnostic], file: str, old: bytes, new: bytes) -> Iterator[Diagnostic]:
    """The edit is not saved, so a line below one that it added is really higher up."""
    blocks = SequenceMatcher(None, old.splitlines(), new.splitlines(), autojunk=False).get_opcodes()
    saved = {
        number + 1: min(was + number - start + 1, max(was_end, 1))
        for _, was, was_end, start, end in blocks
        for number in range(start, end)
    }
    return (replace(each, line=saved.get(each.line, each.line)) if each.file == file else each for each in diagnostics)


def _changed_clusters(before: Compiler, after: Compilation, cluster: str) -> tuple[str, ...]:
    """By the edit itself, and not by a `golden/` that was stale already."""
    if not (others := [each for each in after.renderings if each.cluster != cluster]):
        return ()
    selection = before.select(None, None)[0]
    results = before.results(selection.tasks, selection, with_yaml=False)[0]
    old = {each.digest for result in results.values() for each in result.renderings}
    return tuple(dict.fromkeys(each.cluster for each in others if each.digest not in old))


def _write(root: str, file: str, old: bytes, new: bytes, compilation: Compilation) -> tuple[str, ...]:
    with lock_directory(root):
        with open(os.path.join(root, file), "rb") as saved:
            if saved.read() != old:
                raise CompileError(
                    CANNOT_PIN.error(COMMAND_LINE, f"`{file}` has changed since it was read", help="try again")
                )
        golden = Golden(root)
        changes = golden.changes(compilation.files, Extent())
        write_files(root, {file: new} if new != old else {})
        try:
            golden.apply(changes)
        except BaseException:
            write_files(root, {file: old} if new != old else {})
            raise
    return (*([file] if new != old else []), *(each.path for each in changes if each.new is not None))
