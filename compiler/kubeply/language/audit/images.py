"""Entries of `images` that match nothing, never win, or make different images one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.images import full_form, parse_image
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.language.audit.idle import NO_MATCH
from kubeply.language.audit.losing import NEVER_WINS
from kubeply.language.finish import Finished
from kubeply.language.merge.images import as_written, images_of, merged_entries, rewriting_of
from kubeply.language.plan import Plan

SAME_IMAGE = Code(
    "same-image",
    trigger="An entry of `images` matches all the repositories of a registry or a folder, and its `name` has no `*`.",
    effect="Every one of those images would become the same image.",
    fix="End the `name` in `/*`. If one image is meant to stand in for all, `allow` this code.",
)


@memoize
def starless_names(images: Node) -> list[Finding]:
    return [
        SAME_IMAGE.error(
            name,
            f"this would make every image under `{key}` the one image `{name.text}`",
            help=f"write `{name.text.rstrip('/')}/*` to keep the rest of each name",
        )
        for key, entry in images.fields.items()
        if key.rpartition("/")[2] == "*" and (name := entry["name"]).text and not name.text.endswith("*")
    ]


def written_images(objects: Sequence[Finished]) -> list[Node]:
    """As they are before any entry applies."""
    return list(dict.fromkeys(as_written(image) for finished in objects for image in images_of(finished.draft)))


def repository_of(image: Node) -> str:
    return full_form(parse_image(image.text).repository)


def unmatched_entry(key: str, entry: Node, known: Collection[str], whose: str) -> Finding:
    help = (
        did_you_mean(full_form(key), known)
        or "remove it; an entry must name an image as it is written, before any renaming"
    )
    return NO_MATCH.warning(entry.origin, f"{whose} image from `{key}`", help=help)


def idle_entries(images: Node, written: Sequence[Node], plan: Plan) -> Iterator[Finding]:
    """For the entries of a section that speaks of this task."""
    entries = merged_entries(plan.applied, plan.layers)
    known = set(map(repository_of, written))
    # The longest glob applies, to what an exact entry has left or made of the name.
    renamed = {full_form(entries.merged[each]["name"].text or each) if entries else each for each in known}
    globs = sorted((full_form(key) for key in images.fields if key.endswith("*")), key=len, reverse=True)
    matched = known | {next((glob for glob in globs if each.startswith(glob[:-1])), "") for each in renamed}
    for key, entry in images.fields.items():
        if entry.fields and full_form(key) not in matched:
            yield unmatched_entry(key, entry, known, "this task has no")


def versions_tried(written: Sequence[Node], plan: Plan) -> Iterator[tuple[Node, list[Finding]]]:
    """Each `tag` or `digest` that matches an image, with a warning unless it wins there."""
    entries = merged_entries(plan.applied, plan.layers)
    if entries is None:
        return
    for image in written:
        rewriting = rewriting_of(image, entries, plan.layers)
        yield from ((node, []) for node in rewriting.used)
        for node in rewriting.beaten:
            message = "this changes nothing: a higher layer sets the tag or digest of every image that it matches"
            help = "to win over a Task, put it in a Profile that the Cluster lists in `overlays`"
            yield node, [NEVER_WINS.warning(node.origin, message, help=help, also=[("one is set", image.origin)])]
