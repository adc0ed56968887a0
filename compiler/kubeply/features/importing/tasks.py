"""Finds for each bundle the shortest Task that gives its manifests, and the Profiles that tasks can share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from kubeply.core.diagnostics import Finding
from kubeply.features.importing.bodies import task_body
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.lifting import common, leaves, remainder
from kubeply.features.importing.style import documents_text, layer_text
from kubeply.features.importing.trial import Trial, Verdict
from kubeply.language.importing import Data
from kubeply.language.importing.losses import NOT_IMPORTED

# What makes a task the task that it is stays in it, even where others happen to say the same.
_PERSONAL = frozenset(["replicas", "groups", "schedule", "selector"])
_FEWEST_SHARED_VALUES = 2


class TaskWriter:
    def __init__(self, bundles: Sequence[Bundle], destination: Destination, trial: Trial) -> None:
        self.bundles = bundles
        self.destination = destination
        self.kinds = destination.kinds
        self.trial = trial
        self.paths = {each: destination.free_path("profiles/tasks", each.name) for each in bundles}
        self.copies = {each: destination.free_path("profiles/tasks/_manifests", each.name) for each in bundles}
        self.profiles: dict[str, dict[str, str]] = {}  # by name, each one's file with its text
        self.own_faults: dict[str, set[str]] = {}  # the codes of errors that each task's input has of itself

    def files(self, findings: list[Finding]) -> dict[str, str]:
        self._try_from(findings)
        self._try_types()
        for key in (_nothing, _image, _type):
            self._share(key)
        files: dict[str, str] = {}
        for each in self.bundles:
            files |= self._files_of(each, each.body)
        return files

    def _files_of(self, bundle: Bundle, body: Data | None) -> dict[str, str]:
        files = {}
        if body is None:
            files[self.copies[bundle]] = documents_text(each.plain() for each in bundle.manifests)
            body = {"from": self.copies[bundle].removeprefix("profiles/tasks/")}
        for name in body.get("uses", ()):
            files |= self.profiles[name]
        manual = {"manual": True} if bundle.is_manual else {}
        return files | {self.paths[bundle]: layer_text("Task", bundle.name, body | manual)}

    def _verdicts(self, bodies: dict[Bundle, Any]) -> dict[str, Verdict]:
        files: dict[str, str] = {}
        for each, body in bodies.items():
            files |= self._files_of(each, body)
        return self.trial.run(files, {each.name: each.manifests for each in bodies})

    def _obstacle(self, bundle: Bundle, verdict: Verdict) -> str:
        if errors := [each for each in verdict.errors if each.code not in self.own_faults[bundle.name]]:
            return f"as a layer it would be refused: {errors[0].message}"
        return f"a type would change `{verdict.differences[0]}`" if verdict.differences else ""

    def _try_from(self, findings: list[Finding]) -> None:
        """`from` is the last resort, and shows which faults are the input's own."""
        verdicts = self._verdicts(dict.fromkeys(self.bundles))
        for bundle in self.bundles:
            differences, errors = verdicts[bundle.name]
            self.own_faults[bundle.name] = {each.code for each in errors}
            for difference in differences[:1]:
                message = f"`{difference}` would not come out as it went in, even with `from`"
                note = errors[0].message if errors else ""
                at = difference.wanted if difference.wanted.is_set else bundle.manifests[0]
                findings.append(NOT_IMPORTED.error(at, message, note=note, help="run `kubeply lint` on this file"))

    def _try_types(self) -> None:
        for each in self.bundles:
            each.obstacle = _why_untyped(each, self.kinds)
        pending = [each for each in self.bundles if not each.obstacle]
        for has_conveniences in (True, False):
            bodies = {each: task_body(each, self.kinds, has_conveniences) for each in pending}
            verdicts = self._verdicts(bodies)
            for each, body in bodies.items():
                each.obstacle = self._obstacle(each, verdicts[each.name])
                each.body = None if each.obstacle else body
            pending = [each for each in pending if each.obstacle and each.workload.is_set]

    def _share(self, key: Callable[[Bundle], Hashable]) -> None:
        """Gives a Profile to each set of tasks that agree on `key` and have enough in common."""
        families: dict[Hashable, dict[Bundle, Data]] = {}
        for each in self.bundles:
            if each.body and "type" in each.body:
                families.setdefault(key(each), {})[each] = each.body
        for family in (family for family in families.values() if len(family) > 1):
            for lifted in _shared(list(family.values()), self.kinds):
                name = self.destination.free_profile_name(_family_name(list(family)))
                path = self.destination.free_path("profiles", name)
                self.profiles[name] = {path: layer_text("Profile", name, lifted)}
                bodies = {
                    each: remainder(body, lifted) | {"uses": [*body.get("uses", []), name]}
                    for each, body in family.items()
                }
                verdicts = self._verdicts(bodies)
                if not any(self._obstacle(each, verdicts[each.name]) for each in family):
                    self.destination.claim_profile(name, path)
                    for each, body in bodies.items():
                        each.body = body
                    break


def _why_untyped(bundle: Bundle, kinds: Kinds) -> str:
    if not bundle.workload.is_set:
        return ""
    kind = kinds.of(bundle.workload)
    if not (kind.is_described and kinds.type_of(kind)):
        return f"there is no type `{kind.name}`"
    return "" if "name" in bundle.workload["metadata"] else "a type cannot give `generateName`"


def _nothing(bundle: Bundle) -> None:
    return None


def _image(bundle: Bundle) -> str:
    return next((pod.main["image"].text for pod in bundle.pods), bundle.name)


def _type(bundle: Bundle) -> str:
    return bundle.workload["kind"].text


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
