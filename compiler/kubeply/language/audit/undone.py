"""A value that a later part of its own section replaces wherever it goes, as `objects` does a patch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import by_name, path_to
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Origin, Scalar, measure, walk, without
from kubeply.language.audit.losing import NEVER_WINS
from kubeply.language.evaluate.patches import Patches, Styling, directive, removes, says_something
from kubeply.language.finish import Finished
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import writes_to
from kubeply.language.merge.images import as_written
from kubeply.language.merge.sites import Site

_IDENTITY = frozenset(["apiVersion", "kind"])
_ROLE_DEPTH = 4  # as of `{spec: {pytorchReplicaSpecs: {Worker: {replicas: 2}}}}`
_ORDER = "within a layer, `pod`, `container`, roles, groups, `spec`, `patches` and `objects` apply in that order"


@memoize
def _contested(patches: Patches, kind: str | None, *sites: Site) -> list[tuple[str, Node]]:
    """The values that a later part may replace, told by their keys alone. Most sections have none."""
    found: list[tuple[str, Node]] = []
    if patches.roles and sites:
        found += _under_every_pod(patches.general, [_above(patches, site) for site in sites])
        for name, role in patches.roles.items():
            if role.groups and (own := [site for site in sites if site.role.name == name]):
                found += _under_every_pod(role, [_above(patches, site)[1:] for site in own])
    bodies = [selector.body for selector in patches.selectors]
    wholes = [each for each in patches.objects if bodies or each["kind"].text == kind]
    # A `spec` reaches pods and roles only where it is deep, or where the kind has no pod template.
    if bodies or wholes or measure(patches.spec)[2] >= _ROLE_DEPTH or any(site.role.fields for site in sites):
        found += _under_native(patches, bodies, wholes)
    return found


def _under_native(patches: Patches, bodies: Sequence[Node], wholes: Sequence[Node]) -> Iterator[tuple[str, Node]]:
    later: defaultdict[str, set[object]] = defaultdict(set)
    for part in (*wholes, *reversed(bodies), patches.spec):
        values = list(_values(part))
        yield from _differing(values, later) if "kind" not in part else ()  # nothing replaces a whole object's
        for key, node in values:
            later[key].add(node.text if type(node) is Scalar else node)
    roles = patches.roles.values()
    for styling in (patches.general, *roles, *(group for role in roles for group in role.groups.values())):
        for part in (styling.pod, styling.container, styling.native):
            yield from _differing(_values(part), later)
    yield from _differing(_values(patches.labels_and_annotations), later)


def _differing(values: Iterable[tuple[str, Node]], later: Mapping[str, set[object]]) -> list[tuple[str, Node]]:
    return [(key, node) for key, node in values if key in later and later[key] != {node.text}]


def _above(patches: Patches, site: Site) -> list[Styling]:
    """The section's role and group for one pod."""
    role = patches.roles.get(site.role.name)
    return list(filter(None, [role, role.groups.get(site.group)])) if role else []


def _under_every_pod(styling: Styling, by_pod: Sequence[Sequence[Styling]]) -> Iterator[tuple[str, Node]]:
    for part in ("pod", "container", "native"):
        lower: Node = getattr(styling, part)
        for key in lower.fields:
            if all(any(key in getattr(each, part).fields for each in above) for above in by_pod):
                yield from _values(Map({key: lower[key]}, lower.origin))


def _values(node: Node) -> Iterator[tuple[str, Node]]:
    """Scalars, removals and lists whose items have no names, each with its key."""
    for key, child in without(node, _IDENTITY).fields.items():
        if child.fields and not removes(child):
            yield from _values(child)
        elif "name" in child.first:
            yield from (value for item in child.items for value in _values(item))
        elif says_something(child) and key not in ("name", "$patch") and not any(map(directive, child.items)):
            yield key, child


def undone_values(patches: Patches, objects: Sequence[Finished], workload: Draft | None) -> Iterator[Finding]:
    final: set[Origin] = set()
    kind, pods = (workload.kind.name, workload.pods) if workload else (None, [])
    for key, value in _contested(patches, kind, *[pod.site for pod in pods]):
        final = final or {as_written(node).origin for finished in objects for node in walk(finished.manifest)}
        # A removal leaves no trace, and may have taken something from another object.
        if not any(node.origin in final for node in walk(value)) and not (removes(value) and len(objects) > 1):
            yield from islice(_undoing(key, value, patches, objects), 1)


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
