"""`images`: entries merge across layers, and then rewrite the images of the merged objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kubeply.core.images import full_form, parse_image
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, vars_behind, with_field
from kubeply.language.applied import Applied
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.patches import discards, removes, says_something
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import height_of_line
from kubeply.language.merge.layouts import layout_of


class Assignment(NamedTuple):
    """One field of an entry, and the section that won it."""

    node: Node
    applied: Applied
    height: int


# By repository in full form, and then `name`, `tag` or `digest`.
Entries = Mapping[str, Mapping[str, Assignment]]


class Rewritten(Origin):
    """The origin of an image that `images` changed: the highest line that went into it."""

    __slots__ = ("by", "written")

    def __init__(self, highest: Origin, written: Node, by: Sequence[Node]) -> None:
        super().__init__(highest.source, highest.line, highest.column, highest.via)
        self.written = written  # the image as the layers merged it
        self.by = by  # the `name`, `tag` and `digest` values that applied, in order


def as_written(image: Node) -> Node:
    return image.origin.written if isinstance(image.origin, Rewritten) else image


def merged_entries(applied: Sequence[Applied], layers: Sequence[Layer]) -> Entries:
    entries: dict[str, dict[str, Assignment]] = {}
    for step in applied:
        if (images := step.patches.images) is ABSENT:
            continue
        if discards(images):
            entries.clear()
        height = layers.index(step.layer)
        for key, entry in images.fields.items():
            fields = entries.setdefault(full_form(key), {})
            if discards(entry):
                fields.clear()
            if "tag" in entry:
                fields.pop("digest", None)
            for field in () if removes(entry) else ("name", "tag", "digest"):
                if entry[field].text:
                    fields[field] = Assignment(entry[field], step, height)
                elif says_something(entry[field]):
                    fields.pop(field, None)
    return {key: fields for key, fields in entries.items() if fields}


def entries_value(entries: Entries, origin: Origin) -> Node:
    """For rules and `explain`. Its keys are in full form."""
    fields = {key: Map({field: said.node for field, said in entry.items()}, origin) for key, entry in entries.items()}
    return Map(fields, origin) if fields else ABSENT


def rewrite_images(draft: Draft, entries: Entries, layers: Sequence[Layer]) -> None:
    change_images(draft, lambda image: _rewritten(image, entries, layers))


def images_of(draft: Draft) -> list[Node]:
    found: list[Node] = []

    def note(image: Node) -> Node:
        found.append(image)
        return image

    change_images(draft, note)
    return found


def change_images(draft: Draft, change: Callable[[Node], Node]) -> None:
    def changed(node: Node, *path: str) -> Node:
        image = node.at(*path)
        return _with(node, path, change(image)) if image.text else node

    layout_of(draft.kind).change_containers(draft, lambda container: changed(container, "image"))
    for pod in draft.pods:
        for containers in (pod.containers, pod.init_containers):
            containers[:] = [changed(container, "image") for container in containers]
        volumes = pod.rest["spec"]["volumes"]
        if (items := [changed(volume, "image", "reference") for volume in volumes.items]) != list(volumes.items):
            pod.rest = with_field(pod.rest, ("spec", "volumes"), Seq(items, volumes.origin))


_with = memoize(with_field)


def _rewritten(written: Node, entries: Entries, layers: Sequence[Layer]) -> Node:
    image = parse_image(written.text)
    top, height = written, -1
    version_height = -1  # of the layer that stated the present tag or digest
    used: list[Node] = []
    for choose in (_exact_key, _longest_glob):
        if (entry := entries.get(key := choose(entries, full_form(image.repository)))) is None:
            continue
        if height < 0:
            height = _height(written.origin, layers)
            version_height = height if image.tag or image.digest else -1
        for field, said in sorted(entry.items(), key=lambda item: item[0] == "digest"):
            if field == "name":
                rest = full_form(image.repository)[len(key) - 1 :]
                image = image._replace(repository=said.node.text.replace("*", rest))
            elif said.height >= version_height:
                version_height = said.height
                image = (
                    image._replace(tag=said.node.text, digest="")
                    if field == "tag"
                    else image._replace(digest=said.node.text)
                )
            else:
                continue
            used.append(said.node)
            if said.height >= height:
                top, height = said.node, said.height
    return _image(str(image), top, written, tuple(used)) if used else written


def _exact_key(entries: Entries, repository: str) -> str:
    return repository


def _longest_glob(entries: Entries, repository: str) -> str:
    return max((key for key in entries if key.endswith("*") and repository.startswith(key[:-1])), key=len, default="")


@memoize
def _image(text: str, top: Node, written: Node, used: tuple[Node, ...]) -> Node:
    return Scalar(text, text, Rewritten(top.origin, written, used))


def _height(origin: Origin, layers: Sequence[Layer]) -> int:
    """That of the highest layer that set the image, or a var in it."""
    heights = [height_of_line(origin, layers)]
    for name, value in vars_behind(origin):
        axis = name.split(".")[1]
        matrices = (
            rank
            for rank, layer in enumerate(layers)
            if layer.kind == "matrix" and layer.node["vars"][axis].origin.same_place(value.origin)
        )
        heights.append(next(matrices, None) or height_of_line(value.origin, layers))
    return max(heights)
