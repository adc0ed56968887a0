"""Field paths, such as `container.env[name=REGION].value`: reading, showing and following them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import ABSENT, Node


class Match(NamedTuple):
    """`[name=REGION]`: the item whose `key` is `text`."""

    key: str
    text: str

    def selects(self, item: Node) -> bool:
        return item[self.key].text == self.text


class Glob(Match):
    """`[name=*_TOKEN]`, in a rule: every item whose `key` matches."""

    __slots__ = ()

    def selects(self, item: Node) -> bool:
        return self.key in item and fnmatchcase(item[self.key].text, self.text)


# A mapping's key, a list's index, a match, or None for `[*]`.
Segment = str | int | Match | None
Path = tuple[Segment, ...]

_WORD = r"""[^\s.\[\]"'=]+"""
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_SEGMENT = re.compile(
    rf"""(?:^|(?<!^)\.)(?P<word>{_WORD})"""
    rf"""|\[(?:(?P<every>\*)|(?P<index>[0-9]{{1,9}})|(?P<quoted>{_QUOTED})"""
    rf"""|(?P<key>{_WORD})=(?P<text>{_QUOTED}|[^\]"']+))\]"""
)
_PLAIN_KEY = re.compile(r"[A-Za-z0-9_$-]+")
# Keys that tell list items apart, the likeliest first.
_ITEM_KEYS = ("groupName", "mountPath", "name")


class BadField(ValueError):
    """The text is no field path."""


def parse_field(text: str) -> Path:
    path, rest = parse_leading_field(text)
    if rest:
        raise BadField(f"`{text}` is not a field: it cannot be read from `{rest}` on")
    return path


def parse_leading_field(text: str) -> tuple[Path, str]:
    """The path that `text` starts with, and what follows it."""
    path: list[Segment] = []
    end = 0
    while (match := _SEGMENT.match(text, end)) and len(path) < MAX_DEPTH:
        end = match.end()
        if match["index"]:
            path.append(int(match["index"]))
        elif match["key"]:
            path.append(Match(match["key"], _unquoted(match["text"])))
        else:
            path.append(None if match["every"] else match["word"] or _unquoted(match["quoted"]))
    if not path or not isinstance(path[0], str):
        raise BadField(f"`{text}` is not a field: it must start with a key, as `container.image` does")
    return tuple(path), text[end:]


def with_globs(path: Path) -> Path:
    """A rule's path, in which an item's key that holds `*` or `?` is a glob."""
    return tuple(Glob(*step) if isinstance(step, Match) and re.search("[*?]", step.text) else step for step in path)


def spelt_out(path: Path, *roots: Node) -> list[Path]:
    """The path with each glob replaced by the keys that it matches under any of the roots."""
    index = next((index for index, step in enumerate(path) if isinstance(step, Glob)), None)
    if index is None:
        return [path]
    first = next(at for at, step in enumerate(path) if step is None or at == index)
    start, step, found = path[:first], path[first], list[Segment]()
    for node in (follow(root, start) for root in roots):
        if isinstance(step, Glob):
            found += (Match(step.key, item[step.key].text) for item in node.items if step.selects(item))
        else:
            found += node.fields or item_segments(node)
    return [whole for each in dict.fromkeys(found) for whole in spelt_out((*start, each, *path[first + 1 :]), *roots)]


def _unquoted(text: str) -> str:
    if text[0] == "'":
        return text[1:-1]
    try:
        return str(json.loads(text)) if text[0] == '"' else text
    except ValueError:
        raise BadField(f"{text} has a backslash that escapes nothing") from None


def show_field(path: Iterable[Segment]) -> str:
    return "".join(map(_show_segment, path)).removeprefix(".")


def _show_segment(segment: Segment) -> str:
    if isinstance(segment, str):
        return f".{segment}" if _PLAIN_KEY.fullmatch(segment) else f"[{json.dumps(segment, ensure_ascii=False)}]"
    if isinstance(segment, Match):
        is_plain = re.fullmatch(r"""[^\s\]"']+""", segment.text)
        return f"[{segment.key}={segment.text if is_plain else json.dumps(segment.text, ensure_ascii=False)}]"
    return "[*]" if segment is None else f"[{segment}]"


def child(node: Node, segment: Segment) -> Node:
    """One step down. `[*]` names no single child."""
    if isinstance(segment, str):
        return node[segment]
    if isinstance(segment, Match):
        return next(filter(segment.selects, node.items), ABSENT)
    return node.items[segment] if segment is not None and segment < len(node.items) else ABSENT


def follow(node: Node, path: Iterable[Segment]) -> Node:
    for segment in path:
        node = node.fields.get(segment, ABSENT) if type(segment) is str else child(node, segment)
    return node


def item_segments(node: Node) -> list[Segment]:
    """How a person would name each item of a list: by a key that tells them all apart, or else by index."""
    for key in _ITEM_KEYS:
        names = [item[key].text for item in node.items]
        if all(names) and len(set(names)) == len(names):
            return [Match(key, name) for name in names]
    return list(range(len(node.items)))


def path_to(root: Node, wanted: Node) -> Path | None:
    """Where a node stands in `root`, with lists by index. A node that stands twice gives its first place."""
    if root is wanted:
        return ()
    children: Iterable[tuple[str | int, Node]] = root.fields.items() or enumerate(root.items)
    for segment, node in children:
        if (rest := path_to(node, wanted)) is not None:
            return (segment, *rest)
    return None


def by_name(root: Node, path: Path) -> Path:
    """The same path, with each index replaced by the item's name where it has one."""
    named: Path = ()
    for step in path:
        segments = item_segments(follow(root, named)) if isinstance(step, int) else []
        named += (segments[step] if isinstance(step, int) and step < len(segments) else step,)
    return named
