"""A review as a pull-request comment, in which nothing that a user wrote can act as Markdown, HTML or a mention."""

from __future__ import annotations

import re

from kubeply.features.review.model import Review
from kubeply.features.review.wording import Item, Line, counted, headline, sections

# GitHub takes 65,536 characters. Counting bytes is safe however it counts, and some are left for whoever posts it.
MOST_BYTES = 65_000
_ROOM_FOR_ENDING = 1_000
_ACTIVE = re.compile(r"[`|<>@]")


def markdown(review: Review) -> str:
    parts = [f"### kubeply: {_line(headline(review))}\n"]
    room = MOST_BYTES - _ROOM_FOR_ENDING - _size(parts[0])
    left_out = []
    for title, entries in sections(review):
        parts.append(f"\n#### {title}\n\n")
        for index, entry in enumerate(entries):
            text = _entry(entry)
            if _size(text) > room:
                left_out.append(counted(len(entries) - index, f"more {title.lower().removesuffix('s')}"))
                break
            parts.append(text)
            room -= _size(text)
    if left_out:
        command = "diff" if review.cluster is None else "compare"
        parts.append(f"\n**{' and '.join(left_out)} did not fit.** Run `kubeply {command}` to see them all.\n")
    return "".join(parts + [f"\nNote: {note}.\n" for note in review.notes])


def _size(text: str) -> int:
    return len(text.encode())


def _entry(entry: Item) -> str:
    lines = [f"- **{entry.label}** {_line(entry.head)}"]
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
