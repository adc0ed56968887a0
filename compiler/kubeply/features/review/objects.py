"""Compares one task's objects on one cluster with what they were. It runs in the workers, where origins are at hand."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubeply.build.golden import Slot
from kubeply.core.memory import shared
from kubeply.core.nodes import Node
from kubeply.features.review.capacity import Demand
from kubeply.features.review.causes import Causes, line_in_text
from kubeply.features.review.immutable import refusal_of
from kubeply.features.review.model import Cause, Reached
from kubeply.features.review.naming import Names, names_of
from kubeply.kube.kinds import Kind
from kubeply.kube.objects import ObjectId
from kubeply.language.finish import Finished
from kubeply.language.merge.differences import BY_MEANING, SHUFFLED, Comparing, Difference, differences
from kubeply.language.merge.table import place_of
from kubeply.language.rules.subjects import Outcome

_NO_FIELD = Names("", "", "", "")
_NEW_RUN = "set a new `workloadName`, which starts a new run and leaves the old one to be pruned"
_NEW_OBJECT = "give it a new name, or delete it by hand before the sync"
# What steers a run that is under way, or its cleaning up, and so is not edited in the hope of another.
_STEERS_A_RUN = frozenset(
    {"suspend", "parallelism", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished", "cleanPodPolicy"}
    | {"shutdownAfterJobFinishes", "deletionPolicy", "deletionStrategy"}
)


class Sighting(NamedTuple):
    """A change as one object has it. Values are JSON text, which is empty where they are secret."""

    action: str
    names: Names
    old: str
    new: str
    cause: Cause | None
    via: tuple[Cause, ...] = ()


class Danger(NamedTuple):
    code: str
    message: str
    help: str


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
    is_rewritten: bool = False
    is_unreadable: bool = False

    def lose(self, former: Former, cause: Cause | None, why: str = "", is_replaced: bool = False) -> None:
        """Notes that an object leaves the cluster's folder."""
        reached = _reached(former.slot, former.manifest)
        if not is_replaced:
            self.sightings.append((Sighting("deleted", _NO_FIELD, "null", "null", cause), reached))
        if not former.slot.is_manual and "Prune=false" not in _sync_options(former.manifest):
            message = why or "these leave `golden/`, so a sync that prunes will delete them, running or not"
            self.dangers.append((Danger("pruned", message, ""), reached))


def identity_of(manifest: Node) -> ObjectId:
    identity = ObjectId.of(manifest)
    return identity if identity.name else identity._replace(name=manifest["metadata"]["generateName"].text)


def _reached(slot: Slot, manifest: Node) -> Reached:
    return Reached(slot.cluster, slot.task, identity_of(manifest), slot.is_manual)


def _sync_options(manifest: Node) -> list[str]:
    options = manifest.at("metadata", "annotations", "argocd.argoproj.io/sync-options").text
    return options.replace(" ", "").split(",")


@shared
def _as_json(node: Node) -> str:
    return json.dumps(node.plain(), sort_keys=True)


