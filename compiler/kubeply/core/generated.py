"""Text that another program made from what the user wrote, and which therefore has no line to change."""

from __future__ import annotations

from collections.abc import Callable

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, Origin, Source


class Generated(Source):
    """Its name is that of the template. `stated` is the user's line that asked for it."""

    __slots__ = ("stated", "trace")

    def __init__(
        self, name: str, text: str, stated: Origin, trace: Callable[[Node | Origin], Origin | None] | None = None
    ) -> None:
        super().__init__(name, text, is_data=True)
        self.stated = stated
        self.trace = trace  # finds the line that gave a value, if one did; it may be slow


class InGenerated(Origin):
    """Its line is one of the output and not of the template, so it is never shown."""

    def __str__(self) -> str:
        return self.source.name


def traced(finding: Finding, origin: Origin) -> tuple[Finding, Origin]:
    """With each of its places that lies in generated text moved to the user's line. `origin` is that of `at`."""
    if finding.also:
        finding = finding._replace(also=tuple((words, _cause(place) or place) for words, place in finding.also))
    if not isinstance(source := origin.source, Generated):
        return finding, origin
    if cause := _cause(finding.at):
        return finding._replace(also=(*finding.also, ("the chart uses this value", InGenerated(source)))), cause
    # Faults in several templates would otherwise pass for one, since they are all shown at one line.
    return finding._replace(message=f"{finding.message} (in {source.name})"), source.stated


def _cause(at: Node | Origin) -> Origin | None:
    source = (at.origin if isinstance(at, Node) else at).source
    return source.trace(at) if isinstance(source, Generated) and source.trace else None
