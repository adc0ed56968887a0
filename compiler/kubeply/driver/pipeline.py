"""Takes one task on one cluster through the stages, and holds what all tasks share on the way."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import product, tee
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.core.memory import weakly
from kubeply.core.reads import Read, remember
from kubeply.core.workers import Staged, in_step
from kubeply.driver.blame import blame
from kubeply.driver.cache.answers import Answers
from kubeply.driver.cache.results import Cache, Memory
from kubeply.driver.cache.store import Store
from kubeply.driver.cache.texts import Texts
from kubeply.driver.dependencies import Dependencies
from kubeply.driver.report import has_errors
from kubeply.driver.results import Rendering
from kubeply.driver.stages import MAKING, MERGING, STAGES, Work
from kubeply.driver.worlds import Worlds
from kubeply.language.audit.layers import Audit
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.templates import Templates
from kubeply.language.free_roles import project_roles
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, ProjectIndex, Task
from kubeply.language.rules.subjects import Outcome


class Compiled(NamedTuple):
    outcome: Outcome | None  # None if it could not be merged
    rendering: Rendering | None  # None if it has errors, or no objects
    diagnostics: list[Diagnostic]


class Pipeline:
    def __init__(
        self,
        project_index: ProjectIndex,
        store: Store | None = None,
        memory: Memory | None = None,
        jobs: int | None = 1,
    ) -> None:
        self.project_index = project_index
        self.documents = project_index.documents
        self.templates = Templates(self.documents.files, self.documents.vendored)
        self.audit = Audit(project_index, self.templates)
        self.dependencies = Dependencies(project_index, self.templates, weakly(self.plan))
        self.cache = Cache(Answers(self.audit), store, memory or {}, weakly(self.without_secrets))
        self.texts = Texts(self.documents.files.root, store)
        self.worlds = Worlds(project_index, self.cache, weakly(self.plan), weakly(self.base_outcome), jobs)
        self._begun: dict[tuple[Task, Cluster], tuple[Work | None, set[Read]]] = {}
        project_index.catalogue.free_roles = weakly(self._free_roles)

    def without_secrets(
        self, diagnostics: Sequence[Diagnostic], launch: Sequence[Layer] = ()
    ) -> tuple[Diagnostic, ...]:
        """Less the values of vars that reach a Secret, which only the whole project can tell."""
        if not diagnostics:
            return ()
        from kubeply.driver.secret_masking import without_values
        from kubeply.driver.secret_values import secrets_of_launch

        secrets = secrets_of_launch(self.documents, self.templates, launch)
        return tuple(without_values(each, secrets, self.documents.lost) for each in diagnostics)

    def _free_roles(self) -> Iterator[frozenset[str]]:
        return copy(self._role_names)

    @cached_property
    def _role_names(self) -> Iterator[frozenset[str]]:
        """Each copy starts from the first, and none works out again what another has."""
        return tee(project_roles(self.documents, self.project_index.catalogue, weakly(self._every_plan)), 1)[0]

    def _every_plan(self) -> Iterator[Plan]:
        for task, cluster in product(self.project_index.tasks.values(), self.project_index.clusters.values()):
            if task.runs_on(cluster) and not cluster.is_broken:
                with suppress(CompileError, RecursionError):
                    yield self.plan(task, cluster)

    def plan(self, task: Task, cluster: Cluster) -> Plan:
        plan = self.plan_layers(task, cluster)
        plan.settle_overrides()
        return plan

    def plan_layers(self, task: Task, cluster: Cluster) -> Plan:
        """Only as far as its template and namespace, so with every layer in its place."""
        plan = self.plan_vars(task, cluster)
        plan.settle_params(is_launch=task.is_launched)
        plan.settle_template()
        plan.settle_namespace()
        return plan

    def plan_vars(self, task: Task, cluster: Cluster) -> Plan:
        """Only as far as its layers and vars."""
        plan = Plan(task, cluster, self.documents, self.templates, self.dependencies.find)
        plan.settle_layers(task.launch)
        plan.settle_vars()
        return plan

    def compile(self, task: Task, cluster: Cluster) -> Compiled:
        return in_step([self.stages(task, cluster)])[0]

    def outcome(self, task: Task, cluster: Cluster) -> Outcome | None:
        """Only the objects, unchecked, for other tasks to be judged against. None if they cannot be made."""
        work = self._merged(task, cluster)
        return work.outcome if work else None

    def merging(self, task: Task, cluster: Cluster) -> Staged[Outcome | None]:
        """As `outcome`, for a task that is known to give one, and so needs neither its audits nor metering."""
        work = yield from self._through(MAKING, task, cluster)
        return work.outcome if work else None

    def base_outcome(self, task: Task, cluster: Cluster) -> Outcome | None:
        """As `outcome`, for a task that is wanted before its own turn. `stages` will go on from here."""
        work = remember(self._begun, (task, cluster), lambda: self._merged(task, cluster))
        return work.outcome if work else None

    def objects_waiting(self, tasks: Collection[Task]) -> int:
        """How many `base_outcome` has made for these tasks, which are still to be checked."""
        works = (work for (task, _), (work, _) in self._begun.items() if task in tasks)
        return sum(len(work.outcome.objects) for work in works if work and work.outcome)

    def _merged(self, task: Task, cluster: Cluster) -> Work | None:
        return in_step([self._through(STAGES[:MERGING], task, cluster)])[0]

    def _through(self, stages: Sequence[Callable[[Work], None]], task: Task, cluster: Cluster) -> Staged[Work | None]:
        work = Work(weakref.proxy(self), task, cluster)
        try:
            for stage in stages:
                stage(work)
                yield
        except (CompileError, RecursionError):
            return None
        return work

    def stages(self, task: Task, cluster: Cluster) -> Staged[Compiled]:
        """Steps through `STAGES`, and pauses after each."""
        begun = remember(self._begun, (task, cluster), lambda: None) if (task, cluster) in self._begun else None
        self._begun.pop((task, cluster), None)
        work = begun or Work(self, task, cluster)
        try:
            for stage in STAGES[MERGING if begun else 0 :]:
                stage(work)
                yield
            findings = work.reportable()
        except CompileError as refusal:
            work.outcome = None
            findings = [*work.layer_faults, *refusal.findings]
            if not task.layer.is_broken:
                findings += [*self.audit.layer(task.layer), *self.audit.unreached(task.layer)]
        except RecursionError:
            findings = [
                *work.layer_faults,
                codes.LIMIT.error(task.origin, "this task is nested too deeply", help="flatten its deepest value"),
            ]
        if not (findings or work.launch_faults):
            return Compiled(work.outcome, work.rendering, [])
        objects = [*work.outcome.objects, *work.outcome.created] if work.outcome else []
        diagnostics = [blame(finding, task, cluster, objects) for finding in findings] + work.launch_faults
        return Compiled(work.outcome, None if has_errors(diagnostics) else work.rendering, diagnostics)
