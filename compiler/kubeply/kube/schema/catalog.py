"""Which kinds exist, in which releases, and which known release stands for the version that a cluster states."""

from __future__ import annotations

import re
from functools import cache

from msgspec import Struct

from kubeply.core.versions import Version, show_version
from kubeply.kube.schema.tables import KUBERNETES, table, version_of
from kubeply.kube.target import NEWEST, Target

OLDEST_KUBERNETES: Version = (1, 25)
NEWEST_KUBERNETES: Version = (1, 37)


class Api(Struct, frozen=True):
    """A kind at one `apiVersion`."""

    api_version: str
    kind: str
    owner: str  # `kubernetes` or an operator
    type_id: str  # empty for one that was gone before the oldest known version
    is_namespaced: bool
    since: Version
    removed: Version | None
    is_off: bool  # an alpha or beta API that a cluster serves only if told to

    def is_in(self, version: Version) -> bool:
        return self.since <= version and (self.removed is None or version < self.removed)


@cache
def find_api(api_version: str, kind: str) -> Api | None:
    facts = table("index")["kinds"].get(api_version, {}).get(kind)
    if facts is None:
        return None
    return Api(
        api_version,
        kind,
        facts.get("operator", KUBERNETES),
        facts.get("type", ""),
        "cluster" not in facts,
        version_of(facts.get("since", "")),
        version_of(facts["removed"]) if "removed" in facts else None,
        "off" in facts,
    )


def api_for(api_version: str, kind: str, target: Target) -> Api | None:
    target.catalogue.operators_of(api_version.rpartition("/")[0])  # their embedded documents are part of their types
    return find_api(api_version, kind)


def title_of(owner: str) -> str:
    """Kubernetes or an operator, as messages name it."""
    return "Kubernetes" if owner == KUBERNETES else str(table("index")["titles"].get(owner, owner))


def is_filled_in(operator: str, type_name: str, key: str) -> bool:
    """Whether the operator gives this required field a value before anything asks for one."""
    return f"{type_name}.{key}" in table(operator).get("filled in", ())


def respells_quantities(operator: str) -> bool:
    """Whether its webhook makes text of a quantity such as `0.1`, which a CRD would refuse."""
    return "respells quantities" in table(operator)


def holds_partial_pods(group: str) -> bool:
    """Whether the pod templates in this group's objects are only parts, which something else completes."""
    return group in table("scopes")["partial pods"]


def is_shared_group(group: str) -> bool:
    """Whether an operator's API group has kinds that the tables lack: its own, or other projects'."""
    return group in table("scopes")["shared groups"]


@cache
def every_api() -> tuple[Api, ...]:
    """The one to prefer comes first: current before removed, stable before beta before alpha, new before old."""
    found = (find_api(version, kind) for version, kinds in table("index")["kinds"].items() for kind in kinds)
    return tuple(sorted(filter(None, found), key=_preference))


def _preference(api: Api) -> tuple[bool, bool, int, bool, list[int]]:
    group, _, version = api.api_version.rpartition("/")
    stage = 2 if "alpha" in version else 1 if "beta" in version else 0
    return api.removed is not None, api.is_off, stage, bool(group), [-int(n) for n in re.findall("[0-9]+", version)]


@cache
def known_kinds() -> dict[str, str]:
    """Each kind's name, with the `apiVersion` to prefer for it."""
    return {api.kind: api.api_version for api in reversed(every_api())}


def is_cluster_scoped(group: str, kind: str) -> bool:
    """For a kind at an `apiVersion` that kubeply does not know."""
    return kind in table("scopes")["cluster"].get(group, ()) or any(
        not api.is_namespaced for api in every_api() if api.kind == kind and api.api_version.rpartition("/")[0] == group
    )


@cache
def releases(owner: str) -> tuple[Version, ...]:
    """The known releases of Kubernetes or of an operator, oldest first."""
    if owner == KUBERNETES:
        return tuple((1, minor) for minor in range(OLDEST_KUBERNETES[1], NEWEST_KUBERNETES[1] + 1))
    return tuple(map(version_of, table("index")["operators"].get(owner, ())))


def newest_release(operator: str) -> Version | None:
    """None for an operator whose kinds kubeply has no tables of."""
    return max(releases(operator), default=None)


def is_newer_than_known(owner: str, version: Version) -> bool:
    newest = newest_release(owner)
    return newest is not None and version[0] != NEWEST[0] and version[:2] > newest[:2]


def is_older_than_known(owner: str, version: Version) -> bool:
    """Argo CD's tables are of one release, but its checks follow the older ones too."""
    known = releases(owner)
    return bool(known) and owner != "argo-cd" and version[:2] < known[0][:2]


@cache
def pod_api(operator: str, release: Version) -> Version | None:
    """The Kubernetes version whose pod schema is spelt out in the CRDs of a known release."""
    embeds = table(operator)["embeds"].get(show_version(release))
    return version_of(embeds) if embeds else None


@cache
def nearest_release(owner: str, version: Version) -> Version:
    """The latest known release of the same minor that is no newer, or else the closest. `1.9` is the last `1.9.x`."""
    known = releases(owner)
    stated = (*version, NEWEST[0])[:3]
    if same_minor := [release for release in known if release[:2] == stated[:2]]:
        return max((release for release in same_minor if release <= stated), default=same_minor[0])
    return max((release for release in known if release <= stated), default=known[0])
