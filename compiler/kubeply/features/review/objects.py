"""Compares one task's objects on one cluster with what they were. It runs in the workers, where origins are at hand."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubeply.core.nodes import Node
from kubeply.driver.golden import Slot
from kubeply.features.review.capacity import Demand
from kubeply.features.review.causes import Causes, as_json, line_in_text
from kubeply.features.review.dangers import Danger, dangers_of, sync_options
from kubeply.features.review.model import Cause, Reached
from kubeply.features.review.naming import Names, names_of
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target
from kubeply.language.finish import Finished
from kubeply.language.merge.differences import BY_MEANING, SHUFFLED, Comparing, Difference, differences
from kubeply.language.merge.table import place_of
from kubeply.language.rules.subjects import Outcome

NO_FIELD = Names("", "", "", "")


class Sighting(NamedTuple):
    """A change as one object has it. Values are JSON text, which is empty where they are secret."""

    action: str
    names: Names
    old: str
    new: str
    cause: Cause | None
    via: tuple[Cause, ...] = ()


class Former(NamedTuple):
    """An object of the baseline."""

    slot: Slot
    manifest: Node


@dataclass
class Comparison:
    """What became of one golden file."""

    slot: Slot
    old_path: str | None = None
    objects: Sequence[ObjectId] = ()
    sightings: list[tuple[Sighting, Reached]] = field(default_factory=list)
    dangers: list[tuple[Danger, Reached]] = field(default_factory=list)
    left: list[ObjectId] = field(default_factory=list)  # synced objects that are no longer in this file
    came: list[ObjectId] = field(default_factory=list)
    old_demand: Demand = field(default_factory=dict)
    new_demand: Demand = field(default_factory=dict)
    uncounted: list[tuple[str, Reached]] = field(default_factory=list)  # what the demands leave out, and why
    is_rewritten: bool = False
    is_unreadable: bool = False

    def note_uncounted(self, slot: Slot, objects: Sequence[tuple[Node, str]]) -> None:
        self.uncounted += [(why, reached_by(slot, manifest)) for manifest, why in objects]

    def lose(
        self, former: Former, target: Target, cause: Cause | None, why: str = "", is_replaced: bool = False
    ) -> None:
        """Notes that an object leaves the cluster's folder."""
        reached = reached_by(former.slot, former.manifest)
        if not is_replaced:
            self.sightings.append((Sighting("deleted", NO_FIELD, "null", "null", cause), reached))
        if not former.slot.is_manual and "Prune=false" not in sync_options(former.manifest, target):
            message = why or "these leave `golden/`, so a sync that prunes will delete them, running or not"
            self.dangers.append((Danger("pruned", message, ""), reached))


def identity_of(manifest: Node) -> ObjectId:
    identity = ObjectId.of(manifest)
    return identity if identity.name else identity._replace(name=manifest["metadata"]["generateName"].text)


def reached_by(slot: Slot, manifest: Node) -> Reached:
    return Reached(slot.cluster, slot.task, identity_of(manifest), slot.is_manual)


def differences_of(old: Node, finished: Finished) -> Sequence[Difference]:
    how = finished.draft.kind.trait(Comparing) or BY_MEANING
    return differences(old, finished.manifest, place_of(finished.draft.type), how)


class Pairing:
    """Each of a task's objects beside the one that it follows, if any. `unmatched` are followed by none."""

    def __init__(self, outcome: Outcome, formers: Mapping[ObjectId, Former]) -> None:
        self._config_maps = {hashed: name for name, hashed in outcome.renames.items()}
        self._renamed: set[tuple[str, str]] = set()  # generated ConfigMaps, whose references only follow them
        self.unmatched = dict(formers)
        same = [(each, self.unmatched.pop(identity_of(each.manifest), None)) for each in outcome.objects]
        self.pairs = [(each, former or self._predecessor(each)) for each, former in same]

    def config_map(self, finished: Finished) -> str:
        """Its name under `configMaps`, if it is made from there."""
        identity = identity_of(finished.manifest)
        return self._config_maps.get(identity.name, "") if identity.kind == "ConfigMap" else ""

    def _predecessor(self, finished: Finished) -> Former | None:
        """The object that this one replaces under another name or namespace."""
        new = identity_of(finished.manifest)
        alike = [old for old in self.unmatched if old[:2] == new[:2]]
        if name := self.config_map(finished):
            alike = [old for old in alike if re.fullmatch(rf".+-{re.escape(name)}-[0-9a-f]+", old.name)]
            alike.sort(key=lambda old: abs(len(old.name) - len(new.name)))
            self._renamed.update((old.name, new.name) for old in alike[:1])
        elif not finished.draft.is_workload or alike[1:]:
            alike = [old for old in alike if old.name == new.name]
        return self.unmatched.pop(alike[0]) if alike else None

    def counts(self, difference: Difference) -> bool:
        return difference.action != SHUFFLED and (difference.old.text, difference.new.text) not in self._renamed

    def sighting(self, finished: Finished, found: Difference, cause: Cause | None, via: tuple[Cause, ...]) -> Sighting:
        action, path, old, new, _ = found
        names = names_of(finished.draft, path, self.config_map(finished))
        # An annotation may hold a copy of the whole Secret.
        is_data = path[0] in ("data", "stringData") or path[1:2] == ("annotations",)
        if is_data and finished.manifest["kind"].text == "Secret":
            return Sighting(action, names, "", "", cause, via)
        return Sighting(action, names, as_json(old), as_json(new), cause, via)


