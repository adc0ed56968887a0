"""Folds one pod: its role's native fields, the pod itself, each container, and its wrappers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, Source, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.schema import Type
from kubeply.language.applied import Applied
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.patches import discards, is_replace_marker
from kubeply.language.merge.edits import (
    DEFAULTS,
    HOLDER,
    POD,
    WRAPPER,
    Action,
    Edit,
    Track,
    native_edits,
    styling_edits,
)
from kubeply.language.merge.idle import idle_deletion, idle_empty
from kubeply.language.merge.orderings import spelling
from kubeply.language.merge.sites import Site, Slot, object_place
from kubeply.language.merge.strategies import is_deleted_by, merge


class Step(Struct, frozen=True):
    """One part of a section that reaches an object: a native patch, or (with none) what it says of pods."""

    applied: Applied
    native: Node | None = None
    is_companion: bool = False
    pods: Mapping[Slot, Node] = MappingProxyType({})  # what the kind's layout lifted out of the native patch


class DraftPod:
    """A pod on its way to a manifest. Finishing may replace any of its parts."""

    __slots__ = (
        "asked",
        "containers",
        "first",
        "holder",
        "init_containers",
        "main_index",
        "rest",
        "site",
        "tracks",
        "wrappers",
    )

    def __init__(self, site: Site, tracks: dict[Track, list[Edit]], holder: Node) -> None:
        self.site = site
        self.tracks = tracks
        self.holder = holder
        self.first: Sequence[str] = ()  # the containers that keep their places
        self.rest = ABSENT  # the template less its containers
        self.containers: list[Node] = []
        self.init_containers: list[Node] = []
        self.main_index = 0
        self.wrappers: Sequence[Node] = ()
        self.asked: frozenset[str] = frozenset()  # the resources by which `when.resource` was judged

    @property
    def main(self) -> Node:
        return self.containers[self.main_index]

    def set_on_main(self, key: str, value: Node) -> None:
        self.containers[self.main_index] = with_field(self.main, [key], value)

    @property
    def main_edits(self) -> list[Edit]:
        return self.tracks.get(("containers", self.site.main), [])

    @property
    def is_made_by_roles(self) -> bool:
        """Whether no template, `from` or `spec` holds its role."""
        tracks = [self.tracks.get(HOLDER, [])] if self.site.has_holder else self.tracks.values()
        return not any(edit.is_native for edits in tracks for edit in edits)

    def template(self) -> Node:
        """A partial pod is given no container that no layer spoke of."""
        containers = self.containers
        is_bare = self.site.role.is_partial and len(containers) == 1 and len(containers[0].fields) <= 1
        if is_bare and not any(edit.is_native for edit in self.main_edits):
            containers = []
        return _template(self.rest, tuple(containers), tuple(self.init_containers))


@memoize
def _template(rest: Node, containers: Sequence[Node], init_containers: Sequence[Node]) -> Node:
    spec = rest.fields.get("spec", ABSENT)
    if (spec.is_set and type(spec) is not Map) or not (containers or init_containers):
        return rest
    fields = dict(spec.fields)
    for key, items in (("containers", containers), ("initContainers", init_containers)):
        if items:
            fields[key] = Seq(items, items[0].origin)
    origin = rest.origin if rest.is_set else (containers or init_containers)[0].origin
    return Map({**rest.fields, "spec": Map(fields, spec.origin if spec.is_set else origin)}, origin)


def edits_for(
    steps: Iterable[Step], site: Site, type: Type, asked: frozenset[str] | None, findings: list[Finding]
) -> list[tuple[Step, list[Edit]]]:
    """Each step's edits to a pod. With `asked` None, the overrides that test `resource` are left out."""
    found = []
    rules: tuple[Rule, ...] = ()
    root = object_place(type, rules, site)
    for step in steps:
        applied, native = step.applied, step.native
        if applied.merge_rules is not rules:
            root = object_place(type, rules := applied.merge_rules, site)
        if native is not None:
            edits, faults = native_edits(native, step.pods.get(site.slot, ABSENT) if step.pods else ABSENT, site, root)
        else:
            applied, names_role = applied.for_pod(site.role.name, site.group) if applied.by_pod else applied, False
            if when := applied.when:
                if when.resource and (asked is None or not when.resource.matches_any(asked)):
                    continue
                if when.role and not when.role.matches(site.role.name):
                    continue
                names_role = when.role is not None and site.role.name in when.role.included
            findings += applied.faults
            edits, faults = styling_edits(applied.patches, site, root, names_role, step.is_companion)
        if faults:
            findings += faults
        if edits:
            found.append((step, edits))
    return found


