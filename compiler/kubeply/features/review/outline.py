"""The order of a review, and what it folds away so that an upgrade of other people's manifests fits on a screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.features.review.model import Change, Review
from kubeply.features.review.wording import Item, Line, change_item, counted, places, reach, risk_items

_SHORT_REVIEW = 10  # changes, which need no headings
_SHORT_UPGRADE = 5  # changes from upstream, which need no folding
_MOST_BRIEF = 6
# Each topic's title, and what one of its entries is called.
_TOPICS = {"image": ("Images", "image"), "rights": ("Rights", "right"), "crd": ("CRDs", "CRD")}


class Section(NamedTuple):
    title: str
    noun: str
    items: list[Item]
    is_leading: bool = False
    folded: Sequence[Change] = ()  # those that the items only count


def sections(review: Review, is_full: bool = False) -> Iterator[Section]:
    is_diff = review.cluster is None
    if risks := risk_items(review):
        yield Section("Risks", "risk", risks, True) if is_diff else Section("Totals", "total", risks, True)
    upstream = [each for each in review.changes if each.is_upstream]
    is_brief = is_diff and not is_full and len(upstream) > _SHORT_UPGRADE
    has_topics = bool(upstream) or len(review.changes) > _SHORT_REVIEW
    extent = _extent(review.changes) if is_brief else set()
    others = ("Changes", "change") if is_diff else ("Differences", "difference")
    for topic, (title, noun) in {**_TOPICS, "": others}.items():
        if changes := [each for each in review.changes if (each.topic if has_topics else "") == topic]:
            brief = sorted((each for each in changes if is_brief and each.is_upstream), key=_weight)
            most = (
                len(brief) if topic in ("image", "rights") else min(sum(not _is_slight(c) for c in brief), _MOST_BRIEF)
            )
            most = len(brief) if len(brief) == most + 1 else most  # counting one would take as much room
            items = [change_item(review, each) for each in changes if not (is_brief and each.is_upstream)]
            items += [_brief(review, each, extent) for each in brief[:most]]
            items += [_folded(brief[most:], noun)] if brief[most:] else []
            yield Section(title, noun, items, topic in ("image", "rights"), brief[most:])


def _is_slight(change: Change) -> bool:
    if change.topic == "crd":
        return not any(change.delta or ())
    if any(each.old in (None, {}) and each.new in (None, {}) for each in change.values):
        return True
    return any(f"metadata.{key}" in change.field for key in ("labels", "annotations"))


def _weight(change: Change) -> tuple[bool, bool, bool, bool]:
    """What is lost or comes whole is first, and then what is in a pod."""
    is_loss = change.topic == "crd" and bool(change.delta and change.delta.lost)
    return _is_slight(change), not is_loss, bool(change.field), not change.field.startswith(("pod.", "container."))


def _brief(review: Review, change: Change, extent: set[tuple[str, str]]) -> Item:
    item = change_item(review, change, is_brief=True)
    details = list(item.details)
    is_placed = change.causes and (change.topic == "image" or review.context is not None)
    where: Line = ["from ", *places(change.causes[:1])] if is_placed else []
    # The headline has said what is reached, where that is the same for all.
    if _extent([change]) != extent:
        where += ["; " * bool(where), "reaches ", *reach(change.reached)]
    return item._replace(details=[*details, where] if where else details)


def _extent(changes: Sequence[Change]) -> set[tuple[str, str]]:
    return {(each.cluster, each.task) for change in changes for each in change.reached}


def _folded(changes: Sequence[Change], noun: str) -> Item:
    what = counted(len(changes), f"more {noun}")
    if noun != "CRD":
        what += f" to {counted(len({each.object for change in changes for each in change.reached}), 'object')}"
    if all(map(_is_slight, changes)):
        what += (
            ", only in descriptions or metadata" if noun == "CRD" else ", only in labels, annotations and empty fields"
        )
    return Item("", [f"and {what}; `--full` shows them"], [])
