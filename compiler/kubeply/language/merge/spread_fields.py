"""Moves fields between a role's own and its implied pod, by a table of where each one lies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from kubeply.checks.structure.keys import stray_key
from kubeply.core.diagnostics import Finding
from kubeply.core.fields import Match, Path, show_field
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.kube.schema import ANY, Type
from kubeply.language.evaluate.patches import discards, is_replace_marker
from kubeply.language.merge.pods import DraftPod

# Each native key, with its path in a pod template or in a container.
Table = Mapping[str, tuple[str, ...]]


def gathered(holder: Node, table: Table, onto: Node = ABSENT) -> Node:
    """The native fields, each in its place in a pod template or a container."""
    for key, child in holder.fields.items():
        if key in table:
            onto = with_field(onto, table[key], child)
    return onto


def scattered(part: Node, table: Table) -> dict[str, Node]:
    """The reverse of `gathered`."""
    return {key: node for key, path in table.items() if (node := part.at(*path)).is_set}


def uncarried(
    part: Node,
    paths: Sequence[tuple[str, ...]],
    type_: Type,
    refusal: Callable[[Path, Node], Finding],
    trail: Path = (),
) -> Iterator[Finding]:
    """A finding for each value that lies at none of the paths."""
    if part.is_set and type(part) is not Map:
        yield refusal(trail, part)
    for key, child in part.fields.items():
        inner = [path[1:] for path in paths if path[0] == key]
        if key not in type_.fields and not type_.values:
            yield from stray_key(key, child, type_, ANY)
        elif not inner:
            yield refusal((*trail, key), child)
        elif () not in inner:
            yield from uncarried(child, inner, type_.child(key), refusal, (*trail, key))


def as_written(path: Path, root: str) -> str:
    """A path in a pod template or in a container, as a layer writes it under `pod` or `container`."""
    return show_field((root, *path[path[:1] == ("spec",) :]))


def beside_main(main: Node, others: Node, below: Callable[[], DraftPod]) -> Node:
    """A patch on all the containers, where the native list lacks the main one and so cannot discard it."""
    items = [item for item in others.items if not is_replace_marker(item)]
    if discards(others):
        pod = below()
        names = [name for key, name in pod.tracks if key == "containers" and name != pod.site.main]
        items[:0] = (node_of({"name": name, "$patch": "delete"}, others.origin) for name in names)
    return Seq([main, *items], main.origin)


def place_in(pod: DraftPod, rest: Path, of_pod: Table, of_main: Table) -> Path | None:
    """Where a path that starts with a native key lies in the implied pod."""
    if rest and (key := str(rest[0])) in of_main:
        return (
            *pod.site.template,
            "spec",
            "containers",
            Match("name", pod.main["name"].text),
            *of_main[key],
            *rest[1:],
        )
    return (*pod.site.template, *of_pod[str(rest[0])], *rest[1:]) if rest and rest[0] in of_pod else None


def styled_as(rest: Path, of_pod: Table, of_main: Table) -> Path | None:
    """A path that starts with a native key, as it is written under `pod` or `container`."""
    if rest and (key := str(rest[0])) in of_main:
        return ("container", *of_main[key], *rest[1:])
    inner = of_pod.get(str(rest[0])) if rest else None
    return ("pod", *inner[inner[0] == "spec" :], *rest[1:]) if inner else None
