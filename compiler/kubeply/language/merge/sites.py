"""Where an object's pods stand, and where a FIELD, written as in a layer, is to be found in the object."""

from __future__ import annotations

from kubeply.core.fields import Match, Path
from kubeply.core.memory import memoize
from kubeply.kube.kinds import ANY_NAME, Role
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.merge.table import Pending, Place, place_of

# The key under which an object that only describes a pod holds it until it is finished.
IMPLIED_POD = "(pod)"
# A wrapper stands in no object, so its merge rules are kept under this key.
WRAPPER_KEY = "(wrapper)"
DEFAULT_CONTAINER_NAMES = {"containers": "default", "initContainers": "default-init"}
POD_ROOTS = ("pod", "container", "wrapper", "roles")


class Site:
    """One pod's position. Sites hash by identity, and `site_of` gives equal ones the same."""

    __slots__ = ("borrows", "group", "has_holder", "holder", "main", "role", "stands_for", "template")

    def __init__(self, role: Role, group: str, main: str, template: Path | None, borrows: Path, stands_for: str):
        self.role = role
        self.group = group
        self.main = main
        self.borrows = borrows  # another role's template, whose native fields lie below this one's
        self.stands_for = stands_for  # a role with no template of its own, whose pods are made from this one
        item = Match(role.name_key, role.name) if role.name_key else Match(role.group_key, group)
        self.holder: Path = (*role.holder, item) if item.key else role.holder
        self.template: Path = self.holder + role.template if template is None else template
        self.has_holder = bool(role.holder and role.template)  # native fields that are not the pod's own

    def __str__(self) -> str:
        return f"{self.role.name} {self.group}" if self.group not in ("", self.role.name) else self.role.name


NO_ROLE = Role("", (), (), "")


@memoize
def site_of(
    role: Role, group: str, main: str, template: Path | None = None, borrows: Path = (), stands_for: str = ""
) -> Site:
    return Site(role, group, main, template, borrows, stands_for)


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


@memoize
def pod_paths(field: Path, site: Site, main: str) -> tuple[Path, ...]:
    """Where a field lies in the object, for one of its pods. `pod.containers[*]` takes in init containers."""
    match narrowed(field, site):
        case ("roles", *rest):
            return ((*site.holder, *rest),)
        case ("container", *rest) | ("pod", "containers", Match("name", "primary"), *rest):
            return ((*site.template, "spec", "containers", Match("name", main), *rest),)
        case ("pod", "containers", None, *rest):
            return tuple((*site.template, "spec", key, None, *rest) for key in DEFAULT_CONTAINER_NAMES)
        case ("pod", str(key), Match("name", name), *rest) if DEFAULT_CONTAINER_NAMES.get(key) == name:
            return ((*site.template, "spec", key, None, *rest),)
        case ("pod", "metadata", *rest):
            return ((*site.template, "metadata", *rest),)
        case ("pod", *rest):
            return ((*site.template, "spec", *rest),)
    return ()


def _object_rules(rules: tuple[Rule, ...], site: Site | None) -> Pending:
    pending = []
    for rule in rules:
        if rule.path[0] in ("spec", "metadata"):
            pending.append((rule.path, rule))
        elif rule.path[0] == "objects" and rule.path[1:2] == (None,):
            pending.append((rule.path[2:], rule))
        elif site and narrowed(rule.path, site) == ("wrapper",):
            pending.append(((WRAPPER_KEY,), rule))
        elif site:
            pending += ((path, rule) for path in pod_paths(rule.path, site, site.main))
    return tuple(pending)


@memoize
def object_place(type: Type, rules: tuple[Rule, ...], site: Site | None = None) -> Place:
    return place_of(type, _object_rules(rules, site))


@memoize
def template_place(root: Place, site: Site) -> Place:
    """A pod merges as a pod even where no schema describes the object round it."""
    place = root.follow(site.template)
    return place_of(named_type("PodTemplateSpec"), place.pending) if place.type is ANY else place
