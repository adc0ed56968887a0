"""Where an object's pods stand, and where a FIELD, written as in a layer, is to be found in the object."""

from __future__ import annotations

from kubeply.core.fields import Match, Path
from kubeply.core.memory import memoize
from kubeply.kube.kinds import ANY_NAME, Role
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.merge.table import Pending, Place, place_of

# A wrapper, and a pod that has no template of its own, stand in no object. Their merge rules are kept under these.
WRAPPER_RULES = "(wrapper)"
_POD_RULES = "(pod)"
DEFAULT_CONTAINER_NAMES = {"containers": "default", "initContainers": "default-init"}
POD_ROOTS = ("pod", "container", "wrapper", "roles")


# What tells a pod from the others of its object: its role, and its group or else its place.
Slot = tuple[Role, str | Path]


class Site:
    """One pod's position. Sites hash by identity, and `site_of` gives equal ones the same."""

    __slots__ = ("borrows", "group", "has_holder", "holder", "main", "role", "slot", "stands_for", "template")

    def __init__(self, role: Role, group: str, main: str, at: Path | None, borrows: Path, stands_for: str):
        """`at` is the path of a pod that was found, where its role does not say."""
        self.role = role
        self.group = group
        self.main = main
        self.slot: Slot = role, group if at is None else at
        self.borrows = borrows  # another role's template, whose native fields lie below this one's
        self.stands_for = stands_for  # a role with no template of its own, whose pods are made from this one
        item = Match(role.name_key, role.name) if role.name_key else Match(role.group_key, group)
        self.holder: Path = at if at is not None else (*role.holder, item) if item.key else role.holder
        self.template: Path = self.holder + role.template  # of the PodTemplateSpec, or of what stands for it
        # Whether it has native fields that are not the pod's own.
        self.has_holder = at is None and bool(role.holder) and (bool(role.template) or role.fields is not None)

    def __str__(self) -> str:
        return f"{self.role.name} {self.group}" if self.group not in ("", self.role.name) else self.role.name

    def locate(self, path: Path, main: str) -> Path | None:
        """Where a path in the object, which may hold `[*]`, leads in the pod's template."""
        fields = self.role.fields
        start = self.template if fields is None else self.holder
        if len(path) < len(start) or any(step not in (own, None) for step, own in zip(path, start, strict=False)):
            return None
        return path[len(start) :] if fields is None else fields.locate(path[len(start) :], main)


@memoize
def site_of(
    role: Role, group: str, main: str, at: Path | None = None, borrows: Path = (), stands_for: str = ""
) -> Site:
    return Site(role, group, main, at, borrows, stands_for)


def narrowed(field: Path, site: Site) -> Path | None:
    """A field without its `roles.ROLE` and `groups.NAME`, if it applies to this pod. Native fields start at `roles`."""
    if field[0] != "roles":
        return field if field[0] in POD_ROOTS else None
    name = site.role.name
    is_meant = field[1:2] in ((), (name,), ("*",), (None,), (site.stands_for or name,))
    if not name or not (is_meant or name == ANY_NAME):
        return None
    rest = field[2:]
    if rest[:1] == ("groups",):
        if not site.group or rest[1:2] not in ((), (site.group,), ("*",), (None,)):
            return None
        rest = rest[2:]
    return rest if rest[:1] in (("pod",), ("container",), ("wrapper",)) else ("roles", *site.role.native_path(rest))


def holder_path(field: Path, site: Site) -> Path | None:
    """Where a field lies among a role's native ones, if it is one of those."""
    inner = narrowed(field, site)
    return inner[1:] if inner and inner[0] == "roles" else None


@memoize
def template_paths(field: Path, site: Site, main: str) -> tuple[Path, ...]:
    """Where a field lies in a pod's template. `pod.containers[*]` takes in init containers."""
    match narrowed(field, site):
        case ("container", *rest) | ("pod", "containers", Match("name", "primary"), *rest):
            return (("spec", "containers", Match("name", main), *rest),)
        case ("pod", "containers", None, *rest):
            return tuple(("spec", key, None, *rest) for key in DEFAULT_CONTAINER_NAMES)
        case ("pod", str(key), Match("name", name), *rest) if DEFAULT_CONTAINER_NAMES.get(key) == name:
            return (("spec", key, None, *rest),)
        case ("pod", "metadata", *rest):
            return (("metadata", *rest),)
        case ("pod", *rest):
            return (("spec", *rest),)
    return ()


def as_styling(path: Path, main: str) -> Path:
    """The reverse of `template_paths`: a path in a template, as it is written under `pod` or `container`."""
    if path[:3] == ("spec", "containers", Match("name", main)) and path[3:]:
        return ("container", *path[3:])
    return ("pod", *path[path[:1] == ("spec",) :])


def _object_rules(rules: tuple[Rule, ...], site: Site | None) -> Pending:
    pending: list[tuple[Path, Rule]] = []
    for rule in rules:
        native: Path | None = None
        if rule.path[0] in ("spec", "metadata"):
            native = rule.path
        elif rule.path[0] == "objects" and rule.path[1:2] == (None,):
            native = rule.path[2:]
        elif site and narrowed(rule.path, site) == ("wrapper",):
            pending.append(((WRAPPER_RULES,), rule))
        elif site and (inner := holder_path(rule.path, site)) is not None:
            native = (*site.holder, *inner)
        elif site:
            start = site.template if site.role.fields is None else (_POD_RULES,)
            pending += (((*start, *path), rule) for path in template_paths(rule.path, site, site.main))
        if native is not None:
            pending.append((native, rule))
            if site and site.role.fields is not None and (inner := site.locate(native, site.main)):
                pending.append(((_POD_RULES, *inner), rule))  # the field is merged there
    return tuple(pending)


@memoize
def object_place(type: Type, rules: tuple[Rule, ...], site: Site | None = None) -> Place:
    return place_of(type, _object_rules(rules, site))


@memoize
def template_place(root: Place, site: Site) -> Place:
    """A pod merges as a pod even where no schema describes the object round it."""
    if site.role.fields is not None:
        return place_of(named_type("PodTemplateSpec"), root.child(_POD_RULES).pending)
    place = root.follow(site.template)
    return place_of(named_type("PodTemplateSpec"), place.pending) if place.type is ANY else place