class TaskComparer:
    def __init__(self, comparison: Comparison, outcome: Outcome, causes: Causes) -> None:
        self.found = comparison
        self.slot = comparison.slot
        self.outcome = outcome
        self.plan = outcome.plan
        self.causes = causes
        self.config_maps = {hashed: name for name, hashed in outcome.renames.items()}
        self.renamed: set[tuple[str, str]] = set()  # generated ConfigMaps, whose references only follow them

    def compare(self, formers: Mapping[ObjectId, Former]) -> None:
        unmatched = dict(formers)
        pairs = [(each, unmatched.pop(identity_of(each.manifest), None)) for each in self.outcome.objects]
        self.found.left += [identity for identity, former in unmatched.items() if not former.slot.is_manual]
        for index, (finished, former) in enumerate(pairs):
            if former is None:
                self.found.came += [] if self.slot.is_manual else [identity_of(finished.manifest)]
                pairs[index] = finished, self._predecessor(finished, unmatched)
        for finished, former in pairs:
            if former is None:
                self._created(finished)
            else:
                self._kept(former, finished)
        for identity, former in unmatched.items():
            self.found.lose(former, self.causes.in_layers(self.plan, frozenset([identity.kind, identity.name])))

    def _config_map(self, identity: ObjectId) -> str:
        return self.config_maps.get(identity.name, "") if identity.kind == "ConfigMap" else ""

    def _predecessor(self, finished: Finished, unmatched: dict[ObjectId, Former]) -> Former | None:
        """The object that this one replaces under another name or namespace."""
        new = identity_of(finished.manifest)
        alike = [old for old in unmatched if old[:2] == new[:2]]
        if name := self._config_map(new):
            alike = [old for old in alike if re.fullmatch(rf".+-{re.escape(name)}-[0-9a-f]+", old.name)]
            alike.sort(key=lambda old: abs(len(old.name) - len(new.name)))
            self.renamed.update((old.name, new.name) for old in alike[:1])
        elif not finished.draft.is_workload or alike[1:]:
            alike = [old for old in alike if old.name == new.name]
        return unmatched.pop(alike[0]) if alike else None

    def _created(self, finished: Finished) -> None:
        origin = self.plan.task.origin if finished.draft.is_workload else finished.draft.identity.origin
        cause = None if origin.source.is_shipped else Cause(origin.source.name, origin.line)
        if self.found.old_path is None:
            cause = self.causes.of_new_task(self.plan) or cause
        sighting = Sighting("created", _NO_FIELD, "null", "null", cause)
        self.found.sightings.append((sighting, _reached(self.slot, finished.manifest)))

    def _kept(self, former: Former, finished: Finished) -> None:
        old, new = former.manifest, finished.manifest
        reached = _reached(self.slot, new)
        how = finished.draft.kind.trait(Comparing) or BY_MEANING
        found = differences(old, new, place_of(finished.draft.type), how)
        sightings = [self._sighting(finished, reached.object, each) for each in found]
        self.found.sightings += [(sighting, reached) for sighting in dict.fromkeys(sightings) if sighting]
        if former.slot != self.slot:
            self._moved(former, reached)
        if former.slot.is_manual:
            return
        if self.slot.is_manual:
            self.found.lose(former, None, "their task becomes manual, so a sync that prunes will delete these", True)
        elif identity_of(old) != reached.object:
            why = "these get a new name or namespace, so a sync that prunes will delete the old ones"
            self.found.lose(former, None, why, is_replaced=True)
        elif found:
            self.found.dangers += [(danger, reached) for danger in self._dangers(old, finished, found)]

    def _moved(self, former: Former, reached: Reached) -> None:
        was, now = former.slot, self.slot
        paths = (
            json.dumps(each.folder if was.task == now.task else f"{each.folder}/{each.task}.yaml")
            for each in (was, now)
        )
        cause = self.causes.of_key(self.plan, "manual" if was.is_manual != now.is_manual else "folder")
        self.found.sightings.append((Sighting("moved", _NO_FIELD, next(paths), next(paths), cause), reached))
        if was.folder != now.folder and not was.is_manual and not now.is_manual:
            message = "these move to another Application, and the old one will delete them if it prunes first"
            self.found.dangers.append((Danger("moved", message, "sync the new Application first"), reached))

    def _sighting(self, finished: Finished, identity: ObjectId, difference: Difference) -> Sighting | None:
        action, path, old, new, _ = difference
        if action == SHUFFLED or (self.renamed and (old.text, new.text) in self.renamed):
            return None
        config_map = self._config_map(identity)
        cause, via = self.causes.of_difference(self.plan, finished.draft, difference)
        if cause and "\n" in new.text:
            cause = line_in_text(cause, old, new)
        if config_map and new.is_set and str(path[-1]) in new.origin.source.line(new.origin.line).partition(":")[2]:
            cause = self.causes.of_file(str(path[-1])) or cause
        names = names_of(finished.draft, path, config_map)
        # An annotation may hold a copy of the whole Secret.
        if identity.kind == "Secret" and (path[0] in ("data", "stringData") or path[1:2] == ("annotations",)):
            return Sighting(action, names, "", "", cause, via)
        return Sighting(action, names, _as_json(old), _as_json(new), cause, via)

    def _dangers(self, old: Node, finished: Finished, found: Sequence[Difference]) -> list[Danger]:
        new, target = finished.manifest, self.plan.cluster.target
        if "argocd.argoproj.io/hook" in new["metadata"]["annotations"]:
            return []  # it is made afresh at every sync
        if "annotations" in new["metadata"].fields or "annotations" in old["metadata"].fields:
            # Argo CD honours the options of the live object too.
            options = {*_sync_options(old), *_sync_options(new)}
            if {"Replace=true", "Force=true"} <= options:
                message = "`Replace=true` with `Force=true` makes Argo CD delete an edited object and create it again"
                return [Danger("recreated", message, "wait until any run of it has ended")]
        is_run = _runs_once(new, finished.draft.kind)
        help = _NEW_RUN if is_run and finished.draft.is_workload else _NEW_OBJECT
        refusals = dict.fromkeys(refusal_of(old, new, each, target) for each in found)
        dangers = [Danger("immutable", refusal, help) for refusal in refusals if refusal]
        if is_run and not _is_suspended(old) and any(map(_alters_the_run, found)):
            dangers.append(Danger("no-rerun", "a job that has already started will not rerun with these edits", help))
        return dangers


def _runs_once(manifest: Node, kind: Kind) -> bool:
    if kind.name == "Pod":
        return manifest["spec"]["restartPolicy"].text in ("Never", "OnFailure")
    return kind.is_batch and kind.name != "CronJob"


def _is_suspended(manifest: Node) -> bool:
    return bool(manifest["spec"]["suspend"] or manifest["spec"]["runPolicy"]["suspend"])


def _alters_the_run(difference: Difference) -> bool:
    path = difference.path
    own = path[2:3] if path[1:2] == ("runPolicy",) else path[1:2]
    return path[0] == "spec" and difference.action != SHUFFLED and _STEERS_A_RUN.isdisjoint(own)
