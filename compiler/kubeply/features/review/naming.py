"""Names a path in a manifest as a layer would write it."""

from __future__ import annotations

from typing import NamedTuple

from kubeply.core.fields import Match, Path, show_field
from kubeply.core.memory import memoize
from kubeply.language.merge.history import pod_at
from kubeply.language.merge.objects import Draft
from kubeply.language.merge.sites import Site
from kubeply.language.merge.spreading import implied_path
from kubeply.language.merge.updates import PodPaths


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
    if paths := draft.kind.trait(PodPaths):
        names = _of_implied_pod(paths.in_pod(path), draft.kind.implied_main)
    elif path[0] == "spec" and (pod := pod_at(draft, path)):
        inner = implied_path(draft, path)
        pod = pod_at(draft, inner) or pod
        names = _of_pod(inner, pod.site, pod.main["name"].text)
        if len(draft.pods) == 1 and not names.in_any_pod.startswith("roles"):
            names = Names(names.in_any_pod, names.in_any_pod, *names[2:])
    if draft.is_workload:
        return names or _of_object(path)
    exact = show_field(("objects", Match("name", draft.identity["metadata"]["name"].text), *path))
    return Names(exact, exact, *(names or _of_object(("objects", None, *path)))[2:])


_of_object = memoize(_only)


@memoize
def _of_pod(path: Path, site: Site, main: str) -> Names:
    role: Path = ("roles", site.role.name) if site.role.name else ()
    group = (*role, "groups", site.group) if site.group not in ("", site.role.name) else role
    if path[: len(site.template)] == site.template and path[len(site.template) :]:
        field, widest = _in_template(path[len(site.template) :], main)
        return Names(*map(show_field, ((*group, *field), (*role, *field), field, widest)))
    if not role:
        return _only(path)
    rest = site.role.written_path(path[len(site.holder) :])
    every = ("roles", None, *rest)
    return Names(*map(show_field, ((*group, *rest), (*role, *rest), every, every)))


def _in_template(path: Path, main: str) -> tuple[Path, Path]:
    field = ("pod", *path[path[0] == "spec" :])
    if field[1:2] not in (("containers",), ("initContainers",)) or not field[3:]:
        return field, field
    is_main = field[1:3] == ("containers", Match("name", main))
    return ("container", *field[3:]) if is_main else field, ("pod", "containers", None, *field[3:])


@memoize
def _of_implied_pod(inner: Path, main: str) -> Names | None:
    if not inner:
        return None
    field, widest = map(show_field, _in_template(inner, main))
    return Names(field, field, field, widest)
