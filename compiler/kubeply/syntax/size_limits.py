"""How much more a reader may build before its input is past a limit."""

from __future__ import annotations

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.limits import MAX_BYTES, MAX_DEPTH, MAX_NODES
from kubeply.core.nodes import Origin, Source


class SizeAllowance:
    """Sizes are counted as if every alias were written out.

    In plain manifests the limits hold for each document, and for each item of a `List`. What aliases add is limited
    for the whole stream, so that memory grows no faster than the text.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.nodes = 0
        self.characters = 0
        self.most_nodes = MAX_NODES
        self.most_characters = MAX_BYTES
        self.start = 0

    def begin_document(self, position: int) -> None:
        self.start = position
        if self.source.is_data:
            self.most_nodes = MAX_NODES + min(self.nodes, len(self.source.text))
            self.most_characters = MAX_BYTES + min(self.characters, len(self.source.text))

    def end_document(self, origin: Origin, position: int) -> None:
        if position - self.start > MAX_BYTES:
            raise CompileError(codes.LIMIT.error(origin, "this document is larger than 16 MiB", help="split it"))
        self.check_size(origin)
        self.begin_document(position)

    def check_size(self, origin: Origin) -> None:
        if self.nodes > self.most_nodes or self.characters > self.most_characters:
            raise CompileError(
                codes.LIMIT.error(
                    origin,
                    "this expands to more than a million values or 16 MiB",
                    help="use fewer aliases, or split the file",
                )
            )


def too_deep(origin: Origin) -> CompileError:
    return CompileError(codes.LIMIT.error(origin, f"this is nested more than {MAX_DEPTH} deep"))
