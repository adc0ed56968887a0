"""Runs the pipeline over the chosen tasks and clusters, and judges what comes back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from kubeply.checks.cluster import World
from kubeply.checks.cluster.index import Index
from kubeply.checks.cluster.inventory import inventory_faults
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding, KubeplyError
from kubeply.core.memory import forget_with, trimming
from kubeply.core.nodes import COMMAND_LINE
from kubeply.core.reads import note
from kubeply.core.workers import Staged, WorkerDied, paused_collector, process_count, run_all, side_by_side
from kubeply.driver.blame import blame
from kubeply.driver.cache.results import CONFIDENTIAL, Encoded, Entry, Memory
from kubeply.driver.cache.store import Store
from kubeply.driver.cluster_index import TaskSummary, summary_of
from kubeply.driver.cluster_pass import ClusterPass, cluster_diagnostics
from kubeply.driver.duplicates import clashes
from kubeply.driver.foreign_secrets import committed_secrets, without_chart_secrets
from kubeply.driver.idle_lines import idle_lines, usage_of
from kubeply.driver.pipeline import Compiled, Pipeline
from kubeply.driver.report import collate, diagnosed, failure, has_errors, not_allowed
from kubeply.driver.results import Compilation, Rendering
from kubeply.driver.task_results import RESULTS, TaskResult, recall_results, with_version
from kubeply.driver.unchecked import kinds_without_schema, unchecked_kinds
from kubeply.driver.worlds import manifests_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import syncer_of
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.loading import Documents
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, ProjectIndex, Task
from kubeply.language.rules import judge_whole_task
from kubeply.language.rules.subjects import Outcome
from kubeply.language.selection import Selection, select
from kubeply.language.stack import stack_layers
from kubeply.operators import OPERATORS

if TYPE_CHECKING:
    from kubeply.language.launch import Launch

_Result = TypeVar("_Result")
Progress = Callable[[int, int], None]
_OBJECTS_PER_JOB = 4  # checking so many takes about as long as compiling a task

# What a worker sends: a task's result, the YAML of its renderings, and whatever else was asked for.
_Made = tuple[Entry[TaskResult] | Encoded, list[str], list[_Result]]


class Compiler:
    def __init__(
        self,
        root: str,
        strict: bool = False,
        jobs: int | None = None,
        on_progress: Progress | None = None,
        *,
        project_index: ProjectIndex | None = None,
        store: Store | None = None,
        memory: Memory | None = None,
    ) -> None:
        """The project is read from disk, unless its `project_index` is at hand. The last two are the cache's."""
        self.root = root
        self.strict = strict
        self.jobs = jobs
        self.on_progress = on_progress
        with paused_collector():
            self.project_index = project_index or ProjectIndex(Documents(self.root), OPERATORS)
        self.pipeline = Pipeline(self.project_index, store, memory, jobs)
        self._worlds: dict[str, World] = {}
        self._launch_layers: list[Layer] = []  # of the last selection, whose values may reach a Secret too
        forget_with(self)

    def select(
        self, tasks: Sequence[str] | None, cluster: str | None, launch: Launch | None = None
    ) -> tuple[Selection, list[Finding]]:
        """The choice, with the faults in reading any file and in the chosen clusters. No `tasks` are all."""
        project_index = self.project_index
        findings = [*project_index.documents.findings, *project_index.findings]
        selection = select(project_index, [tasks] if isinstance(tasks, str) else tasks or (), cluster, findings)
        self._launch_layers = []
        if launch:
            selection = self._launched(selection, bool(tasks), launch, findings)
        for each in selection.clusters:
            if not tasks or any(task.runs_on(each) for task in selection.tasks):
                with paused_collector():
                    findings += (*each.findings, *inventory_faults(each.inventory, each.target))
        for name in dict.fromkeys(task.name for task in selection.tasks if not task.manifests):
            findings += self.pipeline.audit.clusters_of(project_index.tasks[name])
        if selection.is_whole:
            findings += self._shared_layer_faults()
        return selection, findings

    def _launched(self, selection: Selection, are_named: bool, launch: Launch, findings: list[Finding]) -> Selection:
        from kubeply.language.launch import read_launch

        index = self.project_index
        if are_named and launch.get("manifests") is not None:
            message, help = "`--from` replaces TASK, so only one can be given", "remove one of them"
            findings.append(codes.MISPLACED.error(COMMAND_LINE, message, help=help))
            return selection._replace(tasks=[])
        if not (request := read_launch(launch, index.documents.files, index.catalogue, findings)):
            return selection._replace(tasks=[])
        self._launch_layers = list(dict.fromkeys(layer for trial in request.trials for layer in trial.layers))
        if request.given:
            selection = selection._replace(tasks=[request.given], is_whole=False)
        if not request.needs_names:
            return selection.under(request.trials[0].layers)
        from kubeply.driver.runs import with_runs

        with paused_collector():
            return with_runs(selection, request, self._plan_of_launch, findings)

    def _plan_of_launch(self, task: Task) -> Plan | None:
        with suppress(CompileError, RecursionError):
            return self.pipeline.plan(task, task.only_on) if task.only_on else None
        return None

    def launch(
        self, tasks: Sequence[str] | None, cluster: str | None, launch: Launch
    ) -> tuple[Selection, list[Finding]]:
        """As `select`, for output that is to be applied to one cluster. Raises `KubeplyError` if there are several."""
        selection, findings = self.select(tasks, cluster, launch)
        if faults := selection.several_clusters():
            self.judge(diagnosed(findings + faults))
        return selection.launching(), findings

    def _shared_layer_faults(self) -> Iterator[Finding]:
        documents, audit = self.project_index.documents, self.pipeline.audit
        for layer in documents.shared_layers():
            if not layer.is_broken:
                yield from audit.layer(layer)
                yield from audit.unreached(layer)
                try:
                    stack_layers(documents, [layer])
                except CompileError as refusal:
                    yield from refusal.findings

    def compile(self, selection: Selection, findings: list[Finding], with_yaml: bool = True) -> Compilation:
        with paused_collector():
            return self.assemble(self.results(selection.tasks, selection, with_yaml=with_yaml)[0], selection, findings)

    def with_yaml(self, renderings: Sequence[Rendering], cluster: str | None) -> list[Rendering]:
        """For those of a `compile` that went without, of one cluster or of all."""
        index, names = self.project_index, dict.fromkeys(each.task for each in renderings if not each.yaml)
        clusters = [each for each in index.clusters.values() if cluster in (None, each.name)]
        selection = Selection([index.tasks[name] for name in names], clusters, is_whole=False)
        results = self.results(selection.tasks, selection)[0] if names else {}
        found = {each.digest: each for result in results.values() for each in result.renderings}
        if lost := [each for each in renderings if not each.yaml and each.digest not in found]:
            message = f"the files of `{lost[0].task}` changed while it was being compiled, so nothing was written"
            raise failure(codes.INTERRUPTED.error(COMMAND_LINE, message, help="try again"))
        return [each if each.yaml else found[each.digest] for each in renderings]

    def results(
        self,
        tasks: Sequence[Task],
        selection: Selection,
        also: Callable[[Compiled], _Result] | None = None,
        *,
        with_yaml: bool = True,
    ) -> tuple[dict[str, TaskResult], dict[str, list[_Result]]]:
        """Each task's, by key. Those that had to be compiled are in the second too, with what `also` gave."""
        cache, clusters = self.pipeline.cache, tuple(each.name for each in selection.clusters)
        entries = recall_results(self.pipeline, tasks, selection, with_yaml)
        stale, told = [task for task in tasks if task.key not in entries], self.on_progress
        others: dict[str, list[_Result]] = {}

        def work(task: Task) -> Staged[_Made[_Result]]:
            compiled: list[Compiled] = []
            entry = yield from cache.entry(RESULTS, clusters, task, self._task_result(task, selection, compiled))
            texts = [each.rendering.yaml for each in compiled if each.outcome and each.rendering]
            return entry, texts, list(map(also, compiled)) if also else []

        def take(task: Task, made: _Made[_Result]) -> None:
            entry, texts, others[task.key] = made
            entries[task.key] = cache.keep(RESULTS, clusters, task, entry)
            renderings = entries[task.key].value.renderings
            renderings[:] = map(Rendering.with_yaml, renderings, texts)
            if isinstance(entry, Encoded):
                self.pipeline.texts.keep(renderings)

        self.prepare(selection._replace(tasks=stale))
        self.spread(work, stale, take, len(clusters), told and (lambda *_: told(len(entries), len(tasks))))
        cache.flush()
        if told and entries and not stale:
            told(len(tasks), len(tasks))
        results = {task.key: with_version(entries[task.key]) for task in tasks}
        return results, {task.key: others[task.key] for task in stale}

    def stale(self, selection: Selection) -> list[Task]:
        """The tasks that `results` would compile."""
        known = recall_results(self.pipeline, selection.tasks, selection, with_yaml=False)
        return [task for task in selection.tasks if task.key not in known]

    def prepare(self, selection: Selection) -> None:
        """Makes what all tasks are judged against, so that each worker need not."""
        for cluster in selection.clusters if selection.tasks else ():
            if not cluster.is_broken:
                self.pipeline.worlds.base_objects(cluster).prepare()

    def _task_result(self, task: Task, selection: Selection, each: list[Compiled]) -> Staged[TaskResult]:
        result = TaskResult([], [], {}, set(), set())
        clusters = selection.clusters_for(task)
        each += yield from side_by_side([self.pipeline.stages(task, cluster) for cluster in clusters])
        for cluster, compiled in zip(clusters, each, strict=True):
            result.summaries[cluster.name] = summary_of(compiled.outcome, task.is_manual, self.pipeline.worlds)
        yield
        for compiled in each:
            if rendering := _rendering_of(compiled, task):
                result.renderings.append(rendering.with_yaml(""))
                if rendering.may_hold_secret:
                    note(*CONFIDENTIAL)
            result.diagnostics.extend(without_chart_secrets(compiled.outcome, compiled.diagnostics))
            result.usages.add(usage_of(compiled.outcome, self.project_index))
            result.unchecked.update(kinds_without_schema(compiled.outcome))
        yield
        return result

    def assemble(self, results: Mapping[str, TaskResult], selection: Selection, findings: list[Finding]) -> Compilation:
        """Judges the tasks' results, by name, as a whole."""
        renderings = [rendering for result in results.values() for rendering in result.renderings]
        renderings.sort(key=lambda rendering: rendering.cluster)  # the tasks are in order
        diagnostics = diagnosed(
            [*findings, *clashes(self.pipeline, selection, renderings), *self._oversized(renderings)]
        )
        diagnostics += (diagnostic for result in results.values() for diagnostic in result.diagnostics)
        if not any(finding.severity == "error" for finding in findings):
            usages = (each for result in results.values() for each in result.usages)
            diagnostics += idle_lines(self.pipeline.audit, usages, selection)
        applications: tuple[Rendering, ...] = ()
        is_as_written = not any(task.launch or task.manifests for task in selection.tasks)
        if is_as_written and (deliveries := [each.delivery for each in renderings if each.delivery]):
            from kubeply.driver.applications import applications_of

            applications, faults = applications_of(
                self, deliveries, len(selection.tasks) == len(self.project_index.tasks)
            )
            diagnostics += faults
        summaries = {name: result.summaries for name, result in results.items()}
        warnings = self.judge(self.joined(summaries, selection, diagnostics))
        kinds = {each for result in results.values() for each in result.unchecked}
        unchecked = unchecked_kinds(self.pipeline, kinds, summaries.values())
        return Compilation(tuple(renderings), warnings, applications=applications, unchecked=unchecked)

    def joined(
        self, summaries: Mapping[str, Mapping[str, TaskSummary]], selection: Selection, earlier: Sequence[Diagnostic]
    ) -> list[Diagnostic]:
        """`earlier`, and what the checks that see the whole cluster say. `summaries` are by task, then by cluster."""
        refused = {(each.file, each.line, each.column, each.affects) for each in earlier if each.severity == "error"}
        chosen, passes = {task.key: task for task in selection.tasks}, []
        for cluster in selection.clusters:
            if own := {task: each[cluster.name] for task, each in summaries.items() if cluster.name in each}:
                passes.append(self._cluster_pass(cluster, own, chosen))
        found = cluster_diagnostics(passes, partial(self.spread, clusters=len(passes)))
        return [*earlier, *(each for each in found if (each.file, each.line, each.column, each.affects) not in refused)]

    def world(self, cluster: Cluster) -> World:
        """The cluster's inventory and all its synced tasks. They are compiled once for each `Compiler`."""
        if cluster.name not in self._worlds:
            self._worlds[cluster.name] = self._cluster_pass(cluster, {}, {}).whole().world
        return self._worlds[cluster.name]

    def whole_world(self, outcome: Outcome) -> tuple[list[Manifest], World]:
        """One task's objects, and the whole cluster with those in it."""
        manifests, cluster = manifests_of(outcome) or [], outcome.plan.cluster
        return manifests, World(Index(manifests, cluster.target), self.world(cluster))

    def _cluster_pass(
        self, cluster: Cluster, summaries: Mapping[str, TaskSummary], chosen: Mapping[str, Task]
    ) -> ClusterPass:
        return ClusterPass(self.pipeline, cluster, summaries, chosen, self.spread)

    def for_each(
        self, work: Callable[[Task], Staged[_Result]], tasks: Sequence[Task], selection: Selection
    ) -> dict[str, _Result]:
        """The work's result for each task, by key, from as many processes as it pays to start."""
        results: dict[Task, _Result] = {}
        self.spread(work, tasks, results.__setitem__, len(selection.clusters), self.on_progress)
        return {task.key: results[task] for task in tasks}

    def spread(
        self,
        work: Callable[[Task], Staged[_Result]],
        tasks: Sequence[Task],
        take: Callable[[Task, _Result], None],
        clusters: int = 1,
        on_progress: Progress | None = None,
    ) -> None:
        alike = sorted(tasks, key=lambda task: task.type.text)  # tasks of one type run the same code
        size = max(len(tasks) * clusters, self.pipeline.objects_waiting({*tasks}) // _OBJECTS_PER_JOB)
        processes = min(process_count(size, self.jobs), len(tasks) * clusters) or 1
        # A type's first task loads its code and schemas, which each worker would otherwise do for itself.
        firsts = list({task.type.text: task for task in alike}.values()) if processes > 1 else []
        run_all(work, firsts, 1, take)
        try:
            run_all(work, [task for task in alike if task not in firsts], processes, take, on_progress)
        except WorkerDied:
            message = "a worker process died, so nothing was written"
            help = "it may have run out of memory; try again with `--jobs 1`"
            raise failure(codes.INTERRUPTED.error(COMMAND_LINE, message, help=help)) from None

    def _oversized(self, renderings: Iterable[Rendering]) -> Iterator[Finding]:
        """Argo CD's limit on all the manifests of one Application, which no single task can see."""
        sizes: Counter[tuple[str, str]] = Counter()
        synced = {name for name, cluster in self.project_index.clusters.items() if cluster.argocd.is_set}
        for rendering in renderings if synced else ():
            if rendering.cluster in synced and not rendering.is_manual:
                sizes[rendering.cluster, rendering.path.rpartition("/")[0]] += rendering.size
        for (name, folder), size in sizes.items():
            cluster = self.project_index.clusters[name]
            faults = syncer_of(self.project_index.catalogue).folder_faults(cluster.argocd, folder, size)
            yield from not_allowed(faults, cluster.allowed)

    def each(self, selection: Selection) -> Iterator[Compiled]:
        for task in trimming(selection.tasks):
            for cluster in selection.clusters_for(task):
                compiled = self.pipeline.compile(task, cluster)
                if (outcome := compiled.outcome) and not outcome.plan.scope.findings:
                    world = self.pipeline.worlds.of(cluster, [each.manifest for each in outcome.objects])
                    faults = not_allowed(judge_whole_task(outcome, world), {code.text for code in outcome.plan.allowed})
                    compiled.diagnostics.extend(blame(each, task, cluster, list(outcome.objects)) for each in faults)
                yield compiled._replace(
                    rendering=_rendering_of(compiled, task),
                    diagnostics=without_chart_secrets(compiled.outcome, compiled.diagnostics),
                )

    def plans(self, tasks: Sequence[str], cluster: str | None) -> list[Plan]:
        selection, findings = self.select(tasks, cluster)
        plans = []
        for each in selection.clusters:
            for task in trimming(task for task in selection.tasks if each in selection.clusters_for(task)):
                try:
                    plans.append(self.pipeline.plan(task, each))
                    findings += plans[-1].scope.findings
                except CompileError as refusal:
                    findings += refusal.findings
        self.judge(diagnosed(findings), strict=False)
        return plans

    def judge(self, diagnostics: Iterable[Diagnostic], strict: bool | None = None) -> tuple[Diagnostic, ...]:
        collated = self.without_secrets(collate(diagnostics))
        if has_errors(collated, self.strict if strict is None else strict):
            raise KubeplyError(collated)
        return collated

    def without_secrets(self, diagnostics: Sequence[Diagnostic]) -> tuple[Diagnostic, ...]:
        return self.pipeline.without_secrets(diagnostics, self._launch_layers)


def _rendering_of(compiled: Compiled, task: Task) -> Rendering | None:
    outcome, rendering, _ = compiled
    if not outcome or not rendering:
        return None
    if any(identity.kind == "Secret" for identity in rendering.objects):
        faults = (blame(each, task, outcome.plan.cluster, list(outcome.objects)) for each in committed_secrets(outcome))
        rendering = replace(rendering, golden_faults=tuple(without_chart_secrets(outcome, list(faults))))
    return rendering if task.key == rendering.task else replace(rendering, task=task.key)
