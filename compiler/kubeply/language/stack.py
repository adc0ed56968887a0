"""The stack stage: which layers apply, and in which order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import Node
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.library import Library


def stack_layers(library: Library, tops: Iterable[Layer], below: Sequence[Layer] = ()) -> list[Layer]:
    """Each of `tops` right after what it extends and uses, lowest first. What is already `below` keeps its place."""
    stacker = _Stacker(library, below)
    for layer in tops:
        stacker.place(layer, ())
    if stacker.has_failed:
        raise Refusal(*stacker.findings)
    return list(stacker.placed)[len(below) :]


class _Stacker:
    def __init__(self, library: Library, below: Sequence[Layer]) -> None:
        self.library = library
        self.placed = {layer: rank for rank, layer in enumerate(below)}
        self.findings: list[Finding] = []
        self.has_failed = False

    def place(self, layer: Layer, trail: tuple[Layer, ...]) -> None:
        if layer in self.placed:
            return
        self.has_failed |= layer.is_broken
        trail += (layer,)
        if (base := layer.node["extends"]).is_set and layer.kind in ("Cluster", "Task"):
            siblings = self.library.clusters if layer.kind == "Cluster" else self.library.tasks
            self.follow(base, siblings, layer.kind, trail)
        used = [
            (name, self.follow(name, self.library.profiles, "Profile or PodTemplate", trail)) for name in layer.uses
        ]
        for (_, lower), (name, higher) in pairwise(used):
            if lower and higher and self.placed[higher] < self.placed[lower]:
                self.fail(_reversed(name, lower, higher, [*self.placed, *trail]))
                break
        self.placed[layer] = len(self.placed)

    def follow(self, name: Node, index: dict[str, Layer], what: str, trail: tuple[Layer, ...]) -> Layer | None:
        try:
            layer = self.library.find(name, index, what)
        except Refusal as refusal:
            self.fail(*refusal.findings)
            return None
        if layer in trail:
            self.fail(_cycle(trail[trail.index(layer) :]))
            return None
        if len(trail) > MAX_DEPTH:
            self.fail(codes.LIMIT.error(name, f"`uses` and `extends` are nested more than {MAX_DEPTH} deep"))
            return None
        self.place(layer, trail)
        return layer

    def fail(self, *findings: Finding) -> None:
        self.findings += findings
        self.has_failed = True


def _cycle(ring: tuple[Layer, ...]) -> Finding:
    # Told from its first name, so that it is one fault wherever the ring is entered.
    start = min(range(len(ring)), key=lambda index: ring[index].name)
    first, *others = ring[start:] + ring[: start + 1]
    link = next(name for name in (*first.uses, first.node["extends"]) if name.text == others[0].name)
    names = " -> ".join(layer.name for layer in (first, *others))
    return codes.CYCLE.error(link, f"these stand on each other in a ring: {names}", help="remove one of the links")


def _reversed(name: Node, lower: Layer, higher: Layer, layers: list[Layer]) -> Finding:
    earlier = [use for layer in layers for use in layer.uses if use.text == higher.name and use is not name]
    return codes.LAYER_ORDER.error(
        name,
        f"`{higher.name}` is listed above `{lower.name}`, but already lies below it",
        note="a layer that is reached twice counts once, at its first place",
        also=[(f"`{higher.name}` is also used", use) for use in earlier[:1]],
        help=f"remove `{higher.name}` from this list, or put it before `{lower.name}`",
    )
