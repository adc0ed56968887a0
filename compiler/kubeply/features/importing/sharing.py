"""Moves what several tasks say alike into Profiles."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Generic, TypeVar

from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.lifting import common, leaves, remainder
from kubeply.features.importing.style import layer_text
from kubeply.language.importing import Data

# What makes a task the task that it is stays in it, even where others happen to say the same.
_PERSONAL = frozenset(["replicas", "groups", "schedule", "selector"])
_FEWEST_SHARED_VALUES = 2
_Task = TypeVar("_Task", bound=Bundle)


class Sharing(Generic[_Task]):
    """`holds` says whether tasks with these bodies would still give their manifests."""

    def __init__(self, destination: Destination, holds: Callable[[Mapping[_Task, Data]], bool]) -> None:
        self.destination = destination
        self.holds = holds
        self._profiles: dict[str, tuple[str, str]] = {}  # by name, each one's file and text

    def files_used_by(self, body: Data) -> dict[str, str]:
        return dict(self._profiles[name] for name in body.get("uses", ()))

    def share(self, bundles: Sequence[_Task]) -> None:
        """Gives a Profile to all tasks, then to those of one image, then of one type, if they have enough in common."""
        for key in (_nothing, _image, _type):
            families: dict[Hashable, dict[_Task, Data]] = {}
            for each in bundles:
                if each.body and "type" in each.body:
                    families.setdefault(key(each), {})[each] = each.body
            for family in (family for family in families.values() if len(family) > 1):
                self._share_in(family)
        self._share_config_maps(bundles)

    def _share_in(self, family: dict[_Task, Data]) -> None:
        for lifted in _shared(list(family.values()), self.destination.kinds):
            if self._lift(family, lifted, _family_name(list(family))):
                return

    def _share_config_maps(self, bundles: Sequence[_Task]) -> None:
        """One that several workloads read is still written once."""
        readers: dict[tuple[str, str], list[_Task]] = {}
        for each in bundles:
            for key, config_map in (each.body or {}).get("configMaps", {}).items():
                readers.setdefault((key, json.dumps(config_map, sort_keys=True)), []).append(each)
        for (key, _), family in readers.items():
            if len(bodies := {each: each.body for each in family if each.body}) > 1:
                self._lift(bodies, {"configMaps": {key: bodies[family[0]]["configMaps"][key]}}, key)

    def _lift(self, family: dict[_Task, Data], lifted: Data, wish: str) -> bool:
        destination = self.destination
        wish = destination.in_folder(wish)
        name = destination.free_profile_name(f"{wish}-shared" if wish == destination.profile else wish)
        path = destination.free_path("profiles", name)
        self._profiles[name] = path, layer_text("Profile", name, lifted)
        bodies = {
            each: remainder(body, lifted) | {"uses": [*body.get("uses", []), name]} for each, body in family.items()
        }
        if not self.holds(bodies):
            return False
        destination.claim_profile(name, path)
        for each, body in bodies.items():
            each.body = body
        return True


def _nothing(bundle: Bundle) -> None:
    return None


def _image(bundle: Bundle) -> str:
    return next((pod.main["image"].text for pod in bundle.pods), bundle.name)


def _type(bundle: Bundle) -> str:
    return str((bundle.body or {})["type"])


def _shared(bodies: Sequence[Data], kinds: Kinds) -> Iterator[Data]:
    """What might go into a Profile, the most first. Only tasks of one type can share `spec` and `roles`."""
    general = common([_shareable(body, ("metadata", "container", "pod"), kinds) for body in bodies])
    native = common([_shareable(body, ("spec", "roles"), kinds) for body in bodies], kinds.divisible)
    is_one_type = len({body["type"] for body in bodies}) == 1
    for lifted in [general | native, general] if native and is_one_type else [general]:
        container = lifted.get("container", {})
        incidental = ("name" in container) + ("namespace" in lifted.get("metadata", {}))
        if "image" in container or leaves(lifted) - incidental >= _FEWEST_SHARED_VALUES:
            yield lifted


def _shareable(body: Data, keys: Sequence[str], kinds: Kinds) -> Data:
    def impersonal(data: Data) -> Data:
        return {key: value for key, value in data.items() if key not in _PERSONAL and key not in kinds.personal}

    parts = {key: body[key] for key in keys if isinstance(body.get(key), dict)}
    if "spec" in parts:
        parts["spec"] = impersonal(parts["spec"])
    if "roles" in parts:
        parts["roles"] = {name: rest for name, role in parts["roles"].items() if (rest := impersonal(role))}
    return {key: part for key, part in parts.items() if part}


def _family_name(family: Sequence[Bundle]) -> str:
    """The words that the tasks' names start with, or else their image's name, or their type."""
    columns = zip(*(each.name.split("-") for each in family), strict=False)
    if words := [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]:
        return "-".join(words)
    if len(images := {_image(each) for each in family}) == 1:
        return images.pop().rpartition("/")[2].partition("@")[0].partition(":")[0]
    return types.pop() if len(types := {_type(each) for each in family}) == 1 else "shared"
