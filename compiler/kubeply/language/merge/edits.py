"""Projects every kind of patch onto one pod, as edits to its tracks.

A track is a part of a pod that is folded by itself: the role's native fields, the pod less its containers, one
container, or the wrappers. Folding them apart is what lets pods and tasks share the work.
"""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Match, Path, child
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, with_field, without
from kubeply.language.evaluate.patches import (
    Patches,
    Styling,
    directive,
    discards,
    is_replace_marker,
    removes,
    says_something,
)
from kubeply.language.merge.sites import DEFAULT_CONTAINER_NAMES, WRAPPER_RULES, Site, template_place
from kubeply.language.merge.strategies import repeated, unkeyed
from kubeply.language.merge.table import Place, Strategy

# A container's track is its list's key and its name.
Track = tuple[str, str]
HOLDER: Track = ("holder", "")
POD: Track = ("pod", "")
WRAPPER: Track = ("wrapper", "")
DEFAULTS: dict[str, Track] = {key: (key, f"({name})") for key, name in DEFAULT_CONTAINER_NAMES.items()}

_NAME = frozenset(["name"])
_CONTAINER_LISTS = frozenset(DEFAULT_CONTAINER_NAMES)
_NOT_IN_SPEC = _CONTAINER_LISTS | {"metadata"}


class Action(Enum):
    MERGE = auto()
    DELETE = auto()  # the containers of one list that match; an empty list matches none
    CLEAR_LIST = auto()
    CLEAR_ALL = auto()
    CLEAR_NATIVE = auto()  # a list round the pod was replaced, which leaves what `pod` and `container` said


class Edit(Struct, eq=False):
    action: Action
    track: Track
    node: Node
    place: Place
    is_native: bool  # from a patch on the object as a whole
    is_specific: bool  # from something that names this pod's role
    name: Node  # a container's name, where it was written


Edits = tuple[list[Edit], list[Finding]]


def project(patch: Node, path: Path, place: Place) -> tuple[Node, Node | None, Node | None]:
    """What a patch says at a path; what on the way discards all below; and what on the way is replaced whole."""
    discard = replaced = None
    for segment in path:
        if discards(patch):
            discard = patch
        elif patch.is_set and (place.replaces or (type(patch) is Seq and not _adds(patch, place))):
            replaced = patch
        if not patch.is_set or removes(patch):
            return ABSENT, discard, replaced
        patch, place = (
            _item(patch, segment) if isinstance(segment, Match) else child(patch, segment),
            place.below(segment),
        )
    return patch, discard, replaced


def _adds(items: Node, place: Place) -> bool:
    only_deletes = bool(items.items) and all(map(removes, items.items))
    return only_deletes or place.strategy not in (Strategy.REPLACE, Strategy.HIGHER_WINS)


def _item(items: Node, match: Match) -> Node:
    found = [item for item in items.items if item[match.key].text == match.text]
    if len(found) > 1 and removes(found[0]):
        return with_field(found[-1], ["$patch"], node_of("replace", found[0].origin))
    return found[0] if found else ABSENT


@memoize
def native_edits(patch: Node, lifted: Node, site: Site, root: Place) -> Edits:
    """From `spec`, `objects`, a template or `from`. `lifted` is what the kind's layout took out of it for this pod."""
    editor = _Editor(site, root, is_specific=True, is_native=True)
    if site.has_holder:
        editor.holder(editor.projected(patch, site.holder, root))
    elif site.role.fields is None:
        if site.borrows:
            editor.template(editor.projected(patch, site.borrows, root))
        editor.template(editor.projected(patch, site.template, root))
    editor.template(lifted)
    return editor.edits, editor.findings


@memoize
def styling_edits(patches: Patches, site: Site, root: Place, names_role: bool, is_companion: bool) -> Edits:
    """From `pod`, `container`, `wrapper` and `roles`, the general before the specific."""
    editor = _Editor(site, root, is_specific=names_role, is_native=False)
    editor.styling(patches.general, takes_wrapper=not is_companion)
    if site.role.name and not site.role.is_legacy and not is_companion and "roles" in patches.body.fields:
        editor.is_specific = True
        editor.clear_if_discarded(patches.body["roles"])
        if role := patches.roles.get(site.role.name):
            if site.group:
                editor.clear_if_discarded(role.node["groups"])
            for styling in filter(None, (role, role.groups.get(site.group))):
                editor.clear_if_discarded(styling.node)
                editor.styling(styling)
    return editor.edits, editor.findings


@memoize
def _pod_edits(pod: Node, site: Site, root: Place, is_specific: bool) -> Edits:
    """Kept apart, so that it is still shared where an expression elsewhere in the layer differs by task."""
    editor = _Editor(site, root, is_specific=is_specific, is_native=False)
    editor.pod(pod)
    return editor.edits, editor.findings


