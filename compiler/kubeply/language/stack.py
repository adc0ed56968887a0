"""The stack stage: which layers apply, and in which order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count, pairwise

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.limits import MAX_DEPTH
from kubeply.core.nodes import Node
from kubeply.language.documents.files import qualified
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.parts import other_part, styling_part


def stack_layers(documents: Documents, tops: Iterable[Layer], below: Sequence[Layer] = ()) -> list[Layer]:
    """Each of `tops` right after what it extends and uses, lowest first. What is already `below` keeps its place."""
    stacker = Stacker(documents, below)
    return stacker.add(tops)


class Stacker:
    def __init__(self, documents: Documents, below: Sequence[Layer]) -> None:
        self.documents = documents
        self.placed = dict(zip(below, count()))
        self.findings: list[Finding] = []
        self.has_failed = False

    def add(self, tops: Iterable[Layer]) -> list[Layer]:
        """The layers that these add to the stack."""
        known = len(self.placed)
        for layer in tops:
            self.place(layer, ())
        if self.has_failed:
            raise CompileError(*self.findings)
        return list(self.placed)[known:]

    def add_overlays(self, overlays: Sequence[Layer], names: Sequence[Node]) -> list[Layer]:
        for overlay, name in zip(overlays, names, strict=True):
            if self.rank(overlay) is not None:
                self.fail(_also_below(overlay, name, list(self.placed)))
        return self.add(overlays)

    def rank(self, layer: Layer) -> int | None:
        return self.placed.get(layer.parts.get(None, layer), self.placed.get(layer))

    def place(self, layer: Layer, trail: tuple[Layer, ...], reach: tuple[str, ...] = ()) -> None:
        """`reach` is the path of the role or group that uses it, if one does."""
        if (layer.parts.get(reach) if reach else layer) in self.placed or (layer.parts and self.is_whole(layer, reach)):
            return
        self.has_failed |= layer.is_broken
        trail += (layer,)
        if (base := layer.node["extends"]).is_set and layer.kind in ("Cluster", "Task"):
            siblings = self.documents.clusters if layer.kind == "Cluster" else self.documents.tasks
            self.follow(base, siblings, layer.kind, trail)
        used = [
            (name, self.follow(name, self.documents.profiles, "Profile or PodTemplate", trail, reach))
            for name in layer.uses
        ]
        for (_, lower), (name, higher) in pairwise(used):
            if lower and higher and self.rank_for(higher, reach) < self.rank_for(lower, reach):
                self.fail(_reversed(name, lower, higher, [*self.placed, *trail]))
                break
        for path, name in () if reach else layer.role_uses:
            self.follow(name, self.documents.profiles, "Profile or PodTemplate", trail, path)
        for part in self.parts_to_place(layer, reach):
            self.placed.setdefault(part, len(self.placed))

    def is_whole(self, layer: Layer, reach: tuple[str, ...]) -> bool:
        """Whether a Profile is in the stack as its two parts."""
        return not reach and layer.parts.get(()) in self.placed

    def rank_for(self, layer: Layer, reach: tuple[str, ...]) -> int:
        """Where what it says of these pods lies."""
        return self.placed.get(layer.parts.get(reach, layer), self.placed.get(layer, 0))

    def parts_to_place(self, layer: Layer, reach: tuple[str, ...]) -> list[Layer]:
        if not reach:
            return [styling_part(layer, ())] if layer.parts.get(None) in self.placed else [layer]
        for section in layer.sections:
            if "roles" in section.body.fields:
                message = f"`{layer.name}` is used for one role or group, so it cannot have `roles`"
                help = "write `pod` and `container` at its top, or use it for the whole task"
                self.fail(codes.MISPLACED.error(section.body["roles"], message, help=help))
        return [layer if layer in self.placed else other_part(layer), styling_part(layer, reach)]

    def follow(
        self, name: Node, index: dict[str, Layer], what: str, trail: tuple[Layer, ...], reach: tuple[str, ...] = ()
    ) -> Layer | None:
        try:
            layer = self.documents.find(name, index, what)
        except CompileError as refusal:
            self.fail(*refusal.findings)
            return None
        if layer in trail:
            self.fail(_cycle(trail[trail.index(layer) :]))
            return None
        if len(trail) > MAX_DEPTH:
            self.fail(
                codes.LIMIT.error(
                    name,
                    f"`uses` and `extends` are nested more than {MAX_DEPTH} deep",
                    help="shorten the chain, by listing the Profiles in one `uses`",
                )
            )
            return None
        self.place(layer, trail, reach)
        return layer

    def fail(self, *findings: Finding) -> None:
        self.findings += findings
        self.has_failed = True


def _links(layer: Layer) -> list[Node]:
    return [*layer.uses, *(name for _, name in layer.role_uses)]


def _also_below(overlay: Layer, name: Node, layers: list[Layer]) -> Finding:
    uses = [use for layer in layers for use in _links(layer) if qualified(use) == overlay.name]
    return codes.LAYER_ORDER.error(
        uses[0] if uses else name,
        f"`{overlay.name}` is an overlay, which lies above the Task, so it cannot also lie below it",
        also=[("it is made an overlay", name)] if uses else [],
        help="remove it here, or move what both need to a Profile of its own",
    )


def _cycle(ring: tuple[Layer, ...]) -> Finding:
    # Told from its first name, so that it is one fault wherever the ring is entered.
    start = min(range(len(ring)), key=lambda index: ring[index].name)
    first, *others = ring[start:] + ring[: start + 1]
    link = next(name for name in (*_links(first), first.node["extends"]) if qualified(name) == others[0].name)
    names = " -> ".join(layer.name for layer in (first, *others))
    return codes.CYCLE.error(
        link, f"these use or extend each other in a cycle: {names}", help="remove one of these from `uses` or `extends`"
    )


def _reversed(name: Node, lower: Layer, higher: Layer, layers: list[Layer]) -> Finding:
    earlier = [use for layer in layers for use in _links(layer) if qualified(use) == higher.name and use is not name]
    return codes.LAYER_ORDER.error(
        name,
        f"`{higher.name}` is listed above `{lower.name}`, but already lies below it",
        note="a layer that is used twice applies once, at its first position",
        also=[(f"`{higher.name}` is also used", use) for use in earlier[:1]],
        help=f"remove `{higher.name}` from this list, or put it before `{lower.name}`",
    )
