"""Compares one task's objects on one cluster with what they were. It runs in the workers, where origins are at hand."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field

from kubeply.core.fields import Match, Path, show_field
from kubeply.core.nodes import ABSENT, Node
from kubeply.driver.golden import Slot
from kubeply.driver.results import Delivery
from kubeply.features.review.capacity import Demand, tally
from kubeply.features.review.causes import Blame, Causes, as_json, cause_at, line_in_text
from kubeply.features.review.crds import crd_dangers, crd_delta, is_crd
from kubeply.features.review.dangers import Danger, dangers_of, is_spared
from kubeply.features.review.model import Cause, Delta, Reached
from kubeply.features.review.naming import Names, names_of
from kubeply.features.review.readers import DATA_KEYS, configs_read_by
from kubeply.features.review.rights import GRANTING, is_pod_privilege, is_rbac, rights_delta
from kubeply.features.review.secrecy import SecretValues, holds_a_secret, is_from_a_secret, is_secret_field
from kubeply.kube.kinds import containers_of
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target
from kubeply.language.argocd import synced_target
from kubeply.language.finish import Finished
from kubeply.language.merge.differences import BY_MEANING, SHUFFLED, Comparing, Difference, differences, is_void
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
    topic: str = ""
    delta: Delta | None = None
    is_upstream: bool = False
    manager: str = ""


class Former(NamedTuple):
    """An object of the baseline."""

    slot: Slot
    manifest: Node
    manager_of: Callable[[Path], str] = lambda path: ""  # of a live object


class Comparison(Struct):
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
    secrets: SecretValues = field(default_factory=SecretValues)
    edited_configs: list[Reached] = field(default_factory=list)  # ConfigMaps and Secrets that keep their names
    reads: list[tuple[ObjectId, Reached]] = field(default_factory=list)  # each of those, with a service that reads it
    restarted: set[ObjectId] = field(default_factory=set)  # the objects all of whose pods will be new
    moved: list[tuple[str, Reached]] = field(default_factory=list)  # each with the folder that it leaves
    delivery: Delivery | None = None
    is_rewritten: bool = False
    is_unreadable: bool = False
    lacks_bearings: bool = False  # it is unchanged and was not compiled, so `note_outcome` has not run

    def note_uncounted(self, slot: Slot, objects: Sequence[tuple[Node, str]]) -> None:
        self.uncounted += [(why, reached_by(slot, manifest)) for manifest, why in objects]

    def note_outcome(self, outcome: Outcome) -> None:
        """What other tasks' changes are judged by, whether or not this one has any."""
        manifests, target = [finished.manifest for finished in outcome.objects], outcome.plan.cluster.target
        self.secrets.add(manifests)
        if not self.slot.is_manual:
            self.note_uncounted(self.slot, tally(self.new_demand, manifests, target))
            for manifest in manifests:
                self.reads += ((each, reached_by(self.slot, manifest)) for each in configs_read_by(manifest, target))

    def lose(
        self, former: Former, target: Target, cause: Cause | None, why: str = "", is_replaced: bool = False
    ) -> None:
        """Notes that an object leaves the cluster's folder."""
        reached = reached_by(former.slot, former.manifest)
        if not is_replaced:
            self.sightings.append((whole_object("deleted", former.manifest, cause), reached))
        if not former.slot.is_manual and not is_spared(former.manifest, target):
            message = why or "these leave `golden/`, so a sync that prunes will delete them, running or not"
            if is_crd(former.manifest):
                message = "these CRDs leave `golden/`, so a sync that prunes will delete every object of their kinds"
            self.dangers.append((Danger("pruned", message, ""), reached))


def identity_of(manifest: Node) -> ObjectId:
    identity = ObjectId.of(manifest)
    return identity if identity.name else identity._replace(name=manifest["metadata"]["generateName"].text)


def reached_by(slot: Slot, manifest: Node) -> Reached:
    return Reached(slot.cluster, slot.task, identity_of(manifest), slot.is_manual)


def whole_object(action: str, manifest: Node, cause: Cause | None) -> Sighting:
    """One that is `created` or `deleted`."""
    sighting = Sighting(action, NO_FIELD, "null", "null", cause, is_upstream=manifest.origin.source.is_data)
    if is_rbac(manifest):
        delta = rights_delta(ABSENT, manifest) if action == "created" else rights_delta(manifest, ABSENT)
        return sighting._replace(topic="rights", delta=delta) if any(delta) else sighting
    return sighting


def differences_of(old: Node, finished: Finished) -> Sequence[Difference]:
    if is_crd(old):
        return ()  # it has a summary instead
    how = finished.draft.kind.trait(Comparing) or BY_MEANING
    return differences(old, finished.manifest, place_of(finished.draft.type), how)