@memoize
def _unnamed(container: Node) -> Node:
    return without(container, _NAME) if len(container.fields) > 1 else ABSENT


@memoize
def _without(node: Node, keys: frozenset[str]) -> Node:
    return without(node, keys)


@memoize
def _with(node: Node, path: tuple[str, ...], value: Node) -> Node:
    return with_field(node, path, value)


@memoize
def _as_template(pod: Node) -> Node:
    """`pod` is a PodSpec with the pod's `metadata` inside it."""
    fields = {"spec": spec} if (spec := without(pod, _NOT_IN_SPEC)).fields else {}
    if "metadata" in pod.fields:
        fields["metadata"] = pod["metadata"]
    return Map(fields, pod.origin)


class _Editor:
    def __init__(self, site: Site, root: Place, *, is_specific: bool, is_native: bool) -> None:
        self.site = site
        self.root = root
        self.place = template_place(root, site)
        self.is_specific = is_specific
        self.is_native = is_native
        self.edits: list[Edit] = []
        self.findings: list[Finding] = []

    def add(self, action: Action, track: Track, node: Node, place: Place, name: Node = ABSENT) -> None:
        self.edits.append(Edit(action, track, node, place, self.is_native, self.is_specific, name))

    def projected(self, patch: Node, path: Path, place: Place) -> Node:
        found, discard, replaced = project(patch, path, place)
        if discard is not None:
            self.add(Action.CLEAR_ALL, POD, discard, place)
        elif replaced is not None:
            self.add(Action.CLEAR_NATIVE, POD, replaced, place)
        return found

    def clear_if_discarded(self, node: Node) -> None:
        if node is not ABSENT and discards(node):
            self.add(Action.CLEAR_ALL, POD, node, self.place)

    def holder(self, holder: Node) -> None:
        if not says_something(holder):
            return
        place, path = self.root.follow(self.site.holder), self.site.role.template
        if self.site.role.fields is not None:
            self.mapped_holder(holder, place)
            return
        template = self.projected(holder, path[:1], place)
        if path[1:]:
            template, discard, replaced = project(template, path[1:], place.child(path[0]))
            if (cause := discard if discard is not None else replaced) is not None:
                self.clear_pod(cause)  # the fields that lie outside what was discarded stay
        if not removes(holder):
            self.add(Action.MERGE, HOLDER, _with(holder, path, ABSENT), place)
        self.template(template)

    def mapped_holder(self, holder: Node, place: Place) -> None:
        """The pod's fields stay in the holder too, until the merged pod is written over them."""
        role = self.site.role
        if discards(holder):
            self.add(Action.CLEAR_ALL, POD, holder, place)
        elif place.replaces:
            self.add(Action.CLEAR_NATIVE, POD, holder, place)
        elif role.template and role.fields:
            own, discard, _ = project(holder, role.template, place)
            if discard is not None or (role.fields.is_lone_container and discards(own)):
                self.clear_pod(own if discard is None else discard)
        if not removes(holder):
            self.add(Action.MERGE, HOLDER, holder, place)
            self.template(role.pod_in(holder))

    def role_fields(self, native: Node) -> None:
        """What `roles.ROLE` says besides `pod`, `container` and `wrapper`."""
        role = self.site.role
        if not self.site.has_holder:
            self.template(native if role.fields is None else ABSENT)
        elif role.shorthand and (key := role.shorthand[0]) in native.fields:
            self.holder(_without(native, frozenset([key])))
            # The pod lies inside these fields, but `job: null` is not meant to discard it.
            path, fields = role.shorthand[1], native[key]
            if fields.is_set and type(fields) is not Map:
                self.findings.append(codes.WRONG_TYPE.error(fields, f"`{key}` takes a mapping, not {describe(fields)}"))
                return
            rest = _with(ABSENT, path, _with(fields, role.template[len(path) :], ABSENT))
            self.add(Action.MERGE, HOLDER, rest, self.root.follow(self.site.holder))
            self.template(fields.at(*role.template[len(path) :]))
        else:
            self.holder(native)

    def template(self, template: Node) -> None:
        if not says_something(template):
            return
        spec = template["spec"]
        for node, place in ((template, self.place), (spec, self.place.child("spec"))):
            if discards(node) or (node.is_set and place.replaces):
                self.clear_containers(node)
        rest = without(spec, _CONTAINER_LISTS)
        if rest is not spec:
            template = with_field(template, ["spec"], rest if rest.fields else ABSENT)
        if template.fields or type(template) is not Map:
            self.add(Action.MERGE, POD, template, self.place)
        self.containers(spec, has_stand_ins=False)

    def clear_containers(self, cause: Node) -> None:
        for key in DEFAULT_CONTAINER_NAMES:
            self.add(Action.CLEAR_LIST, (key, ""), cause, self.place)

    def styling(self, styling: Styling, takes_wrapper: bool = True) -> None:
        if styling.pod is not ABSENT:
            edits, findings = _pod_edits(styling.pod, self.site, self.root, self.is_specific)
            self.edits += edits
            self.findings += findings
        if styling.container is not ABSENT:
            self.main(styling.container)
        if takes_wrapper and styling.wrapper is not ABSENT and self.may_set("wrapper"):
            self.add(Action.MERGE, WRAPPER, styling.wrapper, self.root.child(WRAPPER_RULES))
        if styling.native.fields:
            self.role_fields(styling.native)

    def clear_pod(self, cause: Node) -> None:
        self.clear_containers(cause)
        # A Pod's own metadata is more than what `pod.metadata` gave it.
        keys = ("spec", "metadata") if self.site.template or self.site.role.fields else ("spec",)
        self.add(Action.MERGE, POD, Map(dict.fromkeys(keys, Null(cause.origin)), cause.origin), self.place)

    def pod(self, pod: Node) -> None:
        if discards(pod) or (pod.is_set and self.place.child("spec").replaces):
            self.clear_pod(pod)
        if pod.is_set and not removes(pod):
            self.add(Action.MERGE, POD, _as_template(pod), self.place)
            self.containers(pod, has_stand_ins=True)

    def may_set(self, key: str) -> bool:
        return self.is_specific or key not in self.site.role.reserved

    def main(self, container: Node, name: Node = ABSENT) -> None:
        if self.site.role.reserved and not self.is_specific:
            container = _without(container, self.site.role.reserved)
        self.add(
            Action.MERGE,
            ("containers", self.site.main),
            container,
            _container_place(self.place, "containers", self.site.main),
            name,
        )

    def containers(self, spec: Node, has_stand_ins: bool) -> None:
        for key in DEFAULT_CONTAINER_NAMES:
            if (items := spec[key]) is ABSENT:
                continue
            place = self.place.child("spec").child(key)
            if discards(items) or (items.is_set and place.replaces):
                self.add(Action.CLEAR_LIST, (key, ""), items, place)
            if items.is_set and type(items) is not Seq:
                self.findings.append(codes.WRONG_TYPE.error(items, f"`{key}` takes a list, not {describe(items)}"))
            elif items.is_set and not items.items:
                self.add(Action.MERGE, POD, node_of({"spec": {key: items}}, items.origin), self.place)
                self.add(Action.DELETE, (key, ""), items, place)
            self._items(key, items, has_stand_ins)

    def _items(self, key: str, items: Node, has_stand_ins: bool) -> None:
        named: dict[str, Node] = {}
        for item in items.items:
            name = item["name"].text
            if not item.is_set or is_replace_marker(item):
                continue
            if type(item) is not Map:
                self.findings.append(
                    codes.WRONG_TYPE.error(item, f"a container must be a mapping, not {describe(item)}")
                )
            elif directive(item) == "delete":
                self._delete(key, item, has_stand_ins)
            elif not name and (faults := unkeyed(item, ["name"])):
                self.findings += faults
            elif named.setdefault(name, item) is not item:
                self.findings.append(repeated(item, named[name], ["name"])._replace(severity="error"))
        if has_stand_ins and (default := named.pop(DEFAULT_CONTAINER_NAMES[key], None)):
            self.add(Action.MERGE, DEFAULTS[key], _unnamed(default), _container_place(self.place, key, ""))
            if key == "containers":
                self.main(_unnamed(default))
        for name, item in named.items():
            if has_stand_ins and key == "containers" and name == "primary":
                self.main(_unnamed(item))
            elif not self.is_native and key == "containers" and name == self.site.main and self.site.role.counts:
                self.main(_unnamed(item), item["name"])  # these roles share a name, so it singles none of them out
            elif not (has_stand_ins and name == "primary-init"):
                self.add(
                    Action.MERGE, (key, name), _unnamed(item), _container_place(self.place, key, name), item["name"]
                )

    def _delete(self, key: str, item: Node, has_stand_ins: bool) -> None:
        if has_stand_ins and item["name"].text in ("primary", DEFAULT_CONTAINER_NAMES[key]):
            name = self.site.main if item["name"].text == "primary" else DEFAULTS[key][1]
            item = with_field(item, ["name"], node_of(name, item.origin))
        if len(item.fields) == 1:
            self.findings.append(
                codes.MISSING_FIELD.error(
                    item, "this `$patch: delete` names no container", help="add the container's `name`"
                )
            )
        else:
            self.add(Action.DELETE, (key, ""), item, _container_place(self.place, key, ""))


@memoize
def _container_place(template: Place, key: str, name: str) -> Place:
    return template.follow(("spec", key, Match("name", name)))
