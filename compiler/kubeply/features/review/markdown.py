"""A review as a pull-request comment, in which nothing that a user wrote can act as Markdown, HTML or a mention."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kubeply.features.review.model import Review
from kubeply.features.review.outline import sections
from kubeply.features.review.wording import Item, Line, change_item, counted, headline

# GitHub takes 65,536 characters. Counting bytes is safe however it counts, and some are left for whoever posts it.
MOST_BYTES = 65_000
_ROOM_FOR_ENDING = 1_000
_KEPT = 15_000
_ACTIVE = re.compile(r"[`|<>@]")


def markdown(review: Review, is_full: bool = False) -> str:
    parts = [f"### kubeply: {_line(headline(review))}\n"]
    room = MOST_BYTES - _ROOM_FOR_ENDING - _size(parts[0])
    left_out = []
    found = [(each, list(map(_entry, each.items))) for each in sections(review, is_full)]
    for number, (section, texts) in enumerate(found):
        parts.append(f"\n#### {section.title}\n\n")
        # However long one section is, those that lead keep some room.
        kept = sum(min(sum(map(_size, its)), _KEPT) for later, its in found[number + 1 :] if later.is_leading)
        shown = _fitting(texts, room - kept)
        parts += shown
        room -= sum(map(_size, shown))
        if rest := len(texts) - len(shown):
            left_out.append(counted(rest, f"more {section.noun}"))
    folded = (_entry(change_item(review, change)) for section, _ in found for change in section.folded)
    if shown := _fitting(folded, room):
        count = sum(len(section.folded) for section, _ in found)
        summary = f"{len(shown):,} of the {count:,} other changes" if len(shown) < count else "The other changes"
        parts += [f"\n<details><summary>{summary}</summary>\n\n", *shown, "\n</details>\n"]
    if left_out:
        command = "diff" if review.cluster is None else "compare"
        parts.append(f"\n**{' and '.join(left_out)} did not fit.** Run `kubeply {command}` to see them all.\n")
    return "".join(parts + [f"\nNote: {note}.\n" for note in review.notes])


def _fitting(texts: Iterable[str], room: int) -> list[str]:
    shown = []
    for text in texts:
        if (room := room - _size(text)) < 0:
            break
        shown.append(text)
    return shown


def _size(text: str) -> int:
    return len(text.encode())


def _entry(entry: Item) -> str:
    lines = [f"- **{entry.label}** {_line(entry.head)}" if entry.label else f"- {_line(entry.head)}"]
    diff = [_printable(line) for line in entry.diff]
    if any(map(_ACTIVE.search, diff)):
        lines.append(f'  <pre lang="diff">{"&#10;".join(map(_entities, diff))}</pre>')
    elif diff:
        lines += [f"  {line}" for line in ("```diff", *diff, "```")]
    return "\n".join(lines + [f"  - {_line(detail)}" for detail in entry.details]) + "\n"


def _line(line: Line) -> str:
    return "".join(part if isinstance(part, str) else _code(_printable(part.text)) for part in line)


def _code(text: str) -> str:
    return f"<code>{_entities(text)}</code>" if _ACTIVE.search(text) or not text.strip() else f"`{text}`"


def _entities(text: str) -> str:
    """Markdown still acts between inline tags, so all punctuation that it knows is spelt by number."""
    return re.sub(r"[`|<>@&*_~\[\]\\!#$:]", lambda match: f"&#{ord(match[0])};", text)


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