def lay_tracks(found: Iterable[tuple[Step, list[Edit]]], findings: list[Finding]) -> dict[Track, list[Edit]]:
    tracks: dict[Track, list[Edit]] = {}
    merging = Action.MERGE
    for _, edits in found:
        for edit in edits:
            if edit.action is merging:
                tracks.setdefault(edit.track, []).append(edit)
            else:
                tracks = _cleared(tracks, edit, findings)
    return tracks


def _cleared(tracks: dict[Track, list[Edit]], cause: Edit, findings: list[Finding]) -> dict[Track, list[Edit]]:
    def survivors(track: Track, edits: list[Edit]) -> list[Edit]:
        if cause.action is Action.CLEAR_NATIVE:
            return [edit for edit in edits if not edit.is_native]
        if cause.action is Action.CLEAR_ALL:
            return edits if track == WRAPPER else []
        if track[0] != cause.track[0]:
            return edits
        if cause.action is Action.DELETE:
            container = with_field(fold(edits, []), ["name"], node_of(track[1]))
            return [] if is_deleted_by(cause.node, container, cause.place) else edits
        return []

    if cause.action is Action.DELETE:
        listed = {track: edits for track, edits in tracks.items() if track[0] == cause.track[0]}
        names = [node_of({"name": name}, edits[0].node.origin) for (_, name), edits in listed.items()]
        if type(cause.node) is Seq:
            findings += idle_empty(cause.node, names[-1]) if names[cause.track[0] == "containers" :] else ()
            return tracks
        if all(survivors(track, edits) for track, edits in listed.items()):
            findings.append(idle_deletion(cause.node, names))
    if cause.action is Action.CLEAR_LIST and not cause.node.is_set and cause.place.type.form == "list":
        lost = [edit.name for track, edits in tracks.items() if track[0] == cause.track[0] for edit in edits]
        if lost:
            findings += merge(Seq(lost, lost[-1].origin), cause.node, cause.place)[1]
    return {track: kept for track, edits in tracks.items() if (kept := survivors(track, edits))}


def fold(edits: Iterable[Edit], findings: list[Finding]) -> Node:
    node = ABSENT
    for edit in edits:
        if edit.node is not ABSENT:
            node, faults = merge(node, edit.node, edit.place)
            if faults:
                findings += faults
    return node


def shape_pod(steps: Sequence[Step], site: Site, type: Type, findings: list[Finding]) -> DraftPod:
    """Enough of a pod to tell whether its role exists."""
    tracks = lay_tracks(edits_for(steps, site, type, None, findings), findings)
    return DraftPod(site, tracks, fold(tracks.get(HOLDER, ()), findings))


def fill_pod(
    pod: DraftPod,
    steps: Sequence[Step],
    type: Type,
    findings: list[Finding],
    like: DraftPod | None = None,
) -> None:
    """A pod `like` another has that one's containers too."""
    _fold_containers(pod, findings, like)
    pod.rest = fold(pod.tracks.get(POD, ()), findings)
    tests = [when.resource for step in steps if (when := step.applied.when) is not None and when.resource]
    if tests or like:
        pod.asked = like.asked if like else _resources_asked(pod)
        if any(test.matches_any(pod.asked) for test in tests):
            before, pod.tracks = pod.tracks, lay_tracks(edits_for(steps, pod.site, type, pod.asked, findings), findings)
            pod.rest = fold(pod.tracks.get(POD, ()), findings)
            if {**before, POD: []} != {**pod.tracks, POD: []}:
                _fold_containers(pod, findings, like)
    if WRAPPER in pod.tracks:
        pod.wrappers = _wrappers(pod.tracks[WRAPPER], findings)