class TaskComparer:
    def __init__(
        self, comparison: Comparison, outcome: Outcome, causes: Causes, formers: Mapping[ObjectId, Former]
    ) -> None:
        self.found = comparison
        self.slot = comparison.slot
        self.plan = outcome.plan
        self.target = outcome.plan.cluster.target
        self.causes = causes
        self.formers = formers
        self.pairing = Pairing(outcome, formers)

    def compare(self) -> None:
        now = dict.fromkeys(identity_of(finished.manifest) for finished, _ in self.pairing.pairs)
        self.found.left += [key for key, former in self.formers.items() if key not in now and not former.slot.is_manual]
        self.found.came += [key for key in now if key not in self.formers and not self.slot.is_manual]
        for finished, former in self.pairing.pairs:
            if former is None:
                self._created(finished)
            else:
                self._kept(former, finished)
        for identity, former in self.pairing.unmatched.items():
            cause = self.causes.in_layers(self.plan, frozenset([identity.kind, identity.name]))
            self.found.lose(former, self.target, cause)

    def _created(self, finished: Finished) -> None:
        origin = self.plan.task.origin if finished.draft.is_workload else finished.draft.identity.origin
        cause = None if origin.source.is_shipped else Cause(origin.source.name, origin.line)
        if self.found.old_path is None:
            cause = self.causes.of_new_task(self.plan) or cause
        sighting = Sighting("created", NO_FIELD, "null", "null", cause)
        self.found.sightings.append((sighting, reached_by(self.slot, finished.manifest)))

    def _kept(self, former: Former, finished: Finished) -> None:
        old, new = former.manifest, finished.manifest
        reached = reached_by(self.slot, new)
        found = differences_of(old, finished)
        sightings = [self._sighting(finished, each) for each in found if self.pairing.counts(each)]
        self.found.sightings += [(sighting, reached) for sighting in dict.fromkeys(sightings)]
        if former.slot != self.slot:
            self._moved(former, reached)
        if former.slot.is_manual:
            return
        if self.slot.is_manual:
            why = "their task becomes manual, so a sync that prunes will delete these"
            self.found.lose(former, self.target, None, why, is_replaced=True)
        elif identity_of(old) != reached.object:
            why = "these get a new name or namespace, so a sync that prunes will delete the old ones"
            self.found.lose(former, self.target, None, why, is_replaced=True)
        elif found:
            self.found.dangers += [(danger, reached) for danger in dangers_of(old, finished, found, self.target)]

    def _moved(self, former: Former, reached: Reached) -> None:
        was, now = former.slot, self.slot
        paths = (
            json.dumps(each.folder if was.task == now.task else f"{each.folder}/{each.task}.yaml")
            for each in (was, now)
        )
        cause = self.causes.of_key(self.plan, "manual" if was.is_manual != now.is_manual else "folder")
        self.found.sightings.append((Sighting("moved", NO_FIELD, next(paths), next(paths), cause), reached))
        if was.folder != now.folder and not was.is_manual and not now.is_manual:
            message = "these move to another Application, and the old one will delete them if it prunes first"
            self.found.dangers.append((Danger("moved", message, "sync the new Application first"), reached))

    def _sighting(self, finished: Finished, difference: Difference) -> Sighting:
        _, path, old, new, _ = difference
        cause, via = self.causes.of_difference(self.plan, finished.draft, difference)
        if cause and "\n" in new.text:
            cause = line_in_text(cause, old, new)
        is_generated = new.is_set and self.pairing.config_map(finished)
        if is_generated and str(path[-1]) in new.origin.source.line(new.origin.line).partition(":")[2]:
            cause = self.causes.of_file(str(path[-1])) or cause
        return self.pairing.sighting(finished, difference, cause, via)