class Pairing:
    """Each of a task's objects beside the one that it follows, if any. `unmatched` are followed by none."""

    def __init__(self, outcome: Outcome, formers: Mapping[ObjectId, Former]) -> None:
        self._outcome = outcome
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

    def sightings(
        self, former: Former, finished: Finished, found: Sequence[Difference], blame: Callable[[Difference], Blame]
    ) -> list[Sighting]:
        old, new = former.manifest, finished.manifest
        counted = [
            each for each in found if each.action != SHUFFLED and (each.old.text, each.new.text) not in self._renamed
        ]
        summaries = []
        if is_crd(new) and (delta := crd_delta(old, new)):
            names = Names(*[show_field(("objects", Match("name", new["metadata"]["name"].text)))] * 4)
            origin = finished.draft.identity.origin
            sighting = Sighting("changed", names, "null", "null", cause_at(origin), (), "crd", delta)
            summaries.append(sighting._replace(is_upstream=True, manager=former.manager_of(("spec", "versions"))))
        elif is_rbac(new) and (granting := [each for each in counted if each.path[0] in GRANTING]):
            counted = [each for each in counted if each not in granting]
            key = str(granting[0].path[0])
            sighting = self._sighting(
                former, finished, Difference("changed", (key,), old[key], new[key]), blame(granting[0])
            )
            summaries.append(sighting._replace(topic="rights", delta=rights_delta(old, new)))
        return [*summaries, *dict.fromkeys(self._sighting(former, finished, each, blame(each)) for each in counted)]

    def _sighting(self, former: Former, finished: Finished, found: Difference, blame: Blame) -> Sighting:
        action, path, old, new, _ = found
        manifest = finished.manifest
        is_secret = is_secret_field(manifest, path) or is_secret_field(former.manifest, path)
        is_secret = is_secret or holds_a_secret(old) or holds_a_secret(new)
        is_secret = is_secret or is_from_a_secret(new, self._outcome) or is_from_a_secret(old, self._outcome)
        return Sighting(
            action,
            names_of(finished.draft, path, self.config_map(finished)),
            *(("", "") if is_secret else (as_json(old), as_json(new))),
            *blame,
            topic=_topic(found),
            is_upstream=(new if new.is_set else finished.draft.identity).origin.source.is_data,
            manager=former.manager_of(path),
        )


def _topic(difference: Difference) -> str:
    _, path, old, new, _ = difference
    if path[-1] == "image" or "image" in new or any("image" in each for each in new.items):
        return "image"
    return "rights" if is_pod_privilege(path, new) and not is_void(path, old, new) else ""


class TaskComparer:
    def __init__(
        self,
        comparison: Comparison,
        outcome: Outcome,
        causes: Causes,
        formers: Mapping[ObjectId, Former],
        why_lost: str = "",
    ) -> None:
        self.why_lost = why_lost
        self.found = comparison
        self.slot = comparison.slot
        self.plan = outcome.plan
        self.target = synced_target(outcome.plan.cluster.target, outcome.plan.applied)
        self.causes = causes
        self.formers = formers
        self.pairing = Pairing(outcome, formers)

    def compare(self) -> None:
        now = dict.fromkeys(identity_of(finished.manifest) for finished, _ in self.pairing.pairs)
        self.found.left += [key for key, former in self.formers.items() if key not in now and not former.slot.is_manual]
        self.found.came += [key for key in now if key not in self.formers and not self.slot.is_manual]
        self.found.secrets.add([former.manifest for former in self.formers.values()], are_old=True)
        for finished, former in self.pairing.pairs:
            if former is None:
                self._created(finished)
            else:
                self._kept(former, finished)
        for identity, former in self.pairing.unmatched.items():
            cause = self.causes.in_layers(self.plan, frozenset([identity.kind, identity.name]))
            self.found.lose(former, self.target, cause, self.why_lost)

    def _created(self, finished: Finished) -> None:
        origin = self.plan.task.origin if finished.draft.is_workload else finished.draft.identity.origin
        cause = None if origin.source.is_shipped else cause_at(origin)
        if self.found.old_path is None:
            cause = self.causes.of_new_task(self.plan) or cause
        sighting = whole_object("created", finished.manifest, cause)
        if origin.source.is_data or finished.draft.identity.origin.source.is_data:
            pods = self.target.catalogue.pods_of(finished.manifest) if self.formers else ()
            images = {each["image"].text for pod in pods for each in containers_of(pod.spec)} - {""}
            sighting = sighting._replace(is_upstream=True)
            sighting = sighting._replace(topic="image", delta=Delta(tuple(sorted(images)))) if images else sighting
        self.found.restarted.add(identity_of(finished.manifest))
        self.found.sightings.append((sighting, reached_by(self.slot, finished.manifest)))

    def _kept(self, former: Former, finished: Finished) -> None:
        old, new = former.manifest, finished.manifest
        reached = reached_by(self.slot, new)
        found = differences_of(old, finished)
        sightings = self.pairing.sightings(former, finished, found, partial(self._blame, finished))
        self.found.sightings += [(sighting, reached) for sighting in sightings]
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
            self.found.restarted.add(reached.object)
        elif found or sightings:
            dangers = [*dangers_of(old, finished, found, self.target), *(crd_dangers(old, new) if is_crd(new) else ())]
            self.found.dangers += [(danger, reached) for danger in dangers]
            if any(danger.code in ("restart", "recreated") for danger in dangers):
                self.found.restarted.add(reached.object)
            if any(each.path[0] in DATA_KEYS for each in found) and not old["immutable"]:
                self.found.edited_configs.append(reached)

    def _moved(self, former: Former, reached: Reached) -> None:
        was, now = former.slot, self.slot
        paths = (
            json.dumps(each.folder if was.task == now.task else f"{each.folder}/{each.task}.yaml")
            for each in (was, now)
        )
        cause = self.causes.of_key(self.plan, "manual" if was.is_manual != now.is_manual else "folder")
        self.found.sightings.append((Sighting("moved", NO_FIELD, next(paths), next(paths), cause), reached))
        if (
            was.folder != now.folder
            and not was.is_manual
            and not now.is_manual
            and not is_spared(former.manifest, self.target)
        ):
            self.found.moved.append((was.folder, reached))

    def _blame(self, finished: Finished, difference: Difference) -> Blame:
        _, path, old, new, _ = difference
        cause, via = self.causes.of_difference(self.plan, finished.draft, difference)
        if cause and "\n" in new.text:
            cause = line_in_text(cause, old, new)
        is_generated = new.is_set and self.pairing.config_map(finished)
        if is_generated and str(path[-1]) in new.origin.source.line(new.origin.line).partition(":")[2]:
            cause = self.causes.of_file(str(path[-1])) or cause
        return cause, via
