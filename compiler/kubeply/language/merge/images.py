"""`images`: entries merge across layers, and then rewrite the images of the merged objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from kubeply.core.diagnostics import Finding
from kubeply.core.images import full_form, parse_image
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Origin, Scalar, Seq, vars_behind, with_field
from kubeply.kube.schema.model import STRING, Type
from kubeply.language.applied import Applied
from kubeply.language.documents.layers import Layer
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import height_of_line
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of

_FIELDS = ("name", "tag", "digest")
_ENTRIES = Type("mapping", values=Type("mapping", fields=dict.fromkeys(_FIELDS, STRING)))


class Entries(Struct, frozen=True):
    merged: Node  # by repository in full form
    written: Sequence[tuple[int, Node]]  # each section's own, with its layer's height

    def height(self, key: str, field: str) -> int:
        return max(height for height, own in self.written if own[key][field] is self.merged[key][field])


class Rewriting(Struct, frozen=True):
    image: Node
    used: Sequence[Node]  # the `name`, `tag` and `digest` values that applied, in order
    beaten: Sequence[Node]  # those that yielded to a higher layer's own tag or digest


class Rewritten(Origin):
    """The origin of an image that `images` changed: the highest line that went into it."""

    written: Node = ABSENT  # the image as the layers merged it
    by: Sequence[Node] = ()  # the `name`, `tag` and `digest` values that applied, in order


def as_written(image: Node) -> Node:
    return image.origin.written if isinstance(image.origin, Rewritten) else image


def merged_entries(
    applied: Sequence[Applied], layers: Sequence[Layer], findings: list[Finding] | None = None
) -> Entries | None:
    merged, written = ABSENT, []
    for step in applied:
        if step.patches.images is not ABSENT:
            written.append((layers.index(step.layer), own := _as_patch(step.patches.images)))
            merged, faults = merge(merged, own, place_of(_ENTRIES))
            if findings is not None:
                findings += faults
    return Entries(merged, written) if merged.fields else None


@memoize
def _as_patch(images: Node) -> Node:
    """With its keys in full form, and with each `tag` removing a lower `digest`."""
    fields = {}
    for key, entry in images.fields.items():
        if "tag" in entry and "digest" not in entry:
            entry = with_field(entry, ["digest"], Null(entry["tag"].origin))
        fields[key if key == "$patch" else full_form(key)] = entry
    return Map(fields, images.origin) if fields else images


def rewrite_images(draft: Draft, entries: Entries, layers: Sequence[Layer]) -> None:
    change_images(draft, lambda image: rewriting_of(image, entries, layers).image)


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


def rewriting_of(written: Node, entries: Entries, layers: Sequence[Layer]) -> Rewriting:
    if "{{" in written.text:  # only the operator that fills it in will know what it is
        return Rewriting(written, [], [])
    image = parse_image(written.text)
    top, height = written, -1
    version_height = -1  # of the layer that stated the present tag or digest
    used, beaten = [], []
    for is_glob in (False, True):
        repository = full_form(image.repository)
        key = _longest_glob(entries.merged, repository) if is_glob else repository
        entry = entries.merged[key]
        if entry and height < 0:
            height = _height(written.origin, layers)
            version_height = height if image.tag or image.digest else -1
        for field in (field for field in _FIELDS if field in entry):
            node, its_height = entry[field], entries.height(key, field)
            if field == "name":
                image = image._replace(repository=node.text.replace("*", repository[len(key) - 1 :]))
            elif its_height < version_height:
                beaten.append(node)
                continue
            else:
                version_height = its_height
                image = image._replace(tag=node.text, digest="") if field == "tag" else image._replace(digest=node.text)
            used.append(node)
            if its_height >= height:
                top, height = node, its_height
    return Rewriting(_image(str(image), top, written, tuple(used)) if used else written, used, beaten)


def _longest_glob(entries: Node, repository: str) -> str:
    return next((key for key in _globs_in(entries) if repository.startswith(key[:-1])), "")


@memoize
def _globs_in(entries: Node) -> list[str]:
    return sorted((key for key, entry in entries.fields.items() if entry and key.endswith("*")), key=len, reverse=True)


@memoize
def _image(text: str, top: Node, written: Node, used: tuple[Node, ...]) -> Node:
    origin = top.origin
    return Scalar(text, text, Rewritten(origin.source, origin.line, origin.column, origin.via, written, used))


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
