"""Sets each compiled task beside its old golden file, and follows the objects that move between files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.nodes import Node
from kubeply.core.workers import Staged, side_by_side
from kubeply.driver.cache.results import Sort
from kubeply.driver.cluster_index import TaskSummary
from kubeply.driver.compiler import Compiler
from kubeply.driver.golden import Slot, slot_of
from kubeply.driver.pipeline import Compiled
from kubeply.driver.results import Rendering
from kubeply.features.review.baseline import Baseline
from kubeply.features.review.capacity import Demand, tally
from kubeply.features.review.causes import Causes
from kubeply.features.review.model import Cause, Reached
from kubeply.features.review.objects import Comparison, Former, TaskComparer, identity_of
from kubeply.features.review.secrecy import SecretValues
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules.subjects import Outcome
from kubeply.language.selection import Selection


class Surveyed(NamedTuple):
    """One task, on all its clusters."""

    comparisons: list[Comparison]
    diagnostics: list[Diagnostic]
    summaries: dict[str, TaskSummary]  # by cluster


# What a task that has not changed adds to the totals, and to the readers of a ConfigMap.
Bearings = tuple[Demand, list[tuple[str, Reached]], list[tuple[ObjectId, Reached]]]
_BEARINGS = Sort[Bearings]("bearings", Bearings)


# Tens of thousands of files may be unchanged, so they share what they leave empty. Nothing can be added to it.
_EMPTY: Any = ()
_NOTHING = Comparison(
    slot_of(""),
    secrets=SecretValues(_EMPTY, _EMPTY),
    **dict.fromkeys(("old_demand", "new_demand"), cast(Any, MappingProxyType({}))),
    **dict.fromkeys(("sightings", "dangers", "left", "came", "uncounted", "edited_configs", "reads", "moved"), _EMPTY),
    restarted=_EMPTY,
)


def _unchanged(rendering: Rendering) -> Comparison:
    path, is_manual = rendering.path, rendering.is_manual
    return replace(
        _NOTHING,
        slot=Slot(rendering.cluster, rendering.task, is_manual, path.rpartition("/")[0]),
        old_path=path,
        objects=rendering.objects,
        delivery=rendering.delivery,
        lacks_bearings=not is_manual,
    )


class Survey:
    def __init__(self, compiler: Compiler, baseline: Baseline) -> None:
        self.compiler = compiler
        self.baseline = baseline
        self.causes = Causes(compiler.root, baseline.commit)
        # The old path of each synced object that is now in another task's file, by its cluster and identity.
        self.moves: dict[tuple[str, ObjectId], str] = {}
        self.givers: set[str] = set()  # those paths

    def of_tasks(self, tasks: Sequence[Task], selection: Selection) -> dict[str, Surveyed]:
        """A task that the cache knows, and whose files are as they were, is not compiled."""

        def compare(compiled: Compiled) -> Comparison | None:
            outcome, rendering, _ = compiled
            return self._of_rendering(outcome, rendering) if outcome and rendering else None

        def again(task: Task) -> Staged[list[Comparison | None]]:
            works = [self.compiler.pipeline.stages(task, cluster) for cluster in selection.clusters_for(task)]
            return list(map(compare, (yield from side_by_side(works))))

        results, compared = self.compiler.results(tasks, selection, compare, with_yaml=False)
        known = (task for task in tasks if task.key not in compared)
        compared |= self.compiler.for_each(
            again, [task for task in known if not all(map(self._is_same, results[task.key].renderings))], selection
        )
        return {
            key: Surveyed(
                list(filter(None, compared[key])) if key in compared else list(map(_unchanged, result.renderings)),
                result.diagnostics,
                result.summaries,
            )
            for key, result in results.items()
        }

    def _is_same(self, rendering: Rendering) -> bool:
        """A Secret's values must be known, so that they can be hidden elsewhere."""
        return self.baseline.has(rendering) and not rendering.may_hold_secret

    def add_bearings(self, comparisons: Sequence[Comparison]) -> None:
        """Those of the tasks that were not compiled, if a change elsewhere needs them."""
        if not any(each.edited_configs or each.old_demand != each.new_demand for each in comparisons):
            return
        compiler, index = self.compiler, self.compiler.project_index
        for name, cluster in index.clusters.items():
            lacking = {
                each.slot.task: each for each in comparisons if each.slot.cluster == name and each.lacks_bearings
            }

            def work(
                task: Task, cluster: Cluster = cluster, slots: Mapping[str, Comparison] = lacking
            ) -> Staged[Bearings]:
                yield
                found = Comparison(slots[task.name].slot)
                if outcome := compiler.pipeline.outcome(task, cluster):
                    found.note_outcome(outcome)
                return found.new_demand, found.uncounted, found.reads

            tasks = [index.tasks[task] for task in lacking]
            for task, entry in compiler.pipeline.cache.each(_BEARINGS, (name,), tasks, work, compiler.spread).items():
                found = lacking[task]
                found.new_demand, found.uncounted, found.reads = entry.value
                found.old_demand = found.new_demand

    def _of_rendering(self, outcome: Outcome, rendering: Rendering) -> Comparison:
        old_path = self.baseline.path_for(rendering.cluster, rendering.task, rendering.path)
        found = Comparison(slot_of(rendering.path), old_path, rendering.objects, delivery=rendering.delivery)
        found.note_outcome(outcome)
        if self.baseline.has(rendering):
            found.old_demand = found.new_demand
            return found
        found.is_rewritten = old_path not in self.givers
        formers = self._formers(found, old_path) if old_path else {}
        for identity in rendering.objects if self.moves and not rendering.is_manual else ():
            if path := self.moves.get((rendering.cluster, identity)):
                manifest = next(each for each in self.baseline.manifests(path) or () if identity_of(each) == identity)
                formers[identity] = Former(slot_of(path), manifest)
        TaskComparer(found, outcome, self.causes, formers).compare()
        return found

    def _formers(self, found: Comparison, path: str) -> dict[ObjectId, Former]:
        """An old file's objects, less those that another file now has."""
        slot = slot_of(path)
        manifests: Sequence[Node] | None = self.baseline.manifests(path)
        if manifests is None:
            found.is_unreadable, manifests = True, ()
        if not slot.is_manual:
            found.note_uncounted(slot, tally(found.old_demand, manifests, self._target(slot.cluster)))
        formers = {identity_of(manifest): Former(slot, manifest) for manifest in manifests}
        return {key: former for key, former in formers.items() if self.moves.get((slot.cluster, key)) != path}

    def _target(self, cluster: str) -> Target:
        project_index = self.compiler.project_index
        return (
            project_index.clusters[cluster].target
            if cluster in project_index.clusters
            else Target(catalogue=project_index.catalogue)
        )

    def of_leftover(self, path: str, staying: set[tuple[str, ObjectId]]) -> Comparison:
        """A file that no task gives any more."""
        found = Comparison(slot_of(path), path, is_rewritten=True)
        cluster, task, is_manual, _ = found.slot
        formers = self._formers(found, path)
        found.secrets.add([former.manifest for former in formers.values()], are_old=True)
        found.left = [] if is_manual else list(formers)
        if cluster in self.compiler.project_index.clusters:
            cause: Cause | None = self.causes.of_lost_task(self.baseline.task_file(path), task, cluster)
        else:
            cause = self.causes.of_lost_cluster(cluster)
        for identity, former in formers.items():
            if is_manual or (cluster, identity) not in staying:
                found.lose(former, self._target(cluster), cause)
        return found

    def note_moves(self, comparisons: Sequence[Comparison]) -> set[str]:
        """The tasks that must be compared again, now that it is known what they gave or took."""
        left = {(each.slot.cluster, identity): each for each in comparisons for identity in each.left}
        tasks = set()
        for taker in comparisons:
            for identity in taker.came:
                if (giver := left.get((taker.slot.cluster, identity))) and giver.old_path:
                    self.moves[taker.slot.cluster, identity] = giver.old_path
                    self.givers.add(giver.old_path)
                    tasks |= {giver.slot.task, taker.slot.task}
        return tasks
