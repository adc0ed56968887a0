"""Names a path in a manifest as a layer would write it."""

from __future__ import annotations

from typing import NamedTuple

from kubeply.core.fields import Match, Path, show_field
from kubeply.core.memory import memoize
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import holder_at, locate
from kubeply.language.merge.sites import Site, as_styling


class Names(NamedTuple):
    """One field, from the narrowest name to the widest. A change takes the first that fits all that it reaches."""

    in_group: str
    in_role: str
    in_any_pod: str
    in_any_container: str


def _only(path: Path) -> Names:
    return Names(*[show_field(path)] * 4)


def names_of(draft: Draft, path: Path, config_map: str = "") -> Names:
    """`config_map` is the name under `configMaps` of an object that is made from there."""
    if path[:2] in (("metadata", "labels"), ("metadata", "namespace")):
        return _of_object(path)
    if config_map:
        return _of_object(("configMaps", config_map, *path))
    if path[:2] == ("metadata", "name"):
        return _of_object(("workloadName",))
    names = None
    if path[0] == "spec" and (found := locate(draft, path)) and found[1]:
        names = _of_template(found[1], found[0].site, found[0].main["name"].text)
    elif path[0] == "spec" and (pod := holder_at(draft, path)):
        names = _of_holder(path[len(pod.site.holder) :], pod.site)
    if names and len(draft.pods) == 1 and not names.in_any_pod.startswith("roles"):
        names = Names(names.in_any_pod, names.in_any_pod, *names[2:])
    if draft.is_workload:
        return names or _of_object(path)
    exact = show_field(("objects", Match("name", draft.identity["metadata"]["name"].text), *path))
    return Names(exact, exact, *(names or _of_object(("objects", None, *path)))[2:])


_of_object = memoize(_only)


def _role_and_group(site: Site) -> tuple[Path, Path]:
    role: Path = ("roles", site.role.name) if site.role.name else ()
    return role, (*role, "groups", site.group) if site.group not in ("", site.role.name) else role


@memoize
def _of_template(path: Path, site: Site, main: str) -> Names:
    (role, group), field = _role_and_group(site), as_styling(path, main)
    is_in_container = path[1:2] in (("containers",), ("initContainers",)) and path[3:]
    widest = ("pod", "containers", None, *path[3:]) if is_in_container else field
    return Names(*map(show_field, ((*group, *field), (*role, *field), field, widest)))


@memoize
def _of_holder(path: Path, site: Site) -> Names:
    (role, group), rest = _role_and_group(site), site.role.written_path(path)
    every = ("roles", None, *rest)
    return Names(*map(show_field, ((*group, *rest), (*role, *rest), every, every)))
