"""What each layer said of one field, including what a higher one overrode or removed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Match, Path, follow
from kubeply.core.nodes import Node, Origin, Scalar, with_field
from kubeply.language.applied import Applied
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.patches import removes, says_something
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.edits import DEFAULTS, HOLDER, POD, WRAPPER, Action, Edit, project
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.pods import DraftPod, edits_for
from kubeply.language.merge.sites import object_place, template_place
from kubeply.language.merge.table import Place


class Write(NamedTuple):
    applied: Applied
    node: Node  # the value written or, where it `discards`, what does so
    discards: bool = False


def height_of_line(origin: Origin, layers: Sequence[Layer]) -> int:
    """The index of the layer whose document holds a line."""
    if origin.source.is_data:
        return next((rank for rank, layer in enumerate(layers) if layer.kind == "from"), 0)
    starts = [
        (layer.node.origin.line, rank)
        for rank, layer in enumerate(layers)
        if layer.sections and layer.kind != "matrix" and layer.node.origin.source is origin.source
        if layer.node.origin.line <= origin.line
    ]
    return max(starts, default=(0, 0))[1]


def locate(draft: Draft, path: Path) -> tuple[DraftPod, Path] | None:
    """The pod that a path in the manifest leads into, and the same path from its template."""
    layout = layout_of(draft.kind)
    for pod in sorted(draft.pods, key=lambda pod: -len(pod.site.template)):  # one pod's fields may hold another's
        if (inner := layout.locate(pod, path)) is not None:
            return pod, inner
    return None


def holder_at(draft: Draft, path: Path) -> DraftPod | None:
    """The pod among whose role's native fields a path leads."""
    # Native fields that several roles share are told of by the role that writes to them.
    for pod in sorted(draft.pods, key=lambda pod: pod.site.role.shares_holder and 1 + (not _styles(pod, path))):
        if pod.site.has_holder and path[: len(pod.site.holder)] == pod.site.holder:
            return pod
    return None


def _styles(pod: DraftPod, path: Path) -> bool:
    inner = path[len(pod.site.holder) :]
    return any(follow(edit.node, inner).is_set for edit in pod.tracks.get(HOLDER, ()) if not edit.is_native)


def place_at(draft: Draft, path: Path, applied: Applied | None = None, pod: DraftPod | None = None) -> Place:
    """How a section merges at a path in the manifest, or in a pod's template; with none, how the schema says to."""
    rules = applied.merge_rules if applied else ()
    pod, path = (pod, path) if pod else locate(draft, path) or (None, path)
    if pod:
        return template_place(object_place(draft.type, rules, pod.site), pod.site).follow(path)
    holder = holder_at(draft, path)
    return object_place(draft.type, rules, holder.site if holder else None).follow(path)


def writes_to(draft: Draft, path: Path, pod: DraftPod | None = None) -> list[Write]:
    """To a path in the manifest, or in a pod's template. Lowest first."""
    pod, path = (pod, path) if pod else locate(draft, path) or (None, path)
    if (owner := pod or holder_at(draft, path)) is None:
        return [
            write
            for step in draft.steps
            if step.native is not None
            for write in _said(step.applied, step.native, path, object_place(draft.type, step.applied.merge_rules))
        ]
    found = [
        (edit.track in DEFAULTS.values(), write)
        for step, edits in edits_for(draft.steps, owner.site, draft.type, owner.asked, [])
        for edit in edits
        for write in _writes_of(step.applied, edit, owner, path, is_in_template=pod is not None)
    ]
    # What `default` gives a sidecar lies below everything that names it.
    return [write for _, write in sorted(found, key=lambda entry: not entry[0])]


def wrapper_writes(draft: Draft, pod: DraftPod) -> list[Write]:
    return [
        Write(step.applied, edit.node, removes(edit.node))
        for step, edits in edits_for(draft.steps, pod.site, draft.type, pod.asked, [])
        for edit in edits
        if edit.track == WRAPPER and says_something(edit.node)
    ]


def _writes_of(applied: Applied, edit: Edit, pod: DraftPod, path: Path, is_in_template: bool) -> Iterator[Write]:
    if edit.action is Action.CLEAR_ALL:
        yield Write(applied, edit.node, discards=True)
    elif not is_in_template:
        if edit.track == HOLDER:
            yield from _said(applied, edit.node, path[len(pod.site.holder) :], edit.place)
    elif path[:1] == ("spec",) and path[1:2] and path[1] in DEFAULTS:
        if edit.track[0] == path[1]:
            yield from _container_writes(applied, edit, pod, path[2:])
    elif edit.track == POD and edit.action is Action.MERGE:
        yield from _said(applied, edit.node, path, edit.place)


def _container_writes(applied: Applied, edit: Edit, pod: DraftPod, path: Path) -> Iterator[Write]:
    key, track = edit.track
    name = path[0].text if path and isinstance(path[0], Match) else None
    is_main = key == "containers" and name == pod.main["name"].text
    name = pod.site.main if is_main else name
    if edit.action is not Action.MERGE:
        if edit.action is Action.CLEAR_LIST or (edit.node.fields and name in (None, edit.node["name"].text)):
            yield Write(applied, edit.node, discards=True)
    elif name is None:
        if edit.name.is_set:
            yield Write(applied, with_field(edit.node, ["name"], edit.name))
    elif track == name or (edit.track == DEFAULTS[key] and not is_main):
        node = with_field(edit.node, ["name"], edit.name) if edit.name.is_set else edit.node
        yield from _said(applied, node, path[1:], edit.place)


def _said(applied: Applied, patch: Node, path: Path, place: Place) -> Iterator[Write]:
    for length in range(len(path)):
        inner, text = place.follow(path[:length]), project(patch, path[:length], place)[0]
        if path[length] in inner.choices and str(path[length]) not in text:
            for key in inner.choices.intersection(text.fields):
                yield Write(applied, text[key], discards=True)
                return
        if inner.embedding and type(text) is Scalar:
            with suppress(CompileError):
                yield from _said(applied, inner.embedding.read(text), path[length:], inner)
            return
    node, discard, replaced = project(patch, path, place)
    if node.is_set and not removes(node):
        yield Write(applied, node)
    elif says_something(node):
        yield Write(applied, node, discards=True)
    elif (cause := discard if discard is not None else replaced) is not None:
        yield Write(applied, cause, discards=True)
