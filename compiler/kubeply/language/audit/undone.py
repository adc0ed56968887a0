"""A value that a later part of its own section replaces wherever it goes, as `objects` does a patch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import by_name, path_to
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Origin, Scalar, walk, without
from kubeply.language.audit.losing import NEVER_WINS
from kubeply.language.evaluate.patches import Patches, directive, removes, says_something
from kubeply.language.finish import Finished
from kubeply.language.merge.history import writes_to
from kubeply.language.merge.images import as_written

_IDENTITY = frozenset(["apiVersion", "kind"])
_ORDER = "within a layer, `pod`, `container`, roles, groups, `spec`, `patches` and `objects` apply in that order"


@memoize
def rivals_in(patches: Patches) -> Sequence[tuple[str, Node]]:
    """The values whose key a later part also has, with another value. Most sections have none."""
    parts = [part for part in _parts(patches) if part.fields]
    later: defaultdict[str, set[object]] = defaultdict(set)
    found = []
    for part in reversed(parts) if parts[1:] else ():
        values = [(key, node, node.text if type(node) is Scalar else node) for key, node in _values(part)]
        if "kind" not in part:  # nothing in its section replaces a whole object's values
            found += [(key, node) for key, node, text in values if len(later[key]) > (text in later[key])]
        for key, _, text in values:
            later[key].add(text)
    return found


def _parts(patches: Patches) -> Iterator[Node]:
    roles = patches.roles.values()
    yield patches.labels_and_annotations
    for styling in (patches.general, *roles, *(group for role in roles for group in role.groups.values())):
        yield from (styling.pod, styling.container, styling.native)
    yield patches.spec
    yield from (selector.body for selector in patches.selectors)
    yield from patches.objects


def _values(node: Node) -> Iterator[tuple[str, Node]]:
    """Scalars, removals and lists whose items have no names, each with its key."""
    for key, child in without(node, _IDENTITY).fields.items():
        if child.fields and not removes(child):
            yield from _values(child)
        elif "name" in child.first:
            yield from (value for item in child.items for value in _values(item))
        elif says_something(child) and key not in ("name", "$patch") and not any(map(directive, child.items)):
            yield key, child


def undone_values(patches: Patches, objects: Sequence[Finished]) -> Iterator[tuple[Node, list[Finding]]]:
    """Each of `rivals_in`, with a warning if it is undone."""
    final = {as_written(node).origin for finished in objects for node in walk(finished.manifest)}
    for key, value in rivals_in(patches):
        # A removal leaves no trace, and may have taken something from another object.
        is_kept = any(node.origin in final for node in walk(value)) or (removes(value) and len(objects) > 1)
        yield value, [] if is_kept else list(islice(_undoing(key, value, patches, objects), 1))


def _undoing(key: str, value: Node, patches: Patches, objects: Sequence[Finished]) -> Iterator[Finding]:
    own = _origins_in(patches)
    for finished in objects:
        manifest = finished.manifest
        for rival in (node[key] for node in walk(manifest) if as_written(node[key]).origin in own):
            path = by_name(manifest, path_to(manifest, rival) or ())
            if any(write.node.origin is value.origin for write in writes_to(finished.draft, path)):
                yield NEVER_WINS.warning(
                    value.origin,
                    f"this changes nothing: its own layer replaces it with {describe(as_written(rival))}",
                    also=[("that is set", as_written(rival).origin)],
                    note=_ORDER,
                    help="keep one of the two",
                )


@memoize
def _origins_in(patches: Patches) -> frozenset[Origin]:
    return frozenset(node.origin for node in walk(patches.body))
