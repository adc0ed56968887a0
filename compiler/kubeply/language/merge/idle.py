"""Edits that change nothing, though whoever wrote them thinks that they do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, nearest, suggest
from kubeply.core.fields import Path, follow
from kubeply.core.nodes import Map, Node, Scalar, Seq
from kubeply.kube.schema import Type

NO_EFFECT = Code(
    "no-effect",
    trigger="An edit changes nothing: a deletion matches no item, "
    "or `[]` or `{}` is written for a list or mapping that layers add to.",
    effect="What the lower layers gave stays in force, though it was meant to go.",
    fix="Correct the name. To discard the lower value, write `[{$patch: replace}]` or `{$patch: replace}`.",
)

# The mappings that people write `{}` for in order to empty them.
CLEARED_BY_HABIT = frozenset(
    ["nodeSelector", "affinity", "labels", "annotations", "resources", "requests", "limits", "securityContext"]
)


def idle_empty(empty: Node, lower: Node) -> tuple[Finding, ...]:
    """A var that happens to be empty, or a plain manifest's empty value, was not meant to clear anything."""
    if empty.origin.via or empty.origin.source.is_data or empty.origin.source.is_shipped:
        return ()
    written, wanted = ("[]", "[{$patch: replace}]") if type(empty) is Seq else ("{}", "{$patch: replace}")
    help = f"write `{wanted}` to discard it, or remove this key"
    message = f"`{written}` adds nothing here, and leaves what the lower layers gave"
    return (NO_EFFECT.warning(empty, message, help=help, also=[("that is set", lower.origin)]),)


def idle_deletion(deletion: Node, items: Sequence[Node]) -> Finding:
    """For a `$patch: delete` that matches none of the items. `audit.deletions` drops it if another cluster may."""
    wanted = list(_scalars(deletion, ()))
    near = [
        found
        for path, node in wanted
        for item in items
        if (found := follow(item, path)).text != node.text and is_slip(node.text, found.text)
    ]
    names = [node.text for _, node in wanted]
    return _unmatched(deletion, "this `$patch: delete` matches no item", names, [(each.text, each) for each in near])


def idle_removal(key: str, removal: Node, lower: Node, mapping: Type) -> tuple[Finding, ...]:
    """A misspelt removal would leave in force the very value that it was meant to remove."""
    if key in mapping.fields:
        return ()
    if not mapping.values and (guess := nearest(key, mapping.fields)):
        message = f"there is no field `{key}` to remove"
        return (codes.UNKNOWN_FIELD.error(removal, message, help=suggest(guess)),)
    near = [(other, node) for other, node in lower.fields.items() if is_slip(key, other)]
    # `null` is also how a var says that it has no value, so only a near miss gives it away.
    is_told = near or type(removal) is Map
    return (_unmatched(removal, f"there is no `{key}` to remove", [key], near),) if is_told else ()


def _unmatched(edit: Node, message: str, names: Iterable[str], near: Sequence[tuple[str, Node]]) -> Finding:
    help = suggest(near[0][0]) if near else "correct the name, or remove this"
    also = [(f"`{name}` is set", node.origin) for name, node in near[:1]]
    return NO_EFFECT.warning(edit, message, help=help, also=also, lacks=names)


def is_slip(name: str, other: str) -> bool:
    from kubeply.checks.cluster import misses  # only an edit that does nothing pays for the import

    return bool(other) and name != other and misses.is_slip(name, other)


def _scalars(node: Node, path: Path) -> Iterable[tuple[Path, Node]]:
    for key, child in node.fields.items():
        if key != "$patch":
            yield from [((*path, key), child)] if type(child) is Scalar else _scalars(child, (*path, key))