def _fold_containers(pod: DraftPod, findings: list[Finding], like: DraftPod | None) -> None:
    tracks, main = pod.tracks, pod.site.main
    if like:
        tracks = {track: [] for track in like.tracks if track[0] in DEFAULTS} | tracks
    names, init_names = _container_names(tuple(tracks), pod.first, main)
    pod.main_index = names.index(main) if main in names else 0
    pod.containers = [_container(tracks, "containers", name, name == main, findings) for name in names]
    if init_names or pod.init_containers:
        pod.init_containers = [_container(tracks, "initContainers", name, False, findings) for name in init_names]
    if like and pod.main["name"].text != like.main["name"].text:
        pod.set_on_main("name", like.main["name"])


@memoize
def _container_names(tracks: Sequence[Track], first: Sequence[str], main: str) -> tuple[list[str], list[str]]:
    names, init_names = (
        {name: None for its_key, name in tracks if its_key == key and (key, name) != DEFAULTS[key]} for key in DEFAULTS
    )
    return list({name: None for name in first if name in names} | names) or [main], list(init_names)


def _container(tracks: dict[Track, list[Edit]], key: str, name: str, is_main: bool, findings: list[Finding]) -> Node:
    edits = tracks.get((key, name), [])
    folded = fold(edits if is_main else (*tracks.get(DEFAULTS[key], ()), *edits), findings)
    written = ABSENT
    for edit in edits:
        if edit.name is not ABSENT:
            written = edit.name
    source = written.origin.source
    return _named(folded, name, _somewhere_in(source) if source.is_shipped else written.origin)


@memoize
def _somewhere_in(template: Source) -> Origin:
    """Nobody is sent to a shipped template's lines, so roles that are alike but for those can be one node."""
    return Origin(template)


@memoize
def _named(container: Node, name: str, written: Origin) -> Node:
    if "name" in container.fields or not name:
        return container if container.is_set else Map({}, written)
    # A container that lacks its image is blamed on whoever named it, and not on the last layer to style it.
    origin = container.origin if "image" in container.fields else written
    return Map({"name": Scalar(name, name, written), **container.fields}, origin)


def _wrappers(edits: list[Edit], findings: list[Finding]) -> list[Node]:
    wrappers: dict[object, Node] = {}
    for edit in edits:
        if discards(edit.node) or (edit.node.is_set and edit.place.replaces):
            wrappers.clear()
        elif wrappers and edit.node.is_set and not edit.node.items:
            findings += idle_empty(edit.node, next(iter(wrappers.values())))
        words = [word for word in edit.node.items if not is_replace_marker(word)]
        for word in words:
            if type(word) is not Scalar:
                findings.append(
                    codes.WRONG_TYPE.error(
                        word,
                        f"a wrapper must be a list of words, not of {describe(word)}",
                        help="write it as in `[python, -m, cProfile]`",
                    )
                )
        if words:
            wrapper = Seq(words, edit.node.origin)
            wrappers.setdefault(spelling(wrapper), wrapper)
    return list(wrappers.values())


def _resources_asked(pod: DraftPod) -> frozenset[str]:
    holders = pod.rest["spec"], *pod.containers, *pod.init_containers
    return frozenset().union(*[_nonzero(each.fields["resources"]) for each in holders if "resources" in each.fields])


@memoize
def _nonzero(resources: Node) -> frozenset[str]:
    amounts = (amount for key in ("requests", "limits") for amount in resources[key].fields.items())
    return frozenset(name for name, amount in amounts if parse_quantity(amount.text) != 0)
